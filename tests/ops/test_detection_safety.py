"""The detection, cropping and ranking operators under bad arguments and hostile data."""

from functools import partial

import numpy as np
import pytest
from references.boxes import WILD
from support import assert_same, guarded

import lanewise as lw

postprocess = partial(lw.detection_postprocess, score_threshold=0.1, iou_threshold=0.5)

# An operator, and its arrays: the shape of one of floats, or the length of one of indices.
CALLS = {
    "roi_pool": (partial(lw.roi_pool, size=2), [(2, 5, 7, 3), (37, 5)]),
    "roi_align": (partial(lw.roi_align, size=2), [(2, 5, 7, 3), (37, 5)]),
    "bbox_transform": (partial(lw.bbox_transform, image_shape=9), [(37, 4), (37, 4)]),
    "compute_anchors": (partial(lw.compute_anchors, shape=(5, 7)), [(3, 4)]),
    "prior_box": (partial(lw.prior_box, image_shape=9, min_sizes=[2]), [(1, 2, 3, 1)]),
    "yolo": (partial(lw.yolo, classes=2), [(3, 21)]),
    "nms": (partial(lw.nms, iou_threshold=0.5), [(37, 4), (37,)]),
    "hard": (lw.box_nms_limit, [(2, 37, 12), (2, 37, 3)]),
    "soft": (partial(lw.box_nms_limit, method="gaussian"), [(2, 37, 12), (2, 37, 3)]),
    "proposals": (
        partial(lw.generate_proposals, image_shape=9, min_size=1),
        [(2, 5, 7, 3), (2, 5, 7, 12), (3, 4)],
    ),
    "output": (lw.detection_output, [(2, 37, 4), (2, 37, 3), (37, 4), (4,)]),
    "postprocess": (postprocess, [(2, 37, 4), (2, 37, 3), (37, 4)]),
    "crop": (partial(lw.crop_and_resize, shape=(4, 8)), [(2, 5, 7, 3), (37, 4), 37]),
    "cumsum": (partial(lw.cumsum, axis=1), [(3, 37)]),
    "top_k": (partial(lw.top_k, k=5), [(3, 37)]),
    "in_top_k": (partial(lw.in_top_k, k=2), [(37, 5), 37]),
}


def hostile(rng, shape, share=0.2):
    """Plausible numbers, with a share of wild ones."""
    if isinstance(shape, int):
        return rng.choice(np.int32([0, 1, -1, 2, 2**31 - 1, -(2**31)]), shape)
    return np.where(rng.random(shape) < share, rng.choice(WILD, shape), rng.random(shape, "f") * 4)


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


@pytest.mark.parametrize("name", CALLS)
def test_hostile_data_reads_nothing_outside(rng, name):
    operator, shapes = CALLS[name]
    for share in (0, 0.2, 1):
        arrays = [hostile(rng, shape, share) for shape in shapes]
        want = as_tuple(operator(*arrays))
        for side in ("start", "end"):
            got = as_tuple(operator(*(guarded(x, side) for x in arrays)))
            for pair in zip(got, want, strict=True):
                assert_same(*pair)


def test_wild_boxes_suppress_nothing(run):
    boxes = np.float32([[np.nan] * 4, [-np.inf, 0, np.inf, 4], [0, 0, 3e38, 3e38], [4, 4, 0, 0]])
    boxes = np.vstack([boxes, np.float32([[0, 0, 4, 4]] * 2)])
    scores = np.float32([np.inf, 3e38, 3, 2, 1, -np.inf])
    assert_same(run(lw.nms, boxes, scores, 0.5), np.arange(5))


@pytest.mark.parametrize("corner", range(4))
def test_a_box_with_a_nan_corner_overlaps_nothing(run, corner):
    boxes = np.float32([[0, 0, 4, 4]] * 2)
    boxes[0, corner] = np.nan
    for scores in np.float32([[2, 1], [1, 2]]):
        assert len(run(lw.nms, boxes, scores, 0.5)) == 2
        faded = run(lw.box_nms_limit, boxes[None], scores[None, :, None], method="linear")[1]
        assert_same(faded, np.float32([2, 1]))


def test_an_image_scaled_below_a_pixel_keeps_one(run):
    box = np.float32([[0, 0, 4, 4]])
    assert_same(run(lw.bbox_transform, box, box, image_shape=9, scale=100), 0 * box)


@pytest.mark.parametrize(("width", "length"), [(14, 46), (26, 22), (30, 58)])
def test_a_crop_sampled_at_the_start_of_a_pixel_takes_that_pixel(run, width, length):
    x, box = np.arange(width, dtype="f").reshape(1, 1, -1, 1), np.float32([[0, 0, 0, 1]])
    got = run(lw.crop_and_resize, x, box, np.int32([0]), shape=(1, length), method="nearest")
    assert_same(got.ravel(), np.float32(np.arange(length) * width // length))


def test_hostile_deltas_stay_inside_the_image(run, rng):
    got = run(lw.bbox_transform, hostile(rng, (99, 4)), hostile(rng, (99, 4)), image_shape=9)
    assert ((got >= 0) & (got <= 8)).all()


@pytest.mark.parametrize("name", ["soft", "output", "postprocess"])
def test_detections_of_hostile_data_are_in_order(run, rng, name):
    operator, shapes = CALLS[name]
    given = [hostile(rng, shape) for shape in shapes]
    _, scores, labels, images = run(operator, *given)
    assert set(images) == {0, 1}
    assert set(labels) <= {0, 1, 2}
    assert not np.isnan(scores).any()
    assert_same(np.lexsort([-scores, images]), np.arange(len(scores)))


@pytest.mark.parametrize("shape", [(0, 5, 3), (2, 0, 3), (2, 5, 0)])
def test_no_predictions_give_no_detections(shape):
    given = np.ones((*shape[:2], 4), "f"), np.ones(shape, "f"), np.ones((shape[1], 4), "f")
    for operator in (lw.detection_output, postprocess):
        assert [x.shape for x in operator(*given)] == [(0, 4), (0,), (0,), (0,)]


def test_a_limit_of_zero_gives_no_detections():
    given = [np.ones(shape, "f") for shape in CALLS["postprocess"][1]]
    assert len(postprocess(*given, max_detections=0)[0]) == 0
    assert len(lw.detection_output(*given, top_k=0)[0]) == 0


BAD_OPTIONS = {
    "roi_pool": {"size": 0, "spatial_scale": np.inf, "layout": "HWC", "inclusive": "no"},
    "roi_align": {"sampling_ratio": -1, "aligned": 2, "quantization": lw.Quantization(1)},
    "bbox_transform": {"image_shape": (9, 0), "weights": (1, 1), "scale": 0, "apply_scale": "y"},
    "compute_anchors": {"shape": (1, -1), "spatial_scale": np.nan},
    "prior_box": {"min_sizes": [], "max_sizes": [3, 4], "steps": (0, 1), "variances": (1, 1)},
    "yolo": {"classes": -1, "activation": "sigmoid", "axis": 2},
    "nms": {"iou_threshold": 1.5, "score_threshold": np.nan, "max_outputs": -1},
    "hard": {"method": "soft", "sigma": 0, "max_detections": 1.5, "background": "none"},
    "proposals": {"pre_nms": -1, "post_nms": -1, "min_size": None, "layout": "CHW"},
    "output": {"coding": "tf", "eta": 1.5, "top_k": -1, "score_threshold": np.nan},
    "postprocess": {"scales": (1, 1, 1, 0), "classes_per_detection": 0, "detections_per_class": -1},
    "crop": {"shape": 4, "method": "area", "value": None},
    "cumsum": {"axis": 2, "dtype": "int32", "overflow": "clip"},
    "top_k": {"k": 38, "axis": -3, "largest": None},
    "in_top_k": {"k": -1},
}


@pytest.mark.parametrize("name", BAD_OPTIONS)
def test_bad_options(rng, name):
    operator, shapes = CALLS[name]
    for argument, value in BAD_OPTIONS[name].items():
        with pytest.raises(lw.ValidationError, match=f"`{argument}`"):
            operator(*(hostile(rng, shape) for shape in shapes), **{argument: value})


@pytest.mark.parametrize(
    ("name", "place", "argument", "shape", "dtype"),
    [
        ("roi_pool", 0, "x", (2, 0, 7, 3), "f"),
        ("roi_pool", 0, "x", (2, 5, 7, 3), "uint8"),
        ("roi_align", 1, "rois", (37, 4), "f"),
        ("bbox_transform", 0, "boxes", (37, 5), "f"),
        ("bbox_transform", 1, "deltas", (37, 6), "f"),
        ("compute_anchors", 0, "anchors", (4,), "f"),
        ("prior_box", 0, "features", (2, 3), "f"),
        ("yolo", 0, "x", (3, 20), "f"),
        ("nms", 0, "boxes", (37, 4), "int32"),
        ("nms", 1, "scores", (36,), "f"),
        ("hard", 0, "boxes", (2, 37, 4), "f"),
        ("proposals", 1, "deltas", (2, 12, 5, 7), "f"),
        ("proposals", 2, "anchors", (2, 4), "f"),
        ("output", 0, "deltas", (2, 37, 2, 4), "f"),
        ("output", 2, "priors", (36, 4), "f"),
        ("output", 3, "variances", (3,), "f"),
        ("postprocess", 1, "scores", (37, 3), "f"),
        ("postprocess", 2, "anchors", (36, 4), "f"),
        ("crop", 1, "boxes", (37, 5), "f"),
        ("crop", 2, "batch_indices", (37,), "f"),
        ("in_top_k", 0, "predictions", (37, 0), "f"),
        ("in_top_k", 1, "targets", (37,), "f"),
    ],
)
def test_bad_arrays(rng, name, place, argument, shape, dtype):
    operator, shapes = CALLS[name]
    arrays = [hostile(rng, each) for each in shapes]
    arrays[place] = np.ones(shape, dtype)
    with pytest.raises(lw.ValidationError, match=f"`{argument}`"):
        operator(*arrays)

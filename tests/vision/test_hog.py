import numpy as np
import pytest
from references.hog import describe, gradient, search
from references.images import WHITE
from support import crossing, guarded, padded, reversed_, strided

import lanewise as lw


def noise(rng, shape, dtype="uint8"):
    return (rng.random(shape) * WHITE[dtype]).astype(dtype)


@pytest.mark.parametrize("signed", crossing([False, True], False))
def test_gradient(run, rng, signed):
    for shape in [(1, 1), (2, 17), (9, 65), (7, 33, 3)]:
        image = noise(rng, shape)
        (magnitudes, phases), (dx, dy) = run(lw.hog_gradient, image, signed=signed), gradient(image)
        np.testing.assert_array_equal(magnitudes, np.rint(np.hypot(dx, dy)))
        period = 256 if signed else 180
        error = (phases - np.arctan2(dy, dx) / np.pi / (1 + signed) * period) % period
        assert np.minimum(error, period - error).max() < 0.51


DESCRIPTORS = {
    "usual": ("uint8", (), {}),
    "colour": ("uint8", (3,), {"signed": True, "bins": 18, "norm": "l2", "border": "reflect"}),
    "odd cells": (
        "float32",
        (),
        {"cell": (5, 6), "block": (5, 18), "block_stride": (10, 6), "bins": 5, "border": "valid"},
    ),
    "tiny cells": (
        "uint16",
        (4,),
        {"cell": (2, 1), "block": 2, "block_stride": 2, "bins": 1, "norm": "l1"},
    ),
    "wide cells": (
        "uint8",
        (),
        {"cell": (1, 19), "block": (3, 19), "block_stride": 19, "border": "constant", "value": 70},
    ),
}


@pytest.mark.parametrize("name", crossing(DESCRIPTORS, "usual"))
def test_descriptor_matches_the_reference(run, rng, name):
    dtype, channels, options = DESCRIPTORS[name]
    for size in [(3, 3), (15, 40), (16, 16), (23, 24), (41, 67), (64, 130)]:
        image = noise(rng, size + channels, dtype)
        got, want = run(lw.hog, image, **options), describe(image, **options)
        assert (got.dtype, got.shape) == (np.float32, want.shape)
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4)


def test_batches_and_images_without_a_block(run, rng):
    batch = noise(rng, (3, 24, 33, 3))
    np.testing.assert_array_equal(run(lw.hog, batch), [run(lw.hog, image) for image in batch])
    assert run(lw.hog, batch[:0]).shape == (0, 2, 3, 36)
    for shape, blocks in [((1, 1), (0, 0)), ((0, 20), (0, 1)), ((20, 0), (1, 0))]:
        assert run(lw.hog, noise(rng, shape)).shape == (*blocks, 36)


def test_a_flat_block_is_zero_and_nan_spoils_only_its_own_blocks(run):
    image = np.ones((16, 48), np.float32)
    image[4, 4], image[4, 44] = np.nan, np.inf
    got = run(lw.hog, image)[0]
    assert np.isnan(got).any(1).tolist() == [True, False, False, False, True]
    assert not got[1:4].any()


def test_layouts_and_threads_change_nothing(rng, set_threads):
    image, weights = noise(rng, (200, 333)), rng.standard_normal((3, 2, 36), np.float32)
    descriptor = lw.hog(image)
    want = lw.hog_detect(descriptor, weights)
    set_threads(1)
    at_pages = [lambda x, side=side: guarded(x, side) for side in ("start", "end")]
    for layout in [padded, strided, reversed_, *at_pages]:
        np.testing.assert_array_equal(lw.hog(layout(image)), descriptor)
        for got, expected in zip(lw.hog_detect(layout(descriptor), layout(weights)), want):
            np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize("stride", crossing([None, (8, 36)], None))
def test_detection_matches_the_reference(run, rng, stride):
    # Small integers make sums exact, so ties and scores at the threshold are tested too.
    weights = rng.integers(-2, 3, (3, 2, 5)).astype(np.float32)
    for size in [(0, 4), (2, 9), (9, 1), (3, 2), (4, 19), (17, 34)]:
        descriptor = rng.integers(0, 3, (*size, 5)).astype(np.float32)
        options = {"block": (8, 24), "block_stride": (4, 12), "stride": stride, "threshold": -3}
        windows, scores = run(lw.hog_detect, descriptor, weights, 2, **options)
        found = search(descriptor, weights, 2, -3, (8, 24), (4, 12), stride)
        want = np.reshape(sorted(found, key=lambda row: -row[0]), (-1, 5))
        np.testing.assert_array_equal(windows, want[:, 1:].astype(np.int32), strict=True)
        np.testing.assert_array_equal(scores, want[:, 0].astype(np.float32), strict=True)


def test_a_nan_score_is_no_detection(run):
    descriptor = np.float32([[[1], [np.nan], [np.inf]]])
    windows, scores = run(lw.hog_detect, descriptor, np.ones((1, 1, 1), np.float32))
    assert (windows[:, 0].tolist(), scores.tolist()) == ([16, 0], [np.inf, 1])


@pytest.mark.parametrize("distance", crossing([0, 16, 30.5, np.inf], 16))
def test_several_models_match_the_reference(device, rng, distance):
    shapes = [((3, 2, 36), {}), ((2, 2, 36), {}), ((4, 3, 9), {"block": 8})]
    weights = [rng.standard_normal(shape, np.float32) for shape, _ in shapes]
    models = [lw.HogModel(w - w.mean(), 0.1, **how) for w, (_, how) in zip(weights, shapes)]
    strides = [(8, 8), (16, 8), (8, 8)]
    for size in [(8, 8), (24, 30), (70, 190)]:
        image, want = noise(rng, size), []
        for index, (model, stride) in enumerate(zip(models, strides)):
            descriptor, kept = describe(image, block=model.block), []
            found = search(descriptor, *model[:2], 0.05, (model.block,) * 2, stride=stride)
            for row in sorted(found, reverse=True):
                if all(np.hypot(row[1] - x, row[2] - y) >= distance for _, x, y, *_ in kept):
                    kept.append((*row, index))
            want += kept
        want = np.reshape(sorted(want), (-1, 6))
        options = {"stride": strides, "threshold": 0.05, "min_distance": distance}
        results = lw.hog_detect_multi(lw.asarray(image, device), models, **options)
        windows, scores, indices = (x.numpy() for x in results)
        assert (np.diff(scores) <= 0).all()
        np.testing.assert_allclose(scores[::-1], want[:, 0], atol=1e-4)
        got = np.column_stack([windows, indices])
        assert sorted(got.tolist()) == sorted(want[:, 1:].tolist())
    assert len(want) >= len(models)


def test_windows_are_in_the_images_coordinates_without_a_border(rng):
    image = noise(rng, (18, 18))
    model = lw.HogModel(np.ones((1, 1, 36), np.float32))
    assert lw.hog_detect_multi(image, [model], border="valid")[0].tolist() == [[1, 1, 16, 16]]


def test_it_compiles_and_configures_and_a_new_size_compiles_nothing(run, rng, device, compiled):
    image, weights = noise(rng, (60, 70)), rng.standard_normal((2, 2, 36), np.float32)
    want = run(lw.hog_detect, run(lw.hog, image), weights, threshold=-1)
    compiled.clear()
    run(lw.hog_detect, run(lw.hog, noise(rng, (90, 75))), weights, threshold=-1)
    assert not compiled
    together = lw.compile(lambda x: lw.hog_detect(lw.hog(x), weights, threshold=-1))
    info, models = lw.TensorInfo(image.shape, image.dtype), [lw.HogModel(weights)]
    kernel = lw.hog_detect_multi.configure(info, models, threshold=-1, device=device)
    for function in together, kernel:
        for got, expected in zip(run(function, image), want):
            np.testing.assert_array_equal(got, expected)


IMAGE, BLOCKS = np.zeros((32, 32), np.uint8), np.zeros((3, 3, 36), np.float32)
GOOD = {
    "hog": {"image": IMAGE},
    "hog_detect": {"descriptor": BLOCKS, "weights": BLOCKS},
    "hog_detect_multi": {"image": IMAGE, "models": [lw.HogModel(BLOCKS)]},
}


@pytest.mark.parametrize(
    ("name", "argument", "bad"),
    [
        ("hog", "image", IMAGE.astype(np.int32)),
        ("hog", "image", IMAGE[0]),
        ("hog", "cell", 0),
        ("hog", "block", 12),
        ("hog", "block_stride", (8, 4)),
        ("hog", "bins", 0),
        ("hog", "bins", 1000),
        ("hog", "norm", "max"),
        ("hog", "clip", 0),
        ("hog", "border", "wrap"),
        ("hog_detect", "descriptor", IMAGE),
        ("hog_detect", "weights", BLOCKS[..., :9]),
        ("hog_detect", "weights", BLOCKS[:0]),
        ("hog_detect", "stride", 12),
        ("hog_detect", "threshold", np.nan),
        ("hog_detect_multi", "image", IMAGE[None, ..., None]),
        ("hog_detect_multi", "models", []),
        ("hog_detect_multi", "models", [BLOCKS]),
        ("hog_detect_multi", "stride", [8, 8]),
        ("hog_detect_multi", "min_distance", -1),
    ],
)
def test_bad_arguments_are_named(name, argument, bad):
    with pytest.raises(lw.ValidationError, match=f"`{argument}`"):
        getattr(lw, name)(**GOOD[name] | {argument: bad})

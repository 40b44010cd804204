"""The detection family, against plain loops in float64."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from references.boxes import EIGHTHS, bin_weights, in_eighths, moved, random_boxes, transformed
from support import assert_quantized, assert_same, dequantize, random_quantized, strided

import lanewise as lw


def iou(a, b, extra):
    shared = np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]) + extra, 0).prod()
    return shared / (sum((x[2:] - x[:2] + extra).prod() for x in (a, b)) - shared)


def survivors(boxes, scores, least, threshold, extra=0, method="hard"):
    left, boxes = {i: float(s) for i, s in enumerate(scores) if s > least}, boxes.astype(float)
    while left:
        best = max(left, key=left.get)
        yield best, left.pop(best)
        for i in list(left):
            overlap = iou(boxes[best], boxes[i], extra)
            if method == "gaussian":
                left[i] *= np.exp(-(overlap**2) / 0.5)
            elif overlap > threshold:
                left[i] *= 1 - overlap if method == "linear" else 0
            if left[i] < 0.001:
                del left[i]


def assert_detections(got, boxes, scores, labels, most, *rule):
    """`boxes` is (N, n, classes, 4)."""
    want = []
    for n in range(len(scores)):
        rows = [
            (*boxes[n, i, c], score, c, n)
            for c in labels
            for i, score in survivors(boxes[n, :, c], scores[n, :, c], *rule)
        ]
        want += sorted(rows, key=lambda row: -row[4])[:most]
    assert_allclose(np.column_stack(got), np.reshape(want, (-1, 7)), rtol=1e-4, atol=1e-4)


@pytest.mark.cross_section
def test_nms(run, rng):
    for n in [0, 1, 17, 150]:
        boxes, scores = random_boxes(rng, n), rng.integers(1, 20, n).astype("f")
        scores[3::7] = np.nan
        want = np.int64([i for i, _ in survivors(boxes, scores, 0, 0.3)])
        assert_same(run(lw.nms, strided(boxes), scores, 0.3), want)
        assert_same(run(lw.nms, boxes, scores, 0.3, max_outputs=5), want[:5])


@pytest.mark.parametrize("method", ["hard", "linear", "gaussian"])
def test_box_nms_limit(run, rng, method):
    for images, n in [(0, 2), (1, 0), (1, 1), (3, 40)]:
        boxes, scores = random_boxes(rng, images, n, 3), rng.random((images, n, 3), "f")
        got = run(
            lw.box_nms_limit, boxes.reshape(images, n, 12), scores, method=method, max_detections=50
        )
        assert_detections(got, boxes, scores, [1, 2], 50, 0.05, 0.3, 1, method)


@pytest.mark.parametrize("coding", ["center_size", "corner", "corner_size"])
def test_detection_output(run, rng, coding):
    priors, scores = random_boxes(rng, 45), rng.random((2, 45, 3), "f")
    deltas, variances = rng.uniform(-1, 1, (2, 45, 4)).astype("f"), np.float32([0.1, 0.1, 0.2, 0.2])
    size, change = priors[:, 2:] - priors[:, :2], deltas * variances
    boxes = {
        "center_size": moved(priors[:, :2] + size / 2, size, change),
        "corner": priors + change,
        "corner_size": priors + change * np.tile(size, 2),
    }[coding]
    got = run(lw.detection_output, deltas, scores, priors, variances, coding=coding, keep_top_k=30)
    assert_detections(got, np.stack([boxes] * 3, 2), scores, [1, 2], 30, 0.01, 0.45)


def test_a_lone_class_is_no_background_and_a_score_must_exceed_the_threshold(run):
    boxes, scores = np.float32([[[0, 0, 3, 3], [8, 8, 9, 9]]]), np.float32([[[0], [0.5]]])
    assert_same(run(lw.box_nms_limit, boxes, scores, score_threshold=0)[0], boxes[0, 1:])
    assert len(run(lw.box_nms_limit, boxes, scores, score_threshold=1e300)[0]) == 0


def test_quantized_box_nms_limit(run, rng):
    boxes, scores = (
        in_eighths(random_boxes(rng, 1, 30, 2)),
        random_quantized(rng, (1, 30, 2), "int8"),
    )
    flat = lw.Tensor(boxes.numpy().reshape(1, 30, 8), EIGHTHS)
    got = run(lw.box_nms_limit, flat, scores)
    assert (got[0].quantization, got[1].quantization) == (EIGHTHS, scores.quantization)
    real = *map(dequantize, got[:2]), *got[2:]
    assert_detections(real, dequantize(boxes), dequantize(scores), [1], 100, 0.05, 0.3, 1)


def test_eta_lowers_the_threshold_down_to_a_half(run, rng):
    priors, scores = random_boxes(rng, 150, reach=8), rng.uniform(0.1, 1, (1, 150, 1)).astype("f")
    priors[:, 2:] += 4
    kept, allowed = [], 0.9
    for i in np.argsort(-scores.ravel()):
        if all(iou(priors[i], priors[j], 0) <= allowed for j in kept):
            kept.append(i)
            allowed *= 0.95 if allowed > 0.5 else 1
    options = {"coding": "corner", "background": None, "iou_threshold": 0.9, "eta": 0.95}
    got = run(lw.detection_output, np.zeros((1, 150, 4), "f"), scores, priors, **options)
    assert allowed < 0.5
    assert_same(got[0], priors[kept])


def test_detection_output_with_boxes_for_each_class(run, rng):
    priors, scores = random_boxes(rng, 45), rng.random((2, 45, 3), "f")
    deltas, variances = rng.uniform(-2, 2, (2, 45, 3, 4)).astype("f"), rng.random((45, 4), "f")
    options = {"coding": "corner", "background": 1, "top_k": 10}
    got = run(lw.detection_output, deltas, scores, priors, variances, **options)
    boxes = priors[:, None] + deltas * variances[:, None]
    best = scores * (scores >= np.sort(scores, 1)[:, -10, None])
    assert_detections(got, boxes, best, [0, 2], 200, 0.01, 0.45)


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
def test_quantized_detection_postprocess(run, rng, dtype):
    anchors = lw.Tensor(rng.integers(1, 99, (45, 4)).astype(dtype), lw.Quantization(0.5))
    deltas, scores = (random_quantized(rng, (2, 45, n), dtype) for n in (4, 3))
    options = {"score_threshold": 0.31, "iou_threshold": 0.5, "method": "regular"}
    got = run(lw.detection_postprocess, deltas, scores, anchors, **options)
    boxes = moved(*np.hsplit(dequantize(anchors), 2), dequantize(deltas) / [10, 10, 5, 5])
    assert_detections(got, np.stack([boxes] * 3, 2), dequantize(scores), range(3), 100, 0.31, 0.5)


@pytest.mark.parametrize("method", ["fast", "regular"])
def test_detection_postprocess(run, rng, method):
    anchors, scores = random_boxes(rng, 45), rng.random((2, 45, 3), "f")
    deltas = random_quantized(rng, (2, 45, 4))
    boxes = moved(anchors[:, :2], anchors[:, 2:], dequantize(deltas) / [10, 10, 5, 5])
    options = {"score_threshold": 0.3, "iou_threshold": 0.5, "classes_per_detection": 2}
    got = run(lw.detection_postprocess, deltas, scores, anchors, method=method, **options)
    if method == "regular":
        assert_detections(got, np.stack([boxes] * 3, 2), scores, range(3), 100, 0.3, 0.5)
        return
    want = [
        (*boxes[n, i], scores[n, i, c], c, n)
        for n in range(2)
        for i, _ in survivors(boxes[n], scores[n].max(1), 0.3, 0.5)
        for c in np.argsort(-scores[n, i])[:2]
    ]
    assert_allclose(np.column_stack(got), want, atol=1e-4)


def test_anchors_and_proposals(run, rng):
    base, scores = random_boxes(rng, 3, reach=20), rng.random((2, 5, 7, 3), "f")
    deltas = rng.uniform(-1, 1, (2, 5, 7, 12)).astype("f")
    grid = np.concatenate([base + 4 * np.array([x, y, x, y]) for y, x in np.ndindex(5, 7)])
    assert_allclose(run(lw.compute_anchors, base, (5, 7), spatial_scale=0.25), grid, rtol=1e-6)
    want = []
    for n, boxes in enumerate(transformed(grid, deltas.reshape(2, -1, 4), [39, 29])):
        flat = scores[n].ravel()
        fits = ((boxes[:, 2:] - boxes[:, :2] + 1).min(1) >= 4) & (flat >= np.sort(flat)[-80])
        want += [(n, *boxes[i], s) for i, s in survivors(boxes, flat * fits, 0, 0.7, 1)][:20]
    options = {"image_shape": (30, 40), "pre_nms": 80, "post_nms": 20, "min_size": 4}
    got = run(lw.generate_proposals, scores, deltas, base, spatial_scale=0.25, **options)
    assert_allclose(np.column_stack(got), want, atol=1e-4)


def test_quantized_anchors_and_proposals_with_channels_first(run, rng):
    base = in_eighths(random_boxes(rng, 3, reach=20) - 5, "int16")
    grid = np.concatenate([dequantize(base) + np.array([x, y, x, y]) for y, x in np.ndindex(5, 7)])
    assert_quantized(run(lw.compute_anchors, base, (5, 7)), grid, EIGHTHS)
    scores = lw.Tensor(rng.integers(1, 256, (1, 3, 5, 7), "uint8"), lw.Quantization(1 / 256))
    deltas = lw.Tensor(rng.integers(0, 256, (1, 12, 5, 7), "uint8"), lw.Quantization(0.004, 128))
    flat, change = (np.moveaxis(dequantize(x), 1, 3).ravel() for x in (scores, deltas))
    boxes = transformed(grid, change.reshape(-1, 4), [39, 29])
    kept = [i for i, _ in survivors(boxes, flat, 0, 0.7, 1)]
    options = {"image_shape": (30, 40), "min_size": 0, "layout": "NCHW"}
    rois, best = run(lw.generate_proposals, scores, deltas, base, **options)
    assert_allclose(rois, np.pad(boxes[kept], [(0, 0), (1, 0)]), atol=1e-4)
    assert_quantized(best, flat[kept], scores.quantization)


@pytest.mark.parametrize(("apply_scale", "correct_coords"), [(True, False), (False, True)])
def test_quantized_bbox_transform_with_options(run, rng, apply_scale, correct_coords):
    boxes, deltas = in_eighths(random_boxes(rng, 33)), random_quantized(rng, (33, 4))
    options = {"apply_scale": apply_scale, "correct_coords": correct_coords, "max_growth": 0.5}
    weights = (10, 8, 5, 4)
    got = run(
        lw.bbox_transform, boxes, deltas, image_shape=(81, 100), scale=2, weights=weights, **options
    )
    low, high = np.hsplit(dequantize(boxes) / 2, 2)
    change = np.minimum(dequantize(deltas) / weights, [np.inf, np.inf, 0.5, 0.5])
    want = moved((low + high + 1) / 2, high - low + 1, change)
    want[:, 2:] -= correct_coords
    assert_quantized(got, np.clip(want, 0, [49, 40] * 2) * (2 if apply_scale else 1), EIGHTHS)


def test_bbox_transform(run, rng):
    for n, classes in [(0, 1), (1, 1), (301, 1), (9, 3)]:
        boxes, deltas = random_boxes(rng, n), rng.normal(size=(n, classes, 4)).astype("f")
        flat = deltas.reshape(n, 4 * classes)
        got = run(lw.bbox_transform, boxes, flat, image_shape=(80, 100), weights=2, scale=2)
        want = transformed(boxes[:, None] / 2, deltas / 2, [49, 39])
        assert_allclose(got, want.reshape(flat.shape), atol=1e-4)


def test_prior_box(run):
    options = {"min_sizes": [4], "max_sizes": [9], "aspect_ratios": [4], "clip": True}
    boxes, spread = run(lw.prior_box, np.zeros((1, 2, 3, 1), "f"), image_shape=(10, 30), **options)
    want = [
        np.array([10 * x + 5 - w, 5 * y + 2.5 - h, 10 * x + 5 + w, 5 * y + 2.5 + h])
        / ([30, 10] * 2)
        for y, x in np.ndindex(2, 3)
        for w, h in [(2, 2), (3, 3), (4, 1), (1, 4)]
    ]
    assert_allclose(boxes, np.clip(want, 0, 1), atol=1e-6)
    assert_same(spread, np.tile(np.float32([0.1, 0.1, 0.2, 0.2]), (24, 1)))


def test_prior_box_with_steps(run):
    options = {"min_sizes": [4, 8], "aspect_ratios": [1, 4, 4], "flip": False, "variances": [0.3]}
    options |= {"image_shape": (10, 30), "steps": (3, 7), "offset": 0.25, "layout": "NCHW"}
    boxes, spread = run(lw.prior_box, np.zeros((1, 1, 2, 3), "f"), **options)
    want = [
        np.tile([7 * (x + 0.25), 3 * (y + 0.25)], 2) + np.array([-w, -h, w, h])
        for y, x in np.ndindex(2, 3)
        for w, h in [(2, 2), (4, 1), (4, 4), (8, 2)]
    ]
    assert_allclose(boxes, np.divide(want, [30, 10] * 2), atol=1e-6)
    assert_same(spread, np.full((24, 4), 0.3, "f"))


def test_yolo(run, rng):
    x = rng.normal(size=(2, 3, 7, 5)).astype("f")
    want = 1 / (1 + np.exp(-x.astype(float)))
    want[:, :, 2:4] = x[:, :, 2:4]
    assert_allclose(run(lw.yolo, x.reshape(2, 21, 5), 2, axis=1), want.reshape(2, 21, 5), 1e-6)


def random_rois(rng):
    return np.column_stack([rng.integers(0, 2, 6), random_boxes(rng, 6, reach=30) - 5]).astype("f")


@pytest.mark.parametrize("aligned", [False, True])
def test_roi_align(run, rng, aligned):
    for channels, samples in itertools.product([1, 70], [0, 2]):
        x, rois = rng.normal(size=(2, 9, 11, channels)).astype("f"), random_rois(rng)
        want = [
            np.einsum(
                "iy,jx,yxc->ijc",
                bin_weights(y1 / 2, y2 / 2, 2, 9, samples, aligned),
                bin_weights(x1 / 2, x2 / 2, 3, 11, samples, aligned),
                x[int(n)],
            )
            for n, x1, y1, x2, y2 in rois.astype(float)
        ]
        options = {"spatial_scale": 0.5, "sampling_ratio": samples, "aligned": aligned}
        assert_allclose(run(lw.roi_align, x, rois, (2, 3), **options), want, atol=1e-5)


def test_quantized_roi_pool(run, rng):
    x, rois = random_quantized(rng, (2, 70, 19, 21)), random_rois(rng)
    want, values = np.zeros((6, 70, 3, 3)), dequantize(x)
    for r, i, j in np.ndindex(6, 3, 3):
        n, x1, y1, x2, y2 = np.rint(rois[r]).astype(int)
        ys, xs = (
            slice(*np.maximum([a + k * (b - a + 1) // 3, a - (k + 1) * (b - a + 1) // -3], 0))
            for a, b, k in [(y1, y2, i), (x1, x2, j)]
        )
        part = values[n, :, ys, xs]
        want[r, :, i, j] = part.max((1, 2)) if part.size else 0
    assert_quantized(run(lw.roi_pool, x, rois, 3, layout="NCHW"), want, x.quantization)


def test_roi_pool_with_disjoint_bins(run, rng):
    x, want = rng.normal(size=(2, 19, 21, 3)).astype("f"), np.zeros((6, 3, 3, 3), "f")
    rois = np.column_stack([rng.integers(0, 2, 6), random_boxes(rng, 6, reach=40)]).astype("uint16")
    for r, i, j in np.ndindex(6, 3, 3):
        n, x1, y1, x2, y2 = rois[r].tolist()
        ys, xs = (
            slice(*(a + 1) // 2 + np.array([k, k + 1]) * max((b - a + 1) // 2, 1) // 3)
            for a, b, k in [(y1, y2, i), (x1, x2, j)]
        )
        want[r, i, j] = x[n, ys, xs].max((0, 1)) if x[n, ys, xs].size else 0
    assert_same(run(lw.roi_pool, x, rois, 3, spatial_scale=0.5, inclusive=False), want)


def test_quantized_regions_hold_a_plain_image_index(run, rng):
    x, stored = random_quantized(rng, (3, 9, 11, 5), "int8"), np.uint16([[1, 4, 9, 70, 61]])
    ys, xs = bin_weights(9 / 8, 61 / 8, 2, 9, 0, False), bin_weights(0.5, 70 / 8, 2, 11, 0, False)
    want = np.einsum("iy,jx,yxc->ijc", ys, xs, dequantize(x)[1])[None]
    wanted = lw.Quantization(0.03, -4)
    got = run(lw.roi_align, x, lw.Tensor(stored, EIGHTHS), 2, quantization=wanted)
    assert_quantized(got, want, wanted)


@pytest.mark.parametrize("op", [lw.roi_pool, lw.roi_align])
def test_wild_regions_stay_inside_the_map(run, op):
    rois = np.float32([[9, 0, 0, 1, 1], [-1, -1e30, 0, 1e30, 1], [np.nan] * 5, [np.inf] * 5])
    got = run(op, np.ones((1, 3, 3, 2), np.float16), rois, 2)
    assert (got[0] == 1).all()
    assert ((got >= 0) & (got <= 1)).all()


def test_new_sizes_and_thresholds_compile_nothing(run, rng, compiled):
    run(lw.nms, random_boxes(rng, 20), rng.random(20, "f"), 0.51)
    compiled.clear()
    run(lw.nms, random_boxes(rng, 333), rng.random(333, "f"), 0.41, max_outputs=7)
    assert compiled == []

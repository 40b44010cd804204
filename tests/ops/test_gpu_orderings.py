"""The paths of a GPU's scan, sort, scatter and suppression that only larger inputs take."""

import numpy as np
import pytest
from support import assert_same

import lanewise as lw

pytestmark = [pytest.mark.opencl, pytest.mark.usefixtures("opencl")]


def on_device(function, *arrays, **options):
    return function(*(lw.asarray(x, "opencl") for x in arrays), **options)


@pytest.mark.parametrize("shape", [(1, 800_008), (777, 1032), (1, 40_000, 3), (3, 70, 9)])
def test_scans(rng, shape):
    x = rng.integers(-99, 99, shape, "int32")
    assert_same(on_device(lw.cumsum, x, axis=1).numpy(), np.cumsum(x, 1))


@pytest.mark.parametrize(("shape", "k"), [((333, 10), 3), ((2, 9001), 200), ((2, 9001), 1500)])
def test_sorts(rng, shape, k):
    x = rng.integers(0, 500, shape, "int32")
    assert_same(on_device(lw.top_k, x, k=k)[1].numpy(), np.argsort(-x, kind="stable")[:, :k])


@pytest.mark.parametrize("shape", [(50, 1), (6200, 32)])
def test_scattered_sums_keep_their_order(rng, shape):
    """Row 0 has too long a list to search, and the next rows have short ones."""
    places = rng.integers(-20, 50, (700, 1)).clip(0)
    x, updates = (rng.normal(size=(n, shape[1])).astype("float32") for n in (shape[0], 700))
    got = on_device(lw.scatter_nd, x, places, updates, reduction="add").numpy()
    np.add.at(x, places[:, 0], updates)
    assert_same(got, x)


@pytest.mark.parametrize("most", [None, 300, 100])
def test_more_boxes_than_a_group_has_items(rng, most):
    low, scores = rng.integers(0, 99, (1200, 2)), rng.random(1200, "float32")
    high, want = low + 8, []
    for i in np.argsort(-scores, kind="stable"):
        sides = np.minimum(high[i], high[want]) - np.maximum(low[i], low[want])
        shared = sides.clip(0).prod(1)
        if not any(shared / (128 - shared) > 0.31):
            want.append(i)
    boxes = np.hstack([low, high]).astype("float32")
    got = on_device(lw.nms, boxes, scores, iou_threshold=0.31, max_outputs=most)
    np.testing.assert_array_equal(got.numpy(), want[:most])


def test_a_chain_of_boxes_that_each_suppress_the_next():
    boxes = np.arange(600, dtype="float32")[:, None] * np.float32([1, 0, 1, 0]) + np.float32(
        [0, 0, 3, 1]
    )
    got = on_device(lw.nms, boxes, -np.arange(600, dtype="float32"), iou_threshold=0.4)
    np.testing.assert_array_equal(got.numpy(), range(0, 600, 2))


def test_more_corners_than_a_group_sorts(rng):
    image = rng.integers(0, 256, (200, 240), "uint8")
    options = {"threshold": 1e-9, "min_distance": 3}
    got, want = on_device(lw.harris_corners, image, **options), lw.harris_corners(image, **options)
    assert len(want[0]) > 1024
    assert {*map(tuple, got[0].numpy())} == {*map(tuple, want[0])}
    assert (np.diff(got[1].numpy()) <= 0).all()

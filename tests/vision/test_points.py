"""Compaction, which turns marked pixels into lists of points."""

import numpy as np
import pytest
from support import assert_same, crossing, guarded, random_array, variants

import lanewise as lw
from lanewise.graph.primitives import trimmed
from lanewise.ops.vision.features.points import nonzero_points


@lw.compile
def nonzero(image):
    points, values, count = nonzero_points(image)
    return trimmed(points, count), trimmed(values, count)


def check(got, image):
    assert_same(got[0], np.argwhere(image)[:, ::-1].astype(np.int32))
    assert_same(got[1], image[image != 0])


def sparse(rng, shape, dtype, density):
    pixels = random_array(rng, shape, dtype, extreme=True)
    return np.where(rng.random(shape) < density, pixels, np.zeros((), dtype))


@pytest.mark.parametrize("dtype", crossing(["uint8", "int16", "float32"], "uint8"))
def test_points_come_in_raster_order(run, rng, dtype):
    for shape in (0, 5), (4, 0), (1, 1), (7, 1), (3, 63), (2, 65), (5, 1025), (300, 2100):
        for density in 0, 0.002, 0.5, 1:
            image = sparse(rng, shape, dtype, density)
            check(run(nonzero, image), image)


def test_any_layout_is_read_within_its_bounds(rng):
    image = sparse(rng, (9, 77), "uint8", 0.3)
    for view in *variants(image), guarded(image, "start"), guarded(image, "end"):
        check(nonzero(view), image)


def test_a_few_points_do_not_hold_the_memory_of_many():
    image = np.eye(500, dtype=np.uint8)
    for _ in range(2):  # The second call takes the shortcut.
        assert all(result.base is None for result in nonzero(image))

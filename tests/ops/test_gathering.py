"""take and scatter_nd."""

import numpy as np
import pytest
from references.movement import COMBINE, scattered
from support import (
    ALL_TYPES,
    INTEGERS,
    assert_same,
    crossing,
    dequantize,
    extremes,
    guarded,
    random_array,
    random_quantized,
    random_shape,
    views_on,
)

import lanewise as lw


def test_take_on_random_shapes(run, rng):
    for _ in range(60):
        x = random_array(rng, random_shape(rng, rng.integers(1, 4), 20), "int16")
        axis = None if rng.random() < 0.2 else int(rng.integers(-x.ndim, x.ndim))
        n = x.size if axis is None else x.shape[axis]
        shape = tuple(k - 1 for k in random_shape(rng, rng.integers(3), 20))
        indices = np.asarray(rng.integers(-n, n, shape), "int32")
        assert_same(run(lw.take, x, indices, axis), np.take(x, indices, axis))
    assert_same(run(lw.take, x, -1, 0), x[-1])


@pytest.mark.parametrize("dtype", ALL_TYPES)
def test_take_keeps_every_value(run, rng, dtype):
    x, indices = random_array(rng, (50,), dtype, extreme=True), rng.integers(0, 50, 37)
    assert_same(run(lw.take, x, indices), x[indices])


@pytest.mark.parametrize("dtype", INTEGERS)
def test_indices_out_of_range(run, dtype):
    x, indices = np.arange(1, 6, dtype="int16"), np.tile(extremes(dtype), 4)
    nearest = [min(max(i + 5 * (i < 0), 0), 4) for i in indices.tolist()]
    assert_same(run(lw.take, x, indices), x[nearest])
    arguments = x, indices[:, None], np.arange(len(indices), dtype="int16")
    assert_same(run(lw.scatter_nd, *arguments), scattered(*arguments, "update"))


def test_layouts(device, rng):
    x, indices = random_array(rng, (9, 21), "int16"), rng.integers(-9, 9, (9, 1))
    for view, places in zip(views_on(device, x), views_on(device, indices)):
        for axis in (0, 1):
            assert_same(lw.take(view, places, axis).numpy(), np.take(x, indices, axis))
        assert_same(lw.scatter_nd(view, places, view).numpy(), scattered(x, indices, x, "update"))


@pytest.mark.parametrize("dtype", ["uint8", "float64"])
def test_runs_of_every_length_stay_inside_their_arrays(rng, dtype):
    indices = np.int32([2, 0, -1, 1, 0, 2])
    for n in [*range(1, 70), 511, 512, 513, 4095, 4097, 70_001]:
        x = random_array(rng, (2, 3, n), dtype)
        for side in ("start", "end"):
            out = guarded(np.ones((2, 6, n), dtype), side)
            lw.take(guarded(x, side), guarded(indices, side), 1, out=out)
            assert_same(out, x[:, indices])


@pytest.mark.parametrize("run_shape", [(), (3,)])
def test_rows_that_share_their_indices(rng, set_threads, run_shape):
    set_threads(2)
    for rows, count in [(43, 2), (5000, 3), (9, 32), (9, 33), (3, 1024), (3, 1025), (2, 40_001)]:
        x, indices = random_array(rng, (rows, 7, *run_shape), "int16"), rng.integers(-7, 7, count)
        want = x[:, indices]
        assert_same(lw.take(x, indices, 1), want)
        with_gaps = np.zeros((rows, count + 1, *run_shape), "int16")
        assert_same(lw.take(x[::-1], indices, 1, out=with_gaps[:, 1:]), want[::-1])
        assert not with_gaps[:, 0].any()


def test_a_new_size_of_a_gather_compiles_nothing(compiled, rng):
    def call(rows, n, count):
        lw.take(np.ones((rows, 5, n), "float32"), np.ones(count, "int32"), 1)

    call(2, 2, 2)
    compiled.clear()
    for sizes in rng.integers(2, 200, (10, 3)).tolist():
        call(*sizes)
    assert compiled == []


def test_quantized(run, rng):
    x, indices = random_quantized(rng, (4, 5), axis=1), np.int32([[3, 0], [1, 1]])
    assert_same(dequantize(run(lw.take, x, indices, 0)), dequantize(x)[indices])
    x = random_quantized(rng, (2, 5))
    got = run(lw.scatter_nd, x, np.int32([[1], [0]]), x, "max")
    assert_same(dequantize(got), np.maximum(dequantize(x), dequantize(x)[::-1]))


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32"])
@pytest.mark.parametrize("reduction", COMBINE)
def test_scatter_applies_updates_in_order(run, rng, reduction, dtype):
    for shape, depth, count in [((7,), 1, 40), ((4, 5, 67), 2, 30), ((3, 2), 1, 0), ((0, 3), 1, 2)]:
        x = random_array(rng, shape, dtype)
        indices = rng.integers(-8, 8, (2, count, depth))
        updates = random_array(rng, (2, count, *shape[depth:]), dtype, extreme=len(shape) > 1)
        got = run(lw.scatter_nd, x, indices, updates, reduction)
        np.testing.assert_array_equal(got, scattered(x, indices, updates, reduction), strict=True)


@pytest.mark.parametrize("threads", crossing([1, 3], 3))
def test_long_sums_are_the_same_everywhere(run, rng, set_threads, threads):
    set_threads(threads)
    x, updates = (random_array(rng, (n, 300), "float32") for n in (11, 500))
    indices = rng.integers(0, 11, (500, 1))
    assert_same(
        run(lw.scatter_nd, x, indices, updates, "add"), scattered(x, indices, updates, "add")
    )


def test_scatter_wraps_and_overwrites():
    x = np.int8([100, 1])
    assert lw.scatter_nd(x, [[0]], x[:1], "add", overflow="wrap").tolist() == [-56, 1]
    assert lw.scatter_nd(x, [[1], [0]], x, out=x).tolist() == [1, 100]
    assert lw.scatter_nd(np.zeros(2, bool), [1], True).tolist() == [False, True]


def test_errors():
    x, at = np.zeros((2, 3), "int16"), np.int32([[0]])
    for argument, call in [
        ("indices", lambda: lw.take(x, np.float32([1]))),
        ("x", lambda: lw.take(x[:0], at, 0)),
        ("indices", lambda: lw.scatter_nd(x, np.int32([[0, 0, 0]]), x[0, :1])),
        ("updates", lambda: lw.scatter_nd(x, at, x)),
        ("updates", lambda: lw.scatter_nd(x, at, np.zeros((1, 3)))),
        ("reduction", lambda: lw.scatter_nd(x, at, x[:1], "mean")),
    ]:
        with pytest.raises(lw.ValidationError, match=f"`{argument}`"):
            call()

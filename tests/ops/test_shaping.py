"""Operators that reshape, repeat, cut and make arrays."""

import numpy as np
import pytest
from support import (
    ALL_TYPES,
    NUMBERS,
    assert_same,
    dequantize,
    extremes,
    random_array,
    random_quantized,
    random_shape,
    views_on,
)

import lanewise as lw

X = np.zeros((2, 3, 4), "int16")


def test_against_numpy_on_random_shapes(run, rng):
    for _ in range(40):
        shape = tuple(n - (rng.random() < 0.1) for n in random_shape(rng, rng.integers(1, 5), 4))
        x, axis = random_array(rng, shape, "int16"), int(rng.integers(-len(shape), len(shape)))
        counts = tuple(n - 1 for n in random_shape(rng, rng.integers(5), 4))
        wider = (2, *(3 if n == 1 else n for n in shape))
        for name, *args in [
            ("copy",),
            ("squeeze",),
            ("flip",),
            ("flip", axis),
            ("expand_dims", (axis, -x.ndim - 2 + (axis == 0))),
            ("tile", counts),
            ("broadcast_to", wider),
        ]:
            got = run(getattr(lw, name), x, *args)
            assert_same(got, getattr(np, name)(x, *args))
            assert not np.shares_memory(got, x)
        cuts = rng.integers(-5, 6, 2).tolist()
        parts = run(lw.split, x, cuts, axis) + run(lw.unstack, x, axis)
        wanted = [*np.split(x, cuts, axis), *np.moveaxis(x, axis, 0)]
        for got, want in zip(parts, wanted, strict=True):
            assert_same(got, want)


def test_layouts(device, rng):
    x = random_array(rng, (2, 4, 3, 35), "int16")
    for view in views_on(device, x):
        assert_same(lw.flatten(view).numpy(), x.reshape(2, -1))
        assert_same(lw.flatten(view, 2).numpy(), x.reshape(2, 4, -1))
        assert_same(lw.tile(view, (2, 1, 2)).numpy(), np.tile(x, (2, 1, 2)))
        assert_same(lw.split(view, 2, 1)[1].numpy(), x[:, 2:])


def test_bounds_and_masks(run, rng):
    x = random_array(rng, (5, 6, 7), "int16")
    assert_same(run(lw.slice, x, (1, -4), (None, -1)), x[1:, -4:-1])
    assert_same(run(lw.slice, x, (2, 1), (99, 3), axes=(-1, 0)), x[1:3, :, 2:])
    bounds = {"starts": (1, -2, 5), "ends": (4, 1, 0), "strides": (2, -1, -2)}
    for masks, index in [
        ({}, np.s_[1:4:2, -2:1:-1, 5:0:-2]),
        ({"begin_mask": 0b101, "end_mask": 0b010}, np.s_[:4:2, -2::-1, :0:-2]),
        ({"shrink_axis_mask": 0b011, "begin_mask": 0b001}, np.s_[0, -2, 5:0:-2]),
    ]:
        assert_same(run(lw.strided_slice, x, **bounds, **masks), x[index])


def test_a_shrunk_axis_with_an_open_start_and_a_negative_stride_gives_the_last(run, rng):
    x = random_array(rng, (5, 6), "int16")
    got = run(lw.strided_slice, x, starts=(1,), strides=(-1,), begin_mask=1, shrink_axis_mask=1)
    assert_same(got, x[-1])


@pytest.mark.parametrize("counts", [(2, 1), (2, 1, 3, 2), (0, 1)])
def test_tile_repeats_scales_with_their_channels(run, rng, counts):
    x = random_quantized(rng, (2, 6, 5), axis=1)
    assert_same(dequantize(run(lw.tile, x, counts)), np.tile(dequantize(x), counts))


@pytest.mark.parametrize("axis", [None, 1])
def test_quantization_follows_its_axis(run, rng, axis):
    x = random_quantized(rng, (1, 6, 5), axis=axis)
    for name, argument in [
        ("flip", (1, 2)),
        ("tile", (2, 3, 1, 2)),
        ("squeeze", 0),
        ("expand_dims", 0),
        ("broadcast_to", (2, 3, 6, 5)),
    ]:
        want = getattr(np, name)(dequantize(x), argument)
        assert_same(dequantize(run(getattr(lw, name), x, argument)), want)
    assert_same(dequantize(run(lw.split, x, 3, 1)[2]), dequantize(x)[:, 4:])


@pytest.mark.parametrize("dtype", ALL_TYPES)
def test_full(device, dtype):
    for value, shape in zip(extremes(dtype), [(), 67, (3, 0), (5, 9)] * 4):
        got = lw.full(shape, value, device=device)
        assert got.device == device
        assert_same(got.numpy(), np.full(shape, value, dtype))


@pytest.mark.parametrize("dtype", [*NUMBERS, None])
def test_arange(device, dtype):
    ranges = [(5,), (0,), (3, 120, 7), (127, 0, -3), (9, 2)]
    for numbers in ranges + [(-2, 30.1, 0.25)] * ("float" in (dtype or "float")):
        want = np.arange(*numbers)
        got = lw.arange(*numbers, dtype=dtype, device=device)
        assert_same(got.numpy(), want.astype(dtype or want.dtype))


def test_ranges_that_span_their_type():
    assert_same(lw.arange(-128, 128, dtype="int8"), np.arange(-128, 128, dtype="int8"))
    assert lw.arange(2**64 - 1, 0, -(2**63), "uint64").tolist() == [2**64 - 1, 2**63 - 1]


def test_traced_extents_make_arrays():
    ramp = lw.compile(lambda x: x + lw.arange(x.shape[0]) * lw.full(x.shape, 2))
    for n in (5, 70):
        assert_same(ramp(np.ones(n, "int64")), 1 + 2 * np.arange(n))


@pytest.mark.parametrize(
    ("argument", "call"),
    [
        ("axis", lambda: lw.squeeze(X, 1)),
        ("shape", lambda: lw.broadcast_to(X, (3, 4))),
        ("repetitions", lambda: lw.tile(X, -1)),
        ("indices_or_sections", lambda: lw.split(X, 2, 1)),
        ("starts", lambda: lw.slice(X, (0, 0, 0, 0), ())),
        ("strides", lambda: lw.strided_slice(X, strides=(0,))),
        ("end_mask", lambda: lw.strided_slice(X, end_mask=8)),
        ("index", lambda: lw.strided_slice(X, 0, starts=(1,))),
        ("fill_value", lambda: lw.full(3, 256, "uint8")),
        ("device", lambda: lw.full(3, 1, device="abacus")),
        ("step", lambda: lw.arange(0, 5, 0)),
        ("step", lambda: lw.arange(0, 5, 0.5, "int32")),
        ("stop", lambda: lw.arange(257, dtype="uint8")),
        ("stop", lambda: lw.arange(np.inf)),
    ],
)
def test_errors_name_the_argument(argument, call):
    with pytest.raises(lw.ValidationError, match=f"`{argument}`"):
        call()

"""Operators on single pixels, and look-up tables."""

import numpy as np
import pytest
from references.pixels import clipped, looked_up, turns
from support import assert_same, assert_within, crossing, guarded, padded, random_array, strided

import lanewise as lw

SHAPES = [(1, 1), (0, 4), (3, 63), (2, 65, 3), (2, 3, 33, 4), (67, 1025)]


def pairs(rng, first, second):
    for shape in SHAPES:
        yield [random_array(rng, shape, dtype, extreme=True) for dtype in (first, second)]


def gradients(rng, dtype):
    """Of every size from the smallest to the largest."""
    for pair in pairs(rng, dtype, dtype):
        if dtype != "float32":
            shift = rng.integers(0, np.iinfo(dtype).bits, pair[0].shape, dtype)
            pair = [x >> shift for x in pair]
        yield pair


@pytest.mark.parametrize("dtype", crossing(["uint8", "int16", "float32"], "uint8"))
def test_threshold(run, rng, dtype):
    white = 1 if dtype == "float32" else np.iinfo(dtype).max
    for x, _ in pairs(rng, dtype, dtype):
        exact = x.astype(np.float64)
        for low in -np.inf, -1, 0, 0.5, 254, 255, 2.0**40:
            assert_same(run(lw.threshold, x, low), np.where(exact > low, white, 0).astype(dtype))
            got = run(lw.threshold, x, low, upper=254.5, true_value=7, false_value=9)
            assert_same(got, np.where((low <= exact) & (exact <= 254.5), 7, 9).astype(dtype))


KINDS = [("uint8", "int16"), ("uint8", "uint8"), ("int16", "int32"), ("uint16", "uint16")]


@pytest.mark.parametrize("types", crossing(KINDS, KINDS[0]))
def test_integer_accumulators_saturate(run, rng, types):
    for x, total in pairs(rng, *types):
        exact = x.astype(np.int64)
        assert_same(run(lw.accumulate, x, total), clipped(total + exact, total.dtype))
        for shift in 0, 3, 15:
            want = clipped(total + (exact**2 >> shift), total.dtype)
            assert_same(run(lw.accumulate_squared, x, total, shift), want)


def test_float_accumulators(run, rng):
    x, total = random_array(rng, (5, 77), "uint8"), random_array(rng, (5, 77), "float32")
    exact = x.astype(np.float64)
    assert_within(run(lw.accumulate, x, total), total + exact, 2e-5)
    assert_within(run(lw.accumulate_squared, x, total, 4), total + exact**2 / 16, 3e-4)
    assert_within(run(lw.accumulate_weighted, x, total, 0.3), 0.7 * total + 0.3 * exact, 2e-5)


@pytest.mark.parametrize("dtype", crossing(["uint8", "int16"], "uint8"))
def test_weighted_integers_round(run, rng, dtype):
    for x, total in pairs(rng, dtype, dtype):
        for alpha in 0, 0.25, 0.5, 1:  # Float32 is exact for these.
            exact = (1 - alpha) * total.astype(np.float64) + alpha * x.astype(np.float64)
            for rounding, rule in ("nearest", np.rint), ("toward_zero", np.trunc):
                got = run(lw.accumulate_weighted, x, total, alpha, rounding=rounding)
                assert_same(got, rule(exact).astype(dtype))
        assert_same(run(lw.accumulate_weighted, x, x, 0.63, rounding="toward_zero"), x)


def test_accumulating_in_place(rng):
    x, total = random_array(rng, (9, 70), "uint8"), np.zeros((9, 70), np.int16)
    for _ in range(3):
        lw.accumulate(x, total, out=total)
    assert_same(total, 3 * x.astype(np.int16))


@pytest.mark.parametrize("dtype", crossing(["int16", "int32"], "int16"))
def test_integer_magnitudes_are_the_nearest(run, rng, dtype):
    roots = rng.integers(1, int(np.iinfo(dtype).max ** 0.5), (1, 500), dtype)
    near_ties = [roots**2, roots]  # k**2 + k is as near to (k + 1/2)**2 as an integer gets.
    for dx, dy in *gradients(rng, dtype), near_ties:
        x, y = dx.astype(np.int64), dy.astype(np.int64)
        assert_same(run(lw.magnitude, dx, dy, "l1"), clipped(abs(x) + abs(y), dtype))
        got, square = run(lw.magnitude, dx, dy), x.astype(object) ** 2 + y.astype(object) ** 2
        root = got.astype(object)
        assert got.dtype == dtype
        assert np.all((got == 0) | ((2 * root - 1) ** 2 < 4 * square))
        assert np.all((got == np.iinfo(dtype).max) | (4 * square < (2 * root + 1) ** 2))


def test_float_magnitudes(run, rng):
    dx, dy = random_array(rng, (2, 5, 77), "float32")
    assert_same(run(lw.magnitude, dx, dy, "l1"), abs(dx) + abs(dy))
    assert_within(run(lw.magnitude, dx, dy), np.hypot(dx, dy, dtype=np.float64), 1e-6)


@pytest.mark.parametrize("dtype", crossing(["int16", "int32"], "int16"))
def test_integer_phases_are_the_nearest(run, rng, dtype):
    for dx, dy in gradients(rng, dtype):
        got = run(lw.phase, dx, dy)
        assert got.dtype == np.uint8
        assert_within((got - 256 * turns(dx, dy, True) + 128) % 256, np.full(dx.shape, 128), 0.501)
        assert_within(run(lw.phase, dx, dy, signed=False), 360 * turns(dx, dy, False), 0.501)


def test_float_phases(run, rng):
    for dx, dy in gradients(rng, "float32"):
        assert_within(run(lw.phase, dx, dy), 2 * np.pi * turns(dx, dy, True), 1e-6)
        got = run(lw.phase, dx, dy, signed=False, degrees=True)
        assert_within(got, 360 * turns(dx, dy, False), 4e-5)


def test_formulas_fuse(rng, run, compiled):
    @lw.compile
    def edges(dx, dy):
        return lw.threshold(lw.magnitude(dx, dy, "l1"), 20000, true_value=1)

    dx, dy = random_array(rng, (2, 5, 77), "int16")
    want = np.abs([dx, dy], dtype=np.int64).sum(0) > 20000
    assert_same(run(edges, dx, dy), want.astype(np.int16))
    assert len(compiled) == 1


TABLES = [("uint8", "uint8"), ("uint8", "float32"), ("int16", "int16"), ("uint16", "uint8")]


@pytest.mark.parametrize("types", crossing(TABLES, TABLES[0]))
def test_lut(run, rng, types):
    info = np.iinfo(types[0])
    for shape in SHAPES:
        x = random_array(rng, shape, types[0], extreme=True)
        for columns in {(), shape[2:][-1:]}:
            table = random_array(rng, (2**info.bits, *columns), types[1])
            assert_same(run(lw.lut, x, table), looked_up(x, table, -info.min))


@pytest.mark.parametrize("entries, offset", [(256, 0), (300, 44), (100, 0), (256, -9)])
def test_lut_stays_within_the_image_and_the_table(rng, entries, offset):
    x = random_array(rng, (5, 43, 3), "uint8", extreme=True)
    for table in random_array(rng, entries, "uint8"), random_array(rng, (entries, 3), "uint8"):
        want = looked_up(x, table, offset)
        for side in "start", "end":
            assert_same(lw.lut(guarded(x, side), guarded(table, side), offset=offset), want)
        for view in padded(x), strided(x), np.pad(x, [(0, 0), (0, 2), (0, 0)])[:, :-2]:
            assert_same(lw.lut(view, strided(table), offset=offset), want)


BYTES, SHORTS = np.zeros((2, 2), np.uint8), np.zeros((2, 2), np.int16)


@pytest.mark.parametrize(
    "call, argument",
    [
        (lambda: lw.threshold(BYTES[0], 1), "image"),
        (lambda: lw.threshold(BYTES, np.nan), "threshold"),
        (lambda: lw.threshold(BYTES, 1, true_value=256), "true_value"),
        (lambda: lw.accumulate(SHORTS, BYTES), "accumulator"),
        (lambda: lw.accumulate(BYTES, SHORTS[:1]), "accumulator"),
        (lambda: lw.accumulate_squared(BYTES, SHORTS, 16), "shift"),
        (lambda: lw.accumulate_weighted(BYTES, BYTES, 1.5), "alpha"),
        (lambda: lw.magnitude(BYTES, BYTES), "dx"),
        (lambda: lw.magnitude(SHORTS, SHORTS, "l3"), "norm"),
        (lambda: lw.phase(SHORTS, SHORTS[:1]), "dy"),
        (lambda: lw.phase(SHORTS, SHORTS, degrees=True), "degrees"),
        (lambda: lw.lut(BYTES, np.zeros(0, np.uint8)), "table"),
        (lambda: lw.lut(BYTES, np.zeros((256, 3), np.uint8)), "table"),
    ],
)
def test_bad_input_is_named(call, argument):
    with pytest.raises(lw.ValidationError, match=f"`{argument}`"):
        call()

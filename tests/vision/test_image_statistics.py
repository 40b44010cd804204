"""Histograms, integral images, moments and extremes."""

import numpy as np
import pytest
from references.statistics import (
    all_points,
    check_extremes,
    counted,
    each_channel,
    equalized,
    integrated,
)
from support import assert_same, assert_within, crossing, guarded, random_array, variants

import lanewise as lw

GREY = [(1, 1), (7, 1), (3, 63), (2, 65), (2, 5, 129, 1), (530, 1027)]
COLOUR = [(1, 1, 3), (2, 65, 3), (2, 3, 33, 4), (301, 517, 3)]
TYPES = crossing(["uint8", "uint16", "int16", "float32"], "uint8")


def images(rng, dtype, extreme=True):
    """Each number of channels is another kernel, so only bytes have them all."""
    shapes = GREY + (COLOUR if dtype == "uint8" else COLOUR[1:2] * (dtype == "float32"))
    return (random_array(rng, shape, dtype, extreme=extreme) for shape in shapes)


@pytest.mark.parametrize("dtype", TYPES)
def test_histogram(run, rng, dtype):
    for x in images(rng, dtype):
        if dtype == "float32":
            x = np.where(np.abs(x) < 9, np.round(x.clip(-9, 9) * 4096) / 4096, x)  # Binned exactly.
            whole, parts = (0, 1), [(7, -2, 2), (4000, 0, 0.5)]
        else:
            whole = np.iinfo(dtype).min, np.iinfo(dtype).max + 1
            parts = [(9, 92, 241), (1, -5, 300), (5000, 3, 65521)]
        assert_same(run(lw.histogram, x), counted(x, 256, *whole))
        for bins, *ends in parts:
            assert_same(run(lw.histogram, x, bins, ends), counted(x, bins, *ends))


def test_histogram_of_a_large_image_with_flat_stretches(rng):
    x = np.repeat(random_array(rng, 50_000, "uint8"), rng.choice([1, 1, 1, 70], 50_000))
    x = guarded(x[: 600 * 1001].reshape(600, 1001), "end")
    for view in x, x[:, 3:]:
        assert_same(lw.histogram(view), counted(view, 256, 0, 256))


@pytest.mark.parametrize("dtype", crossing(["uint8", "uint16"], "uint8"))
def test_equalize_histogram(run, rng, dtype):
    for x in images(rng, dtype, extreme=False):
        for image in x, x // 9 + 40, np.full_like(x, 77):
            assert_same(run(lw.equalize_histogram, image), equalized(image))


@pytest.mark.parametrize("dtype", TYPES)
def test_integral_image(run, rng, dtype):
    wide = {"uint8": "uint32", "uint16": "uint64", "int16": "int64", "float32": "float64"}[dtype]
    for x in images(rng, dtype, extreme=dtype != "float32"):
        got = run(lw.integral_image, x)
        assert got.dtype == wide
        assert_within(got, integrated(x, wide), 1e-9)


def test_a_narrow_integral_wraps(run):
    x = np.full((300, 300), 65535, np.uint16)
    assert_same(run(lw.integral_image, x, dtype="uint32"), integrated(x, np.uint32))


@pytest.mark.parametrize("dtype", TYPES)
def test_mean_std(run, rng, dtype):
    nearly_flat = np.full((700, 1100), 1000 if dtype == "float32" else np.iinfo(dtype).max, dtype)
    nearly_flat[3, 5] -= 100 if dtype == "float32" else 1
    for x in *images(rng, dtype, extreme=dtype != "float32"), nearly_flat:
        for got, statistic in zip(run(lw.mean_std, x), (np.mean, np.std)):
            want = each_channel(statistic, x.astype(np.float64))
            assert got.dtype == np.float32
            assert_within(got, want, 4e-7 * np.abs(want))


def extremes_of(lw_result):
    return [np.asarray(x) for x in lw_result]


@pytest.mark.parametrize("dtype", TYPES)
def test_min_max_loc(device, rng, dtype):
    for x in *images(rng, dtype), *images(rng, dtype, extreme=False):
        rare = np.nan_to_num(x) // 4 + 9  # A few extremes among many ordinary pixels.
        rare.flat[rng.integers(x.size, size=6)] = [120, 120, 0] * 2
        for image in x, rare:
            check_extremes(extremes_of(lw.min_max_loc(lw.asarray(image, device))), image)


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_all_locations(device, rng, dtype):
    for shape in (1, 1), (5, 67), (40, 1100):
        x = random_array(rng, shape, dtype, extreme=True)
        found = extremes_of(lw.min_max_loc(lw.asarray(x, device), locations="all"))
        for value, points, want in zip(found[:2], found[2:], (x.min(), x.max())):
            np.testing.assert_array_equal(value, want)
            assert_same(points, all_points(x, want))


@pytest.mark.parametrize("shape", [(9, 77), (140, 301, 3)])
def test_any_layout_is_read_within_its_bounds(rng, shape):
    x = random_array(rng, shape, "uint8") // 2 + 3
    region = np.concatenate([x, 0 * x], axis=1)[:, : shape[1]]
    for view in *variants(x), region, guarded(x, "start"), guarded(x, "end"):
        assert_same(lw.histogram(view), counted(x, 256, 0, 256))
        assert_same(lw.equalize_histogram(view), equalized(x))
        assert_same(lw.integral_image(view), integrated(x, np.uint32))
        assert_within(lw.mean_std(view)[1], each_channel(np.std, x), 1e-4)
        check_extremes(lw.min_max_loc(view), x)


def test_threads_change_no_float_sum(rng, set_threads):
    x, results = random_array(rng, (600, 900), "float32"), []
    for threads in 1, 3:
        set_threads(threads)
        results.append([lw.integral_image(x), *lw.mean_std(x)])
    for alone, shared in zip(*results):
        assert_same(alone, shared)


def test_results_go_into_strided_outs_and_other_operators(rng):
    x, room = random_array(rng, (9, 70), "uint8"), np.zeros((9, 140), np.uint32)
    assert_same(lw.integral_image(x, out=room[:, ::2]), integrated(x, np.uint32))
    shifted = lw.compile(lambda image: image - lw.min_max_loc(image).min)
    assert_same(shifted(x // 2 + 5), x // 2 - x.min() // 2)
    want = equalized(x)
    assert_same(lw.equalize_histogram(x, out=x), want)


def test_empty_images(run):
    x = np.zeros((0, 5), np.uint8)
    assert_same(run(lw.histogram, x), np.zeros(256, np.uint32))
    assert_same(run(lw.equalize_histogram, x), x)
    assert_same(run(lw.integral_image, x), x.astype(np.uint32))
    assert run(lw.mean_std, np.zeros((0, 2, 2, 3), np.uint8))[0].shape == (0, 3)


BYTES = np.zeros((2, 2), np.uint8)


@pytest.mark.parametrize(
    "call, argument",
    [
        (lambda: lw.histogram(BYTES, 0), "bins"),
        (lambda: lw.histogram(BYTES, 4, (5, 5)), "range"),
        (lambda: lw.histogram(BYTES, 4, (0, 0.5)), "range"),
        (lambda: lw.histogram(np.float32(BYTES), 4, (0, np.inf)), "range"),
        (lambda: lw.histogram(np.float32(BYTES), 4, (0, np.nan)), "range"),
        (lambda: lw.histogram(np.zeros((2, 2, 5), np.uint8)), "image"),
        (lambda: lw.equalize_histogram(np.float32(BYTES)), "image"),
        (lambda: lw.integral_image(BYTES, dtype="uint8"), "dtype"),
        (lambda: lw.mean_std(BYTES[:0]), "image"),
        (lambda: lw.min_max_loc(BYTES[:, :0]), "image"),
        (lambda: lw.min_max_loc(BYTES[..., None], locations="all"), "image"),
    ],
)
def test_bad_input_is_named(call, argument):
    with pytest.raises(lw.ValidationError, match=f"`{argument}`"):
        call()


def test_another_size_compiles_nothing(rng, compiled, device):
    operators = lw.histogram, lw.equalize_histogram, lw.integral_image, lw.mean_std, lw.min_max_loc
    for shape in (40, 50), (700, 901):
        compiled.clear()
        x = lw.asarray(random_array(rng, shape, "uint8"), device)
        for operator in operators:
            operator.configure(x.info, device=device)(x)
    assert compiled == []

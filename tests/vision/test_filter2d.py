from fractions import Fraction

import numpy as np
import pytest
import support
from references.filters import filtered
from support import assert_same, assert_within, crossing, guarded, random_array

import lanewise as lw

SIZES = [(1, 1), (1, 40), (40, 1), (2, 2), (5, 21), (7, 63), (9, 64), (11, 131)]
# The taps' shape and type, the image's type and channels, the result's type, and the border.
WHOLE = [
    ((3, 3), "int16", "uint8", 1, "uint8", "replicate"),
    ((5, 3), "int64", "uint16", 3, "int32", "constant"),
    ((9, 7), "int32", "int16", 1, "int16", "valid"),
    ((13, 11), "int32", "uint16", 1, "int32", "reflect"),
]
REAL = [
    ((3, 3), "float32", "uint8", 3, "uint8", "reflect"),
    ((11, 13), "float32", "float32", 1, "float32", "replicate"),
    ((1, 1), "float64", "uint16", 1, "float32", "constant"),
    ((3, 51), "int16", "float32", 4, "float32", "symmetric"),
    ((15, 13), "float32", "uint8", 3, "uint8", "constant"),
    ((13, 11), "float32", "float32", 1, "float32", "valid"),
]


def images(rng, form):
    shape, _, dtype, channels, _, border = form
    for size in SIZES:
        size = np.add(size, shape) - 1 if border == "valid" else size
        yield guarded(random_array(rng, (*size, channels), dtype), rng.choice(["start", "end"]))


@pytest.mark.parametrize("rounding", ["nearest", "toward_zero"])
@pytest.mark.parametrize("form", crossing(WHOLE, WHOLE[0]), ids=str)
def test_integers_are_exact(run, rng, form, rounding):
    shape, tap_type, _, _, dtype, border = form
    options = {"dtype": dtype, "border": border, "value": 7, "rounding": rounding}
    whole = np.vectorize(lambda n, d: (round if rounding == "nearest" else int)(Fraction(n, d)))
    for image in images(rng, form):
        for most, divisor in (1, 2), (9, 14), (3000, 3001), (np.iinfo(tap_type).max % 2**31, 2**16):
            taps = rng.integers(-most, most, shape, tap_type, endpoint=True)
            want = whole(filtered(image, taps, border, 7).astype(object), divisor)
            want = np.clip(want, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
            assert_same(run(lw.filter2d, image, taps, divisor=divisor, **options), want)


def test_a_single_tap(run, rng):
    image = random_array(rng, (3, 70), "uint8")
    assert_same(run(lw.filter2d, image, np.int8([[3]]), divisor=3), image)


@pytest.mark.parametrize("shape", [(1, 3), (13, 11)])
def test_configured(run, rng, device, shape):
    image, taps = random_array(rng, (9, 70), "uint8"), rng.integers(-1, 2, shape)
    kernel = lw.filter2d.configure(lw.TensorInfo(image.shape, "uint8"), taps, device=device)
    assert kernel.border_size == lw.BorderSize(shape[0] // 2, shape[1] // 2)
    assert_same(run(kernel, image), np.uint8(np.clip(filtered(image, taps), 0, 255)))


def test_large_taps_that_cancel(run, rng):
    image, taps = np.full((3, 70), 201, np.uint8), np.int64([[2**40, 1, -(2**40)]])
    assert_same(run(lw.filter2d, image, taps), image)


@pytest.mark.parametrize("form", REAL, ids=str)
def test_floats(run, rng, form):
    shape, tap_type, _, _, dtype, border = form
    for image in images(rng, form):
        taps = random_array(rng, shape, tap_type)
        got = run(lw.filter2d, image, taps, divisor=1.5, dtype=dtype, border=border, value=7)
        want = filtered(image, taps, border, 7) / 1.5
        bound = 1e-6 * filtered(np.abs(image), np.abs(np.float64(taps)), border, 7)
        if dtype == "uint8":
            want, bound = np.clip(want, 0, 255), bound + 0.5
        assert got.dtype == dtype
        assert_within(got, want, bound)


def test_nan_spreads_over_its_window_and_is_0_as_an_integer(run):
    image, taps = np.float32([[1, 1, np.nan, 1, 1]]), np.float32([[0, 2, 0]])
    assert_same(run(lw.filter2d, image, taps), np.float32([[2, np.nan, np.nan, np.nan, 2]]))
    assert_same(run(lw.filter2d, image, taps, dtype="int16"), np.int16([[2, 0, 0, 0, 2]]))


def test_many_taps_over_several_blocks(run, rng):
    batch, taps = random_array(rng, (2, 203, 301, 1), "uint8"), rng.integers(-3, 4, (13, 11))
    want = np.int32([filtered(image, taps) for image in batch])
    for view in support.variants(batch):
        assert_same(run(lw.filter2d, view, np.asfortranarray(taps), dtype="int32"), want)


def test_many_taps_keep_nan_and_infinity_in_their_windows(run, rng):
    image, taps = np.float32(rng.integers(9, size=(40, 600))), np.ones((13, 11), np.float32)
    image[3, 5], image[30, 580] = np.nan, np.inf
    assert_same(run(lw.filter2d, image, taps), np.float32(filtered(image, taps)))


def test_layouts_and_batches(run, rng):
    batch, taps = random_array(rng, (2, 9, 70, 3), "uint8"), rng.integers(-2, 3, (3, 3))
    want = np.uint8([np.clip(filtered(image, taps), 0, 255) for image in batch])
    for view in support.variants(batch):
        assert_same(run(lw.filter2d, view, taps), want)
    for view in support.variants(taps):
        assert_same(run(lw.filter2d, batch, view), want)


@pytest.mark.parametrize("shape", [(3, 3), (13, 11)])
def test_new_sizes_taps_and_divisors_compile_nothing(run, rng, compiled, shape):
    def call(size, divisor):
        image, taps = random_array(rng, size, "uint8"), random_array(rng, shape, "int16")
        run(lw.filter2d, image, taps, divisor=divisor)

    call((9, 70), 2)
    before = len(compiled)
    call((30, 200), 77)
    assert len(compiled) == before


def test_inside_compile(run, rng):
    fixed = np.array([[0, -1, 0], [-1, 5, -1], [0, -1, 0]])
    twice = lw.compile(lambda image, taps: lw.filter2d(lw.filter2d(image, fixed), taps))
    for size in SIZES[-2:]:
        image, taps = random_array(rng, size, "uint8"), rng.integers(-2, 3, (1, 3))
        want = np.clip(filtered(np.clip(filtered(image, fixed), 0, 255), taps), 0, 255)
        assert_same(run(twice, image, taps), np.uint8(want))


def test_empty(run):
    for shape in [(0, 5), (5, 0, 3), (0, 4, 5, 3)]:
        for taps in np.ones((3, 3)), np.ones((13, 11)):
            assert run(lw.filter2d, np.zeros(shape, np.uint8), taps).shape == shape


@pytest.mark.parametrize(
    ("argument", "item"),
    [
        ("taps", [1, 2, 1]),
        ("taps", [[1, 1]]),
        ("taps", np.ones((0, 3))),
        ("divisor", 0),
        ("divisor", np.nan),
        ("divisor", "2"),
        ("dtype", "float64"),
        ("rounding", "up"),
    ],
)
def test_bad_input(argument, item):
    with pytest.raises(lw.ValidationError, match=f"`{argument}`"):
        lw.filter2d(np.zeros((4, 4), np.uint8), **{"taps": [[1]], argument: item})

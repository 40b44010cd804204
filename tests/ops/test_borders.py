"""pad and fill_border."""

import numpy as np
import pytest
from references.movement import BORDERS, MODES, filled
from support import (
    ALL_TYPES,
    BY_SIZE,
    EDGES,
    assert_same,
    crossing,
    extremes,
    random_array,
    random_quantized,
    random_shape,
    views_on,
)

import lanewise as lw


@pytest.mark.parametrize("mode", crossing(MODES, "reflect"))
def test_pad_rows_of_every_length(run, rng, mode):
    for n in [*EDGES, 70_001]:
        x, widths = random_array(rng, (3, n), "uint8"), rng.integers(0, 70, (2, 2)).tolist()
        assert_same(run(lw.pad, x, widths, mode), np.pad(x, widths, mode))


@pytest.mark.parametrize("mode", MODES)
def test_pad_random_shapes_even_by_more_than_their_size(run, rng, mode):
    for _ in range(60):
        x = random_array(rng, random_shape(rng, rng.integers(1, 6), 5), "float32")
        widths = (rng.integers(0, 8, (x.ndim, 2)) * (rng.random((x.ndim, 1)) < 0.6)).tolist()
        assert_same(run(lw.pad, x, widths, mode), np.pad(x, widths, mode))


@pytest.mark.parametrize("dtype", ALL_TYPES)
def test_pad_with_extreme_values(run, rng, dtype):
    x = random_array(rng, (2, 5), dtype)
    for value in extremes(dtype):
        want = np.full((4, 7), value)
        want[1:-1, 1:-1] = x
        assert_same(run(lw.pad, x, 1, constant_values=value), want)


@pytest.mark.parametrize(
    "widths", [0, 2, (1,), (1, 2), ((1, 2),), ((1,), (2,)), [[0, 1], [2, 0]], np.int64(1)]
)
def test_pad_spellings(widths):
    x = np.arange(6, dtype="float32").reshape(2, 3)
    assert_same(lw.pad(x, widths), np.pad(x, widths))


def test_pad_degenerate_shapes(run):
    empty, number = np.zeros((0, 2), "float32"), np.array(3, "float32")
    assert_same(run(lw.pad, empty, 1, constant_values=7), np.full((2, 4), 7, "float32"))
    assert run(lw.pad, empty, ((0, 0), (1, 1)), "edge").shape == (0, 4)
    assert_same(run(lw.pad, number, 1), number)
    with pytest.raises(lw.ValidationError, match="elements to repeat"):
        run(lw.pad, empty, 1, "edge")


@pytest.mark.parametrize("mode", ["constant", "reflect"])
def test_pad_layouts(device, rng, mode):
    x, widths = random_array(rng, (4, 9, 37), "float32"), [(0, 0), (2, 1), (3, 5)]
    for view in views_on(device, x):
        assert_same(lw.pad(view, widths, mode).numpy(), np.pad(x, widths, mode))


@pytest.mark.parametrize("mode", ["constant", "reflect"])
def test_threads_share_a_few_long_planes(rng, set_threads, mode):
    set_threads(2)
    x, widths = random_array(rng, (3, 50_001), "float32"), [(2, 3), (0, 0)]
    assert_same(lw.pad(x, widths, mode), np.pad(x, widths, mode))


def test_many_short_rows_in_a_window(rng):
    x, widths = random_array(rng, (600, 2, 3), "float32"), [(700, 1), (3, 1), (1, 2)]
    want = np.pad(x, widths, constant_values=7)
    assert_same(lw.pad(x, widths, constant_values=7), want)
    for rows in slice(0, 650), slice(650, 1200), slice(800, 1301):
        out, expected = np.zeros_like(want), np.zeros_like(want)
        expected[rows, :, 2:] = want[rows, :, 2:]
        window = lw.Window((rows.start, rows.stop), (0, 6), (2, 6))
        assert_same(lw.pad(x, widths, constant_values=7, out=out, window=window), expected)


def test_quantized_padding_is_a_real_zero(run, rng):
    x = random_quantized(rng, (2, 3))
    got = run(lw.pad, x, 1)
    assert got.quantization == x.quantization
    assert_same(got, np.pad(x.numpy(), 1, constant_values=x.quantization.zero_point))


def test_padding_of_per_channel_tensors(run):
    x, rows = np.uint8([[1, 2]]), ((1, 0), (0, 0))
    alike, unlike = (lw.Tensor(x, lw.Quantization([1, 2], z, axis=1)) for z in (9, [8, 9]))
    assert_same(run(lw.pad, alike, rows), np.uint8([[9, 9], [1, 2]]))
    assert_same(run(lw.pad, unlike, rows, "edge"), np.uint8([[1, 2], [1, 2]]))
    with pytest.raises(lw.ValidationError, match="zero points differ"):
        run(lw.pad, unlike, rows)
    with pytest.raises(lw.ValidationError, match="quantized along axis 1"):
        run(lw.pad, alike, 1)


@pytest.mark.parametrize("border", crossing(BORDERS, "replicate"))
@pytest.mark.parametrize("dtype", BY_SIZE[::2])
def test_fill_border_in_place(device, rng, dtype, border):
    for width in EDGES:
        size = lw.BorderSize(*rng.integers(0, 5, 4))
        plane = size.top + int(rng.integers(1, 6)) + size.bottom, size.left + width + size.right
        for shape, axes in [(plane, (0, 1)), ((*plane, 3), (0, 1)), ((2, *plane, 4), (1, 2))]:
            x = random_array(rng, shape, dtype)
            image = lw.asarray(x.copy(), device)
            assert lw.fill_border(image, size, border=border, value=77) is image
            assert_same(image.numpy(), filled(x, size, border, axes, 77))


def test_fill_border_of_a_large_array(rng):
    x, size = random_array(rng, (1080, 1920), "uint8"), lw.BorderSize(40, 3)
    want = filled(x, size, "reflect")
    assert lw.fill_border(x, size, border="reflect") is x
    assert_same(x, want)


def test_fill_border_of_views(device, rng):
    x, size = random_array(rng, (2, 9, 40), "float32"), lw.BorderSize(1, 2, 3, 4)
    for view in views_on(device, x):
        lw.fill_border(view, size, axes=(-2, -1))
        assert_same(view.numpy(), filled(x, size, "replicate", (1, 2)))


def test_fill_border_stays_inside_a_crop(device):
    whole, want = lw.asarray(np.ones((8, 9), "uint8"), device), np.ones((8, 9), "uint8")
    lw.fill_border(whole[1:-1, 2:-2], 1, border="constant", value=5)
    want[1:-1, 2:-2], want[2:-2, 3:-3] = 5, 1
    assert_same(whole.numpy(), want)


def test_fill_border_with_out_leaves_its_input(rng):
    x = random_array(rng, (6, 7), "uint8")
    before, out = x.copy(), np.empty_like(x)
    assert lw.fill_border(x, (1, 2), out=out) is out
    assert_same(out, filled(before, lw.BorderSize(1, 2), "replicate"))
    assert_same(x, before)


def test_fill_border_of_nothing_or_everything(run, rng):
    x = random_array(rng, (4, 6), "uint8")
    assert_same(run(lw.fill_border, x.copy(), 1, border="valid"), x)
    assert_same(run(lw.fill_border, x.copy(), lw.BorderSize()), x)
    assert_same(run(lw.fill_border, x.copy(), 2, border="constant"), np.zeros_like(x))
    with pytest.raises(lw.ValidationError, match="`border_size`"):
        run(lw.fill_border, x, 2)


def test_a_configured_fill_border_reports_its_size(device, rng):
    x, size = random_array(rng, (6, 7), "uint8"), lw.BorderSize(1, 2)
    kernel = lw.fill_border.configure(lw.Tensor(x).info, size, device=device)
    want = filled(x, size, "replicate")
    assert kernel.border_size == size
    assert kernel(x) is x
    assert_same(x, want)

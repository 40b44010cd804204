"""fft, ifft, fft2, ifft2, and correlation through them."""

import numpy as np
import pytest
from references import networks
from support import (
    FLOATS,
    assert_same,
    crossing,
    epsilon,
    exact,
    guarded,
    random_array,
    random_shape,
    relative_error,
    views_on,
)
from support.dtypes import as_complex

import lanewise as lw
from lanewise.ops.products.fft_convolution import correlate_by_fft
from lanewise.schedules.gpu import places

# Every radix, primes on both sides of the largest, and lengths on both sides of a tile's capacity.
LENGTHS = [*range(1, 34), 59, 61, 64, 67, 96, 121, 127, 512, 1000, 1031, 2048, 2187, 59 * 61]


def assert_close(got, want):
    """NumPy's own error grows to 3 times epsilon in these tests, and the reference has its own."""
    bound = {2: 0.5, 4: 3, 8: 8}[got.itemsize] * epsilon(got.dtype)
    assert relative_error(got, np.stack([want.real, want.imag], axis=-1)) <= bound


def check(run, name, x, **options):
    got = run(getattr(lw, name), x, **options)
    assert got.dtype == x.dtype
    assert_close(got, getattr(np.fft, name)(as_complex(x), **options))


def test_is_the_defining_sum(run, rng):
    for n in 6, 35, 67, 128:
        x, k = random_array(rng, (n, 2), "float32"), np.arange(n)
        assert_close(run(lw.fft, x), np.exp(-2j * np.pi * np.outer(k, k) / n) @ as_complex(x))


@pytest.mark.parametrize("dtype", crossing(FLOATS, "float32"))
def test_lengths(run, rng, dtype):
    for n in LENGTHS:
        for shape, axis in ((n,), 0), ((17, n), -1), ((n, 19), 0):
            for name in "fft", "ifft":
                check(run, name, random_array(rng, (*shape, 2), dtype), axis=axis)


@pytest.mark.parametrize(
    "shape",
    [
        (20, 2039, 1),
        (1, 1277, 21),
        (1 << 16,),
        (100_003,),
        (3, 5000, 3),
        (9, 2053, 1),
        (9, 4096, 2),
        (5 << 20,),
    ],
    ids=str,
)
def test_long(run, rng, shape):
    check(run, "fft", random_array(rng, (*shape, 2), "float32"), axis=len(shape) // 2)


@pytest.mark.opencl
@pytest.mark.parametrize(
    ("name", "shape", "dtype"),
    [
        ("fft", (3, 1080, 5), "float32"),
        ("ifft", (2, 13 * 1024, 1), "float32"),
        ("ifft", (7, 84, 1), "float64"),
    ],
)
def test_a_gpu_s_kernels_for_one_length(opencl, rng, monkeypatch, name, shape, dtype):
    monkeypatch.setattr(places, "LARGE", 0)
    x = random_array(rng, (*shape, 2), dtype)
    got = getattr(lw, name)(lw.asarray(x, "opencl"), axis=1).numpy()
    assert_close(got, getattr(np.fft, name)(as_complex(x), axis=1))
    shifted = lw.asarray(np.append(x.flat[0], x), "opencl")[1:].reshape(x.shape)
    assert_same(getattr(lw, name)(shifted, axis=1).numpy(), got)


@pytest.mark.parametrize("norm", [None, "backward", "ortho", "forward"])
def test_axes_lengths_and_norms(run, rng, norm):
    for _ in range(10):
        x = random_array(rng, (*random_shape(rng, 3, 20), 2), "float32")
        axes, s = tuple(rng.integers(-3, 3, 2).tolist()), random_shape(rng, 2, 25)
        for name in "fft", "ifft":
            check(run, name, x, n=s[0], axis=axes[0], norm=norm)
            check(run, name + "2", x, norm=norm)
            check(run, name + "2", x, s=s, axes=axes, norm=norm)


@pytest.mark.parametrize("shape", [(18, 40), (3, 67), (2, 300)], ids=str)
def test_layouts(device, rng, shape):
    x = random_array(rng, (*shape, 2), "float32")
    for view in views_on(device, x):
        assert_close(lw.fft2(view).numpy(), np.fft.fft2(as_complex(x)))
    view = lw.asarray(x, device)[::-1, ::-2]
    assert_close(lw.fft2(view).numpy(), np.fft.fft2(as_complex(x)[::-1, ::-2]))


@pytest.mark.parametrize("side", ["start", "end"])
def test_stays_inside_its_arrays(rng, side):
    for shape in (3, 9), (17, 21), (1, 67), (1, 1001):
        x = random_array(rng, (*shape, 2), "float32")
        for axis in 0, 1:
            got = lw.fft(guarded(x, side), axis=axis, out=guarded(x, side))
            assert_close(got, np.fft.fft(as_complex(x), axis=axis))


def test_a_nan_spoils_only_its_own_line(run, rng):
    x = random_array(rng, (5, 24, 2), "float32")
    x[4, 7] = np.nan
    got = run(lw.fft, x)
    assert np.isnan(got[4]).all()
    assert_close(got[:4], np.fft.fft(as_complex(x[:4])))


def test_empty(run):
    nothing = np.zeros((0, 8, 2), "float32")
    assert_same(run(lw.fft, nothing), nothing)
    assert_same(run(lw.fft, nothing, n=3, axis=0), np.zeros((3, 8, 2), "float32"))


def test_new_lengths_compile_nothing(run, compiled):
    for shape in (
        (20, 71),
        (1, 2053),
    ):  # Large primes have a kernel for short lines, and two for long.
        run(lw.fft, np.ones((*shape, 2), "float32"))
    compiled.clear()
    for n in 1, 48, 73, 143, 6000:
        run(lw.ifft, np.ones((3, n, 2), "float32"))
    assert compiled == []


def test_threads_change_nothing(rng, set_threads):
    x = random_array(rng, (90, 4100, 2), "float32")
    set_threads(1)
    alone = lw.fft2(x)
    set_threads(3)
    assert_same(lw.fft2(x), alone)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_complex_arrays(rng, dtype):
    pairs = random_array(rng, (6, 10, 2), dtype)
    z = pairs.view(np.result_type(dtype, 1j))[..., 0]
    want = lw.fft(pairs, axis=0).view(z.dtype)[..., 0]
    for _ in range(2):  # The second call takes the shortcut.
        assert_same(lw.fft(z, axis=0), want)
        assert_same(lw.fft(x=z.T), want.T)
    assert lw.fft(z, axis=0, out=z) is z
    assert_same(z, want)
    with pytest.raises(lw.ValidationError, match=rf"view\(np.{dtype}\)"):
        lw.compile(lambda x: lw.fft(x))(z)


@pytest.mark.parametrize(
    ("name", "shape", "options", "message"),
    [
        ("fft", (8,), {}, "last axis of 2"),
        ("fft", (2,), {}, "last axis of 2"),
        ("fft", (0, 2), {}, "at least one point"),
        ("fft", (8, 2), {"axis": 1}, "axis"),
        ("fft", (8, 2), {"n": 0}, "`n`"),
        ("ifft", (8, 2), {"norm": "unit"}, "ortho"),
        ("fft2", (8, 2), {}, "at least 2 axes"),
        ("fft2", (8, 8, 2), {"axes": 0}, "two integers"),
    ],
)
def test_refusals(name, shape, options, message):
    with pytest.raises(lw.ValidationError, match=message):
        getattr(lw, name)(np.ones(shape, "float32"), **options)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_correlation(run, rng, dtype):
    correlate = lw.compile(correlate_by_fft)
    for image, taps in (
        ((2, 20, 31, 3), (4, 5, 7)),
        ((1, 9, 9, 1), (1, 9, 9)),
        ((1, 4, 40, 5), (2, 1, 11)),
    ):
        x, weights = random_array(rng, image, dtype), random_array(rng, (*taps, image[-1]), dtype)
        got, want = run(correlate, x, weights), networks.conv2d(exact(x), exact(weights))
        assert got.dtype == dtype
        assert relative_error(got, want) <= (0.5 if dtype == "float16" else 16) * epsilon(dtype)


def test_the_spectra_of_constant_weights_are_the_same(device, rng):
    x, weights = (random_array(rng, shape, "float32") for shape in [(1, 20, 31, 3), (4, 5, 7, 3)])
    x = lw.asarray(x, device)
    configured = lw.conv2d.configure(x.info, weights, method="fft", device=device)
    assert relative_error(configured(x).numpy(), lw.conv2d(x, weights, method="fft").numpy()) < 1e-6

"""Blurs, gradients and pyramids."""

import math
from itertools import pairwise

import numpy as np
import pytest
from references.filters import correlated, pascal
from support import assert_same, assert_within, crossing, guarded, random_array, views_on

import lanewise as lw

SIZES = [
    (1, 1),
    (1, 70),
    (2, 2),
    (40, 1),
    (5, 21),
    (9, 63),
    (33, 64),
    (70, 65),
    (7, 130),
    (3, 3000),
]


def images(rng, dtype, channels, smallest=(1, 1)):
    for size in SIZES:
        shape = (*np.maximum(size, smallest), channels)[: 2 + (channels > 1)]
        yield random_array(rng, shape, dtype)
    if np.dtype(dtype).kind != "f":
        yield np.full(shape, np.iinfo(dtype).max, dtype)
        yield np.full(shape, np.iinfo(dtype).min, dtype)


def assert_rounded(got, exact, slack=1e-6):
    assert_within(
        got, exact, 1e-5 * (1 + abs(exact).max()) if got.dtype.kind == "f" else 0.5 + slack
    )


@pytest.mark.parametrize(
    ("dtype", "channels", "size", "border"),
    [
        pytest.param("uint8", 1, (3, 3), "replicate", marks=pytest.mark.cross_section),
        ("uint8", 3, (5, 1), "constant"),
        ("uint8", 4, (23, 17), "reflect"),
        ("uint8", 1, (13, 31), "constant"),
        ("uint16", 3, (11, 11), "valid"),
        ("int16", 1, (1, 7), "symmetric"),
        ("float32", 19, (3, 13), "replicate"),
    ],
)
def test_box_blur(run, rng, dtype, channels, size, border):
    for image in images(rng, dtype, channels, size if border == "valid" else (1, 1)):
        got = run(lw.box_blur, image, size, border=border, value=7)
        assert got.dtype == dtype
        assert_rounded(
            got, correlated(image, [1] * size[0], [1] * size[1], border) / math.prod(size)
        )


def test_no_column_is_left_unwritten():
    for width in range(1, 68):
        out = np.full((3, width), 255, np.uint8)
        assert (lw.box_blur(np.full((3, width), 9, np.uint8), out=out) == 9).all()


@pytest.mark.parametrize(
    ("dtype", "channels", "size", "border"),
    [
        pytest.param("uint8", 3, 5, "reflect", marks=pytest.mark.cross_section),
        ("uint16", 1, 5, "constant"),
        ("int16", 1, 3, "valid"),
        ("float32", 4, 3, "symmetric"),
    ],
)
def test_binomial_blur(run, rng, dtype, channels, size, border):
    for image in images(rng, dtype, channels, (size, size) if border == "valid" else (1, 1)):
        exact = correlated(image, pascal(size), pascal(size), border) / 4 ** (size - 1)
        assert_rounded(run(lw.gaussian_blur, image, size, border=border, value=7), exact)


@pytest.mark.parametrize(
    ("dtype", "size", "slack"),
    [
        ("uint8", (7, 7), 0.05),
        ("uint8", (31, 3), 1 / 7),
        ("uint8", (1, 33), 1e-3),
        ("uint16", (9, 5), 0.03),
        ("float32", (5, 5), 0),
    ],
)
def test_gaussian_by_sigma(run, rng, dtype, size, slack):
    for image in images(rng, dtype, 3):
        sigmas = rng.uniform(0.05, 9, 2).tolist()
        bells = [np.exp(-0.5 * ((np.arange(n) - n // 2) / s) ** 2) for n, s in zip(size, sigmas)]
        exact = correlated(image, *(x / x.sum() for x in bells))
        assert_rounded(run(lw.gaussian_blur, image, size, sigma=sigmas), exact, slack)


def test_a_window_reaches_three_sigmas_and_a_new_sigma_compiles_nothing(rng, compiled, run):
    image = random_array(rng, (20, 90), "uint8")
    assert_same(run(lw.gaussian_blur, image, sigma=1), run(lw.gaussian_blur, image, 7, sigma=1))
    compiled.clear()
    run(lw.gaussian_blur, random_array(rng, (50, 700), "uint8"), sigma=0.9)
    assert compiled == []


@pytest.mark.parametrize(
    ("name", "size", "dtype", "result", "border"),
    [
        pytest.param("sobel", 3, "uint8", "int16", "replicate", marks=pytest.mark.cross_section),
        ("sobel", 5, "uint8", "int16", "reflect"),
        ("sobel", 9, "uint8", "int32", "constant"),
        ("sobel", 3, "uint16", "int32", "symmetric"),
        ("scharr", 3, "int16", "int32", "replicate"),
        ("derivative", 3, "float32", "float32", "constant"),
        ("derivative", 3, "uint8", "int16", "valid"),
    ],
)
def test_gradients(run, rng, name, size, dtype, result, border):
    across = {"sobel": pascal(size), "scharr": [3, 10, 3], "derivative": [0, 1, 0]}[name]
    along, sizes = np.convolve([-1, 0, 1], pascal(size - 2)), [size] * (name == "sobel")
    for image in images(
        rng, dtype, 1 + 2 * (size == 3), (size, size) if border == "valid" else (1, 1)
    ):
        dx, dy = run(getattr(lw, name), image, *sizes, border=border, value=7)
        assert dx.dtype == dy.dtype == result
        assert_rounded(dx, correlated(image, across, along, border))
        assert_rounded(dy, correlated(image, along, across, border))


def test_one_direction_in_a_wider_type(rng):
    image = random_array(rng, (9, 70), "uint8")
    assert_same(lw.sobel(image, direction="y", dtype="float32"), lw.sobel(image)[1].astype("f4"))


def test_any_layout_and_batches(device, rng):
    batch = random_array(rng, (2, 9, 70, 3), "uint8")
    want = [(correlated(x, pascal(3), pascal(3)) + 8) >> 4 for x in batch]
    for view in views_on(device, batch):
        assert_same(lw.gaussian_blur(view).numpy(), np.uint8(want))


@pytest.mark.parametrize("side", ["start", "end"])
def test_stays_inside_its_arrays(rng, side):
    for width in *range(1, 70), 127, 129:
        image = guarded(random_array(rng, (4, width, 3), "uint8"), side)
        for view in image, image[..., ::-1], image[:, ::-1], image[..., 2]:
            out = guarded(np.empty_like(view, order="C"), side)
            assert_same(lw.box_blur(view, out=out), lw.box_blur(view.copy()))
        assert_same(lw.gaussian_pyramid(image, 2)[1], lw.gaussian_pyramid(image.copy(), 2)[1])


def test_a_configured_filter_knows_its_reach():
    info = lw.TensorInfo((48, 64), "uint8")
    assert lw.box_blur.configure(info, (3, 15)).border_size == lw.BorderSize(1, 7)
    assert lw.sobel.configure(info, 5).border_size == lw.BorderSize(2)


@pytest.mark.parametrize("dtype", crossing(["uint8", "float32"], "uint8"))
def test_gaussian_pyramid(run, rng, dtype):
    for image in images(rng, dtype, 3):
        levels = run(lw.gaussian_pyramid, image, 3, border="reflect")
        assert_same(levels[0], image)
        for larger, smaller in pairwise(levels):
            assert_rounded(
                smaller, correlated(larger, pascal(5), pascal(5), "reflect")[::2, ::2] / 256
            )


def test_a_pyramid_at_another_scale(run, rng):
    image = random_array(rng, (40, 90), "uint8")
    _, level = run(lw.gaussian_pyramid, image, 2, scale=2**-0.25)
    assert_same(level, run(lw.resize, lw.gaussian_blur(image, 5), shape=(34, 76)))


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
def test_a_laplacian_pyramid_gives_its_image_back(run, rng, dtype):
    for image in images(rng, dtype, 1):
        details, low = run(lw.laplacian_pyramid, image, 2)
        half = run(lw.gaussian_pyramid, image, 2)[1]
        spaced = np.zeros([2 * n + 4 for n in half.shape])
        spaced[::2, ::2] = np.pad(half, 1, "edge")
        enlarged = (
            correlated(spaced, pascal(5), pascal(5), "valid")[: len(image), : image.shape[1]] / 64
        )
        assert_rounded(details[0], image - enlarged, 0.02)
        assert_rounded(run(lw.laplacian_reconstruct, details, low), image.astype(float), -0.5)


@pytest.mark.parametrize("shape", [(0, 5), (5, 0), (0, 5, 5, 3), (5, 5, 0)])
def test_empty_images(shape):
    assert lw.box_blur(np.zeros(shape, np.uint8)).shape == shape
    assert lw.sobel(np.zeros(shape, np.uint8))[1].shape == shape


IMAGE = np.zeros((4, 9), np.uint8)


@pytest.mark.parametrize(
    ("call", "argument"),
    [
        (lambda: lw.box_blur(IMAGE, 4), "size"),
        (lambda: lw.box_blur(IMAGE, (3, 3, 3)), "size"),
        (lambda: lw.box_blur(IMAGE[0]), "image"),
        (lambda: lw.box_blur(IMAGE.astype(int)), "image"),
        (lambda: lw.box_blur(IMAGE, 5, border="valid"), "image"),
        (lambda: lw.box_blur(IMAGE, border="wrap"), "border"),
        (lambda: lw.box_blur(IMAGE, border="constant", value=256), "value"),
        (lambda: lw.gaussian_blur(IMAGE, sigma=0), "sigma"),
        (lambda: lw.gaussian_blur(IMAGE, sigma=1e9), "size"),
        (lambda: lw.sobel(IMAGE, 1), "size"),
        (lambda: lw.sobel(IMAGE, dtype="uint8"), "dtype"),
        (lambda: lw.gaussian_pyramid(IMAGE, 0), "levels"),
        (lambda: lw.gaussian_pyramid(IMAGE, 2, scale=2), "scale"),
        (lambda: lw.laplacian_reconstruct([IMAGE], IMAGE), "details"),
    ],
)
def test_bad_arguments(call, argument):
    with pytest.raises(lw.ValidationError, match=f"`{argument}`"):
        call()


def test_too_large_a_sigma_is_named():
    with pytest.raises(lw.ValidationError, match=r"`sigma` is 1e\+308; expected at most 341"):
        lw.gaussian_blur(np.zeros((3, 3), np.uint8), sigma=1e308)

"""Harris's and FAST's corners, and 3x3 suppression."""

import numpy as np
import pytest
from references.features import RING, fast, harris, peaks, response
from references.images import WHITE, noise
from support import assert_same, assert_within, crossing, guarded, random_array, variants

import lanewise as lw

SIZES = [(1, 1), (1, 9), (8, 1), (2, 3), (7, 7), (9, 9), (11, 63), (10, 72), (13, 137), (70, 90)]


def assert_corners(got, want):
    for ours, expected in zip(got, want, strict=True):
        assert_same(ours, expected)


@pytest.mark.parametrize(
    "case",
    crossing(
        [("uint8", "replicate"), ("int16", "constant"), ("float32", "reflect")],
        ("uint8", "replicate"),
    ),
    ids=str,
)
def test_suppression_breaks_ties_by_raster_order(run, rng, case):
    dtype, border = case
    for shape in SIZES:
        image = rng.integers(0, 4, shape).astype(dtype)
        got = run(lw.non_max_suppression3x3, image, border=border, value=2)
        assert_same(got, peaks(image, border, 2))


def test_suppression_treats_channels_alone_and_keeps_nothing_beside_nan(run, rng):
    image = random_array(rng, (9, 40, 3), "float32", extreme=True)
    assert_same(run(lw.non_max_suppression3x3, image, border="valid"), peaks(image, "valid"))


@pytest.mark.parametrize(
    "case",
    crossing(
        [
            ("uint8", (), 3, 3, "replicate"),
            ("uint8", (), 5, 13, "constant"),
            ("uint16", (), 7, 5, "reflect"),
            ("float32", (3,), 3, 1, "valid"),
        ],
        ("uint8", (), 3, 3, "replicate"),
    ),
    ids=str,
)
def test_harris_response(run, rng, case):
    dtype, channels, gradient_size, block_size, border = case
    options = {"gradient_size": gradient_size, "block_size": block_size, "border": border}
    options |= {"value": 77, "sensitivity": 0.06}
    for shape in SIZES[4:] if border == "valid" else SIZES:
        image = noise(rng, shape + channels, dtype)
        got, (want, scale) = run(lw.harris_response, image, **options), response(image, **options)
        assert got.dtype == np.float32
        assert_within(got, want, 1e-5 * scale + 1e-12)


@pytest.mark.parametrize("border", crossing(["replicate", "constant", "valid"], "replicate"))
def test_harris_corners_are_spaced_strongest_first(run, rng, border):
    for shape in SIZES[4:] if border == "valid" else SIZES:
        image = noise(rng, shape, "uint8")
        for threshold, distance in (0, 0), (1e-3, 3), (0, 4), (0, 5), (1e-4, 8.5), (0, np.inf):
            got = run(lw.harris_corners, image, threshold, min_distance=distance, border=border)
            assert_corners(got, harris(image, threshold, distance, border))


@pytest.mark.cross_section
def test_long_chains_of_equal_rivals_are_decided_in_raster_order(run):
    dots = np.zeros((250, 500), np.uint8)
    dots[2::5, 2::5] = 255
    assert len(run(lw.harris_corners, dots, 0)[0]) >= 5000
    assert_corners(run(lw.harris_corners, dots, 0, min_distance=11), harris(dots, 0, 11))


@pytest.mark.parametrize(
    "case",
    crossing(
        [("uint8", True), ("uint8", False), ("uint16", True), ("float32", False)], ("uint8", True)
    ),
    ids=str,
)
def test_fast_corners(run, rng, case):
    dtype, suppress = case
    for shape in SIZES:
        image = noise(rng, shape, dtype)
        image[:, 20:100] = 0  # Whole vectors are rejected here.
        for share in 0, 0.1, 0.5, 2:
            threshold = share * WHITE[dtype]
            got = run(lw.fast_corners, image, threshold, suppress=suppress)
            assert_corners(got, fast(image, threshold, suppress))


def test_fast_needs_nine_pixels_from_any_start(run):
    for start in range(16):
        for length in 8, 9:
            image = np.full((7, 7), 100, np.uint8)
            for dy, dx in (RING * 2)[start : start + length]:
                image[3 + dy, 3 + dx] = 130 if start % 3 else 70
            _, strengths = run(lw.fast_corners, image, 29, suppress=False)
            assert strengths.tolist() == [29] * (length == 9)


def test_nan_and_infinity_make_no_false_corners(run, rng):
    image = noise(rng, (40, 70), "float32")
    image[5::9, 5::25] = np.nan, np.inf, -np.inf
    with np.errstate(invalid="ignore"):
        assert_corners(run(lw.fast_corners, image, 0.1, suppress=False), fast(image, 0.1, False))
    assert_corners(run(lw.harris_corners, image, 0, min_distance=4), harris(image, 0, 4))


def test_any_layout_is_read_within_its_bounds(rng):
    image = noise(rng, (15, 77), "uint8")
    for view in *variants(image), guarded(image, "start"), guarded(image, "end"), image[..., None]:
        assert_corners(lw.fast_corners(view, 20), fast(image, 20, True))
        assert_corners(lw.harris_corners(view, 0, min_distance=4), harris(image, 0, 4))


@pytest.mark.parametrize("shape", [(0, 0), (0, 20), (20, 0)])
def test_an_empty_image_has_no_corners(run, shape):
    image = np.empty(shape, np.uint8)
    for dense in lw.harris_response, lw.non_max_suppression3x3:
        assert run(dense, image).shape == shape
    for detector in lw.harris_corners, lw.fast_corners:
        assert [x.shape for x in run(detector, image, 1)] == [(0, 2), (0,)]


def test_corners_follow_a_blur_inside_compile(rng):
    image = noise(rng, (30, 80), "uint8")
    got = lw.compile(lambda x: lw.fast_corners(lw.gaussian_blur(x), 5))(image)
    assert_corners(got, fast(lw.gaussian_blur(image), 5, True))


@pytest.mark.parametrize(
    ("detector", "options", "message"),
    [
        ("harris_corners", {"threshold": -1}, "threshold"),
        ("harris_corners", {"min_distance": np.nan}, "min_distance"),
        ("harris_corners", {"gradient_size": 9}, "gradient_size"),
        ("harris_corners", {"block_size": 2}, "block_size"),
        ("harris_corners", {"border": "wrap"}, "border"),
        ("harris_corners", {"border": "valid"}, "at least 7x7"),
        ("harris_corners", {"image": np.zeros((9, 9, 3), np.uint8)}, "grey"),
        ("fast_corners", {"image": np.zeros((1, 9, 9, 1), np.uint8)}, "grey"),
        ("fast_corners", {"image": np.zeros((9, 9))}, "float64"),
        ("fast_corners", {"threshold": "high"}, "threshold"),
        ("fast_corners", {"suppress": "no"}, "suppress"),
    ],
)
def test_bad_input_is_refused(detector, options, message):
    with pytest.raises(lw.ValidationError, match=message):
        getattr(lw, detector)(**{"image": np.zeros((6, 6), np.uint8), "threshold": 1} | options)

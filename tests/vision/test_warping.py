import numpy as np
import pytest
import support
from references.warping import ROTATION, WILD, exact_matrices, positions, sampled
from support import assert_same, assert_within, crossing, guarded, random_array

import lanewise as lw

# Between them: every type, number of channels, border and rounding, for both methods.
FORMS = [
    ("bilinear", "uint8", 1, "constant", "nearest"),
    ("bilinear", "uint8", 3, "replicate", "nearest"),
    ("bilinear", "uint8", 4, "symmetric", "toward_zero"),
    ("bilinear", "uint16", 1, "reflect", "nearest"),
    ("bilinear", "uint16", 3, "constant", "toward_zero"),
    ("bilinear", "float32", 1, "replicate", "nearest"),
    ("bilinear", "float32", 3, "constant", "nearest"),
    ("nearest", "uint8", 3, "reflect", "nearest"),
    ("nearest", "uint16", 1, "constant", "toward_zero"),
    ("nearest", "float32", 4, "symmetric", "nearest"),
    ("bilinear", "uint16", 4, "replicate", "nearest"),
]
SIZES = [(1, 1), (1, 40), (40, 1), (2, 2), (3, 15), (4, 16), (8, 8), (9, 17), (33, 70), (37, 131)]


def check(got, image, x, y, slack=0.0, **options):
    want = sampled(image, x, y, **options)
    assert got.dtype == image.dtype
    if image.dtype.kind == "f":
        assert_within(got, want, 2e-6 + slack)
    else:
        middle = want - 0.499 * (options.get("rounding") == "toward_zero")
        assert_within(got, middle, 0.505 + slack)


def unpack(form):
    method, dtype, channels, border, rounding = form
    return dtype, channels, {"method": method, "border": border, "value": 7, "rounding": rounding}


@pytest.mark.parametrize("form", crossing(FORMS, FORMS[0]), ids=str)
def test_affine(run, rng, form):
    dtype, channels, options = unpack(form)
    for size in SIZES:
        image = random_array(rng, (*size, channels), dtype)
        for matrix in exact_matrices(rng):
            shape = SIZES[rng.integers(len(SIZES))] if rng.random() < 0.5 else SIZES[-1]
            source = guarded(image, rng.choice(["start", "end"]))
            got = run(lw.warp_affine, source, output_to_input=matrix, shape=shape, **options)
            check(got, image, *positions(matrix, shape), **options)


@pytest.mark.parametrize("form", crossing(FORMS[:2], FORMS[1]), ids=str)
def test_perspective(run, rng, form):
    dtype, channels, options = unpack(form)
    for size in SIZES:
        image = random_array(rng, (*size, channels), dtype)
        matrix = np.float32(np.eye(3) + rng.uniform(-1, 1, (3, 3)) * [[0.3, 0.3, 5]])
        matrix[2] = *rng.uniform(-0.002, 0.004, 2), 1
        got = run(lw.warp_perspective, image, output_to_input=matrix, **options)
        check(got, image, *positions(matrix, size), slack=0.06, **options)


@pytest.mark.parametrize("form", crossing(FORMS[::3] + FORMS[7:8], FORMS[3]), ids=str)
def test_remap(run, rng, form):
    dtype, channels, options = unpack(form)
    for size in SIZES:
        image = random_array(rng, (*size, channels), dtype)
        for shape in (size, SIZES[-2]):
            for noise in (8, 2000):
                x, y = np.indices(shape)[::-1] + rng.integers(-noise, noise, (2, *shape)) / 16
                maps = (guarded(np.float32(numbers), "end") for numbers in (x, y))
                check(
                    run(lw.remap, guarded(image, "end"), *maps, **options), image, x, y, **options
                )


@pytest.mark.parametrize("form", FORMS[:2] + FORMS[3:4] + FORMS[7:8], ids=str)
def test_wild_positions_stay_inside_the_image(run, rng, form):
    dtype, channels, options = unpack(form)
    for side in ("start", "end"):
        image = guarded(np.full((20, 70, channels), 7, dtype), side)
        assert (run(lw.remap, image, *rng.choice(WILD, (2, 9, 40)), **options) == 7).all()
        for matrix in rng.choice(WILD, (20, 2, 3)):
            upright = np.where([[1, 0, 1], [0, 1, 1]], matrix, np.float32(0))
            for m in (matrix, upright):
                assert (run(lw.warp_affine, image, output_to_input=m, **options) == 7).all()


@pytest.mark.parametrize("form", [FORMS[0], FORMS[1], FORMS[6], FORMS[8]], ids=str)
def test_shrinking_into_a_wide_border(run, rng, form):
    """Tiles show all of the image, a part, or none, from either side. The last is narrow."""
    dtype, channels, options = unpack(form)
    image, shape = guarded(random_array(rng, (90, 700, channels), dtype), "end"), (100, 1030)
    for scale, x, y in (
        (3.25, -1500, -110),
        (-1.875, 1400, 150),
        (900, -9000, -900),
        (1, 5000, 0),
        (1, -900, 9),
    ):
        matrix = np.float32([[scale, 0, x + 0.25], [0, scale, y + 0.25]])
        got = run(lw.warp_affine, image, output_to_input=matrix, shape=shape, **options)
        check(got, image, *positions(matrix, shape), **options)


def test_a_border_too_large_for_the_cache(run):
    image, shift = np.ones((2, 3), np.uint8), np.float32([[1, 0, -700], [0, 1, -50]])
    options = {"shape": (6200, 6201), "border": "constant", "value": 7}
    want = np.full(options["shape"], 7, np.uint8)
    want[50:52, 700:703] = 1
    assert_same(
        run(lw.warp_affine, image[..., None], output_to_input=shift, **options)[..., 0], want
    )


def test_nan_positions_and_a_depth_of_zero_show_the_constant(run):
    image, options = np.zeros((9, 20, 1), np.uint8), {"border": "constant", "value": 7}
    nan = np.full((9, 20), np.nan, np.float32)
    assert (run(lw.remap, image, nan, np.zeros_like(nan), **options) == 7).all()
    flat = np.diag(np.float32([1, 1, 0]))
    assert (run(lw.warp_perspective, image, output_to_input=flat, **options) == 7).all()


def test_infinity_and_nan_stay_where_they_have_weight(run, rng):
    image = random_array(rng, (9, 40, 1), "float32")
    image[[0, 4, 7, 8], [0, 20, 38, 39], 0] = np.inf, np.nan, -np.inf, np.inf
    for matrix, want in (np.eye(2, 3), image), (np.eye(2, 3)[::-1], image.swapaxes(0, 1)):
        options = {"output_to_input": np.float32(matrix), "shape": want.shape[:2]}
        assert_same(run(lw.warp_affine, image, **options), want)


def test_a_nan_border_leaves_the_inside_exact(run, rng):
    image, shift = random_array(rng, (9, 40, 3), "float32"), np.float32([[1, 0, 3], [0, 1, 0]])
    got = run(lw.warp_affine, image, output_to_input=shift, border="constant", value=np.nan)
    assert_same(got, np.pad(image[:, 3:], [(0, 0), (0, 3), (0, 0)], constant_values=np.nan))


@pytest.mark.parametrize("form", FORMS[:2] + FORMS[3:4] + FORMS[5:6], ids=str)
def test_every_form_of_the_schedule_gives_the_same_bits(run, rng, form):
    dtype, channels, options = unpack(form)
    image = random_array(rng, (50, 150, channels), dtype)
    for matrix in ([[0.83, -0.51, 9.1], [0.51, 0.83, -7.3]], [[0.71, 0, -2.2], [0, 1.1, 0.3]]):
        given = {"output_to_input": np.float32(matrix), **options}
        whole = run(lw.warp_affine, image, **given)
        for height, width in [(50, 3), (3, 150)]:
            part = run(lw.warp_affine, image, shape=(height, width), **given)
            assert_same(part, whole[:height, :width])


@pytest.mark.parametrize("channels", [1, 3])
def test_layouts_and_batches(run, rng, channels):
    images = random_array(rng, (2, 21, 70, channels), "uint8")
    for matrix in (ROTATION, np.eye(2, 3, dtype=np.float32)):
        want = [run(lw.warp_affine, image, output_to_input=matrix) for image in images]
        flipped = guarded(images[:, ::-1], "end")[:, ::-1]
        for view in [*support.variants(images), flipped]:
            assert_same(run(lw.warp_affine, view, output_to_input=matrix), np.stack(want))


def test_maps_of_other_layouts_and_types(run, rng):
    image, (x, y) = random_array(rng, (21, 40), "uint8"), positions(ROTATION, (21, 40))
    want, pairs = run(lw.warp_affine, image, output_to_input=ROTATION), np.dstack([x, y])
    assert_same(run(lw.remap, image, x, y), want)
    assert_same(run(lw.remap, image, *np.moveaxis(np.float32(pairs), 2, 0)), want)
    rows, columns = np.broadcast_arrays(*np.indices(image.shape, np.float32, sparse=True))
    assert_same(run(lw.remap, image, columns, rows), image)


def test_new_sizes_and_matrices_compile_nothing(run, rng, compiled):
    for size in SIZES[::-1]:
        image = random_array(rng, (*size, 3), "uint8")
        run(lw.warp_affine, image, output_to_input=random_array(rng, (2, 3), "float32"))
    assert compiled.count("warp") == len(compiled) <= 1


def test_inside_compile(run, rng):
    def twice(image):
        turned = lw.warp_affine(image, output_to_input=ROTATION.tolist())
        return lw.warp_affine(turned, output_to_input=ROTATION, shape=image.shape[:2])

    for size in SIZES[-2:]:
        image = random_array(rng, (*size, 3), "uint8")
        turned = run(lw.warp_affine, image, output_to_input=ROTATION)
        want = run(lw.warp_affine, turned, output_to_input=ROTATION)
        assert_same(run(lw.compile(twice), image), want)


def test_empty(run):
    for shape in [(0, 5, 3), (5, 0, 3), (0, 4, 5, 3), (4, 5, 0)]:
        image = np.zeros(shape, np.uint8)
        assert_same(run(lw.warp_affine, image, output_to_input=ROTATION), image)


@pytest.mark.parametrize(
    ("shape", "dtype", "options", "culprit"),
    [
        ((4,), "uint8", {}, "image"),
        ((4, 4), "int32", {}, "image"),
        ((4, 4, 5), "uint8", {}, "image"),
        ((0, 4), "uint8", {"shape": (2, 2)}, "image"),
        ((4, 4), "uint8", {"shape": (1, 2**25)}, "image"),
        ((4, 4), "uint8", {"shape": (-1, 2)}, "shape"),
        ((4, 4), "uint8", {"output_to_input": np.eye(3)}, "output_to_input"),
        ((4, 4), "uint8", {"output_to_input": ROTATION > 0}, "output_to_input"),
        ((4, 4), "uint8", {"method": "area"}, "method"),
        ((4, 4), "uint8", {"border": "valid"}, "border"),
        ((4, 4), "uint8", {"border": "constant", "value": 256}, "value"),
        ((4, 4), "uint8", {"rounding": "up"}, "rounding"),
    ],
)
def test_bad_input(shape, dtype, options, culprit):
    with pytest.raises(lw.ValidationError, match=culprit):
        lw.warp_affine(np.zeros(shape, dtype), **{"output_to_input": ROTATION, **options})


def test_maps_must_agree():
    with pytest.raises(lw.ValidationError, match="map_y"):
        lw.remap(np.zeros((4, 4), np.uint8), np.zeros((4, 4)), np.zeros((4, 5)))

import numpy as np
import pytest
from PIL import Image
from references.resizing import resized
from support import (
    BY_SIZE,
    assert_quantized,
    assert_same,
    assert_within,
    crossing,
    dequantize,
    epsilon,
    guarded,
    is_float,
    random_array,
    random_quantized,
    views_on,
)

import lanewise as lw


def random_sizes(rng, count):
    yield from [((1, 1), (3, 2)), ((5, 7), (1, 1)), ((3, 2900), (2, 1700)), ((2, 4500), (3, 2))]
    yield from [((6, 150), (3, 75)), ((7, 3001), (4, 2500)), ((9, 700), (2, 37))]
    for _ in range(count):
        yield rng.integers(1, 70, (2, 2)).tolist()


@pytest.mark.parametrize(
    ("grid", "want"),
    [("centers", [0, 3, 9, 12]), ("corners", [0, 4, 8, 12]), ("top_left", [0, 6, 12, 12])],
)
def test_grids(run, grid, want):
    assert run(lw.resize, np.uint8([[0, 12]]), shape=(1, 4), grid=grid).tolist() == [want]


@pytest.mark.parametrize(
    ("method", "dtype", "channels", "border"),
    [
        pytest.param("bilinear", "uint8", 3, "replicate", marks=pytest.mark.cross_section),
        ("bilinear", "float32", 1, "constant"),
        ("bilinear", "int16", 131, "constant"),
        ("bilinear", "float16", 20, "reflect"),
        ("bilinear", "float64", 2, "replicate"),
        ("area", "uint16", 1, "replicate"),
        ("area", "uint8", 3, "replicate"),
        ("bilinear", "uint8", 1, "constant"),
        ("area", "float32", 3, "replicate"),
    ],
)
def test_random_sizes(run, rng, method, dtype, channels, border):
    for old, new in random_sizes(rng, 20):
        x = random_array(rng, (2, *old, channels), dtype)
        grid = (
            "centers" if method == "area" else str(rng.choice(["centers", "corners", "top_left"]))
        )
        options = {"method": method, "grid": grid, "border": border, "value": 7}
        got, want = run(lw.resize, x, shape=new, **options), resized(x, new, **options)
        assert got.dtype == dtype
        # The reference's own positions are rounded, by up to 4500 times float64's epsilon.
        error = np.abs(want).max().clip(7) * (1e-11 if dtype == "float64" else 2e-6)
        assert_within(got, want, error + (epsilon(dtype) * abs(want) if is_float(dtype) else 0.5))


@pytest.mark.parametrize("dtype", BY_SIZE)
def test_nearest(run, rng, dtype):
    for old, new in random_sizes(rng, 10):
        x = random_array(rng, (*old, 3), dtype, extreme=True)
        rows, columns = (
            np.int64((np.arange(n, dtype="f") + 0.5) * np.float32(m / n)) for m, n in zip(old, new)
        )
        assert_same(run(lw.resize, x, shape=new, method="nearest"), x[rows][:, columns])


def test_truncation_keeps_a_flat_image(run):
    flat = np.full((7, 9), 255, "uint8")
    assert (run(lw.resize, flat, shape=(23, 31), rounding="toward_zero") == 255).all()
    halves = run(lw.resize, np.int16([[-3, 0, 3, 4]]), shape=(1, 2), rounding="toward_zero")
    assert halves.tolist() == [[-1, 3]]


def test_an_infinity_stays_where_it_has_weight(run, rng):
    x = random_array(rng, (9, 40), "float32")
    x[4, 4] = np.inf
    assert_same(run(lw.resize, x, shape=x.shape), x)


def test_layouts_and_empty_images(device, rng):
    x = random_array(rng, (2, 9, 30, 3), "uint8")
    for view in views_on(device, x):
        assert_within(lw.resize(view, shape=(14, 19)).numpy(), resized(x, (14, 19)), 0.5001)
    assert lw.resize(x[:0], shape=(4, 5)).shape == (0, 4, 5, 3)
    assert lw.resize(x, shape=(0, 5)).shape == (2, 0, 5, 3)


@pytest.mark.parametrize("side", ["start", "end"])
def test_nothing_outside_is_touched(rng, side):
    for old, new in random_sizes(rng, 10):
        x, out = random_array(rng, (1, *old, 3), "uint8"), np.empty((1, *new, 3), "uint8")
        got = lw.resize(guarded(x, side), shape=new, out=guarded(out, side))
        assert_within(got, resized(x, new), 0.5001)


@pytest.mark.cross_section
@pytest.mark.parametrize(("dtype", "channels"), [("uint8", 3), ("uint16", 1), ("float32", 5)])
def test_every_degree_of_shrinking(rng, dtype, channels):
    x = random_array(rng, (1, 5, 1999, channels), dtype)
    for width in 1500, 700, 450, 300, 200, 97, 33, 17, 3:
        want = resized(x, (2, width))
        error = 2e-6 * np.abs(want).max() + 0.5 * (not is_float(dtype))
        for side in "start", "end":
            out = guarded(np.empty(want.shape, dtype), side)
            assert_within(lw.resize(guarded(x, side), shape=(2, width), out=out), want, error)


@pytest.mark.parametrize("wanted", [None, lw.Quantization(0.03, 100)])
def test_quantized(run, rng, wanted):
    x = random_quantized(rng, (1, 6, 7, 3))
    got = run(lw.resize, x, shape=(9, 11), border="constant", quantization=wanted)
    want = resized(dequantize(x), (9, 11), border="constant")
    assert_quantized(got, want, wanted or x.quantization)


def test_new_sizes_compile_nothing(run, compiled, rng):
    for width in 50, 3:  # Rows that are too short for a vector need a kernel that copies them.
        run(lw.resize, np.ones((50, width, 2), "uint8"), shape=(20, 20))
    compiled.clear()
    for old, new in rng.integers(2, 200, (10, 2, 2)).tolist():
        run(lw.resize, np.ones((*old, 2), "uint8"), shape=new)
    assert compiled == []


@pytest.mark.parametrize("channels", crossing([3, 40]))
def test_upsample(run, rng, channels):
    x = random_array(rng, (2, 5, 23, channels), "float32")
    want = x.repeat(2, 1).repeat(3, 2)
    assert_same(run(lw.upsample, x, (2, 3)), want)
    planes = run(lw.upsample, x.transpose(0, 3, 1, 2).copy(), (2, 3), layout="NCHW")
    assert_same(planes, want.transpose(0, 3, 1, 2))


def cropped(image, start, end, value):
    framed = np.pad(np.float32(image), [(30, 30), (30, 30), (0, 0)], constant_values=value)
    rows, columns = (
        np.linspace(a, b, abs(b - a) + 1).round().astype(int) for a, b in zip(start, end)
    )
    return framed[rows + 30][:, columns + 30]


def test_crop(run, rng):
    x = random_array(rng, (2, 9, 11, 3), "uint8")
    for start, end in rng.integers(-4, 15, (25, 2, 2)).tolist():
        assert_same(run(lw.crop, x, start, end, batch=1, value=-2), cropped(x[1], start, end, -2))


@pytest.mark.parametrize("channels", [3, 20])
@pytest.mark.parametrize("method", ["nearest", "bilinear"])
def test_crop_and_resize(run, rng, method, channels):
    x, batches = random_array(rng, (2, 9, 17, channels), "uint8"), np.int32(rng.integers(0, 2, 12))
    boxes = np.float32(rng.uniform(-0.3, 1.3, (12, 4)))
    got = run(lw.crop_and_resize, x, boxes, batches, shape=(4, 8), method=method, value=5)
    for image, box, batch in zip(got, np.int64(np.floor(boxes * [8, 16, 8, 16] + 0.5)), batches):
        part = cropped(x[batch], box[:2], box[2:], 5)
        if method == "nearest":
            want = part[np.arange(4) * part.shape[0] // 4][:, np.arange(8) * part.shape[1] // 8]
        else:
            want = resized(part[None], (4, 8), grid="top_left", border="constant", value=5)[0]
        assert_within(image, want, 1e-4)


def test_wild_boxes_stay_inside(run):
    boxes = np.float32([[np.nan, -np.inf, 1e30, np.inf], [0, 0, 1, 1]])
    x = np.ones((2, 9, 17, 3), "uint8")
    got = run(lw.crop_and_resize, x, boxes, np.int32([-9, 2**31 - 1]), shape=(4, 8), value=1)
    assert_within(got, np.ones((2, 4, 8, 3)), 1e-6)


@pytest.mark.parametrize(
    ("dtype", "options", "argument"),
    [
        ("uint8", {"shape": 4}, "shape"),
        ("uint8", {"shape": (4, -1)}, "shape"),
        ("uint8", {"shape": (4, 4), "method": "area", "grid": "corners"}, "grid"),
        ("uint8", {"shape": (4, 4), "border": "constant", "value": 256}, "value"),
        ("int32", {"shape": (4, 4)}, "x"),
    ],
)
def test_bad_arguments(dtype, options, argument):
    with pytest.raises(lw.ValidationError, match=f"`{argument}`"):
        lw.resize(np.ones((3, 3), dtype), **options)


@pytest.mark.parametrize("side", ["start", "end"])
def test_boxes_touch_nothing_outside(rng, side):
    x = random_array(rng, (1, 9, 17, 3), "uint8")
    boxes, out = np.float32([[0, 0, 1, 1]]), guarded(np.empty(x.shape, "float32"), side)
    lw.crop_and_resize(guarded(x, side), boxes, np.int32([0]), shape=(9, 17), out=out)
    assert_same(out, np.float32(x))


@pytest.mark.parametrize("border", crossing(["replicate", "reflect", "constant"], "replicate"))
def test_bicubic(run, rng, border):
    for old, new in random_sizes(rng, 8):
        x = random_array(rng, (*old, 3), "uint8")
        want = resized(x[None], new, "bicubic", border=border)[0].clip(0, 255)
        assert_within(run(lw.resize, x, shape=new, method="bicubic", border=border), want, 0.5002)


@pytest.mark.parametrize("method", crossing(["bilinear", "bicubic"], "bicubic"))
@pytest.mark.parametrize(("dtype", "channels"), [("uint8", (3,)), ("float32", ())])
def test_antialiased_as_pillow(run, rng, method, dtype, channels):
    for i, (old, new) in enumerate(random_sizes(rng, 12)):
        x = random_array(rng, (*old, *channels), dtype)
        top, left, bottom, right = region = (old[0] / 8, old[1] / 4, old[0] * 0.75, old[1])
        box, region = ((left, top, right, bottom), region) if i % 2 else (None, None)
        want = Image.fromarray(x).resize(new[::-1], Image.Resampling[method.upper()], box)
        got = run(lw.resize, x, shape=new, method=method, antialias=True, region=region)
        assert_within(got, np.array(want), 1 if dtype == "uint8" else 1e-5 * abs(x).max())


@pytest.mark.parametrize("method", ["bilinear", "area"])
def test_halving(run, rng, method):
    for size in (1, 1), (3, 70), (20, 1500):
        x = random_array(rng, (1, 2 * size[0], 2 * size[1], 3), "uint8")
        assert_within(run(lw.resize, x, shape=size, method=method), resized(x, size, method), 0.5)


@pytest.mark.parametrize("method", crossing(["nearest", "bilinear", "area"], "bilinear"))
def test_letterbox(run, rng, method):
    for old, new in random_sizes(rng, 8):
        x, scale = random_array(rng, (*old, 3), "uint8"), min(np.divide(new, old))
        height, width = (max(round(n * scale), 1) for n in old)
        top, left = (new[0] - height) // 2, (new[1] - width) // 2
        got = run(lw.letterbox, x, shape=new, method=method, value=114)
        picture = got[top : top + height, left : left + width]
        assert_within(picture, run(lw.resize, x, shape=(height, width), method=method), 1)
        picture[...] = 114
        assert_same(got, np.full((*new, 3), 114, np.uint8))


@pytest.mark.parametrize("method", ["bicubic", "area"])
def test_the_bars_beside_floats_are_exactly_their_value(run, rng, method):
    for value in 114 / 255, np.inf:
        for shape, bars in ((7, 30), np.s_[:4]), ((30, 7), np.s_[:, :4]):
            x = random_array(rng, shape, "float32")
            got = run(lw.letterbox, x, shape=(23, 23), method=method, value=value)
            assert (got[bars] == np.float32(value)).all()


def test_the_corners_of_a_region_within_a_pixel_coincide():
    image, region = np.arange(81, dtype=np.float32).reshape(9, 9), (4, 4, 4.25, 4.25)
    assert lw.resize(image, shape=(2, 2), grid="corners", region=region).tolist() == [[40, 40]] * 2

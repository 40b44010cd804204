import numpy as np
import pytest
import support
from references.filters import ranked
from support import assert_same, crossing, guarded, random_array

import lanewise as lw
from lanewise import lang
from lanewise.schedules.vision import selection


def box(rows, columns):
    return [[1] * columns] * rows


SIZES = [(1, 1), (1, 40), (40, 1), (2, 2), (5, 21), (7, 63), (16, 64), (17, 65), (37, 131)]
CROSS = [[x == 2 or y == 2 for x in range(5)] for y in range(5)]
DISK = [[abs(x) <= half for x in range(-3, 4)] for half in (1, 2, 3, 3, 3, 2, 1)]
LOPSIDED = [[1, 0, 0, 1, 0], [1, 0, 0, 0, 0], [1, 1, 0, 1, 0]]
CORNER = [[0, 0, 1], [0, 0, 0], [0, 0, 0]]
# The cells, the options that ask for them, the type, the channels and the border.
EXTREMES = [
    (box(3, 3), {}, "uint8", 1, "replicate"),
    (box(5, 1), {"size": (5, 1)}, "float32", 4, "constant"),
    (box(13, 15), {"size": (13, 15)}, "uint8", 3, "reflect"),
    (CROSS, {"size": 5, "mask": "cross"}, "uint16", 3, "constant"),
    (DISK, {"size": 7, "mask": "disk"}, "float32", 1, "symmetric"),
    (LOPSIDED, {"mask": LOPSIDED}, "int16", 1, "valid"),
    (CORNER, {"mask": CORNER}, "uint8", 1, "reflect"),
]
RING = [[max(abs(x), abs(y)) > 2 for x in range(-6, 7)] for y in range(-6, 7)]
MEDIANS = [
    (box(3, 3), {}, "uint8", 3, "replicate"),
    (box(5, 5), {"size": 5}, "float32", 1, "constant"),
    (box(7, 3), {"size": (7, 3)}, "uint16", 4, "valid"),
    (box(1, 1), {"size": 1}, "uint8", 1, "reflect"),
    (CROSS, {"size": 5, "mask": "cross"}, "int16", 1, "symmetric"),
    (LOPSIDED, {"mask": LOPSIDED}, "float32", 1, "reflect"),
    (box(15, 17), {"size": (15, 17)}, "uint8", 1, "constant"),
    (box(15, 9), {"size": (15, 9)}, "uint8", 3, "valid"),
    (box(17, 17), {"size": 17}, "float32", 1, "valid"),
    (RING, {"mask": RING}, "int16", 3, "reflect"),
]


def label(form):
    return "-".join(map(str, [*np.shape(form[0]), *form[2:]]))


def check(run, rng, operator, function, form):
    cells, options, dtype, channels, border = form
    for size in SIZES:
        if border == "valid":
            size = np.add(size, np.shape(cells)) - 1
        image = random_array(rng, (*size, channels), dtype)
        if dtype == "float32":
            image.flat[rng.integers(image.size, size=3)] = np.nan, np.inf, -np.inf
        source = guarded(image, rng.choice(["start", "end"]))
        got = run(operator, source, border=border, value=77, **options)
        assert_same(got, ranked(image, cells, function, border, 77))


@pytest.mark.parametrize("form", crossing(EXTREMES, EXTREMES[3]), ids=label)
def test_erode(run, rng, form):
    check(run, rng, lw.erode, "min", form)


@pytest.mark.parametrize("form", crossing(EXTREMES[:2], EXTREMES[0]), ids=label)
def test_dilate(run, rng, form):
    check(run, rng, lw.dilate, "max", form)


@pytest.mark.parametrize("form", crossing(MEDIANS, MEDIANS[0]), ids=label)
def test_median(run, rng, form):
    check(run, rng, lw.median_blur, "median", form)


@pytest.mark.parametrize(
    ("size", "box"), [((2, 131, 341, 1), (13, 11)), ((1, 3, 5, 1), (255, 255))]
)
def test_large_boxes_of_bytes(run, rng, size, box):
    """One has several tiles, and the other tallies that reach their limit."""
    for levels in range(256), [0, 255], [0], [255]:
        images = rng.choice(np.uint8(levels), size)
        want = np.stack([ranked(image, np.ones(box), "median") for image in images])
        assert_same(run(lw.median_blur, images, box), want)


@pytest.mark.parametrize("function", crossing(["min", "median", "max"], "median"))
def test_rank_filter(run, rng, function):
    image = random_array(rng, (9, 70), "uint8")
    got = run(lw.rank_filter, image, function, mask=LOPSIDED)
    assert_same(got, ranked(image, LOPSIDED, function))


def test_networks_of_every_small_shape(rng, monkeypatch):
    """Arrays stand in for a kernel's values, so nothing is compiled."""
    monkeypatch.setattr(lang, "at_most", np.minimum)
    monkeypatch.setattr(lang, "at_least", np.maximum)
    monkeypatch.setattr(lang, "as_value", np.asarray)
    boxes = [[rows] * columns for rows in range(1, 14) for columns in range(1, 14)]
    for heights in boxes + [rng.integers(1, 8, rng.integers(1, 8)) for _ in range(100)]:
        # Columns with their own levels reach the corners that the networks rule out.
        columns = [np.sort(rng.random((n, 500)) + rng.random(500) ** 4, 0) for n in heights]
        pixels, rank = np.concatenate(columns), sum(heights) // 2
        assert_same(selection.ranked_among(columns, rank), np.sort(pixels, 0)[rank])
        assert_same(selection.ranked(pixels, rank), np.sort(pixels, 0)[rank])


@pytest.mark.parametrize("number", [np.inf, -np.inf, 0, 1e-42, -3e38])
def test_bisection_finds_extreme_floats(run, number):
    image = np.full((17, 18), number, np.float32)
    assert_same(run(lw.median_blur, image, 17, border="valid"), image[:1, :2])


@pytest.mark.parametrize(("operator", "function"), [(lw.erode, "min"), (lw.median_blur, "median")])
def test_layouts_and_batches(run, rng, operator, function):
    images = random_array(rng, (2, 9, 70, 3), "uint8")
    want = np.stack([ranked(image, box(3, 3), function) for image in images])
    for view in support.variants(images):
        assert_same(run(operator, view), want)


def test_inside_compile(run, rng):
    cleaned = lw.compile(lambda image: lw.dilate(lw.erode(lw.median_blur(image), 5, mask="cross")))
    for size in SIZES[-3:]:
        image = random_array(rng, size, "uint8")
        eroded = ranked(ranked(image, box(3, 3), "median"), CROSS, "min")
        assert_same(run(cleaned, image), ranked(eroded, box(3, 3), "max"))


@pytest.mark.parametrize("side", [3, 13])
def test_configured(run, rng, device, side):
    image = random_array(rng, (9, 70), "uint8")
    kernel = lw.median_blur.configure(lw.TensorInfo(image.shape, "uint8"), side, device=device)
    assert kernel.border_size == lw.BorderSize(side // 2)
    assert_same(run(kernel, image), ranked(image, box(side, side), "median"))


def test_a_mask_may_be_an_array(rng):
    image = random_array(rng, (9, 70), "uint8")
    assert_same(lw.erode(image, mask=np.uint8(LOPSIDED) * 255), ranked(image, LOPSIDED, "min"))


@pytest.mark.parametrize("operator", [lw.erode, lw.median_blur])
def test_empty(run, operator):
    for shape in [(0, 5), (5, 0, 3), (0, 4, 5, 3)]:
        assert run(operator, np.zeros(shape, np.uint8), mask="cross").shape == shape
        assert run(operator, np.zeros(shape, np.uint8), 13).shape == shape


@pytest.mark.parametrize(
    ("argument", "options"),
    [
        ("size", {"size": 4}),
        ("size", {"size": 257}),
        ("size", {"size": 3, "mask": CROSS}),
        ("mask", {"mask": "star"}),
        ("mask", {"mask": None}),
        ("mask", {"mask": [[1, 1]]}),
        ("mask", {"mask": [1, 1, 1]}),
        ("mask", {"mask": [[1], [1, 1], [1]]}),
        ("mask", {"mask": [[0]]}),
        ("image", {"size": 5, "border": "valid"}),
        ("function", {"function": "mean"}),
    ],
)
def test_bad_input(argument, options):
    with pytest.raises(lw.ValidationError, match=f"`{argument}`"):
        lw.rank_filter(np.zeros((4, 4), np.uint8), **{"function": "median", **options})

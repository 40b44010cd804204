import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from support import assert_same, crossing, guarded, random_array

import lanewise as lw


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


def label(form):
    return "-".join(map(str, [*np.shape(form[0]), *form[2:]]))


def ranked(image, cells, function, border="replicate", value=0):
    if border != "valid":
        widths = [(n // 2, n // 2) for n in np.shape(cells)] + [(0, 0)] * (image.ndim - 2)
        fill = {"constant_values": value} if border == "constant" else {}
        image = np.pad(image, widths, border.replace("replicate", "edge"), **fill)
    pixels = np.sort(sliding_window_view(image, np.shape(cells), (0, 1))[..., np.bool_(cells)])
    rank = {"min": 0, "median": pixels.shape[-1] // 2, "max": -1}[function]
    return np.where(np.isnan(pixels[..., -1]), pixels[..., -1], pixels[..., rank])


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

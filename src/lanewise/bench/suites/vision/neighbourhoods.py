"""Erosion, dilation, medians, and filters with the caller's taps."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.bench.case import Case, Peer, Settings
from lanewise.bench.photos import SIZES, photo

Size = tuple[int, int]

_EXTREMES = [
    ("erode", "box", 3, "u8", 1),
    ("erode", "box", 7, "u8", 3),
    ("erode", "cross", 3, "u8", 1),
    ("erode", "disk", 15, "u8", 1),
    ("erode", "box", 5, "f32", 1),
    ("dilate", "box", 3, "u8", 3),
    ("dilate", "box", 21, "u8", 1),
    ("dilate", "disk", 5, "u16", 1),
    ("rank_filter", "disk", 5, "u8", 1),
]
_MEDIANS = [
    (3, "u8", 1),
    (3, "u8", 3),
    (3, "f32", 1),
    (5, "u8", 1),
    (5, "u16", 1),
    (5, "f32", 1),
    (7, "u8", 3),
    (11, "u8", 1),
    (15, "u8", 1),
    (31, "u8", 1),
    (61, "u8", 3),
]
_FILTERS = [
    (3, "int32", "u8", 1),
    (3, "float32", "u8", 3),
    (3, "float32", "f32", 1),
    (5, "int16", "u8", 1),
    (5, "float32", "u16", 1),
    (7, "float32", "f32", 1),
    (9, "int16", "u8", 1),
    (9, "int16", "u16", 1),
    (15, "int16", "u16", 1),
    (15, "float32", "u8", 1),
    (21, "float32", "u8", 1),
    (31, "float32", "u8", 1),
    (31, "float32", "f32", 1),
]


def cases(settings: Settings) -> Iterator[Case]:
    for make, rows in (_extreme, _EXTREMES), (_median, _MEDIANS), (_filter, _FILTERS):
        yield from (make(settings, size, *row) for row in rows for size in SIZES)


def _extreme(
    settings: Settings, size: Size, name: str, mask: str, side: int, kind: str, channels: int
) -> Case:
    y, x = np.indices((side, side)) - side // 2
    outlines = {"box": x == x, "cross": x * y == 0, "disk": np.hypot(x, y) <= side / 2}
    cells = outlines[mask].astype(np.uint8)
    options, theirs = ({"function": "max"}, "dilate") if name == "rank_filter" else ({}, name)
    return Case(
        name,
        f"{mask} {side}x{side} {kind} {size[1]}x{size[0]}x{channels}",
        lambda: [photo(settings.photo, size, channels, kind)],
        partial(getattr(lw, name), size=side, mask=mask, **options),
        [Peer("cv2", theirs, lambda cv2, image: getattr(cv2, theirs)(image, cells))],
    )


def _median(settings: Settings, size: Size, side: int, kind: str, channels: int) -> Case:
    return Case(
        "median_blur",
        f"{side}x{side} {kind} {size[1]}x{size[0]}x{channels}",
        lambda: [photo(settings.photo, size, channels, kind)],
        lambda image: lw.median_blur(image, side),
        [Peer("cv2", "medianBlur", lambda cv2, image: cv2.medianBlur(image, side))],
    )


def _filter(
    settings: Settings, size: Size, side: int, tap_type: str, kind: str, channels: int
) -> Case:
    """Whole taps sharpen, and the others blur."""
    taps: Any = np.random.default_rng(side).integers(1, 4, (side, side))
    if tap_type == "float32":
        taps = taps / taps.sum()
    else:
        taps[side // 2, side // 2] -= taps.sum() + 1
        taps = -taps

    def in_opencv(cv2: Any, image: Any, taps: Any) -> Any:
        return cv2.filter2D(image, -1, taps, borderType=cv2.BORDER_REPLICATE)

    return Case(
        "filter2d",
        f"{side}x{side} {tap_type} taps {kind} {size[1]}x{size[0]}x{channels}",
        lambda: [photo(settings.photo, size, channels, kind), taps.astype(tap_type)],
        lw.filter2d,
        [Peer("cv2", "filter2D", in_opencv)],
        tolerance=1e-5 * (kind == "f32"),
        steps=int(tap_type == "float32" and kind != "f32"),
    )

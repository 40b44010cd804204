"""Erosion, dilation, medians, and filters with the caller's taps."""

from collections.abc import Iterator
from functools import partial, reduce
from itertools import compress
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.bench.case import Case, Peer, Prepared, Settings, gpu_peer
from lanewise.bench.peers import torch_images
from lanewise.bench.peers.torch_images import (
    as_image,
    as_planes,
    correlated,
    filters,
    image_peer,
    padded,
    rounded,
    shifted,
)
from lanewise.bench.photos import Size, photo, sizes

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
        yield from (make(settings, size, *row) for row in rows for size in sizes(settings))


def _extreme(
    settings: Settings, size: Size, name: str, mask: str, side: int, kind: str, channels: int
) -> Case:
    y, x = np.indices((side, side)) - side // 2
    outlines = {"box": x == x, "cross": x * y == 0, "disk": np.hypot(x, y) <= side / 2}
    cells = outlines[mask].astype(np.uint8)
    options, theirs = ({"function": "max"}, "dilate") if name == "rank_filter" else ({}, name)
    is_max = theirs == "dilate"

    def by_cells(torch: Any, x: Any, taken: list[bool]) -> Any:
        views = compress(shifted(torch, x.int() if kind == "u16" else x, side), taken)
        return reduce(torch.maximum if is_max else torch.minimum, views).to(x.dtype)

    peers = [Peer("cv2", theirs, lambda cv2, image: getattr(cv2, theirs)(image, cells))]
    if mask == "box":
        peers.append(image_peer("unfold", torch_images.extreme, side, is_max))
        peers.append(image_peer("max_pool2d", torch_images.pooled_extreme, side, is_max))
    else:
        peers.append(image_peer("slices", by_cells, cells.ravel().tolist()))
    return Case(
        name,
        f"{mask} {side}x{side} {kind} {size[1]}x{size[0]}x{channels}",
        lambda: [photo(settings.photo, size, channels, kind)],
        partial(getattr(lw, name), size=side, mask=mask, **options),
        peers,
    )


def _torch_median(torch: Any, x: Any) -> Any:
    """Of 3x3, from sorted columns: `torch.median` would give a block of threads to each pixel."""

    def middle(a: Any, b: Any, c: Any) -> Any:
        return a.clamp(b.minimum(c), b.maximum(c))

    a, b, c = padded(torch, x, 3).unfold(2, 3, 1).unbind(4)
    low, high = a.minimum(b), a.maximum(b)
    columns = low.minimum(c), c.clamp(low, high), high.maximum(c)
    lows, middles, highs = (y.unfold(3, 3, 1) for y in columns)
    return middle(lows.amax(4), middle(*middles.unbind(4)), highs.amin(4))


def _median(settings: Settings, size: Size, side: int, kind: str, channels: int) -> Case:
    """PyTorch has no sensible way to do a window beyond 3x3."""
    peers = [Peer("cv2", "medianBlur", lambda cv2, image: cv2.medianBlur(image, side))]
    if side == 3:
        peers.append(image_peer("minimum, maximum", _torch_median))
    return Case(
        "median_blur",
        f"{side}x{side} {kind} {size[1]}x{size[0]}x{channels}",
        lambda: [photo(settings.photo, size, channels, kind)],
        lambda image: lw.median_blur(image, side),
        peers,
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

    top = {"u8": 255, "u16": 65535}.get(kind)

    def directly(torch: Any, x: Any, _: Any, weights: Any) -> Any:
        return rounded(correlated(torch, x, weights), x.dtype, top)

    def by_fft(torch: Any, image: Any, taps: Any) -> Any:
        extents = [(n + side + 127) // 128 * 128 for n in size]
        x, spectrum = as_planes(image), torch.fft.rfft2(taps.flip(0, 1), extents)

        def call() -> Any:
            product = torch.fft.rfft2(padded(torch, x.float(), side), extents).mul_(spectrum)
            y = torch.fft.irfft2(product, extents)[..., side - 1 :, side - 1 :]
            return rounded(y[..., : size[0], : size[1]], x.dtype)

        return call

    peers = [
        Peer("cv2", "filter2D", in_opencv),
        image_peer("conv2d", directly, filters(taps, channels)),
    ]
    if side > 9 and tap_type == "float32":
        peers.append(gpu_peer("rfft2", Prepared(by_fft), as_ours=as_image))
    return Case(
        "filter2d",
        f"{side}x{side} {tap_type} taps {kind} {size[1]}x{size[0]}x{channels}",
        lambda: [photo(settings.photo, size, channels, kind), taps.astype(tap_type)],
        lw.filter2d,
        peers,
        tolerance=1e-5 * (kind == "f32"),
        steps=int(tap_type == "float32" and kind != "f32"),
    )

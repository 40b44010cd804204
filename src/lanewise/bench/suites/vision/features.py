"""Edges and corners."""

from collections.abc import Iterator
from functools import partial, reduce
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.bench.case import Case, Peer, Settings
from lanewise.bench.peers import torch_images
from lanewise.bench.peers.torch_images import image_peer, shifted
from lanewise.bench.photos import Size, photo, sizes
from lanewise.bench.samples import written

# Channels, the gradient's size, the norm and the thresholds.
_CANNY = [
    (1, 3, "l1", (50, 150)),
    (1, 3, "l2", (50, 150)),
    (1, 5, "l1", (600, 1800)),
    (3, 3, "l1", (50, 150)),
]


def cases(settings: Settings) -> Iterator[Case]:
    for size in sizes(settings):
        yield from (_canny(settings, size, *row) for row in _CANNY)
        yield from (_response(settings, size, *row) for row in [("u8", 3), ("u8", 7), ("f32", 3)])
        yield from (_harris(settings, size, *row) for row in [(1e-6, 10), (1e-9, 3)])
        yield from (_fast(settings, size, *row) for row in [(10, True), (30, True), (30, False)])
        yield from (_suppression(settings, size, kind) for kind in ("u8", "f32"))


def _canny(
    settings: Settings, size: Size, channels: int, taps: int, norm: str, bounds: tuple[int, int]
) -> Case:
    def in_opencv(cv2: Any, image: Any) -> Any:
        return cv2.Canny(image, *bounds, apertureSize=taps, L2gradient=norm == "l2")

    return Case(
        "canny",
        f"u8 {written((*size, channels))}, size {taps}, {norm}",
        lambda: [photo(settings.photo, size, channels)],
        partial(lw.canny, lower=bounds[0], upper=bounds[1], size=taps, norm=norm),
        [Peer("cv2", "Canny", in_opencv)],
    )


def _response(settings: Settings, size: Size, kind: str, block: int) -> Case:
    def in_opencv(cv2: Any, image: Any) -> Any:
        return cv2.cornerHarris(image, block, 3, 0.04, borderType=cv2.BORDER_REPLICATE)

    sobel = torch_images.harris_filters(255 if kind == "u8" else 1)
    return Case(
        "harris_response",
        f"{kind} {written(size)}, block {block}",
        lambda: [photo(settings.photo, size, 1, kind)],
        partial(lw.harris_response, block_size=block),
        [
            Peer("cv2", "cornerHarris", in_opencv),
            image_peer("conv2d, avg_pool2d", torch_images.harris, block, sobel),
        ],
        tolerance=1e-5,
    )


def _harris(settings: Settings, size: Size, threshold: float, distance: int) -> Case:
    def inputs() -> list[Any]:
        image = photo(settings.photo, size)
        # OpenCV takes its threshold as a share of the largest response.
        return [image, np.array(threshold / lw.harris_response(image, border="reflect").max())]

    def in_opencv(cv2: Any, image: Any, share: Any) -> Any:
        return cv2.goodFeaturesToTrack(image, 0, float(share), distance, useHarrisDetector=True)

    def disagreement(theirs: Any, ours: Any) -> str | None:
        """A mirrored photo is full of twins, which each library ranks its own way."""
        found, wanted = len(theirs), len(ours[0])
        return None if abs(found - wanted) <= 0.05 * wanted else f"has {found} points of {wanted}"

    return Case(
        "harris_corners",
        f"u8 {written(size)}, above {threshold}, {distance} apart",
        inputs,
        lambda image, _: lw.harris_corners(
            image, threshold, min_distance=distance, border="reflect"
        ),
        [Peer("cv2", "goodFeaturesToTrack", in_opencv)],
        compare=disagreement,
    )


def _fast(settings: Settings, size: Size, threshold: int, suppress: bool) -> Case:
    def in_opencv(cv2: Any, image: Any) -> Any:
        return cv2.FastFeatureDetector_create(threshold, suppress).detect(image)

    def disagreement(theirs: Any, ours: Any) -> str | None:
        """OpenCV suppresses both of two equal neighbours, and goes a pixel nearer to the edge."""
        found, wanted = {point.pt for point in theirs}, set(map(tuple, ours[0].tolist()))
        shares = len(found & wanted) / len(found), len(found & wanted) / len(wanted)
        agrees = (shares[0] >= 0.98 and shares[1] >= 0.8) if suppress else found == wanted
        return None if agrees else f"has only {len(found & wanted)} points of {len(wanted)}"

    return Case(
        "fast_corners",
        f"u8 {written(size)}, above {threshold}" + ", suppressed" * suppress,
        lambda: [photo(settings.photo, size)],
        partial(lw.fast_corners, threshold=threshold, suppress=suppress),
        [Peer("cv2", "FastFeatureDetector", in_opencv)],
        compare=disagreement,
    )


def _suppression(settings: Settings, size: Size, kind: str) -> Case:
    earlier = np.array([[1, 1, 1], [1, 0, 0], [0, 0, 0]], np.uint8)

    def in_opencv(cv2: Any, image: Any) -> Any:
        before, after = (
            cv2.dilate(image, cells, borderType=cv2.BORDER_REPLICATE)
            for cells in (earlier, np.flip(earlier).copy())
        )
        tests = cv2.compare(image, before, cv2.CMP_GE), cv2.compare(image, after, cv2.CMP_GT)
        return cv2.copyTo(image, cv2.bitwise_and(*tests))

    def in_torch(torch: Any, x: Any) -> Any:
        cells = shifted(torch, x, 3)
        before, after = (reduce(torch.maximum, part) for part in (cells[:4], cells[5:]))
        return x * (x >= before).logical_and_(x > after)

    return Case(
        "non_max_suppression3x3",
        f"{kind} {written(size)}",
        lambda: [photo(settings.photo, size, 1, kind)],
        lw.non_max_suppression3x3,
        [
            Peer("cv2", "dilate, compare, copyTo", in_opencv, chain=True),
            image_peer("maximum, compare", in_torch),
        ],
    )

"""HOG in Dalal and Triggs's geometry. OpenCV 5 has none, and then these rows have no peer.

OpenCV spreads each vote over four cells and weighs blocks by a Gaussian, as ACL does not. So its
descriptors and scores must resemble ours, but cannot equal them.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.bench.case import Case, Peer, Prepared, Settings
from lanewise.bench.peers.torch_images import image_peer, shifted
from lanewise.bench.photos import photo, sizes
from lanewise.bench.samples import written

_WINDOWS = [(128, 64), (96, 48)]
_BINS, _THRESHOLD, _MIN_DISTANCE = 9, 0.8, 24
_SMALLEST_SEARCHED = 192  # The part that `_template` takes ends there, on both axes.


def cases(settings: Settings) -> Iterator[Case]:
    for size in sizes(settings):
        yield _gradient(settings, size)
        yield from (_descriptor(settings, size, channels) for channels in (1, 3))
        searched = max(size[0], _SMALLEST_SEARCHED), max(size[1], _SMALLEST_SEARCHED)
        yield from (_detection(settings, searched, models) for models in (1, 2))


def _gradient(settings: Settings, size: tuple[int, int]) -> Case:
    def in_opencv(cv2: Any, x: Any) -> Callable[[], Any]:
        dx, dy, lengths, angles = np.empty((4, *size), np.float32)  # New pages would dominate.

        def call() -> Any:
            cv2.Sobel(x, cv2.CV_32F, 1, 0, dx, ksize=1, borderType=cv2.BORDER_REPLICATE)
            cv2.Sobel(x, cv2.CV_32F, 0, 1, dy, ksize=1, borderType=cv2.BORDER_REPLICATE)
            return cv2.cartToPolar(dx, dy, lengths, angles, angleInDegrees=True)

        return call

    def in_torch(torch: Any, x: Any) -> Any:
        _, above, _, left, _, right, _, below, _ = shifted(torch, x.float(), 3)
        dx, dy = right - left, below - above
        return torch.hypot(dx, dy), torch.atan2(dy, dx).rad2deg_().remainder_(180)

    def compare(theirs: Any, ours: Any) -> str | None:
        turn = np.abs((theirs[1] - ours[1] + 90) % 180 - 90).max()
        error = max(np.abs(theirs[0] - ours[0]).max(), turn)
        return None if error < 1 else f"is off by {error:.3g}"

    return Case(
        "hog_gradient",
        f"u8 {written(size)}",
        lambda: [photo(settings.photo, size)],
        lw.hog_gradient,
        [
            Peer("cv2", "Sobel, cartToPolar", Prepared(in_opencv), chain=True),
            image_peer("hypot, atan2", in_torch),
        ],
        compare=compare,
    )


def _opencv_hog(cv2: Any, window: tuple[int, ...]) -> Any:
    return cv2.HOGDescriptor(window[::-1], (16, 16), (8, 8), (8, 8), _BINS)


def _in_opencv_order(blocks: Any) -> Any:
    """Its blocks and cells go column by column, and its bins start one later."""
    cells = np.roll(blocks.reshape(*blocks.shape[:2], 2, 2, _BINS), -1, -1)
    return cells.transpose(1, 0, 3, 2, 4).ravel()


def _unlike(theirs: Any, ours: Any) -> str | None:
    correlation = np.corrcoef(theirs, ours)[0, 1]
    return None if correlation > 0.7 else f"has a correlation of only {correlation:.2f}"


def _descriptor(settings: Settings, size: tuple[int, int], channels: int) -> Case:
    def in_opencv(cv2: Any, x: Any) -> Callable[[], Any]:
        return partial(_opencv_hog(cv2, size).compute, x)  # One window, so each block comes once.

    return Case(
        "hog",
        f"u8 {written((*size, channels))}",
        lambda: [photo(settings.photo, size, channels)],
        lw.hog,
        [Peer("cv2", "HOGDescriptor.compute", Prepared(in_opencv))],
        compare=lambda theirs, ours: _unlike(theirs.ravel(), _in_opencv_order(ours)),
    )


def _template(image: Any, window: tuple[int, int]) -> Any:
    """Weights that give about 1 for one part of the photo, and for its repeats."""
    blocks = lw.hog(image)[8 : 7 + window[0] // 8, 16 : 15 + window[1] // 8]
    centred = blocks - blocks.mean()
    return centred / np.sum(centred * blocks)


def _detection(settings: Settings, size: tuple[int, int], count: int) -> Case:
    """From the image on, since OpenCV cannot search a ready descriptor."""
    windows = _WINDOWS[:count]

    def inputs() -> list[Any]:
        image = photo(settings.photo, size)
        return [image, *(_template(image, window) for window in windows)]

    def ours(image: Any, *weights: Any) -> Any:
        if count == 1:
            return lw.hog_detect(lw.hog(image), weights[0], threshold=_THRESHOLD)
        models = list(map(lw.HogModel, weights))
        return lw.hog_detect_multi(image, models, threshold=_THRESHOLD, min_distance=_MIN_DISTANCE)

    def in_opencv(cv2: Any, image: Any, *weights: Any) -> Callable[[], Any]:
        searches = [_opencv_hog(cv2, window) for window in windows]
        for search, model in zip(searches, weights):
            search.setSVMDetector(_in_opencv_order(model))
        # Its smoother descriptor matches the template less well.
        return lambda: [x.detect(image, 0.75 * _THRESHOLD, (8, 8), (0, 0))[0] for x in searches]

    def compare(theirs: Any, ours: Any) -> str | None:
        found = {tuple(corner) for corners in theirs for corner in corners}
        missed = {tuple(window[:2]) for window in ours[0]} - found
        return f"misses {len(missed)} windows" if missed or not len(ours[0]) else None

    return Case(
        "hog_detect" if count == 1 else "hog_detect_multi",
        f"u8 {written(size)}, windows of {' and '.join(map(written, windows))}",
        inputs,
        ours,
        [Peer("cv2", "HOGDescriptor.detect", Prepared(in_opencv), chain=count > 1)],
        compare=compare,
    )

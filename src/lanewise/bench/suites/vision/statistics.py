"""Histograms, integral images, moments and extremes."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.bench.case import Case, Peer, Settings
from lanewise.bench.photos import SIZES, photo
from lanewise.bench.samples import written

Row = Callable[[str, Callable[[], list[Any]], int, str], Case]


def cases(settings: Settings) -> Iterator[Case]:
    def inputs(*options: Any) -> list[Any]:
        return [photo(settings.photo, *options)]

    rows: list[tuple[Row, list[tuple[int, str]]]] = [
        (_histogram, [(1, "u8"), (3, "u8"), (1, "u16"), (1, "f32")]),
        (_equalize, [(1, "u8")]),
        (_integral, [(1, "u8"), (3, "u8"), (1, "f32")]),
        (_mean_std, [(1, "u8"), (3, "u8"), (1, "u16"), (1, "f32")]),
        (_min_max_loc, [(1, "u8"), (1, "u16"), (1, "f32")]),
    ]
    for size in SIZES:
        for row, formats in rows:
            for channels, kind in formats:
                label = f"{kind}{' rgb' * (channels > 1)} {written(size)}"
                yield row(label, partial(inputs, size, channels, kind), channels, kind)


def _numbers_differ(theirs: Any, ours: Any) -> str | None:
    """Compares the parts of two results as flat lists of numbers."""
    a, b = (np.concatenate([np.ravel(part) for part in result]) for result in (theirs, ours))
    return None if np.allclose(a, b, rtol=1e-5) else "gives other numbers"


def _histogram(label: str, inputs: Callable[[], list[Any]], channels: int, kind: str) -> Case:
    ends = (0, {"u8": 256, "u16": 65536, "f32": 2}[kind])

    def in_opencv(cv2: Any, x: Any) -> Any:
        return [cv2.calcHist([x], [c], None, [256], ends) for c in range(channels)]

    ours, peers = partial(lw.histogram, range=ends), [Peer("cv2", "calcHist", in_opencv)]
    return Case("histogram", label, inputs, ours, peers, compare=_numbers_differ)


def _equalize(label: str, inputs: Callable[[], list[Any]], channels: int, kind: str) -> Case:
    peers = [Peer("cv2", "equalizeHist", lambda cv2, x: cv2.equalizeHist(x))]
    return Case("equalize_histogram", label, inputs, lw.equalize_histogram, peers, steps=1)


def _integral(label: str, inputs: Callable[[], list[Any]], channels: int, kind: str) -> Case:
    peers = [Peer("cv2", "integral", lambda cv2, x: cv2.integral(x)[1:, 1:])]
    return Case("integral_image", label, inputs, lw.integral_image, peers, tolerance=1e-12)


def _mean_std(label: str, inputs: Callable[[], list[Any]], channels: int, kind: str) -> Case:
    peers = [Peer("cv2", "meanStdDev", lambda cv2, x: cv2.meanStdDev(x))]
    return Case("mean_std", label, inputs, lw.mean_std, peers, compare=_numbers_differ)


def _min_max_loc(label: str, inputs: Callable[[], list[Any]], channels: int, kind: str) -> Case:
    peers = [Peer("cv2", "minMaxLoc", lambda cv2, x: cv2.minMaxLoc(x))]
    return Case("min_max_loc", label, inputs, lw.min_max_loc, peers, compare=_numbers_differ)

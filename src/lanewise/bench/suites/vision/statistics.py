"""Histograms, integral images, moments and extremes."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.bench.case import Case, Peer, Settings, gpu_peer
from lanewise.bench.peers.torch_images import image_peer, rounded
from lanewise.bench.photos import photo, sizes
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
    for size in sizes(settings):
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

    def in_torch(_: Any, x: Any) -> Any:
        return [plane.histc(256, *ends) for plane in x[0].float()]

    ours = partial(lw.histogram, range=ends)
    peers = [Peer("cv2", "calcHist", in_opencv), image_peer("histc", in_torch)]
    return Case("histogram", label, inputs, ours, peers, compare=_numbers_differ)


def _equalize(label: str, inputs: Callable[[], list[Any]], channels: int, kind: str) -> Case:
    def in_torch(torch: Any, x: Any) -> Any:
        values = x.int()
        below = values.float().histc(256, 0, 256).cumsum(0)
        first = torch.where(below > 0, below, torch.inf).min()
        return rounded((below - first).mul_(255 / (x.numel() - first)), x.dtype, 255)[values]

    peers = [
        Peer("cv2", "equalizeHist", lambda cv2, x: cv2.equalizeHist(x)),
        gpu_peer("histc, cumsum, indexing", in_torch),
    ]
    return Case("equalize_histogram", label, inputs, lw.equalize_histogram, peers, steps=1)


def _integral(label: str, inputs: Callable[[], list[Any]], channels: int, kind: str) -> Case:
    def in_torch(torch: Any, x: Any) -> Any:
        return x.cumsum(3, dtype=torch.float64 if kind == "f32" else torch.int32).cumsum_(2)

    peers = [
        Peer("cv2", "integral", lambda cv2, x: cv2.integral(x)[1:, 1:]),
        image_peer("cumsum", in_torch),
    ]
    return Case("integral_image", label, inputs, lw.integral_image, peers, tolerance=1e-12)


def _mean_std(label: str, inputs: Callable[[], list[Any]], channels: int, kind: str) -> Case:
    def in_torch(torch: Any, x: Any) -> Any:
        return torch.std_mean(x.float(), (0, 2, 3), correction=0)[::-1]

    peers = [
        Peer("cv2", "meanStdDev", lambda cv2, x: cv2.meanStdDev(x)),
        image_peer("std_mean", in_torch, chain=kind != "f32"),
    ]
    return Case("mean_std", label, inputs, lw.mean_std, peers, compare=_numbers_differ)


def _min_max_loc(label: str, inputs: Callable[[], list[Any]], channels: int, kind: str) -> Case:
    def in_torch(_: Any, x: Any) -> Any:
        flat = (x.int() if kind == "u16" else x).view(-1)
        return flat.min(0), flat.max(0), x.shape[1]

    def located(found: Any) -> Any:
        *ends, width = found
        return *(x.values for x in ends), *(divmod(int(x.indices), width)[::-1] for x in ends)

    peers = [
        Peer("cv2", "minMaxLoc", lambda cv2, x: cv2.minMaxLoc(x)),
        gpu_peer("min, max", in_torch, as_ours=located),
    ]
    return Case("min_max_loc", label, inputs, lw.min_max_loc, peers, compare=_numbers_differ)

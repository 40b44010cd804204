"""Padding into a new array, and filling a border in place."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.bench.case import Case, Peer, Settings
from lanewise.bench.samples import TYPES, spread, uniform, written
from lanewise.core.shapes import Shape

# NumPy's names, with OpenCV's and with those of PyTorch and of `fill_border`.
_MODES: dict[Any, tuple[str, str]] = {
    "constant": ("BORDER_CONSTANT", "constant"),
    "edge": ("BORDER_REPLICATE", "replicate"),
    "reflect": ("BORDER_REFLECT_101", "reflect"),
}
# The type, the channels and the width of the border.
_IMAGES = [("u8", 1, 1), ("u8", 3, 2), ("f32", 1, 3)]


def cases(settings: Settings) -> Iterator[Case]:
    for start, make in enumerate([_pad, _fill_border]):
        for (mode, (name, channels, n)), (h, w) in spread(
            settings, product(_MODES, _IMAGES), 3, start
        ):
            yield make(mode, name, (h, w) if channels == 1 else (h, w // channels, channels), n)


def _fill_ring(x: Any, n: int, mode: str) -> Any:
    """Assign to four slices of a NumPy array or a PyTorch tensor."""
    if mode == "constant":
        x[:, :n] = x[:, -n:] = x[:n] = x[-n:] = 0
    elif mode == "edge":
        x[:, :n], x[:, -n:] = x[:, n : n + 1], x[:, -n - 1 : -n]
        x[:n], x[-n:] = x[n], x[-n - 1]
    elif isinstance(x, np.ndarray):
        x[:, :n], x[:, -n:] = x[:, 2 * n : n : -1], x[:, -n - 2 : -2 * n - 2 : -1]
        x[:n], x[-n:] = x[2 * n : n : -1], x[-n - 2 : -2 * n - 2 : -1]
    else:  # PyTorch has no negative steps.
        before, after = slice(n + 1, 2 * n + 1), slice(-2 * n - 1, -n - 1)
        x[:, :n], x[:, -n:] = x[:, before].flip(1), x[:, after].flip(1)
        x[:n], x[-n:] = x[before].flip(0), x[after].flip(0)
    return x


def _widths(shape: Shape, n: int) -> tuple[tuple[int, int], ...]:
    return ((n, n), (n, n), (0, 0))[: len(shape)]


def _pad(mode: Any, name: str, shape: Shape, n: int) -> Case:
    dtype, widths, (in_opencv, in_torch) = TYPES[name], _widths(shape, n), _MODES[mode]
    result = (shape[0] + 2 * n, shape[1] + 2 * n, *shape[2:])

    def by_slices(out: Any, x: Any) -> Any:
        out[n:-n, n:-n] = x
        return _fill_ring(out, n, mode)

    def torch_pad(torch: Any, x: Any) -> Any:
        if x.ndim == 2:
            return torch.nn.functional.pad(x[None], (n, n, n, n), in_torch)
        # It pads the last axes. Seen as channels last, the image is not rearranged.
        padded = torch.nn.functional.pad(x[None].permute(0, 3, 1, 2), (n, n, n, n), in_torch)
        return padded.permute(0, 2, 3, 1).contiguous()

    def make_border(cv2: Any, x: Any) -> Any:
        return cv2.copyMakeBorder(x, n, n, n, n, getattr(cv2, in_opencv))

    return Case(
        "pad",
        f"{name} {mode} {n} {written(shape)}",
        lambda: [uniform(shape, dtype, 0, 255)],
        lambda x: lw.pad(x, widths, mode),
        [
            Peer("numpy", "pad", lambda np, x: np.pad(x, widths, mode)),
            Peer("numpy", "slices", lambda np, x: by_slices(np.empty(result, dtype), x), True),
            Peer("cv2", "copyMakeBorder", make_border),
            Peer("torch", "pad", torch_pad),
            Peer("torch", "slices", lambda torch, x: by_slices(x.new_empty(result), x), True),
        ],
        lambda x: np.pad(x, widths, mode),
        bytes_read=math.prod(shape) * dtype.itemsize,
        bytes_written=math.prod(result) * dtype.itemsize,
    )


def _fill_border(mode: Any, name: str, shape: Shape, n: int) -> Case:
    dtype, (in_opencv, border) = TYPES[name], _MODES[mode]
    inside = (shape[0] - 2 * n, shape[1] - 2 * n, *shape[2:])
    ring = (math.prod(shape) - math.prod(inside)) * dtype.itemsize

    def make_border(cv2: Any, x: Any) -> Any:  # It sees that the inside is in place already.
        flags = getattr(cv2, in_opencv) | cv2.BORDER_ISOLATED
        return cv2.copyMakeBorder(x[n:-n, n:-n], n, n, n, n, flags, x)

    return Case(
        "fill_border",
        f"{name} {mode} {n} {written(shape)}",
        lambda: [uniform(shape, dtype, 0, 255)],
        lambda x: lw.fill_border(x, n, border=border),
        [
            Peer("numpy", "slices", lambda np, x: _fill_ring(x, n, mode), chain=True),
            Peer("cv2", "copyMakeBorder", make_border),
            Peer("torch", "slices", lambda torch, x: _fill_ring(x, n, mode), chain=True),
        ],
        lambda x: np.pad(x[n:-n, n:-n], _widths(shape, n), mode),
        bytes_read=0 if mode == "constant" else ring,
        bytes_written=ring,
        in_place=True,
    )

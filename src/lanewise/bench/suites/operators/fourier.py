"""Fourier transforms of complex arrays."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.bench.case import Case, Peer, Settings
from lanewise.bench.samples import TYPES, uniform, written
from lanewise.core.shapes import Shape

_ROWS = [
    ("fft", "f32", (1024,)),
    ("fft", "f32", (1 << 20,)),
    ("fft", "f32", (256, 1024)),
    ("fft", "f32", (10007,)),
    ("ifft", "f32", (4096, 60)),
    ("ifft", "f32", (48000,)),
    ("ifft", "f64", (64, 4096)),
    ("fft2", "f32", (64, 64)),
    ("fft2", "f32", (1080, 1920)),
    ("ifft2", "f32", (512, 512)),
    ("ifft2", "f64", (100, 120)),
]


def cases(settings: Settings) -> Iterator[Case]:
    return (_case(name, dtype, settings.varied(shape)) for name, dtype, shape in _ROWS)


def _case(name: str, dtype: str, shape: Shape) -> Case:
    element, size, ours = TYPES[dtype], math.prod(shape), getattr(lw, name)
    joined, is_planar = np.result_type(element, 1j), name.endswith("2")

    def in_numpy(np: Any, x: Any) -> Any:
        return getattr(np.fft, name)(x.view(joined)[..., 0])[..., None].view(element)

    def in_torch(torch: Any, x: Any) -> Any:
        return torch.view_as_real(getattr(torch.fft, name)(torch.view_as_complex(x)))

    def in_opencv(cv2: Any, x: Any) -> Any:
        flags = cv2.DFT_INVERSE | cv2.DFT_SCALE if name.startswith("i") else 0
        rows = x.reshape(-1, *x.shape[-2:])
        return cv2.dft(rows, flags=flags if is_planar else flags | cv2.DFT_ROWS).reshape(x.shape)

    return Case(
        name,
        f"{dtype} {written(shape)}",
        lambda: [uniform((*shape, 2), element, -1, 1)],
        ours,
        [
            Peer("numpy", name, in_numpy),
            Peer("torch", name, in_torch),
            Peer("cv2", "dft", in_opencv),
        ],
        lambda x: in_numpy(np, x),
        bytes_read=2 * size * element.itemsize,
        bytes_written=2 * size * element.itemsize,
        flops=round(5 * size * math.log2(size if is_planar else shape[-1])),
        tolerance=1e-5,
    )

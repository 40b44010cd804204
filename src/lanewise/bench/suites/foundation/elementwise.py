"""The squared difference."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.bench.case import Case, Peer, Settings
from lanewise.bench.samples import TYPES, spread, uniform, written
from lanewise.core.shapes import Shape

# The square of any difference fits the type.
_RANGES = {"u8": (0, 15), "i16": (-90, 90), "i32": (-20000, 20000), "f16": (-4, 4), "f32": (-4, 4)}
# The stored type, and the scale and zero point of each input and of the output.
_QUANTIZED = {
    "qasymm8": ("u8", (1 / 255, 20), (1.5 / 255, 90), (2 / 255, 5)),
    "qasymm8_signed": ("i8", (1 / 255, -20), (1.5 / 255, 10), (2 / 255, -100)),
    "qsymm16": ("i16", (1 / 32768, 0), (1.5 / 32768, 0), (7 / 32768, 0)),
}


def cases(settings: Settings) -> Iterator[Case]:
    for name, shape in spread(settings, _RANGES, 4):
        yield _plain(name, shape, shape)
    for name, shape in spread(settings, _QUANTIZED, 4, start=4):
        yield _quantized(name, shape)
    for name, shape in spread(settings, ["f32"], 4):
        yield _plain(name, shape, shape[1:])


def _plain(name: str, shape: Shape, other: Shape) -> Case:
    dtype, size = TYPES[name], math.prod(shape)

    def in_numpy(np: Any, a: Any, b: Any) -> Any:
        gap = a - b
        return np.multiply(gap, gap, out=gap)

    def in_opencv(cv2: Any, a: Any, b: Any) -> Any:
        gap = cv2.absdiff(a, b)
        return cv2.multiply(gap, gap, gap)

    def in_torch(torch: Any, a: Any, b: Any) -> Any:
        gap = a - b
        return gap.mul_(gap)

    def as_loss(torch: Any, a: Any, b: Any) -> Any:
        return torch.nn.functional.mse_loss(a, b.expand_as(a), reduction="none")

    peers = [
        Peer("numpy", "subtract, multiply", in_numpy, chain=True),
        Peer("torch", "sub, mul_", in_torch, chain=True),
    ]
    if other == shape:
        peers.append(Peer("cv2", "absdiff, multiply", in_opencv, chain=True))
    if dtype.kind == "f":
        peers.append(Peer("torch", "mse_loss", as_loss))
    return Case(
        "squared_difference",
        f"{name} {written(shape)}{'' if other == shape else ' and a row'}",
        lambda: [uniform(s, dtype, *_RANGES[name], seed) for seed, s in enumerate([shape, other])],
        lambda a, b: lw.squared_difference(a, b),
        peers,
        lambda a, b: np.square(np.subtract(a, b, dtype=np.promote_types(dtype, "f4"))).astype(
            dtype
        ),
        bytes_read=(size + math.prod(other)) * dtype.itemsize,
        bytes_written=size * dtype.itemsize,
        tolerance={"f16": 2e-3, "f32": 1e-6}.get(name, 0),
    )


def _quantized(name: str, shape: Shape) -> Case:
    dtype = TYPES[_QUANTIZED[name][0]]
    qa, qb, out = (lw.Quantization(*pair) for pair in _QUANTIZED[name][1:])
    low, high, nbytes = np.iinfo(dtype).min, np.iinfo(dtype).max, math.prod(shape) * dtype.itemsize
    # The peers get the scales folded: the result is (ka * a - kb * b + shift)**2 + zero point.
    ka, kb = (q.scale / math.sqrt(out.scale) for q in (qa, qb))
    shift = kb * qb.zero_point - ka * qa.zero_point

    def in_numpy(np: Any, a: Any, b: Any) -> Any:
        x = np.multiply(a, ka, dtype=np.float32)
        x -= np.multiply(b, kb, dtype=np.float32)
        x += shift
        x *= x
        x += out.zero_point
        return np.rint(x, out=x).clip(low, high, out=x).astype(dtype)

    def in_opencv(cv2: Any, a: Any, b: Any) -> Any:
        x = cv2.addWeighted(a, ka, b, -kb, shift, dtype=cv2.CV_32F)
        depth = getattr(cv2, f"CV_{8 * dtype.itemsize}{'U' if dtype.kind == 'u' else 'S'}")
        if out.zero_point == 0:
            return cv2.multiply(x, x, dtype=depth)
        return cv2.add(cv2.multiply(x, x, x), float(out.zero_point), dtype=depth)

    def in_torch(torch: Any, a: Any, b: Any) -> Any:
        x = a.float().mul_(ka).sub_(b, alpha=kb).add_(shift)
        return x.mul_(x).add_(out.zero_point).round_().clamp_(low, high).to(a.dtype)

    def reference(a: Any, b: Any) -> Any:
        p, q = ((x.astype(np.float32) - q.zero_point) * q.scale for x, q in [(a, qa), (b, qb)])
        return (np.rint((p - q) ** 2 / out.scale) + out.zero_point).clip(low, high).astype(dtype)

    return Case(
        "squared_difference",
        f"{name} {written(shape)}",
        lambda: [lw.Tensor(uniform(shape, dtype, low, high, i), q) for i, q in enumerate([qa, qb])],
        lambda a, b: lw.squared_difference(a, b, quantization=out),
        [
            Peer("numpy", "in float32", in_numpy, chain=True),
            Peer("cv2", "addWeighted, multiply", in_opencv, chain=True),
            Peer("torch", "in float32", in_torch, chain=True),
        ],
        reference,
        bytes_read=2 * nbytes,
        bytes_written=nbytes,
        steps=1,
    )

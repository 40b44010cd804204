"""Matrix products of floats and of bytes."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.bench.case import Case, Peer, Prepared, Settings, gpu_peer
from lanewise.bench.peers.routes import OnnxNode, onnx_peer, with_weights
from lanewise.bench.samples import TYPES, floats, uniform

_SQUARE = [(n, n, n) for n in (256, 512, 1024, 2048)]
_FOR_GPU = 4096, 4096, 4096
_SMALL = [(16, 16, 16), (33, 47, 29), (64, 64, 64), (100, 100, 100), (128, 128, 128)]
_SKINNY = [(1, 1024, 1024), (4, 1024, 1024), (16, 768, 3072), (1024, 1024, 1), (4096, 256, 8)]
_SKINNY += [(10000, 32, 32), (32, 4096, 32), (512, 8, 512)]


def cases(settings: Settings) -> Iterator[Case]:
    varied: Callable[[Any], tuple[int, int, int]] = settings.varied
    for kind, sizes in ("square", _SQUARE), ("small", _SMALL), ("skinny", _SKINNY):
        for size in sizes:
            yield _matmul(kind, *varied(size), settings)
    if settings.on_gpu:
        yield _matmul("square", *_FOR_GPU, settings)
        yield _half_matmul(*_FOR_GPU)
    for size in (32, 64, 48), (512, 512, 512):
        yield _gemm(*varied(size), settings)
    for size in (1, 2048, 1000), (128, 384, 1536):
        yield _linear(*varied(size), settings)
    for size in (32, 64, 48), (1, 1024, 1000), (1024, 1024, 1024):
        yield _bytes(*varied(size), settings)


def _matmul(kind: str, m: int, k: int, n: int, settings: Settings) -> Case:
    peers = [
        Peer("numpy", "matmul", lambda np, a, b: a @ b),
        Peer("torch", "matmul", lambda torch, a, b: torch.mm(a, b)),
        onnx_peer(settings, "MatMul", lambda a, b: OnnxNode("MatMul", [a, b])),
    ]
    return Case(
        "matmul",
        f"f32 {kind} {m}x{k}x{n}",
        lambda: floats((m, k), (k, n)),
        lw.matmul,
        peers,
        lambda a, b: np.float64(a) @ b,
        flops=2 * m * k * n,
        tolerance=1e-5,
    )


def _half_matmul(m: int, k: int, n: int) -> Case:
    """Its share is of the float32 peak, which tensor cores pass."""
    return Case(
        "matmul",
        f"f16 square {m}x{k}x{n}",
        lambda: [uniform(s, TYPES["f16"], -1, 1, i) for i, s in enumerate([(m, k), (k, n)])],
        lw.matmul,
        [Peer("torch", "matmul", lambda torch, a, b: torch.mm(a, b))],
        lambda a, b: a.astype(np.float32) @ b,
        flops=2 * m * k * n,
        tolerance=2e-3,
    )


def _gemm(m: int, k: int, n: int, settings: Settings) -> Case:
    scales = {"alpha": 0.5, "beta": 2.0}
    peers = [
        Peer("cv2", "gemm", lambda cv2, a, b, c: cv2.gemm(a, b, 0.5, c, 2.0)),
        Peer("torch", "addmm", lambda torch, a, b, c: torch.addmm(c, a, b, **scales)),
        onnx_peer(settings, "Gemm", lambda *inputs: OnnxNode("Gemm", inputs, scales)),
    ]
    return Case(
        "gemm",
        f"f32 {m}x{k}x{n}",
        lambda: floats((m, k), (k, n), (m, n)),
        lambda a, b, c: lw.gemm(a, b, c, **scales),
        peers,
        lambda a, b, c: np.float64(a) @ b / 2 + 2 * c,
        flops=2 * m * k * n,
        tolerance=1e-5,
    )


def _linear(m: int, k: int, n: int, settings: Settings) -> Case:
    peers = [
        Peer("numpy", "matmul, add", lambda np, x, w, b: x @ w.T + b, chain=True),
        Peer("torch", "linear", lambda torch, *inputs: torch.nn.functional.linear(*inputs)),
        onnx_peer(
            settings, "Gemm", lambda *x: OnnxNode("Gemm", x, {"transB": 1}, constants=(1, 2))
        ),
    ]
    return Case(
        "linear",
        f"f32 {m}x{k}x{n}",
        lambda: floats((m, k), (n, k), (n,)),
        with_weights(lw.linear, settings),
        peers,
        lambda x, w, b: np.float64(x) @ w.T + b,
        flops=2 * m * k * n,
        tolerance=1e-5,
    )


def _bytes(m: int, k: int, n: int, settings: Settings) -> Case:
    """Its share is of the float32 peak, which integer instructions can pass."""

    def inputs() -> list[Any]:
        rng = np.random.default_rng(0)
        a, b = rng.integers(0, 256, (m, k), np.uint8), rng.integers(-128, 128, (k, n), np.int8)
        return [lw.Tensor(a, lw.Quantization(1, 9)), lw.Tensor(b, lw.Quantization(1))]

    def node(a: Any, b: Any) -> OnnxNode:
        return OnnxNode("MatMulInteger", [a, b, np.uint8(9)], constants=(1, 2))

    def in_bytes(torch: Any, a: Any, b: Any) -> Any:
        """It takes only signed bytes, which it gets untimed, and more than 16 rows."""
        signed, columns = (a ^ 128).view(torch.int8), b.T.contiguous().T
        correction = (128 - 9) * b.sum(0, dtype=torch.int32)
        return lambda: torch._int_mm(signed, columns).add_(correction)

    def in_floats(_: Any, a: Any, b: Any) -> Any:
        weights = b.float()
        return lambda: ((a - 9.0) @ weights).int()

    peers = [
        onnx_peer(settings, "MatMulInteger", node),
        gpu_peer("in float32", Prepared(in_floats)),
    ]
    if m > 16:
        peers.append(gpu_peer("_int_mm, add_", Prepared(in_bytes)))
    return Case(
        "quantized_matmul",
        f"u8 x i8 {m}x{k}x{n}",
        inputs,
        with_weights(lw.quantized_matmul, settings),
        peers,
        lambda a, b: ((a - 9.0) @ b).astype(np.int32),
        flops=2 * m * k * n,
    )

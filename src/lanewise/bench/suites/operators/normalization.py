"""The normalizations, softmax and attention."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.bench.case import Case, Peer, Prepared, Settings
from lanewise.bench.peers.layouts import channels_first, channels_last
from lanewise.bench.peers.routes import OnnxNode, onnx_peer
from lanewise.bench.samples import TYPES, uniform, written
from lanewise.core.shapes import Shape

_ROWS: list[Shape] = [(16, 64), (128, 384), (197, 768), (2048, 4096)]
_IMAGES = {
    "NHWC": [(1, 14, 14, 64), (1, 112, 112, 128)],
    "NCHW": [(1, 64, 14, 14), (2, 64, 128, 128)],
}


def cases(settings: Settings) -> Iterator[Case]:
    for shape in _ROWS:
        yield from _row_norms(settings, settings.varied(shape))
    for shape in [(1, 1000), (12, 128, 128), (8192, 21), (64, 32000)]:
        yield from _softmaxes(settings, settings.varied(shape))
    for layout, shapes in _IMAGES.items():
        for shape in shapes:
            varied, axis = [*settings.varied(shape)], layout.index("C")
            varied[axis] += -varied[axis] % 32  # Whole groups.
            yield from _image_norms(settings, layout, tuple(varied))
    for shape in [(32, 3, 3, 16), (512, 3, 3, 512)]:
        yield _fused_batch_norm(settings.varied(shape))
    for shape, causal in [
        ((1, 4, 32, 32), False),
        ((1, 12, 128, 32), False),
        ((1, 12, 197, 64), False),
        ((1, 4, 1024, 64), True),
    ]:
        yield _attention(settings, settings.varied(shape), causal)
    if settings.on_gpu:
        yield _attention(settings, (8, 12, 512, 64), False)
        yield _attention(settings, (1, 16, 2048, 128), True)


def _case(
    name: str, shapes: Sequence[Shape], peers: Sequence[Peer], note: str = "", **options: Any
) -> Case:
    """Arrays after the first are positive, as a variance has to be."""
    return Case(
        name,
        f"f32 {written(shapes[0])} {note}".strip(),
        lambda: [uniform(s, TYPES["f32"], 0.5 if i else -2, 2, i) for i, s in enumerate(shapes)],
        partial(getattr(lw, name), **options),
        peers,
        bytes_read=4 * sum(map(math.prod, shapes)),
        bytes_written=4 * math.prod(shapes[0]),
        tolerance=2e-5,
    )


def _torch(name: str, arguments: Callable[..., Sequence[Any]], layout: str = "NCHW") -> Peer:
    """A function of `torch.nn.functional`. It gets NHWC as its own channels-last format."""

    def prepare(torch: Any, x: Any, *rest: Any) -> Any:
        function = getattr(torch.nn.functional, name)
        return partial(function, x if layout == "NCHW" else channels_first(x), *arguments(*rest))

    as_ours = None if layout == "NCHW" else channels_last
    return Peer("torch", name, Prepared(prepare), as_ours=as_ours)


def _onnx(settings: Settings, op: str, layout: str = "NCHW", **attributes: Any) -> Peer:
    """ONNX has only NCHW, and gets that at no cost."""

    def node(x: Any, *rest: Any) -> OnnxNode:
        x = x if layout == "NCHW" else channels_first(x)
        return OnnxNode(op, [x, *rest], attributes, range(1, 1 + len(rest)))

    return onnx_peer(settings, op, node, (lambda y: y) if layout == "NCHW" else channels_last)


def _row_norms(settings: Settings, shape: Shape) -> Iterator[Case]:
    row = shape[-1:]
    peers = [_torch("layer_norm", lambda *p: (row, *p)), _onnx(settings, "LayerNormalization")]
    yield _case("layer_norm", [shape, row, row], peers)
    peers = [
        _torch("rms_norm", lambda gamma: (row, gamma, 1e-5)),
        _onnx(settings, "SimplifiedLayerNormalization"),
    ]
    yield _case("rms_norm", [shape, row], peers)
    peers = [
        _torch("normalize", lambda: (2, -1)),
        _onnx(settings, "LpNormalization"),
        Peer("numpy", "vecdot", lambda np, x: x * np.vecdot(x, x)[:, None] ** -0.5, chain=True),
    ]
    yield _case("l2_normalize", [shape], peers)


def _softmaxes(settings: Settings, shape: Shape) -> Iterator[Case]:
    for name, op in ("softmax", "Softmax"), ("log_softmax", "LogSoftmax"):
        yield _case(name, [shape], [_torch(name, lambda: (-1,)), _onnx(settings, op)])


def _image_norms(settings: Settings, layout: str, shape: Shape) -> Iterator[Case]:
    channels = (shape[layout.index("C")],)
    torch, onnx = partial(_torch, layout=layout), partial(_onnx, settings, layout=layout)

    def case(name: str, vectors: int, *peers: Peer, **options: Any) -> Case:
        return _case(name, [shape, *[channels] * vectors], peers, layout, layout=layout, **options)

    def batch_node(x: Any, mean: Any, variance: Any, gamma: Any, beta: Any) -> OnnxNode:
        return OnnxNode("BatchNormalization", [x, gamma, beta, mean, variance], {}, range(1, 5))

    def by_hand(_: Any, x: Any, mean: Any, std: Any) -> Any:
        spread = (..., None, None) if layout == "NCHW" else ...
        centred = x - mean[spread]
        centred /= std[spread]
        return centred

    in_onnx = [onnx_peer(settings, "BatchNormalization", batch_node)] * (layout == "NCHW")
    yield case("batch_norm", 4, torch("batch_norm", lambda *p: p), *in_onnx)
    yield case(
        "instance_norm",
        2,
        torch("group_norm", lambda *p: (*channels, *p)),
        onnx("InstanceNormalization"),
    )
    peers = [torch("group_norm", lambda *p: (32, *p)), onnx("GroupNormalization", num_groups=32)]
    grouped = case("group_norm", 2, *peers)
    yield replace(grouped, ours=lambda x, *p: lw.group_norm(x, 32, *p, layout=layout))
    peers = [torch("local_response_norm", lambda: (5,)), onnx("LRN", size=5)]
    yield case("local_response_norm", 0, *peers, beta=0.75)
    peers = [
        Peer(library, "subtract, divide", by_hand, chain=True) for library in ("numpy", "torch")
    ]
    yield case("normalize_channels", 2, *peers)


def _fused_batch_norm(shape: Shape) -> Case:
    def by_hand(
        module: Any, w: Any, b: Any, mean: Any, variance: Any, gamma: Any, beta: Any
    ) -> Any:
        factor = gamma / module.sqrt(variance + 1e-5)
        return (w * factor[:, None, None, None], (b - mean) * factor + beta)[0]

    peers = [Peer(library, "by hand", by_hand, chain=True) for library in ("numpy", "torch")]
    case = _case("fuse_batch_norm", [shape, *[shape[:1]] * 5], peers)
    return replace(case, ours=lambda *arrays: lw.fuse_batch_norm(*arrays)[0])


def _attention(settings: Settings, shape: Shape, causal: bool) -> Case:
    batch, heads, length, depth = shape

    def node(*arrays: Any) -> OnnxNode:
        packed = [x.transpose(0, 2, 1, 3).reshape(batch, length, -1) for x in arrays]
        options = {"num_heads": heads, "unidirectional": int(causal)}
        return OnnxNode("MultiHeadAttention", packed, options, domain="com.microsoft")

    def unpacked(y: Any) -> Any:
        return np.swapaxes(y.reshape(batch, length, heads, depth), 1, 2)

    peers = [
        _torch("scaled_dot_product_attention", lambda k, v: (k, v, None, 0.0, causal)),
        onnx_peer(settings, "MultiHeadAttention", node, unpacked),
    ]
    case = _case("attention", [shape] * 3, peers, "causal" * causal, causal=causal)
    return replace(case, flops=4 * math.prod(shape) * length // (1 + causal))

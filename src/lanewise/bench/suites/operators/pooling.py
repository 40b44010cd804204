"""Pooling and depthwise convolution. Each peer gets the layout that it is fastest in."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.bench.case import Case, Peer, Prepared, Settings
from lanewise.bench.peers.layouts import channels_first, channels_last
from lanewise.bench.peers.routes import OnnxNode, onnx_peer, to_bytes, with_weights
from lanewise.bench.samples import TYPES, uniform, written
from lanewise.core.shapes import Shape

# The operator, the type, the shape with channels last, the size, the stride, the padding.
_POOLINGS: list[tuple[str, str, Shape, int, int, int]] = [
    ("max", "f32", (1, 14, 14, 64), 2, 2, 0),
    ("max", "f32", (1, 112, 112, 64), 3, 2, 1),
    ("max", "f32", (1, 480, 640, 3), 2, 2, 0),
    ("max", "u8", (1, 112, 112, 64), 3, 2, 1),
    ("avg", "f32", (1, 7, 7, 2048), 7, 7, 0),
    ("avg", "f32", (1, 35, 35, 192), 3, 1, 1),
    ("avg", "f32", (1, 480, 640, 1), 2, 2, 0),
    ("l2", "f32", (1, 14, 14, 64), 2, 2, 0),
    ("l2", "f32", (1, 56, 56, 128), 3, 2, 1),
    *((kind, "f32", (1, 4, 8, 8, 32), 2, 2, 0) for kind in ("max", "avg", "l2")),
    *((kind, "f32", (1, 16, 28, 28, 64), 3, 2, 1) for kind in ("max", "avg", "l2")),
]
_ONNX = {
    "max": ("MaxPool", {}),
    "avg": ("AveragePool", {"count_include_pad": 1}),
    "l2": ("LpPool", {}),
}
# The type, the shape, the size and the stride: layers of MobileNet and EfficientNet.
_DEPTHWISE = [
    ("f32", (1, 7, 7, 960), 3, 1),
    ("f32", (1, 28, 28, 240), 5, 1),
    ("f32", (1, 56, 56, 144), 3, 1),
    ("f32", (1, 112, 112, 96), 3, 2),
    ("u8", (1, 56, 56, 144), 3, 1),
]


def cases(settings: Settings) -> Iterator[Case]:
    for kind, name, shape, *window in _POOLINGS:
        yield _pooling(settings, kind, name, settings.varied(shape), *window)
    for name, shape, size, stride in _DEPTHWISE:
        yield _depthwise(settings, name, settings.varied(shape), size, stride)
    yield from (_unpooling(settings.varied(x)) for x in [(1, 7, 7, 32), (1, 56, 56, 64)])


def _torch_peers(route: str, bind: Any, **traits: Any) -> list[Peer]:
    """`bind(functional, *inputs)` returns the call, for inputs of four or five axes as planes."""

    def prepare(is_planar: bool, torch: Any, *inputs: Any) -> Any:
        views = [channels_first(x) if x.ndim > 3 else x for x in inputs]
        return bind(torch.nn.functional, *(x.contiguous() if is_planar else x for x in views))

    layouts = {"channels last": False, "planar": True}
    return [
        Peer(
            "torch", f"{route}, {k}", Prepared(partial(prepare, v)), as_ours=channels_last, **traits
        )
        for k, v in layouts.items()
    ]


def _halved(cv2: Any, x: Any) -> Any:
    return cv2.resize(x[0], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)[None, ..., None]


def _pooling(
    settings: Settings, kind: str, name: str, shape: Shape, size: int, stride: int, padding: int
) -> Case:
    rank, (op, extra) = len(shape) - 2, _ONNX[kind]
    operator = f"{kind}_pool{rank}d"
    window = {
        "kernel_shape": [size] * rank,
        "strides": [stride] * rank,
        "pads": [padding] * 2 * rank,
    }

    def in_torch(functional: Any, x: Any) -> Any:
        if kind == "l2":
            mean = getattr(functional, f"avg_pool{rank}d")
            return lambda: mean(x.square(), size, stride, padding).sqrt_()
        return partial(getattr(functional, operator), x, size, stride, padding)

    def in_halves(functional: Any, x: Any) -> Any:
        return lambda: functional.max_pool2d(x.half(), size, stride, padding).byte()

    def node(x: Any) -> OnnxNode:
        if name == "u8":
            return OnnxNode("NhwcMaxPool", [x], window, domain="com.microsoft")
        if (size, size) == shape[1:3]:
            return OnnxNode(f"Global{op}", [channels_first(x)])
        # LpPool takes the root of the sum, so its input is scaled beforehand.
        return OnnxNode(
            op, [channels_first(x / size ** (rank / 2) if kind == "l2" else x)], window | extra
        )

    peers = [onnx_peer(settings, op, node, (lambda y: y) if name == "u8" else channels_last)]
    if name == "u8":
        peers += _torch_peers("in float16", in_halves, chain=True, needs_gpu=True)
    if (kind, size, stride, shape[-1]) == ("avg", 2, 2, 1):
        peers.append(Peer("cv2", "resize", _halved))
    return Case(
        operator,
        f"{name} {written(shape)} size {size} stride {stride}",
        lambda: [uniform(shape, TYPES[name], 0, 255)],
        partial(getattr(lw, operator), size=size, stride=stride, padding=padding),
        [*peers, *_torch_peers(operator, in_torch)],
        bytes_read=math.prod(shape) * TYPES[name].itemsize,
        bytes_written=math.prod(shape) * TYPES[name].itemsize // stride**rank,
        tolerance=1e-5 * (kind != "max"),
    )


def _depthwise(settings: Settings, name: str, shape: Shape, size: int, stride: int) -> Case:
    channels, padding = shape[-1], size // 2
    taps, wanted = (size, size, channels), lw.Quantization(0.1, 128) if name == "u8" else None
    window = {"group": channels, "strides": [stride] * 2, "pads": [padding] * 4}

    def inputs() -> list[Any]:
        if wanted is None:
            shapes = [shape, taps, (channels,)]
            return [uniform(s, TYPES[name], -1, 1, seed) for seed, s in enumerate(shapes)]
        return [
            lw.Tensor(uniform(shape, TYPES["u8"], 0, 255), lw.Quantization(0.02, 120)),
            lw.Tensor(uniform(taps, TYPES["i8"], -127, 127), lw.Quantization(0.01)),
            uniform((channels,), TYPES["i32"], -999, 999),
        ]

    def node(x: Any, w: Any, bias: Any) -> OnnxNode:
        w = w.transpose(2, 0, 1)[:, None]
        if wanted is None:
            return OnnxNode("Conv", [channels_first(x), w, bias], window, (1, 2))
        f, u = np.float32, np.uint8
        given = [x, f(0.02), u(120), w, f(0.01), np.int8(0), f(0.1), u(128), bias]
        options = window | {"channels_last": 1}
        return OnnxNode("QLinearConv", given, options, range(1, 9), domain="com.microsoft")

    def in_torch(functional: Any, x: Any, w: Any, bias: Any) -> Any:
        w = w.permute(2, 0, 1)[:, None].contiguous()
        return partial(functional.conv2d, x, w, bias, stride, padding, 1, channels)

    def in_floats(functional: Any, x: Any, w: Any, bias: Any) -> Any:
        w, bias = w.permute(2, 0, 1)[:, None].contiguous() * 0.002, bias * 0.002
        layer = w, bias, stride, padding, 1, channels
        return lambda: to_bytes(functional.conv2d(x - 120.0, *layer), 128)

    options: Any = {"stride": stride, "padding": padding, "quantization": wanted, "rule": "float"}
    outputs = math.prod(shape) // stride**2
    return Case(
        "depthwise_conv2d",
        f"{name} {written(shape)} size {size} stride {stride}",
        inputs,
        with_weights(lw.depthwise_conv2d, settings, **options),
        [
            onnx_peer(settings, "QLinearConv", node),
            *_torch_peers("in float32", in_floats, chain=True, needs_gpu=True),
        ]
        if wanted
        else [onnx_peer(settings, "Conv", node, channels_last), *_torch_peers("conv2d", in_torch)],
        bytes_read=math.prod(shape) * TYPES[name].itemsize,
        bytes_written=outputs * TYPES[name].itemsize,
        flops=2 * outputs * size * size,
        tolerance=0 if wanted else 1e-5,
        steps=1 if wanted else 0,
    )


def _unpooling(shape: Shape) -> Case:
    def inputs() -> list[Any]:
        rows, columns = np.indices(shape)[1:3] * 2 + uniform((2, *shape), TYPES["i32"], 0, 1)
        return [uniform(shape, TYPES["f32"], -1, 1), rows * 2 * shape[2] + columns]

    peers = _torch_peers("max_unpool2d", lambda f, x, at: partial(f.max_unpool2d, x, at, 2))
    return Case("max_unpool2d", f"f32 {written(shape)}", inputs, lw.max_unpool2d, peers)

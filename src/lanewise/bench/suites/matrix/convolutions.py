"""Convolutions with constant weights. Each peer gets the layout in which it is fastest.

Flops are those of direct convolution, so Winograd's algorithm can pass the FMA peak.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.bench.case import Case, Peer, Prepared, Settings, gpu_peer
from lanewise.bench.peers.layouts import channels_first, channels_last
from lanewise.bench.peers.routes import OnnxNode, onnx_peer, to_bytes, with_weights
from lanewise.bench.samples import floats, written
from lanewise.core.shapes import Shape

# The operator, a name, the shapes of the input and the weights, the stride and the groups.
_LAYERS: list[tuple[str, str, Shape, Shape, int, int]] = [
    *(
        ("conv2d", "resnet 3x3", (1, side, side, width), (width, 3, 3, width), 1, 1)
        for side, width in [(56, 64), (28, 128), (14, 256), (7, 512)]
    ),
    ("conv2d", "small", (1, 8, 8, 8), (16, 3, 3, 8), 1, 1),
    ("conv2d", "stem", (1, 224, 224, 3), (64, 7, 7, 3), 2, 1),
    ("conv2d", "1x1", (1, 28, 28, 512), (128, 1, 1, 512), 1, 1),
    ("conv2d", "5x5", (1, 27, 27, 96), (128, 5, 5, 96), 1, 1),
    ("conv2d", "grouped", (1, 28, 28, 256), (256, 3, 3, 16), 1, 16),
    ("conv1d", "small", (1, 50, 16), (32, 3, 16), 1, 1),
    ("conv1d", "speech", (1, 3000, 80), (384, 3, 80), 1, 1),
    ("conv3d", "small", (1, 4, 8, 8, 4), (8, 3, 3, 3, 4), 1, 1),
    ("conv3d", "video", (1, 8, 28, 28, 64), (64, 3, 3, 3, 64), 1, 1),
    ("conv_transpose2d", "small", (1, 8, 8, 16), (8, 4, 4, 16), 2, 1),
    ("conv_transpose2d", "decoder", (1, 32, 32, 128), (64, 4, 4, 128), 2, 1),
]


def cases(settings: Settings) -> Iterator[Case]:
    for name, label, image, taps, stride, groups in _LAYERS:
        yield _float_layer(
            name, label, *_varied(image, taps, groups, settings), stride, groups, settings
        )
    for image, taps in ((1, 56, 56, 64), (64, 3, 3, 64)), ((1, 14, 14, 1024), (256, 1, 1, 1024)):
        yield _quantized_layer(*_varied(image, taps, 1, settings), settings)
    for batch, side, width in (1, 8, 4), (8, 30, 16):
        yield _locally_connected(batch, side, width, settings)


def _varied(image: Shape, taps: Shape, groups: int, settings: Settings) -> tuple[Shape, Shape]:
    outputs, inputs = settings.varied((taps[0], image[-1]), groups)
    return (*settings.varied(image[:-1]), inputs), (outputs, *taps[1:-1], inputs // groups)


def _float_layer(
    name: str, label: str, image: Shape, taps: Shape, stride: int, groups: int, settings: Settings
) -> Case:
    rank, padding, spreads = len(image) - 2, (taps[1] - 1) // 2, name == "conv_transpose2d"
    options: dict[str, Any] = {"stride": stride, "padding": padding} | (
        {} if spreads else {"groups": groups}
    )

    def in_torch(dense: bool, torch: Any, x: Any, w: Any, bias: Any) -> Callable[[], Any]:
        x, w = channels_first(x), w.movedim(-1, 0 if spreads else 1)
        x, w = (x.contiguous(), w.contiguous()) if dense else (x, w)
        return partial(getattr(torch.nn.functional, name), x, w, bias, **options)

    def node(x: Any, w: Any, bias: Any) -> OnnxNode:
        attributes = {"strides": [stride] * rank, "pads": [padding] * 2 * rank, "group": groups}
        inputs = [channels_first(x), np.moveaxis(w, -1, 0 if spreads else 1), bias]
        return OnnxNode(
            "ConvTranspose" if spreads else "Conv", inputs, attributes, constants=(1, 2)
        )

    pixels = math.prod(image[:-1]) // (1 if spreads else stride**rank)
    return Case(
        name,
        f"f32 {label} {written(image[1:])}",
        lambda: floats(image, taps, taps[:1]),
        with_weights(getattr(lw, name), settings, **options),
        [
            *(
                Peer("torch", route, Prepared(partial(in_torch, dense)), as_ours=channels_last)
                for route, dense in [("channels first", True), ("channels last", False)]
            ),
            onnx_peer(settings, "Conv", node, channels_last),
        ],
        flops=2 * pixels * math.prod(taps),
        tolerance=3e-5,
    )


def _quantized_layer(image: Shape, taps: Shape, settings: Settings) -> Case:
    scales, padding = np.array([0.02, 0.01, 2.0], np.float32), taps[1] // 2

    def inputs() -> list[Any]:
        rng = np.random.default_rng(0)
        x, w = rng.integers(0, 256, image, np.uint8), rng.integers(-127, 128, taps, np.int8)
        return [
            lw.Tensor(x, lw.Quantization(scales[0], 120)),
            lw.Tensor(w, lw.Quantization(scales[1])),
        ]

    def node(x: Any, w: Any) -> OnnxNode:
        given = [
            x,
            scales[0],
            np.uint8(120),
            channels_first(w),
            scales[1],
            np.int8(0),
            scales[2],
            np.uint8(128),
        ]
        attributes = {"pads": [padding] * 4, "channels_last": 1}
        return OnnxNode("QLinearConv", given, attributes, range(1, 8), domain="com.microsoft")

    def in_halves(torch: Any, x: Any, w: Any) -> Callable[[], Any]:
        """It has no convolution of bytes on a GPU. Float16 holds them, and uses tensor cores."""
        x, w = (
            channels_first(x),
            (channels_first(w) * float(scales[0] * scales[1] / scales[2])).half(),
        )
        conv2d = torch.nn.functional.conv2d
        return lambda: to_bytes(conv2d(x.half().sub_(120), w, None, 1, padding), 128)

    out = lw.Quantization(scales[2], 128)
    return Case(
        "conv2d",
        f"qasymm8 {taps[1]}x{taps[2]} {written(image[1:])}",
        inputs,
        with_weights(lw.conv2d, settings, padding=padding, quantization=out),
        [
            onnx_peer(settings, "QLinearConv", node),
            gpu_peer("in float16", Prepared(in_halves), as_ours=channels_last),
        ],
        flops=2 * math.prod(image[:-1]) * math.prod(taps),
        steps=1,
    )


def _locally_connected(batch: int, side: int, width: int, settings: Settings) -> Case:
    taps, image = (side, side, width, 3, 3, width), (batch, side + 2, side + 2, width)

    def in_numpy(np: Any, x: Any, w: Any) -> Any:
        patches = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (1, 2)).transpose(
            1, 2, 0, 4, 5, 3
        )
        sums = patches.reshape(side, side, batch, -1) @ w.reshape(side, side, width, -1).mT
        return sums.transpose(2, 0, 1, 3)

    def in_torch(torch: Any, x: Any, w: Any) -> Any:
        return torch.einsum("nyxcij,yxoijc->nyxo", x.unfold(1, 3, 1).unfold(2, 3, 1), w)

    return Case(
        "locally_connected2d",
        f"f32 {written(image)}",
        lambda: floats(image, taps),
        with_weights(lw.locally_connected2d, settings),
        [
            Peer("numpy", "windows, matmul", in_numpy, True),
            Peer("torch", "unfold, einsum", in_torch, True),
        ],
        flops=2 * batch * math.prod(taps),
        tolerance=1e-5,
    )

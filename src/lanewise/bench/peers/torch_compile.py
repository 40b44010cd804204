"""`torch.compile` on PyTorch's own routes. It takes seconds a row, so it gets a fixed sample."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from lanewise.bench.case import Case, Peer, Prepared, bound

ROUTE = "torch.compile"
# The pipelines, and a few rows from each other family, by "operator label".
SAMPLE = [
    r"(edges|unsharp|harris|network_input|outlines) \d+x\d+",
    "squared_difference (f32|qasymm8) 1080x1920",
    "matrix_transpose f32 1080x1920",
    r"(sum|argmax) f32 last \S+",
    r"pad f32 reflect 3 \d{4}x\d+",
    r"gelu f32 \d{3,}x\d+",
    r"add u8 \S+ quantized",
    "(layer_norm|rms_norm) f32 2048x4096",
    "softmax f32 64x32000",
    "max_pool2d f32 1x112x112x64 .*",
    "concatenate f32 1x56x56x64 .*",
    "cumsum 1021x1031 axis 0",
    "gaussian_blur 3x3 u8 1080x1920x3",
    "convert_color rgb to gray u8 1080x1920",
    "resize bilinear by 0.75 f32 1080x1920x3",
    "erode box 3x3 u8 1920x1080x1",
    "conv2d f32 resnet 3x3 28x28x128",
    "linear f32 128x384x1536",
]


def peers(case: Case, eager: Sequence[Peer]) -> list[Peer]:
    if not any(re.fullmatch(x, f"{case.operator} {case.label}") for x in SAMPLE):
        return []
    return [
        x._replace(
            route=f"{ROUTE} of {x.route}", call=Prepared(partial(_compiled, x)), is_aside=True
        )
        for x in eager
        if x.library == "torch"
    ]


def _compiled(peer: Peer, torch: Any, *arrays: Any) -> Callable[[], Any]:
    call = bound(peer.call, torch, *arrays)

    def function() -> Any:
        return call()

    # Compilations are kept with the code, and PyTorch turns eager after a few for the same code.
    function.__code__ = function.__code__.replace()
    compiled: Callable[[], Any] = torch.compile(function, dynamic=False)
    return compiled

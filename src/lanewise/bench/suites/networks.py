"""Whole networks with seeded random weights, against PyTorch, which is a peer on a GPU too.

Each contender gets the images in its own layout. Flops are those of direct convolution, so an
algorithm that multiplies less can pass the FMA peak.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any

import lanewise as lw
from lanewise.bench import resnet
from lanewise.bench.case import Case, Peer, Prepared, Settings
from lanewise.bench.samples import TYPES, uniform
from lanewise.zoo import ResNet

_weights = lru_cache(1)(resnet.random_weights)


def cases(settings: Settings) -> Iterator[Case]:
    for depth in 18, 50:
        for batch in 1, 8:
            yield _case(depth, batch, settings)


def _case(depth: int, batch: int, settings: Settings) -> Case:
    shape = batch, resnet.SIDE, resnet.SIDE, 3

    def ours(images: Any) -> Callable[[], Any]:
        forward, info = ResNet(_weights(depth)).forward, lw.TensorInfo(shape, "float32")
        return partial(forward.configure(info, device=settings.device), images)

    def in_torch(channels_last: bool, torch: Any, images: Any) -> Callable[[], Any]:
        forward = resnet.torch_forward(_weights(depth), depth, images.device, channels_last)
        turned = images.permute(0, 3, 1, 2)
        return partial(forward, turned if channels_last else turned.contiguous())

    return Case(
        f"resnet{depth}",
        f"f32 batch {batch}",
        lambda: [uniform(shape, TYPES["f32"], -2, 2)],
        Prepared(ours),
        [
            Peer("torch", "channels first", Prepared(partial(in_torch, False))),
            Peer("torch", "channels last", Prepared(partial(in_torch, True))),
        ],
        flops=batch * resnet.flops(depth),
        tolerance=1e-4,
        turn_seconds=0.3,
    )

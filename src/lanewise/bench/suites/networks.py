"""Whole networks with seeded random weights, against PyTorch.

On a GPU ours are loaded from ONNX files, and PyTorch replays a CUDA graph.
Each contender gets the images in its own layout. Flops are those of direct convolution, so an
algorithm that multiplies less can pass the FMA peak.
"""

import tempfile
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import product
from pathlib import Path
from typing import Any

import lanewise as lw
from lanewise.bench.case import Case, Peer, Prepared, Settings, gpu_peer
from lanewise.bench.networks import mobilenet, resnet
from lanewise.bench.networks.convnet import SIDE, Convnet
from lanewise.bench.samples import TYPES, uniform
from lanewise.zoo import ResNet

_weights = lru_cache(1)(resnet.random_weights)
_CONVNETS: dict[str, Callable[[], Convnet]] = {
    "resnet50": lambda: resnet.folded(_weights(50), 50),
    "mobilenetv2": mobilenet.folded,
}
# PyTorch's type, and the tolerance.
_PRECISIONS = {"f16": ("float16", 1e-2), "f32": ("float32", 1e-4)}


def cases(settings: Settings) -> Iterator[Case]:
    if settings.on_gpu:
        for name, precision, batch in product(_CONVNETS, _PRECISIONS, (1, 32)):
            yield _gpu_case(name, precision, batch, settings)
        return
    for depth in 18, 50:
        for batch in 1, 8:
            yield _case(depth, batch, settings)


def _case(depth: int, batch: int, settings: Settings) -> Case:
    shape = batch, SIDE, SIDE, 3

    def ours(images: Any) -> Callable[[], Any]:
        forward, info = ResNet(_weights(depth)).forward, lw.TensorInfo(shape, "float32")
        return partial(forward.configure(info, device=settings.device), images)

    def in_torch(channels_last: bool, torch: Any, images: Any) -> Callable[[], Any]:
        network = resnet.folded(_weights(depth), depth)
        return network.in_torch(images.permute(0, 3, 1, 2), channels_last)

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


@lru_cache(1)
def _convnet(name: str) -> Convnet:
    return _CONVNETS[name]()


def _gpu_case(name: str, precision: str, batch: int, settings: Settings) -> Case:
    """Ours takes planes of float32, whereas PyTorch gets its own type and layout untimed."""
    dtype, tolerance = _PRECISIONS[precision]

    def ours(images: Any) -> Callable[[], Any]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"{name}.onnx")
            path.write_bytes(_convnet(name).as_onnx(batch))
            model = lw.load(path, settings.device, precision=precision)
        return lambda: model.run({"input": images})["output"]

    def eager(channels_last: bool, torch: Any, images: Any) -> Callable[[], Any]:
        return _convnet(name).in_torch(images.to(getattr(torch, dtype)), channels_last)

    def replayed(channels_last: bool, torch: Any, images: Any) -> Callable[[], Any]:
        return _recorded(torch, eager(channels_last, torch, images))

    is_half = precision == "f16"  # Tensor cores want the channels last.
    peers = [gpu_peer("CUDA graph, channels last", Prepared(partial(replayed, True)), False)]
    if not is_half:
        peers += [gpu_peer("CUDA graph, channels first", Prepared(partial(replayed, False)), False)]
    peers.append(Peer("torch", "eager", Prepared(partial(eager, is_half)), is_aside=True))
    return Case(
        name,
        f"{precision} batch {batch}",
        lambda: [uniform((batch, 3, SIDE, SIDE), TYPES["f32"], -2, 2)],
        Prepared(ours),
        peers,
        tolerance=tolerance,
        turn_seconds=0.1,
        peers_tune=True,
    )


def _recorded(torch: Any, call: Callable[[], Any]) -> Callable[[], Any]:
    """`call` as a CUDA graph."""
    call()  # cuDNN cannot search for algorithms while it is recorded.
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = call()

    def replay(_owner_of_weights: Any = call) -> Any:
        graph.replay()
        return result

    return replay

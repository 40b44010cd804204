"""The time of each fused kernel of a model, as it runs inside the whole network."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

import lanewise as lw
from lanewise.backends import backend_for
from lanewise.backends.interface import Launch, Timed
from lanewise.bench.limits import Limits
from lanewise.core.dtypes import as_dtype
from lanewise.core.extents import Sizes
from lanewise.core.shapes import Shape
from lanewise.formats.model import Model
from lanewise.formats.network import Network
from lanewise.graph import nodes
from lanewise.graph.binding import Arrangement, planned, tuned_plan
from lanewise.graph.contractions import Convolve, MatMul
from lanewise.graph.kernel import Kernel
from lanewise.graph.nodes import Node
from lanewise.graph.stencils import Slide

_FEWEST_RUNS = 3


@dataclass(eq=False)
class Layer:
    """What has been fused into one node. Most have one launch."""

    kind: str
    operators: list[str]
    shapes: list[Shape]
    """Of its first input, and of its result."""
    dtype: str
    operations: int
    """Multiplications and additions of its products, done directly. Winograd does fewer."""
    is_integer: bool
    nbytes: int
    """Of all that it reads and writes, weights too."""
    sources: list["Layer | str"]
    """The layers, and the model's inputs, that it reads."""
    launches: list[tuple[str, float]] = field(default_factory=list)
    """Each kernel's name and median seconds."""
    limit: str = "copy"
    least_seconds: float = 0
    """What the machine's `limit` allows."""

    @property
    def seconds(self) -> float:
        return sum(seconds for _, seconds in self.launches)

    @property
    def share(self) -> float:
        return self.least_seconds / self.seconds if self.seconds else 0


class Profile(NamedTuple):
    layers: list[Layer]
    outputs: dict[str, list[Layer | str]]
    """What each output of the model comes from."""
    runs: int


class _Run(NamedTuple):
    """One segment of a model, ready to be timed."""

    kernel: Kernel
    launches: list[Launch]
    timed: Timed
    memories: list[Any]


def profile(
    network: Network, name: str, inputs: Mapping[str, Any], limits: Limits, seconds: float
) -> Profile:
    """Run a network again and again for about `seconds`, on the device of `limits`."""
    model = Model(network, limits.device, name)
    runs = [_timeable(*call) for call in model.configured(inputs)]
    samples, start = list[list[float]](), time.perf_counter()
    while len(samples) < _FEWEST_RUNS or time.perf_counter() - start < seconds:
        samples.append([x for run in runs for x in run.timed(run.memories)])
    medians = iter(np.median(samples, axis=0).tolist())

    layers: list[Layer] = []
    named: dict[str, list[Layer | str]] = {x: [x] for x in model.inputs}
    for (segment, _), run in zip(model.segments, runs):
        own, results = _layers(run, [named[x] for x in segment.arrays])
        for launch in run.launches:
            own[launch.label].launches.append((launch.name, next(medians)))
        layers += own.values()
        named.update(zip(segment.results, results))
    for layer in layers:
        _hold_to_limit(layer, limits)
    return Profile(layers, {x: named[x] for x in model.outputs}, len(samples))


def _timeable(kernel: Kernel, tensors: list[lw.Tensor]) -> _Run:
    backend = backend_for(kernel.device)
    where = Arrangement(tuple(x.layout for x in tensors))
    infos = kernel.program.infos(kernel.sizes)
    outputs = [backend.empty(x.shape, as_dtype(x.dtype)) for x in infos]
    launches, timed = planned(kernel.program, kernel.sizes, tuned_plan(backend), where).timed()
    return _Run(kernel, launches, timed, [x.memory for x in tensors + outputs])


def _layers(
    run: _Run, inputs: Sequence[list[Layer | str]]
) -> tuple[dict[Node, Layer], list[list[Layer | str]]]:
    """A layer for each node that launches something, and what each output comes from."""
    program, working = run.kernel.program, {x.label for x in run.launches}
    layers: dict[Node, Layer] = {}
    makers: dict[Node, list[Layer | str]] = {}
    for node in program.nodes:
        makers[node] = list(dict.fromkeys(x for needed in node.inputs for x in makers[needed]))
        if isinstance(node, nodes.Input):
            makers[node] = inputs[node.position]
        elif node in working:
            layers[node] = _layer(node, run.kernel.sizes, makers[node])
            makers[node] = [layers[node]]
    return layers, [makers[x] for x in program.outputs]


def _layer(node: Node, sizes: Sizes, sources: list[Layer | str]) -> Layer:
    parts = list(_parts(node))
    kinds = [_kind(x, sizes) for x in parts if not isinstance(x, nodes.Map)] or ["map"]
    return Layer(
        " + ".join(dict.fromkeys(kinds)),
        list(dict.fromkeys(name for x in parts for name in x.origin)),
        [sizes.of(x.shape) for x in (*parts[0].inputs[:1], node)],
        node.dtype.name,
        sum(2 * math.prod(sizes.of(x.shape)) * _depth(x, sizes) for x in parts),
        any(x.operands[0].dtype.is_integer for x in parts if _depth(x, sizes)),
        sum(_nbytes(x, sizes) for x in {node, *node.inputs}),
        sources,
    )


def _parts(node: Node) -> Iterator[Node]:
    """The primitives of a chain, a block or a pipeline, or else the node itself."""
    if members := getattr(node, "members", None) or getattr(node, "layers", None):
        for member in members:
            yield from _parts(member)
    else:
        yield node


def _kind(node: Node, sizes: Sizes) -> str:
    def window(extents: Sequence[int], strides: Sequence[int]) -> str:
        return "x".join(map(str, extents)) + f"/{max(strides)}" * (max(strides) > 1)

    if isinstance(node, Convolve):
        return f"conv {window(sizes.of(node.operands[1].shape[1:-1]), node.geometry.stride)}"
    if isinstance(node, Slide):
        name = "depthwise" if _depth(node, sizes) else "pool"
        return f"{name} {window([x.size for x in node.spans], [x.stride for x in node.spans])}"
    if isinstance(node, nodes.Custom):
        return node.schedule.__name__.strip("_")
    return "copy" if isinstance(node, nodes.Rearrange) else type(node).__name__.lower()


def _depth(node: Node, sizes: Sizes) -> int:
    """How many products each element of the result adds up."""
    if isinstance(node, Convolve):
        return int(math.prod(sizes.of(node.operands[1].shape[1:])))
    if isinstance(node, MatMul):
        return int(sizes.of(node.operands[0].shape[-1]))
    if isinstance(node, Slide) and len(node.operands) > 2:
        return math.prod(x.size for x in node.spans)
    return 0


def _nbytes(node: Node, sizes: Sizes) -> int:
    own: int = math.prod(sizes.of(node.shape)) * node.dtype.itemsize
    is_view = isinstance(node, nodes.Rearrange)  # One that repeats elements has no more of them.
    return min(own, _nbytes(node.operands[0], sizes)) if is_view else own


def _hold_to_limit(layer: Layer, limits: Limits) -> None:
    """Name the limit that allows the layer the least speed."""
    # Measuring a bandwidth takes time, so sizes within a factor of two share one.
    working_set = 1 << layer.nbytes.bit_length()
    found = [(layer.nbytes / limits.rate("copy", working_set), "copy")]
    if layer.operations:
        peak = "dot" if layer.is_integer else "fma"
        found.append((layer.operations / limits.rate(peak), peak))
    layer.least_seconds, layer.limit = max(found)

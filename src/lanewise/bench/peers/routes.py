"""Contenders that many cases need: a configured kernel, a small ONNX graph, requantizing."""

import importlib
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import lanewise as lw
from lanewise.bench.case import Case, Peer, Prepared, Settings, bound
from lanewise.bench.machine import saturates_bytes
from lanewise.bench.peers.runtimes import in_onnxruntime

_OPSET = 21
_FEW = 4096  # More constants than this are weights, not options.


def with_weights(function: Any, settings: Settings, variable: int = 1, **options: Any) -> Prepared:
    """`function` of its first `variable` inputs. The rest are constants, unless it is eager."""

    def prepare(*inputs: Any) -> Callable[[], Any]:
        given, weights = inputs[:variable], inputs[variable:]
        if settings.interface == "eager":
            return partial(function, *inputs, **options)
        if settings.interface == "compiled":
            return partial(lw.compile(lambda *xs: function(*xs, *weights, **options)), *given)
        infos = [lw.Tensor(x).info for x in given]
        kernel = function.configure(*infos, *weights, device=settings.device, **options)
        return partial(kernel, *given)

    return Prepared(prepare)


def through_interface(case: Case, settings: Settings, inputs: Sequence[Any]) -> Callable[[], Any]:
    """Our call, by the interface that was asked for if the case has not seen to that itself."""
    if isinstance(case.ours, Prepared) or case.in_place or settings.interface in (None, "eager"):
        return bound(case.ours, *inputs)
    function: Any = lw.compile(case.ours)
    if settings.interface == "configured":
        function = function.configure(*(lw.Tensor(x).info for x in inputs), device=settings.device)
    return partial(function, *inputs)


def to_bytes(x: Any, zero_point: float) -> Any:
    """Requantize a PyTorch tensor of floats, which are in steps of the result and overwritten."""
    return x.add_(zero_point + 0.5).clamp_(0, 255).byte()


class OnnxNode(NamedTuple):
    """Its inputs are arrays, or None where an optional one is left out."""

    op: str
    inputs: Sequence[Any]
    attributes: dict[str, Any] | None = None
    constants: Collection[int] = ()
    """The positions of the inputs that are weights or options."""
    outputs: int = 1
    domain: str = ""


def onnx_peer(
    settings: Settings,
    route: str,
    build: Callable[..., OnnxNode],
    finish: Callable[..., Any] = lambda *outputs: outputs[0],
) -> Peer:
    """ONNX Runtime on the node that `build` makes of a case's inputs, in whatever layout it needs.

    `finish` picks the result from the node's outputs. It is timed, so it should only take views.
    """

    def prepare(runtime: Any, *inputs: Any) -> Callable[[], Any]:
        onnx, node = importlib.import_module("onnx"), build(*inputs)
        given = {
            f"x{i}": np.array(x, order="C") for i, x in enumerate(node.inputs) if x is not None
        }
        feed = {name: x for name, x in given.items() if int(name[1:]) not in node.constants}
        names = [f"x{i}" if x is not None else "" for i, x in enumerate(node.inputs)]
        results = [f"y{i}" for i in range(node.outputs)]
        helper, attributes = onnx.helper, node.attributes or {}
        graph = helper.make_graph(
            [helper.make_node(node.op, names, results, domain=node.domain, **attributes)],
            route,
            [
                helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
                for n, x in feed.items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in results],
            [
                onnx.numpy_helper.from_array(x, name)
                for name, x in given.items()
                if name not in feed
            ],
        )
        opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        if settings.interface == "eager" and sum(given[x].size for x in given.keys() - feed) > _FEW:
            raise lw.Error("it packs its weights beforehand, which an eager call cannot")
        careful = saturates_bytes()  # Elsewhere its default is exact too, and much faster.
        run = in_onnxruntime(runtime, model.SerializeToString(), feed, settings.threads, careful)
        return lambda: finish(*run())

    return Peer("onnxruntime", route, Prepared(prepare))

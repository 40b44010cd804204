"""From ONNX's protobuf messages to a `Network`."""

from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from lanewise.core.dtypes import boolean
from lanewise.core.errors import Error, invalid
from lanewise.core.info import TensorInfo
from lanewise.core.text import visible
from lanewise.formats.converter import Unsupported, noting
from lanewise.formats.network import ABSENT, Network, Step
from lanewise.formats.onnx import registry, weights
from lanewise.formats.onnx.branches import add_branch
from lanewise.formats.onnx.external import Folder
from lanewise.formats.onnx.growth import require_modest_growth
from lanewise.formats.onnx.messages import AttributeProto, ModelProto, TensorProto
from lanewise.formats.onnx.narrow_shapes import with_host_copies
from lanewise.formats.onnx.ordering import all_nodes, in_order
from lanewise.formats.onnx.sequences import with_parts_of_splits
from lanewise.formats.onnx.subgraphs import Subgraph
from lanewise.formats.onnx.tensors import array_of, dense_of, info_of
from lanewise.formats.refusal import reading
from lanewise.formats.segments import data_values

_GRAPHS = "then_branch", "else_branch", "body"
_SURE_OPSET = 29  # Each release of the onnx package that we accept knows this one.


def read(path: Path) -> Network:
    try:
        # NumPy asks for huge pages, which makes it twice as fast as Python's own reading.
        rest, taken_out = weights.split(np.fromfile(path, np.uint8))
        model = ModelProto.FromString(rest)
    except DecodeError as error:
        raise Error(visible(f"{path} is neither an ONNX nor a TFLite file: {error}")) from error
    if not model.HasField("graph"):
        raise Error(visible(f"{path} is neither an ONNX nor a TFLite file: it has no graph"))
    return _network(model, Folder(path.resolve().parent, taken_out), path)


def from_proto(model: Any) -> Network:
    """Nothing in the result refers to `model`."""
    if not isinstance(model, import_module("onnx").ModelProto) or not model.HasField("graph"):
        raise invalid("model", f"is a {type(model).__name__}", "a ModelProto with a graph")
    return _network(model, Folder(None, {}), "the model")


def _network(model: Any, folder: Folder, subject: object) -> Network:
    with reading(subject, "ONNX model"):
        require_modest_growth(model)
        if model.functions or not all(
            registry.has_converter(node, model) for _, node in all_nodes(model.graph)
        ):
            from lanewise.formats.onnx.functions import inlined  # It imports all of `onnx`.

            model = inlined(model)
        reader = _Reader(list(model.opset_import), folder)
        network = reader.graph(model.graph)
    if reader.narrowed:
        network.steps = with_host_copies(network, reader.narrowed)
    network.unsupported = list(reader.unsupported)
    return network


class _Reader:
    def __init__(self, opsets: list[Any], folder: Folder) -> None:
        self.opsets, self.folder = opsets, folder
        self.unsupported: dict[str, None] = {}
        self.narrowed: set[str] = set()

    def with_constants(self, graph: Any) -> Network:
        network = Network({}, {}, {}, [])
        for tensor in graph.initializer:
            with noting(self.unsupported):
                network.constants[tensor.name] = array_of(tensor, self.folder)
        for sparse in graph.sparse_initializer:
            with noting(self.unsupported):
                network.constants[sparse.values.name] = dense_of(sparse, self.folder)
        return network

    def graph(self, graph: Any) -> Network:
        if not all(isinstance(x.name, str) for x in (*graph.input, *graph.output)):
            raise ValueError("the name of an input or an output is not UTF-8")
        network = self.with_constants(graph)
        for value in graph.input:
            has_default = value.name in network.constants
            with noting(self.unsupported):
                if (info := info_of(value)) is not None:
                    (network.defaults if has_default else network.inputs)[value.name] = info
                elif not has_default:
                    raise Unsupported(f"the input {value.name!r}, whose type or rank is not given")
        for value in graph.output:
            with noting(self.unsupported):
                network.outputs[value.name] = info_of(value)
        for node in _nodes(graph):
            self.node(node, network)
        return network

    def nested(self, graph: Any, outer: Network, known: int = 0) -> Network:
        """Its inputs are all the data that it can see. Its first `known` parameters are no data."""
        network, parameters = self.with_constants(graph), _names(graph.input)
        data = data_values(outer) - {*parameters, *network.constants}
        network.inputs = dict.fromkeys([*data, *parameters[known:]], TensorInfo((), boolean))
        for node in _nodes(graph):
            self.node(node, network)
        return network

    def with_branches(self, step: Step, graphs: dict[str, Any], network: Network) -> Step:
        inputs = list(step.inputs)
        for when, graph in (True, graphs["then_branch"]), (False, graphs["else_branch"]):
            if len(graph.output) != len(step.outputs):
                raise Unsupported("a branch that has another number of outputs")
            branch = self.nested(graph, network)
            inputs += add_branch(network, step, when, branch, _names(graph.output))
        return replace(step, inputs=inputs)

    def with_body(self, step: Step, graph: Any, network: Network, is_loop: bool) -> Step:
        body = self.nested(graph, network, known=2 if is_loop else 0)
        parameters, results, data = _names(graph.input), _names(graph.output), data_values(network)
        if is_loop and not max(len(step.inputs), 2) == len(parameters) <= len(results) + 1:
            raise Unsupported("a body that has another number of inputs or outputs")
        fixed = {i for i, x in enumerate(step.inputs[2:], 2) if x not in data} if is_loop else None
        return Subgraph(body, parameters, results, fixed).within(step)

    def node(self, node: Any, network: Network) -> None:
        name, opset = registry.name_and_opset(node, self.opsets)
        converter, host = registry.find(name, opset)
        if ":" not in name and _is_too_new(opset):
            self.unsupported[f"opset {opset}, which is newer than the onnx package"] = None
        if converter is None:
            is_too_old = name in registry.converters()
            self.unsupported[f"{name} of opset {opset}" if is_too_old else name] = None
            return
        inputs, outputs = _trimmed(node.input), _trimmed(node.output)
        title = f"{name} {node.name or next(iter(outputs), '')!r}"
        with noting(self.unsupported, f"{name} with "):
            attributes = {x.name: self.attribute(x) for x in node.attribute}

            def bound(form: registry.Converter) -> Any:
                keywords = form.keywords(attributes, opset=opset, outputs=len(outputs))
                return partial(form.function, **keywords)

            if converter.after:
                kept, first = f"{outputs} (kept)", bound(registry.Converter(converter.after))
                network.steps.append(Step(title, inputs, [kept], first, varies=True))
                inputs = [kept, *inputs]
            convert = bound(converter)
            converter.check(inputs, convert.keywords, network.constants)
            if name == "Constant" and outputs:
                network.constants[outputs[0]] = convert()
                return
            by_value, on_host = converter.by_value(len(inputs)), bound(host) if host else None
            step = Step(title, inputs, outputs, convert, by_value, on_host, **converter.traits)
            graphs = {x.name: x.g for x in node.attribute if x.name in _GRAPHS}
            if name == "If":
                step = self.with_branches(step, graphs, network)
            elif graphs:
                step = self.with_body(step, graphs["body"], network, name == "Loop")
            elif name == "Cast" and attributes["to"] == TensorProto.INT32:
                self.narrowed.update(outputs)
            network.steps.append(step)

    def attribute(self, attribute: Any) -> Any:
        kind = attribute.type
        if kind == AttributeProto.GRAPH:  # It is read last, and no step may keep the file's form.
            return None
        if kind == AttributeProto.TENSOR:
            return array_of(attribute.t, self.folder)
        if kind == AttributeProto.SPARSE_TENSOR:
            return dense_of(attribute.sparse_tensor, self.folder)
        if kind == AttributeProto.STRING:
            return attribute.s.decode(errors="replace")
        if kind == AttributeProto.STRINGS:
            return [x.decode(errors="replace") for x in attribute.strings]
        if kind in (AttributeProto.INT, AttributeProto.FLOAT):
            return attribute.i if kind == AttributeProto.INT else attribute.f
        if kind in (AttributeProto.INTS, AttributeProto.FLOATS):
            return list(attribute.ints if kind == AttributeProto.INTS else attribute.floats)
        raise Unsupported(f"the attribute {attribute.name} of its kind")


def _is_too_new(opset: int) -> bool:
    return opset > _SURE_OPSET and opset > import_module("onnx.defs").onnx_opset_version()


def _nodes(graph: Any) -> list[Any]:
    return with_parts_of_splits(in_order(graph), _names(graph.output))


def _names(values: Any) -> list[str]:
    return [x.name for x in values]


def _trimmed(names: Any) -> list[str]:
    """Optional inputs and outputs at the end may be left out by an empty name too."""
    listed = list(names)
    while listed and listed[-1] == ABSENT:
        listed.pop()
    return listed

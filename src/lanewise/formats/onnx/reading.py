"""From ONNX's protobuf messages to a `Network`."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from onnx import AttributeProto

from lanewise.core.errors import Error
from lanewise.formats.network import ABSENT, Network, Step
from lanewise.formats.onnx import registry
from lanewise.formats.onnx.tensors import Unsupported, array_of, dense_of, info_of


def read(path: Path) -> Network:
    try:
        model = onnx.load_model(path, format="protobuf", load_external_data=False)
    except DecodeError as error:
        raise Error(f"{path} is neither an ONNX nor a TFLite file: {error}") from error
    return from_proto(model, path.resolve().parent)


def from_proto(model: Any, folder: Path | None = None) -> Network:
    """`folder` holds any external data. Nothing in the result refers to `model`."""
    if not model.HasField("graph"):
        raise Error("the model has no graph; expected an ONNX or a TFLite file")
    if model.functions:
        model = onnx.inliner.inline_local_functions(model)
    opsets = {_domain(x.domain): x.version for x in model.opset_import}
    reader = _Reader(opsets, folder)
    network = reader.graph(model.graph)
    network.unsupported = list(reader.unsupported)
    return network


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


class _Reader:
    def __init__(self, opsets: dict[str, int], folder: Path | None) -> None:
        self.opsets, self.folder = opsets, folder
        self.unsupported: dict[str, None] = {}

    @contextmanager
    def noting(self, prefix: str = "") -> Iterator[None]:
        """Go on after what we lack, so that one error can list it all."""
        try:
            yield
        except Unsupported as error:
            self.unsupported[f"{prefix}{error}"] = None

    def graph(self, graph: Any) -> Network:
        network = Network({}, {}, {}, [])
        for tensor in graph.initializer:
            with self.noting():
                network.constants[tensor.name] = array_of(tensor, self.folder)
        for sparse in graph.sparse_initializer:
            with self.noting():
                network.constants[sparse.values.name] = dense_of(sparse, self.folder)
        for value in graph.input:
            with self.noting():
                if (info := info_of(value)) is not None:
                    (network.defaults if value.name in network.constants else network.inputs)[
                        value.name
                    ] = info
                elif value.name not in network.constants:
                    raise Unsupported(f"the input {value.name!r}, whose type or rank is not given")
        for value in graph.output:
            with self.noting():
                network.outputs[value.name] = info_of(value)
        for node in graph.node:
            self.node(node, network)
        return network

    def node(self, node: Any, network: Network) -> None:
        domain = _domain(node.domain)
        name, opset = f"{domain}:{node.op_type}".lstrip(":"), self.opsets.get(domain, 1)
        converter, host = registry.find(name, opset)
        if not domain and opset > onnx.defs.onnx_opset_version():
            self.unsupported[f"opset {opset}, which is newer than the onnx package"] = None
        if converter is None:
            self.unsupported[name] = None
            return
        inputs, outputs = _trimmed(node.input), _trimmed(node.output)
        with self.noting(f"{name} with "):
            attributes = {x.name: self.attribute(x) for x in node.attribute}

            def bound(form: registry.Converter) -> Any:
                keywords = form.keywords(attributes, opset=opset, outputs=len(outputs))
                return partial(form.function, **keywords)

            if name == "Constant" and outputs:
                network.constants[outputs[0]] = bound(converter)()
                return
            title = f"{name} {node.name or next(iter(outputs), '')!r}"
            by_value, on_host = converter.by_value(len(inputs)), bound(host) if host else None
            network.steps.append(
                Step(
                    title, inputs, outputs, bound(converter), by_value, on_host, **converter.traits
                )
            )

    def attribute(self, attribute: Any) -> Any:
        kind = attribute.type
        if kind == AttributeProto.TENSOR:
            return array_of(attribute.t, self.folder)
        if kind == AttributeProto.SPARSE_TENSOR:
            return dense_of(attribute.sparse_tensor, self.folder)
        if kind == AttributeProto.STRING:
            return attribute.s.decode(errors="replace")
        if kind == AttributeProto.STRINGS:
            return [x.decode(errors="replace") for x in attribute.strings]
        if kind in (
            AttributeProto.INT,
            AttributeProto.INTS,
            AttributeProto.FLOAT,
            AttributeProto.FLOATS,
        ):
            return onnx.helper.get_attribute_value(attribute)
        raise Unsupported(f"the attribute {attribute.name} of its kind")


def _trimmed(names: Any) -> list[str]:
    """Optional inputs and outputs at the end may be left out by an empty name too."""
    listed = list(names)
    while listed and listed[-1] == ABSENT:
        listed.pop()
    return listed

"""From TFLite's flatbuffer to a `Network`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tflite

from lanewise.core.dtypes import i32
from lanewise.core.info import TensorInfo
from lanewise.formats import limits
from lanewise.formats.converter import Unsupported, noting
from lanewise.formats.network import ABSENT, Network, Step
from lanewise.formats.refusal import reading
from lanewise.formats.tflite import schema
from lanewise.formats.tflite.dilation import with_dilations
from lanewise.formats.tflite.registry import converters
from lanewise.formats.tflite.schema import Operation, at, numbers, tables, text
from lanewise.formats.tflite.steps import ACTIVATION, step_of
from lanewise.formats.tflite.tensors import constant_of, info_of, is_packed
from lanewise.formats.tflite.unsigned import as_unsigned
from lanewise.formats.values import Known

_COMPOSITE = "STABLEHLO_COMPOSITE"


def read(path: Path) -> Network:
    with reading(path, "TFLite file"):
        content = path.read_bytes()
        limits.tally().allow_for_file(len(content))
        return _Reader(content).network()


class _Reader:
    """It reads the first subgraph, and those that spell out its composite operators."""

    def __init__(self, content: bytes) -> None:
        self.content, self.model = content, tflite.Model.GetRootAs(content)
        self.graphs, self.buffers = tables(self.model, "Subgraphs"), tables(self.model, "Buffers")
        self.codes = [schema.operator_name(x) for x in tables(self.model, "OperatorCodes")]
        self.tensors: dict[str, Any] = {}
        self.infos: dict[str, TensorInfo] = {}
        self.constants: dict[str, Any] = {}
        self.measures: dict[Any, tuple[int, int]] = {}
        self.unsupported: dict[str, None] = {}

    def network(self) -> Network:
        if (version := self.model.Version()) != 3:
            self.unsupported[f"version {version} of the schema"] = None
        graph = at(self.graphs, 0)
        self.measure(graph)
        names = self.names(graph, self.signature())
        inputs, outputs = _named(graph, "Inputs", names), _named(graph, "Outputs", names)
        operations = list(self.operations(graph, names))
        made = {*inputs, *(name for x in operations for name in x.outputs)}
        used = {*outputs, *(name for x in operations for name in x.inputs)}
        for name in self.tensors:
            if name in made or name in used:
                with noting(self.unsupported):
                    self.tensor(name, name in made)
        operations = with_dilations(operations, self.infos, self.constants, outputs)
        self.infos |= as_unsigned(operations, self.infos, outputs)
        steps = list(self.steps(operations))
        return Network(
            {x: self.infos[x] for x in inputs if x in self.infos},
            {x: self.described(x) for x in outputs},
            self.constants,
            steps,
            list(self.unsupported),
            index_type=i32,
        )

    def measure(self, graph: Any, *callers: Any) -> tuple[int, int]:
        """Its nodes and depth once composites are spelt out. Too much is refused before any is."""
        if graph in callers:
            raise ValueError("a composite operator contains itself")
        limits.require_shallow(len(callers))
        if graph not in self.measures:
            limits.require_few_nodes(nodes := graph.OperatorsLength())
            inner = [
                self.measure(self.decomposition(x), graph, *callers)
                for x in tables(graph, "Operators")
                if at(self.codes, x.OpcodeIndex()) == _COMPOSITE
            ]
            depth = max((n + 1 for _, n in inner), default=0)
            self.measures[graph] = nodes + sum(n for n, _ in inner), depth
        nodes, depth = self.measures[graph]
        limits.require_few_nodes(nodes)
        limits.require_shallow(depth)
        return nodes, depth

    def decomposition(self, composite: Any) -> Any:
        options = schema.member(composite, "BuiltinOptions2", tflite.BuiltinOptions2)
        return at(self.graphs, options.DecompositionSubgraphIndex())

    def signature(self) -> dict[int, str]:
        """The names that the author chose for inputs and outputs."""
        return {
            x.TensorIndex(): text(x.Name())
            for signature in reversed(tables(self.model, "SignatureDefs"))
            if signature.SubgraphIndex() == 0
            for x in tables(signature, "Outputs") + tables(signature, "Inputs")
        }

    def names(self, graph: Any, chosen: dict[int, str]) -> list[str]:
        """Give each tensor a name of its own. Inputs and outputs have the first choice."""
        tensors, names = tables(graph, "Tensors"), {}
        ends = numbers(graph, "Inputs") + numbers(graph, "Outputs")
        for i in dict.fromkeys([*ends, *range(len(tensors))]):
            name = chosen.get(i) or text(at(tensors, i).Name())
            while name == ABSENT or name in self.tensors:
                name += f"#{len(self.tensors)}"
            names[i], self.tensors[name] = name, at(tensors, i)
        return [names[i] for i in range(len(tensors))]

    def operations(self, graph: Any, names: list[str]) -> Iterator[Operation]:
        for operator in tables(graph, "Operators"):
            name, options = at(self.codes, operator.OpcodeIndex()), {}
            inputs, outputs = _named(operator, "Inputs", names), _named(operator, "Outputs", names)
            if name == _COMPOSITE:
                yield from self.operations(*self.spelt_out(operator, inputs + outputs))
                continue
            if name == "UNIDIRECTIONAL_SEQUENCE_LSTM":  # Its states are variables that start at 0.
                inputs[18:20] = ABSENT, ABSENT
            if forms := converters().get(name):
                options = schema.options_of(operator, name, [*forms.traced.options, ACTIVATION])
            yield Operation(name, inputs, outputs, options)

    def spelt_out(self, composite: Any, ends: list[str]) -> tuple[Any, list[str]]:
        """The subgraph that it stands for, and names for that subgraph's tensors."""
        graph = self.decomposition(composite)
        outer = dict(zip(numbers(graph, "Inputs") + numbers(graph, "Outputs"), ends, strict=True))
        return graph, [outer.get(i, name) for i, name in enumerate(self.names(graph, {}))]

    def steps(self, operations: list[Operation]) -> Iterator[Step]:
        for operation in operations:
            if operation.name not in converters():
                self.unsupported[operation.name] = None
            elif all(x in self.infos for x in operation.inputs + operation.outputs if x != ABSENT):
                with noting(self.unsupported, f"{operation.name} with "):
                    yield step_of(operation, self.infos, self.constants)

    def described(self, name: str) -> TensorInfo | None:
        """Older files give an unknown shape as they give a scalar's."""
        info = self.infos.get(name)
        return None if info and not info.shape and not self.tensors[name].HasRank() else info

    def tensor(self, name: str, is_made: bool) -> None:
        tensor = self.tensors[name]
        if tensor.IsVariable():
            raise Unsupported("variable tensors")
        if is_made and is_packed(tensor):
            raise Unsupported("int4 values other than constants")
        info = info_of(tensor)
        if not is_made:
            data = self.bytes_of(at(self.buffers, tensor.Buffer()))
            if not len(data) and 0 not in info.shape and tensor.Sparsity() is None:
                raise Unsupported("constants whose data is not in the file")
            self.constants[name] = constant_of(tensor, info, data)
        self.infos[name] = info

    def bytes_of(self, buffer: Any) -> Known:
        if buffer.Offset() > 1:  # It lies after the flatbuffer, which can hold only 2 GB.
            return np.frombuffer(self.content, np.uint8, buffer.Size(), buffer.Offset())
        return buffer.DataAsNumpy() if buffer.DataLength() else np.empty(0, np.uint8)


def _named(table: Any, field: str, names: list[str]) -> list[str]:
    return [ABSENT if i == -1 else at(names, i) for i in numbers(table, field)]

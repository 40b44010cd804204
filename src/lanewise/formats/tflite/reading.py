"""From TFLite's flatbuffer to a `Network`."""

import struct
from pathlib import Path
from typing import Any

import numpy as np
import tflite

from lanewise.core.dtypes import i32
from lanewise.core.errors import Error
from lanewise.core.info import TensorInfo
from lanewise.formats.converter import Unsupported, noting
from lanewise.formats.network import ABSENT, Network
from lanewise.formats.tflite import schema
from lanewise.formats.tflite.dilation import with_dilations
from lanewise.formats.tflite.registry import converters
from lanewise.formats.tflite.schema import Operation, at, numbers, tables
from lanewise.formats.tflite.steps import ACTIVATION, step_of
from lanewise.formats.tflite.tensors import constant_of, info_of, is_packed
from lanewise.formats.tflite.unsigned import as_unsigned
from lanewise.formats.values import Known

# Nothing verifies a flatbuffer's offsets, so a bad one shows only where it is followed.
_DAMAGE = (ArithmeticError, AttributeError, LookupError, MemoryError, TypeError, ValueError)


def read(path: Path) -> Network:
    content = path.read_bytes()
    try:
        return _Reader(content).network()
    except (Error, struct.error, *_DAMAGE) as error:
        raise Error(f"{path} is a damaged TFLite file: {error}") from error


class _Reader:
    """It reads the first subgraph. Only operators of control flow would call the others."""

    def __init__(self, content: bytes) -> None:
        self.content, self.model = content, tflite.Model.GetRootAs(content)
        self.graph = at(tables(self.model, "Subgraphs"), 0)
        self.tensors, self.buffers = tables(self.graph, "Tensors"), tables(self.model, "Buffers")
        self.codes = [schema.operator_name(x) for x in tables(self.model, "OperatorCodes")]
        self.names = self._names()
        self.infos: dict[str, TensorInfo] = {}
        self.constants: dict[str, Any] = {}
        self.unsupported: dict[str, None] = {}

    def _names(self) -> list[str]:
        """A signature has the names that the author chose. A tensor's own need not be unique."""
        chosen = {
            x.TensorIndex(): x.Name()
            for signature in reversed(tables(self.model, "SignatureDefs"))
            if signature.SubgraphIndex() == 0
            for x in tables(signature, "Outputs") + tables(signature, "Inputs")
        }
        ends = numbers(self.graph, "Inputs") + numbers(self.graph, "Outputs")
        names, taken = {}, {ABSENT}
        for i in dict.fromkeys([*ends, *range(len(self.tensors))]):
            name = (chosen.get(i) or at(self.tensors, i).Name() or b"").decode(errors="replace")
            while name in taken:
                name += f"#{i}"
            names[i] = name
            taken.add(name)
        return [names[i] for i in range(len(self.tensors))]

    def network(self) -> Network:
        if (version := self.model.Version()) != 3:
            self.unsupported[f"version {version} of the schema"] = None
        inputs, outputs = self.named(self.graph, "Inputs"), self.named(self.graph, "Outputs")
        operations = [self.operation(x) for x in tables(self.graph, "Operators")]
        made = {*inputs, *(name for x in operations for name in x.outputs)}
        used = {*outputs, *(name for x in operations for name in x.inputs)}
        for name, tensor in zip(self.names, self.tensors):
            if name in made or name in used:
                with noting(self.unsupported):
                    self.tensor(name, tensor, name in made)
        operations = with_dilations(operations, self.infos, self.constants, outputs)
        self.infos |= as_unsigned(operations, self.infos, outputs)
        steps = []
        for operation in operations:
            if operation.name not in converters():
                self.unsupported[operation.name] = None
            elif all(x in self.infos for x in operation.inputs + operation.outputs if x != ABSENT):
                with noting(self.unsupported, f"{operation.name} with "):
                    steps.append(step_of(operation, self.infos))
        return Network(
            {x: self.infos[x] for x in inputs if x in self.infos},
            {x: self.described(x) for x in outputs},
            self.constants,
            steps,
            list(self.unsupported),
            index_type=i32,
        )

    def named(self, table: Any, field: str) -> list[str]:
        return [ABSENT if i == -1 else at(self.names, i) for i in numbers(table, field)]

    def described(self, name: str) -> TensorInfo | None:
        """Older files give an unknown shape as they give a scalar's."""
        info = self.infos.get(name)
        is_vague = info and not info.shape and not self.tensors[self.names.index(name)].HasRank()
        return None if is_vague else info

    def tensor(self, name: str, tensor: Any, is_made: bool) -> None:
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

    def operation(self, operator: Any) -> Operation:
        name, options = at(self.codes, operator.OpcodeIndex()), {}
        inputs, outputs = self.named(operator, "Inputs"), self.named(operator, "Outputs")
        if name == "UNIDIRECTIONAL_SEQUENCE_LSTM":  # Its states are variables that start at 0.
            inputs[18:20] = ABSENT, ABSENT
        if forms := converters().get(name):
            options = schema.options_of(operator, name, [*forms.traced.options, ACTIVATION])
        return Operation(name, inputs, outputs, options)

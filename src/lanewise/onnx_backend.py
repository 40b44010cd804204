"""ONNX's standard interface for back ends. Its device "CUDA" is our "opencl"."""

from collections.abc import Mapping
from typing import Any

import onnx
from onnx.backend.base import BackendRep, namedtupledict

from lanewise.backends import backend_for
from lanewise.core.errors import Error, invalid
from lanewise.formats.model import Model
from lanewise.formats.onnx import from_proto

_DEVICES = {"CPU": "cpu", "CUDA": "opencl", "OPENCL": "opencl"}


class Prepared(BackendRep):  # type: ignore[misc]
    def __init__(self, model: Model) -> None:
        self.model = model

    def run(self, inputs: Any, **_: Any) -> tuple[Any, ...]:
        """`inputs` are a dict, a list in the model's order, or its one array."""
        if not isinstance(inputs, Mapping):
            listed = inputs if isinstance(inputs, tuple | list) else [inputs]
            if len(listed) != len(self.model.inputs):
                raise invalid("inputs", f"are {len(listed)}", f"{[*self.model.inputs]}")
            inputs = dict(zip(self.model.inputs, listed))
        outputs = self.model.run(inputs)
        result: tuple[Any, ...] = namedtupledict("Outputs", list(outputs))(*outputs.values())
        return result


def _device(name: str) -> str:
    if (device := _DEVICES.get(str(name).partition(":")[0].upper())) is None:
        raise invalid("device", f"is {name!r}", " or ".join(_DEVICES))
    backend_for(device)
    return device


def supports_device(device: str) -> bool:
    try:
        return bool(_device(device))
    except Error:
        return False


def is_compatible(model: Any, device: str = "CPU", **_: Any) -> bool:
    return not from_proto(model).unsupported


def prepare(model: Any, device: str = "CPU", **_: Any) -> Prepared:
    return Prepared(Model(from_proto(model), _device(device), model.graph.name or "model"))


def run_model(model: Any, inputs: Any, device: str = "CPU", **_: Any) -> tuple[Any, ...]:
    return prepare(model, device).run(inputs)


def run_node(
    node: Any, inputs: Any, device: str = "CPU", opset_version: int | None = None, **_: Any
) -> tuple[Any, ...]:
    helper = onnx.helper
    described = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in zip(filter(None, node.input), inputs)
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
    opset = helper.make_opsetid("", opset_version or onnx.defs.onnx_opset_version())
    graph = helper.make_graph([node], node.op_type, described, outputs)
    return run_model(helper.make_model(graph, opset_imports=[opset]), inputs, device)

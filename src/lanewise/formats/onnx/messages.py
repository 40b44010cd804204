"""ONNX's protobuf messages, without the rest of its package, which takes four times as long."""

import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

_NAME = "onnx.onnx_ml_pb2"


def _generated() -> Any:
    """The module that protoc wrote. A later `import onnx` runs it again, to the same effect."""
    package: Any = find_spec("onnx")
    spec: Any = PathFinder.find_spec(_NAME, package.submodule_search_locations)
    spec.loader.exec_module(module := module_from_spec(spec))
    return module


_module = sys.modules.get(_NAME) or _generated()
AttributeProto, ModelProto = _module.AttributeProto, _module.ModelProto
NodeProto, TensorProto = _module.NodeProto, _module.TensorProto

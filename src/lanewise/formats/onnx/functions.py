"""Puts the bodies of functions in place of their calls.

Beside a model's own functions, ONNX defines many operators in terms of others. Such a definition
serves where there is no converter.
"""

from typing import Any

import onnx
import onnx.inliner
from onnx.shape_inference import InferenceError

from lanewise.core.errors import Error
from lanewise.formats.onnx import registry
from lanewise.formats.onnx.growth import require_modest_growth
from lanewise.formats.onnx.ordering import all_nodes

_DOMAIN = "lanewise.expanded"


def inlined(model: Any) -> Any:
    """`model` itself is left as it is. Its growth must have been checked."""
    try:
        model = onnx.inliner.inline_local_functions(model) if model.functions else model
        while any(_schema(node, model) for _, node in all_nodes(model.graph)):
            try:
                model = onnx.shape_inference.infer_shapes(model)  # A body may depend on types.
            except InferenceError:  # The reader will list what is amiss.
                break
            if not _define_functions(model):
                break
            require_modest_growth(model)
            model = onnx.inliner.inline_local_functions(model)
    except (RuntimeError, onnx.checker.ValidationError, InferenceError) as error:
        raise Error(f"cannot expand the model's functions: {error}") from error
    return model


def _is_known(node: Any, model: Any) -> bool:
    return registry.has_converter(node, model) or _schema(node, model) is not None


def _schema(node: Any, model: Any) -> Any:
    """That of a node which has a definition and no converter, else None."""
    if registry.has_converter(node, model):
        return None
    name, opset = registry.name_and_opset(node, model.opset_import)
    domain = name.rpartition(":")[0]
    if not onnx.defs.has(node.op_type, opset, domain):
        return None
    schema = onnx.defs.get_schema(node.op_type, opset, domain)
    return schema if schema.has_function or schema.has_context_dependent_function else None


def _definition(node: Any, schema: Any, opset: int, types: dict[str, Any]) -> Any:
    """A `FunctionProto`, or None."""
    fixed = [n for n in schema.function_opset_versions if n <= opset]
    fitted = [n for n in schema.context_dependent_function_opset_versions if n <= opset]
    if fixed:
        return onnx.FunctionProto.FromString(schema.get_function_with_opset_version(max(fixed)))
    if not fitted or any(x and x not in types for x in node.input):
        return None
    described = [types.get(x, onnx.TypeProto()).SerializeToString() for x in node.input]
    written = schema.get_context_dependent_function_with_opset_version(
        max(fitted), node.SerializeToString(), described
    )
    return onnx.FunctionProto.FromString(written) if written else None


def _define_functions(model: Any) -> bool:
    """Turn nodes into calls of new functions, and tell whether there were any."""
    nodes, types = list(all_nodes(model.graph)), dict[str, Any]()
    for graph in {id(graph): graph for graph, _ in nodes}.values():
        types |= {x.name: x.type for x in (*graph.input, *graph.value_info, *graph.output)}
        for x in graph.initializer:
            types[x.name] = onnx.helper.make_tensor_type_proto(x.data_type, x.dims)
    for _, node in nodes:
        if (schema := _schema(node, model)) is None:
            continue
        opset = registry.name_and_opset(node, model.opset_import)[1]
        function = _definition(node, schema, opset, types)
        # Else the error should name the operator that the file has.
        if function and all(_is_known(x, model) for x in function.node):
            given = {x.name for x in node.attribute}
            defaults = (x.default_value for x in schema.attributes.values())
            node.attribute.extend(x for x in defaults if x.name and x.name not in given)
            node.domain = function.domain = _DOMAIN
            node.op_type = function.name = f"{node.op_type}{len(model.functions)}"
            del function.opset_import[:]
            function.opset_import.extend(model.opset_import)
            model.functions.append(function)
    return bool(model.functions)

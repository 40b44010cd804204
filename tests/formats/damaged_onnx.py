"""Damages the structure of ONNX's conformance cases."""

import warnings
from collections import defaultdict
from functools import cache

import damage
import numpy as np
import onnx
from onnx import AttributeProto, helper, numpy_helper
from onnx.backend.test.loader import load_model_tests

from lanewise.formats.onnx import registry
from lanewise.formats.onnx.tensors import TYPES


@cache
def originals():
    """The small cases in types that we have, in a list for each operator or group of them."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The cases compute their own outputs, overflows included.
        cases = sorted(load_model_tests(kind="node"), key=lambda x: x.name)
    groups = defaultdict(list)
    for case in cases:
        graph = case.model.graph
        types = {x.type.tensor_type.elem_type for x in (*graph.input, *graph.output)}
        if len(graph.node) <= 12 and types <= TYPES.keys():
            groups[graph.node[-1].op_type].append(case)
    return list(groups.values())


def original(random):
    """Its integers and short inputs are mostly constants, so that damage can reach their values."""
    case, model = random.choice(random.choice(originals())), onnx.ModelProto()
    model.CopyFrom(case.model)
    for value, x in zip(list(model.graph.input), case.data_sets[0][0]):
        x = numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else np.asarray(x)
        is_setting = x.size <= 8 or x.dtype == np.int64
        if random.random() < (0.85 if is_setting else 0.2) and x.size < 10_000:
            model.graph.initializer.append(numpy_helper.from_array(x, value.name))
            model.graph.input.remove(value)
    if random.random() < 0.1:
        _move_into_a_function(model)
    return model


def _move_into_a_function(model):
    graph = model.graph
    inputs = [x.name for x in (*graph.input, *graph.initializer)]
    outputs = [x.name for x in graph.output]
    function = helper.make_function("own", "F", inputs, outputs, graph.node, model.opset_import)
    model.functions.append(function)
    model.opset_import.append(helper.make_opsetid("own", 1))
    _replace(graph.node, [helper.make_node("F", inputs, outputs, domain="own")])


def _replace(field, items):
    del field[:]
    field.extend(items)


def _messages(message):
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for inner in [value] if hasattr(value, "ListFields") else value:
                yield from _messages(inner)


def _all(model, kind):
    return [x for x in _messages(model) if isinstance(x, kind)]


def _values(model, random):
    if tensors := _all(model, onnx.TensorProto):
        tensor = random.choice(tensors)
        try:
            x = numpy_helper.to_array(tensor).astype(TYPES[tensor.data_type].dtype)
        except Exception:  # It is damaged already.
            return
        if random.random() < 0.15:
            with np.errstate(all="ignore"):
                x = x.astype(random.choice(list(TYPES.values())).dtype)
        else:
            x = damage.array(x, random)
        tensor.CopyFrom(numpy_helper.from_array(x, tensor.name))


def _dimensions(model, random):
    if inputs := model.graph.input:
        tensor = random.choice(inputs).type.tensor_type
        if random.random() < 0.25:
            tensor.elem_type = random.choice(list(TYPES))
            return
        sizes = damage.numbers([x.dim_value for x in tensor.shape.dim], np.int64, random)
        _replace(tensor.shape.dim, [onnx.TensorShapeProto.Dimension(dim_value=n) for n in sizes])


def _attribute(model, random):
    """One that the operator may have, whether or not the node has it."""
    node = random.choice(_all(model, onnx.NodeProto) or [onnx.NodeProto()])
    if not onnx.defs.has(node.op_type):
        return
    if not (known := sorted(onnx.defs.get_schema(node.op_type).attributes.items())):
        return
    name, about = random.choice(known)
    own = next((x for x in node.attribute if x.name == name), None) or node.attribute.add(name=name)
    own.type = int(about.type) if random.random() < 0.9 else random.randrange(1, 9)
    if own.type == AttributeProto.INT:
        own.i = damage.wrapped(damage.number(own.i, random), np.int64)
    elif own.type == AttributeProto.FLOAT:
        own.f = damage.number(own.f, random)
    elif own.type == AttributeProto.INTS:
        _replace(own.ints, damage.numbers(own.ints or [1, 1], np.int64, random))
    elif own.type == AttributeProto.FLOATS:
        _replace(own.floats, damage.numbers(own.floats, np.float32, random))
    elif own.type == AttributeProto.STRING:
        own.s = random.choice([own.s[1:], own.s[::-1], own.s * 2, *map(str.encode, damage.NAMES)])


def _operator(model, random):
    if nodes := _all(model, onnx.NodeProto):
        node = random.choice(nodes)
        node.domain, _, node.op_type = random.choice(sorted(registry.converters())).rpartition(":")
        del node.attribute[:]


def _any_field(model, random):
    message = random.choice(list(_messages(model)))
    present = [field for field, _ in message.ListFields()]
    field = random.choice(random.choice([present, present, []]) or list(message.DESCRIPTOR.fields))
    value = getattr(message, field.name)
    names = [name for node in _all(model, onnx.NodeProto) for name in (*node.input, *node.output)]
    name = random.choice(random.choice([names, []]) or damage.NAMES)
    try:
        if isinstance(value, int | float):
            setattr(message, field.name, damage.number(value, random))
        elif isinstance(value, str):
            setattr(message, field.name, name)
        elif isinstance(value, bytes):
            setattr(message, field.name, damage.of_bytes(value or b"0", random))
        elif hasattr(value, "ListFields"):
            message.ClearField(field.name)
        elif field.message_type:
            _replace(value, damage.rearranged(value, random))
        elif field.type == field.TYPE_STRING:
            _replace(value, damage.rearranged([*value, name], random))
        else:
            _replace(value, damage.numbers(value, np.int64, random))
    except (TypeError, ValueError):  # Protobuf has no way to write it.
        message.ClearField(field.name)


def damaged(random):
    model = original(random)
    if random.random() < 0.15:
        return damage.of_bytes(model.SerializeToString(), random)
    whole = model.SerializeToString()
    while (content := model.SerializeToString()) == whole or random.random() < 0.25:
        harms = [_values, _dimensions, _attribute, _operator, _any_field]
        random.choices(harms, [5, 3, 5, 1, 3])[0](model, random)
    return content

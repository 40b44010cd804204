"""Builds small TFLite files, and runs them on LiteRT's reference kernels."""

from dataclasses import dataclass, field

import numpy as np
import pytest
import tflite_tables as schema
from flatbuffers import flexbuffers
from tflite_tables import packed

import lanewise as lw

SAME, VALID = 0, 1
RELU, RELU_N1_TO_1, RELU6, TANH = 1, 2, 3, 4


@dataclass(eq=False)
class Value:
    """A tensor of the file. With `data` it is an input, or if it `is_constant`, a constant."""

    dtype: str = "float32"
    scale: object = None
    zero: int = 0
    axis: int = 0
    data: object = None
    is_constant: bool = False
    fields: dict = field(default_factory=dict)
    """Replaces fields of the schema's tensor."""


def given(data, scale=None, zero=0, **fields):
    return Value(data.dtype.name, scale, zero, data=data, fields=fields)


def fixed(data, scale=None, zero=0, axis=0, **fields):
    """Python's integers become int32."""
    array = np.asarray(data, None if isinstance(data, np.ndarray | np.generic) else np.int32)
    return Value(array.dtype.name, scale, zero, axis, array, True, fields)


def step(name, inputs, outputs, table=None, **options):
    """An operator. `table` names its options in the schema, and an absent input is None."""
    inputs = [x if x is None or isinstance(x, Value) else fixed(x) for x in inputs]
    return name, inputs, outputs if isinstance(outputs, list) else [outputs], table, options


def _tensor(value, name, model):
    tensor = schema.TensorT()
    tensor.name, tensor.type = name, getattr(schema.TensorType, value.dtype.upper())
    tensor.shape = [] if value.data is None else list(value.data.shape)
    if value.scale is not None:
        q = tensor.quantization = schema.QuantizationParametersT()
        q.scale = np.atleast_1d(value.scale).tolist()
        q.zeroPoint, q.quantizedDimension = [value.zero] * len(q.scale), value.axis
    if value.is_constant:
        tensor.buffer = len(model.buffers)
        model.buffers.append(schema.BufferT(np.frombuffer(value.data.tobytes(), np.uint8)))
    vars(tensor).update(value.fields)
    return tensor


def model_of(*steps):
    """Its outputs are those of the last step. Tensors are named t0, t1 and so on."""
    model, graph = schema.ModelT(), schema.SubGraphT()
    model.version, model.subgraphs = 3, [graph]
    model.buffers, model.operatorCodes, graph.operators = [schema.BufferT()], [], []
    values = list(dict.fromkeys(x for s in steps for x in s[1] + s[2] if x is not None))
    graph.tensors = [_tensor(x, f"t{i}", model) for i, x in enumerate(values)]
    for name, inputs, outputs, table, options in steps:
        code, operator = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        code.version = 2 if name == "BROADCAST_TO" else 1  # It has no first version.
        if code.builtinCode == schema.BuiltinOperator.CUSTOM:
            code.customCode = name
            operator.customOptions = list(options.get("packed") or flexbuffers.Dumps(options))
        elif table:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{table}Options")
            operator.builtinOptions = getattr(schema, f"{table}OptionsT")(**options)
        operator.opcodeIndex = len(model.operatorCodes)
        operator.inputs = [-1 if x is None else values.index(x) for x in inputs]
        operator.outputs = graph.outputs = [values.index(x) for x in outputs]
        model.operatorCodes.append(code)
        graph.operators.append(operator)
    feeds = {i: x.data for i, x in enumerate(values) if x.data is not None and not x.is_constant}
    graph.inputs = list(feeds)
    return model, {f"t{i}": x for i, x in feeds.items()}


def loaded(content, folder, device="cpu"):
    (path := folder / "model.tflite").write_bytes(content)
    return lw.load(path, device)


def interpreted(content, inputs, kernels="BUILTIN_REF"):
    """LiteRT after a run. With the reference kernels, every tensor is still there."""
    litert = pytest.importorskip("ai_edge_litert.interpreter")
    interpreter = litert.Interpreter(
        model_content=content,
        experimental_op_resolver_type=litert.OpResolverType[kernels],
        experimental_preserve_all_tensors=kernels == "BUILTIN_REF",
    )
    places = [x["index"] for x in interpreter.get_input_details()]
    for place, x in zip(places, inputs):
        interpreter.resize_tensor_input(place, x.shape)
    interpreter.allocate_tensors()
    for place, x in zip(places, inputs):
        interpreter.set_tensor(place, x)
    interpreter.invoke()
    return interpreter


def assert_close(ours, theirs, steps, what=""):
    """Floats agree within 1e-4 of their norm, and integers within `steps`."""
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), what
    gap = ours.astype(np.float64) - theirs
    if ours.dtype.kind == "f":
        assert np.linalg.norm(gap) <= 1e-4 * np.linalg.norm(np.float64(theirs)) < np.inf, what
    else:
        assert np.abs(gap).max(initial=0) <= steps, what


def assert_agrees(ours, content, feeds, **how):
    """Quantized results may differ by one step, and plain integers not at all."""
    interpreter, results = interpreted(content, feeds.values(), **how), ours.run(feeds)
    for result, about in zip(results.values(), interpreter.get_output_details(), strict=True):
        steps = int(about["quantization"][0] != 0)
        assert_close(result, interpreter.get_tensor(about["index"]), steps, about["name"])


def check(steps, folder, device="cpu", **how):
    model, feeds = model_of(*steps)
    content = packed(model)
    assert_agrees(loaded(content, folder, device), content, feeds, **how)

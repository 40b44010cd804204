"""Whole ONNX networks, against ONNX Runtime."""

import math
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx_runtime_oracle import assert_agrees, assert_alike, expected, node, saved
from PIL import Image
from support.shared_data import shared_file

import lanewise as lw


def test_a_detector_finds_the_astronauts_face():
    photo = Image.open(shared_file("photos/astronaut.png")).convert("RGB")
    pixels = (np.float32(photo.resize((320, 240))).transpose(2, 0, 1)[None] - 127) / 128
    _, found = assert_agrees(shared_file("models/version-RFB-320.onnx"), {"input": pixels})
    best = found["scores"][0, :, 1].argmax()
    assert found["scores"][0, best, 1] > 0.99
    np.testing.assert_allclose(
        found["boxes"][0, best] * (photo.size * 2), [180, 62, 268, 174], atol=8
    )


def with_random_weights(name, rng):
    """One of the onnx package's topologies, whose weights are each a ConstantOfShape."""
    model = onnx.load(Path(onnx.__file__).parent / f"backend/test/data/light/light_{name}.onnx")
    graph = model.graph
    shapes = {x.name: numpy_helper.to_array(x) for x in graph.initializer}
    for filler in [x for x in graph.node if x.op_type == "ConstantOfShape"]:
        shape = shapes[filler.input[0]].tolist()
        weights = rng.random(shape, np.float32)
        if math.prod(shape) == max(shape):  # Biases, gains and variances.
            weights = weights / 2 + 0.25
        else:
            weights = (weights - 0.5) * (24 * shape[shape[0] == 1] / math.prod(shape)) ** 0.5
        graph.initializer.append(numpy_helper.from_array(weights, filler.output[0]))
        graph.node.remove(filler)
    if graph.node[-1].op_type == "Softmax":  # It may leave nothing but one 1 to compare.
        graph.output.append(onnx.helper.make_empty_tensor_value_info(graph.node[-1].input[0]))
    model.ir_version = 4
    return model


@pytest.mark.parametrize("name", ["squeezenet", "shufflenet", "inception_v1"])
def test_a_classic_topology(name, tmp_path, rng):
    onnx.save(with_random_weights(name, rng), path := tmp_path / "model.onnx")
    [(source, info)] = lw.load(path).inputs.items()
    assert_agrees(path, {source: rng.standard_normal(info.shape, np.float32)})


def small_network(folder, rng, inputs):
    nodes = [
        node("Conv", "x w1 b1", "a", pads=[1] * 4),
        node("Relu", "a", "b"),
        node("Conv", "b w2 b2", "c", pads=[1] * 4, group=8),
        node("Add", "b c", "d"),
        node("Sigmoid", "d", "e"),
        node("Mul", "d e", "f"),
        node("MaxPool", "f", "g", kernel_shape=[2, 2], strides=[2, 2]),
        node("AveragePool", "c", "h", kernel_shape=[2, 2], strides=[2, 2]),
        node("Concat", "g h", "i", axis=1),
        node("GlobalAveragePool", "i", "j"),
        node("Flatten", "j", "k"),
        node("Gemm", "k w3 b3", "l", transB=1),
        node("MatMul", "l w4", "m"),
        node("Softmax", "m", "y"),
    ]
    shapes = {"w1": (8, 3, 3, 3), "w2": (8, 1, 3, 3), "w3": (12, 16), "w4": (12, 5)}
    shapes |= {"b1": 8, "b2": 8, "b3": 12}
    weights = {name: rng.standard_normal(shape, np.float32) / 4 for name, shape in shapes.items()}
    path = saved(folder, nodes, inputs, weights, opset=17)
    onnx.save(onnx.shape_inference.infer_shapes(onnx.load(path)), path)
    return path


def quantized_network(form, folder, rng, inputs):
    tools = pytest.importorskip("onnxruntime.quantization")
    source, path, samples = small_network(folder, rng, inputs), folder / "int8.onnx", iter([inputs])

    class Samples(tools.CalibrationDataReader):
        def get_next(self):
            return next(samples, None)

    if form == "dynamic":
        tools.quantize_dynamic(source, path)
    else:
        options = {"per_channel": True, "activation_type": tools.QuantType.QUInt8}
        tools.quantize_static(source, path, Samples(), tools.QuantFormat[form], **options)
    return onnx.load(path)


@pytest.mark.parametrize("form", ["QOperator", "QDQ", "dynamic"])
def test_each_quantized_layer_is_within_a_step(form, tmp_path, rng):
    """Each layer reads the bytes that ONNX Runtime made, so that no difference can grow."""
    inputs = {"x": rng.standard_normal((2, 3, 10, 12), np.float32)}
    graph = quantized_network(form, tmp_path, rng, inputs).graph
    nodes, constants = (
        list(graph.node),
        {x.name: numpy_helper.to_array(x) for x in graph.initializer},
    )
    names = [name for x in nodes for name in x.output]
    values = expected(saved(tmp_path, nodes, inputs, constants, names, 17), inputs)
    cuts = [name for name, x in values.items() if x.itemsize == 1 and x.ndim]
    assert len(cuts) >= 4
    for each in nodes:
        each.input[:] = [f"given {name}" if name in cuts else name for name in each.input]
    given = inputs | {f"given {name}": values[name] for name in cuts}
    outputs = lw.load(saved(tmp_path, nodes, given, constants, [*cuts, "y"], 17)).run(given)
    for name, got in outputs.items():
        assert_alike(got, values[name], name)

"""Tiny models in files, for the command line."""

import json

import numpy as np
import onnx
from onnx import helper
from safetensors.numpy import save_file


def save(path, nodes, inputs, outputs, **constants):
    """`nodes` are (operator, inputs, output), and `inputs` maps names to shapes of float32."""
    graph = helper.make_graph(
        [helper.make_node(kind, given, [made]) for kind, given, made in nodes],
        "graph",
        [helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, s) for x, s in inputs.items()],
        [helper.make_empty_tensor_value_info(x) for x in outputs],
        [onnx.numpy_helper.from_array(x, name) for name, x in constants.items()],
    )
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return str(path)


def save_network(path, rng, name="input", side=12):
    nodes = [("Conv", [name, "w"], "a"), ("Relu", ["a"], "b"), ("GlobalAveragePool", ["b"], "y")]
    weights = rng.standard_normal((16, 3, 3, 3), "float32")
    return save(path, nodes, {name: ["batch", 3, side, side]}, ["y"], w=weights), weights


def colour_resnet(folder):
    """Write a ResNet without blocks, whose logits are a photo's mean colours above grey."""
    stem, ones = "resnet.embedder.embedder", np.ones(3, np.float32)
    weights = {
        f"{stem}.convolution.weight": np.diag(ones).reshape(3, 3, 1, 1),
        f"{stem}.normalization.running_mean": 0 * ones,
        f"{stem}.normalization.running_var": ones,
        f"{stem}.normalization.weight": ones,
        f"{stem}.normalization.bias": 0 * ones,
        "classifier.1.weight": np.eye(6, 3, dtype=np.float32),
        "classifier.1.bias": np.zeros(6, np.float32),
    }
    save_file(weights, folder / "model.safetensors")
    labels = {"0": "red", "1": "green\x1b[2J", "2": "blue"}
    (folder / "config.json").write_text(json.dumps({"id2label": labels}))
    return str(folder)

"""Small ONNX models, and what ONNX Runtime makes of them."""

import numpy as np
import pytest
from onnx import helper, numpy_helper

import lanewise as lw


def node(kind, inputs, outputs="y", **attributes):
    """Names are separated by spaces, and "-" is an input that is left out."""
    domain, _, kind = kind.rpartition(":")
    inputs = [name.strip("-") for name in inputs.split()]
    return helper.make_node(kind, inputs, outputs.split(), domain=domain, **attributes)


def saved(folder, nodes, inputs, constants=None, outputs=None, opset=19):
    """The path of a model with free dimensions. Its outputs are by default the last node's."""
    described = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(x.dtype), [None] * x.ndim
        )
        for name, x in inputs.items()
    ]
    results = [helper.make_empty_tensor_value_info(name) for name in outputs or nodes[-1].output]
    tensors = [
        numpy_helper.from_array(np.asarray(x), name) for name, x in (constants or {}).items()
    ]
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(nodes, "test", described, results, tensors)
    path = folder / "model.onnx"
    path.write_bytes(
        helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()
    )
    return path


def session_of(model):
    """Of a path or of bytes. It runs operator by operator, with exact products of bytes."""
    runtime = pytest.importorskip("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.x64quantprecision", "1")
    return runtime.InferenceSession(model, options)


def expected(path, inputs):
    session = session_of(path)
    return dict(zip([x.name for x in session.get_outputs()], session.run(None, inputs)))


def assert_alike(got, want, name=""):
    """Floats agree within 1e-4 in L2, bytes within a step, and other integers exactly."""
    assert (got.shape, got.dtype) == (want.shape, want.dtype), name
    gaps = got.astype("f8") - want
    if want.dtype.kind == "f":
        assert np.linalg.norm(gaps) <= 1e-4 * np.linalg.norm(want.astype("f8")), name
    else:
        assert np.abs(gaps).max(initial=0) <= (want.itemsize == 1), name


def assert_agrees(path, *feeds, device="cpu"):
    """Return the model, and its outputs for the last of the `feeds`."""
    model = lw.load(path, device=device)
    for inputs in feeds:
        outputs = model.run(inputs)
        for name, want in expected(path, inputs).items():
            assert_alike(outputs[name], want, name)
    return model, outputs

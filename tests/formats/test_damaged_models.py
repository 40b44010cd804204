"""A short run of the fuzzer of model files, and the faults that it has found."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_texts import ints, untyped
from tflite_cases import f32
from tflite_files import Value, loaded, model_of, packed, step

import lanewise as lw
from lanewise import onnx_backend


def test_damaged_files_end_in_our_error_or_a_run():
    done = subprocess.run(
        [sys.executable, Path(__file__).parents[1] / "fuzz_models.py", "--files=60"],
        stdout=subprocess.PIPE,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    assert all(x in done.stdout for x in (" ran", "refused at load", "refused at its run"))


def run(model):
    return onnx_backend.run_model(model, np.ones((2, 3, 4), np.float32))


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = Flatten <axis = 1.0> (x)", "the attribute axis of another type"),
        ("y = MaxPool <kernel_shape = [2.0]> (x)", "the attribute kernel_shape of another type"),
        ("y, z = Split <num_outputs = 4000000000> (x)", "the node's 2 outputs"),
        (ints("s", 1, 1, 1) + "y, z = Split <axis = 1> (x, s)", "each of 2 outputs"),
    ],
)
def test_a_node_that_contradicts_its_operator(nodes, message):
    with pytest.raises(lw.Error, match=message):
        run(untyped(nodes, 18))


def test_boxes_of_integers():
    nodes = "b = Cast <to = 5> (x) s = Transpose <perm = [0, 2, 1]> (x)"
    with pytest.raises(lw.Error, match="`boxes` has type int16"):
        run(untyped(f"{nodes} y = NonMaxSuppression (b, s)", 18))


def test_an_output_without_a_name():
    model = untyped("y = Neg (x)", 18)
    model.graph.output[0].name = ""
    with pytest.raises(lw.Error, match="nothing makes the output ''"):
        run(model)


def test_a_name_that_is_no_text():
    content = untyped("yy = Neg (x)", 18).SerializeToString().replace(b"yy", b"\xff\xfe")
    with pytest.raises(lw.Error, match="not UTF-8"):
        run(onnx.ModelProto.FromString(content))


def test_a_constant_with_a_negative_extent():
    """NumPy would take -1 for "the rest"."""
    model = untyped("w = Constant <value = float[4] {1, 2, 3, 4}> () y = Add (x, w)", 18)
    model.graph.node[0].attribute[0].t.dims[0] = -1
    with pytest.raises(lw.Error, match="its shape is"):
        run(model)


@pytest.mark.parametrize("places", [[0, -1], [0, 1, 2]])
def test_sparse_indices_that_do_not_fit(places):
    """NumPy would count from the end, or repeat the values."""
    model = untyped("y = Add (x, w)", 18)
    parts = np.float32([1, 2]), np.int64(places)
    tensors = (onnx.numpy_helper.from_array(x, "w") for x in parts)
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(*tensors, [4]))
    with pytest.raises(lw.Error, match="do not fit"):
        run(model)


def test_more_parts_to_unpack_than_outputs(tmp_path):
    model, feeds = model_of(step("UNPACK", [f32(100_000)], [Value(), Value()], "Unpack"))
    with pytest.raises(lw.Error, match="2 parts along axis 0"):
        loaded(packed(model), tmp_path).run(feeds)


def test_custom_options_that_are_no_numbers(tmp_path):
    detect = step("TFLite_Detection_PostProcess", [f32(1)] * 3, Value(), max_detections=[[1]])
    with pytest.raises(lw.Error, match="max_detections is no number"):
        loaded(packed(model_of(detect)[0]), tmp_path)

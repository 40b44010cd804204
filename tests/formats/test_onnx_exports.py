"""What exporters, converters and quantizers leave in files, and ONNX's own cases lack."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx_runtime_oracle import assert_agrees, assert_alike, expected, node, saved

import lanewise as lw
from lanewise import onnx_backend
from lanewise.schedules.plan import Plan


def test_nodes_in_any_order(tmp_path, rng):
    result = helper.make_tensor_value_info("inner", TensorProto.FLOAT, None)
    branch = helper.make_graph(
        [node("Abs", "t", "inner"), node("Neg", "b", "t")], "g", [], [result]
    )
    nodes = [
        node("Add", "a c", "y"),
        node("If", "yes", "c", then_branch=branch, else_branch=branch),
        node("Sin", "a", "b"),
        node("Relu", "x", "a"),
    ]
    x = rng.standard_normal((2, 3), np.float32)
    [y] = lw.load(saved(tmp_path, nodes, {"x": x}, {"yes": True}, ["y"])).run({"x": x}).values()
    np.testing.assert_allclose(y, x.clip(0) + abs(np.sin(x.clip(0))), 1e-6)


def test_a_cycle_is_refused(tmp_path):
    nodes = [node("Add", "x y", "a"), node("Relu", "a", "y")]
    with pytest.raises(lw.Error, match="reads 'y', which nothing before it makes"):
        lw.load(saved(tmp_path, nodes, {"x": np.zeros(2, np.float32)}))


@pytest.mark.parametrize("position", [1, -1])
@pytest.mark.parametrize(
    "inputs, keepdims", [("x", 0), ("x", 1), ("x three", 1), ("x sizes", 1)], ids=str
)
def test_a_part_of_a_split(inputs, keepdims, position, tmp_path, rng):
    nodes = [
        node("Shape", "x", "width", start=1),
        node("Sub", "width three", "rest"),
        node("Concat", "one rest two", "sizes", axis=0),
        node("SplitToSequence", inputs, "parts", axis=-1, keepdims=keepdims),
        node("SequenceAt", "parts position"),
    ]
    feeds = [{"x": rng.standard_normal((2, width), np.float32)} for width in (7, 9, 11)]
    constants = {"one": [1], "two": [2], "three": 3, "position": position}
    assert_agrees(saved(tmp_path, nodes, feeds[0], constants), *feeds)


def test_a_part_that_a_split_lacks(tmp_path):
    nodes = [node("SplitToSequence", "x two", "parts"), node("SequenceAt", "parts two")]
    feed = {"x": np.zeros(4, np.float32)}
    with pytest.raises(lw.Error, match="`position` is 2; expected that of one of 2 parts"):
        lw.load(saved(tmp_path, nodes, feed, {"two": 2})).run(feed)


@pytest.mark.parametrize("scales", [(2,), (2, 20)], ids=["each direction", "each cell"])
def test_an_lstm_with_byte_weights(scales, tmp_path, rng):
    """It is the float LSTM on the real weights, and near to ONNX Runtime's rounded one."""
    feed = {"x": rng.standard_normal((4, 2, 6), np.float32)}
    stored = {"b": rng.standard_normal((2, 40), np.float32)}
    real = dict(stored)
    for name, depth in ("w", 6), ("r", 5):
        steps = rng.integers(0, 256, (2, depth, 20), np.uint8)
        scale, zero = np.float32(rng.uniform(2e-3, 4e-3, scales)), np.full(scales, 120, np.uint8)
        stored |= {name: steps, f"{name}s": scale, f"{name}z": zero}
        real[name] = ((np.float32(steps) - 120) * scale.reshape(2, 1, -1)).transpose(0, 2, 1)
    how = {"direction": "bidirectional", "hidden_size": 5}
    want = expected(saved(tmp_path, [node("LSTM", "x w r b", **how)], feed, real), feed)["y"]
    lstm = node("com.microsoft:DynamicQuantizeLSTM", "x w r b - - - - ws wz rs rz", **how)
    path = saved(tmp_path, [lstm], feed, stored)
    got = lw.load(path).run(feed)["y"]
    np.testing.assert_allclose(got, want, atol=1e-5)
    np.testing.assert_allclose(got, expected(path, feed)["y"], atol=0.02)


def test_every_limit_is_named_at_load(tmp_path):
    nodes = [
        node("RNN", "x x x", "a", activations=["Swish"]),
        node("com.microsoft:Attention", "x x x - x", "b", num_heads=1),
        node("com.microsoft:MultiHeadAttention", "x x x", "c keys values", num_heads=1),
        node("SplitToSequence", "x", "parts"),
        node("SequenceLength", "parts"),
    ]
    reasons = "activation Swish.*the input past.*a cache of keys.*SplitToSequence; SequenceLength"
    with pytest.raises(lw.Error, match=reasons):
        lw.load(saved(tmp_path, nodes, {"x": np.zeros((1, 1, 1), np.float32)}))


def test_a_deformable_convolution(tmp_path, rng):
    def normal(*shape):
        return rng.standard_normal(shape, np.float32)

    how = {"group": 2, "offset_group": 3, "strides": [2, 1], "dilations": [1, 2]}
    nodes = [node("DeformConv", "x w offset b mask", pads=[1, 0, 1, 2], **how)]
    feeds = [
        {"x": normal(n, 6, 2 * h, w), "offset": normal(n, 36, h, w), "mask": normal(n, 18, h, w)}
        for n, h, w in [(2, 3, 5), (1, 4, 7)]
    ]
    constants = {"w": normal(4, 3, 3, 2), "b": normal(4)}
    assert_agrees(saved(tmp_path, nodes, feeds[0], constants), *feeds)


def test_the_backend_takes_repeated_names_and_dicts(tmp_path):
    x = np.float32([1, -2])
    for kind, inputs in ("x x", [x, x]), ("x z", {"z": x, "x": x}):
        assert onnx_backend.run_node(node("Add", kind), inputs)[0].tolist() == [2, -4]
    path = saved(tmp_path, [node("Neg", "x")], {"x": x}, outputs=["y", "y"])
    assert [y.tolist() for y in onnx_backend.run_model(onnx.load(path), x)] == [[-1, 2]] * 2
    with pytest.raises(lw.ValidationError, match="expected a ModelProto"):
        onnx_backend.prepare(path)


def test_another_batch_packs_no_recurrent_weights_again(tmp_path, rng, monkeypatch):
    """Five cells are padded to a whole block, and a batch of 1 is traced apart."""
    nodes = [
        node("Shape", "x", "batch", start=1, end=2),
        node("Concat", "one batch five", "shape", axis=0),
        node("Expand", "state shape", "h"),
        node("LSTM", "x w r - - h", hidden_size=5),
    ]
    shapes = {"w": (1, 20, 3), "r": (1, 20, 5), "state": (1, 1, 5)}
    constants = {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    first, second = ({"x": rng.standard_normal((4, n, 3), np.float32)} for n in (2, 1))
    path = saved(tmp_path, nodes, first, constants | {"one": [1], "five": [5]})
    model, sizes, original = assert_agrees(path, first)[0], [], Plan.computed_now

    def counted(plan, shape, *rest):
        sizes.append(np.prod(shape))
        return original(plan, shape, *rest)

    monkeypatch.setattr(Plan, "computed_now", counted)
    assert_alike(model.run(second)["y"], expected(path, second)["y"])
    assert max(sizes, default=0) < constants["w"].size

"""What ONNX's own cases leave out, against ONNX Runtime: constant weights, old opsets, options."""

import numpy as np
import pytest
from onnx_runtime_oracle import assert_agrees, expected, node, saved

f32, u8, i8 = np.float32, np.uint8, np.int8
MS = "com.microsoft:"


def drawn(rng, description):
    """A tuple is the shape of random floats, or has a type of integers before that."""
    if not isinstance(description, tuple):
        return np.asarray(description)
    if description and isinstance(description[0], type):
        dtype, *shape = description
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    return (rng.standard_normal(description) / 2).astype(f32)


def layer(kind, x, *constants, outputs="y", version=19, data=(), **attributes):
    """One operator. Its first input, and those listed as `data`, come with each run."""
    return pytest.param(
        kind, [x, *constants], {0, *data}, outputs, version, attributes, id=kind.removeprefix(MS)
    )


def check(folder, rng, kind, given, data, outputs, opset, attributes, device="cpu"):
    names = ["-" if x is None else f"x{i}" for i, x in enumerate(given)]
    arrays = {name: drawn(rng, x) for name, x in zip(names, given) if x is not None}
    inputs = {names[i]: arrays.pop(names[i]) for i in data}
    nodes = [node(kind, " ".join(names), outputs, **attributes)]
    assert_agrees(saved(folder, nodes, inputs, arrays, opset=opset), inputs, device=device)


IMAGE, BYTES = (2, 4, 7, 9), (u8, 2, 4, 7, 9)
IN, OUT, LENGTHS = (f32(0.02), u8(120)), (f32(0.03), u8(100)), np.int32([5, 2, 4])
FILTERS = (i8, 6, 4, 3, 3), f32([1, 2, 3, 1, 2, 3]) / 2000, i8([0] * 6)
BOTH = {"direction": "bidirectional", "hidden_size": 20}

ON_BOTH_DEVICES = [
    layer("LSTM", (5, 3, 6), (2, 80, 6), (2, 80, 20), (2, 160), LENGTHS, (2, 3, 20), (2, 3, 20),
          (2, 60), outputs="y h c", data=[4], **BOTH),
    layer("GRU", (5, 3, 6), (2, 60, 6), (2, 60, 20), (2, 120), LENGTHS, outputs="y h", **BOTH),
    layer("ConvInteger", BYTES, (i8, 6, 2, 3, 3), u8(131), i8(3),
          data=[2], group=2, pads=[1, 0, 2, 1]),
    layer("RoiAlign", IMAGE, f32([[-3, -4, 5, 4], [1, 2, 8, 6]]), [1, 0],
          mode="max", output_width=3),
]  # fmt: skip

ON_THE_CPU = [
    layer("Conv", (2, 4, 11), (6, 2, 3), (6,), group=2, pads=[2, 1], dilations=[2]),
    layer("Conv", IMAGE, (3, 4, 2, 4), auto_pad="SAME_LOWER", strides=[2, 2]),
    layer("ConvTranspose", IMAGE, (4, 3, 4, 3), (3,),
          strides=[2, 3], pads=[1, 0, 1, 1], output_padding=[1, 2]),
    layer("ConvTranspose", IMAGE, (4, 1, 4, 2), (4,), strides=[2, 3], pads=[1, 2, 4, 0], group=4),
    layer("ConvTranspose", IMAGE, (4, 3, 3, 3), strides=[2, 2], auto_pad="SAME_LOWER"),
    layer("MaxPool", IMAGE, outputs="y at",
          kernel_shape=[2, 3], dilations=[2, 2], pads=[1, 1, 0, 1], storage_order=1),
    layer("AveragePool", IMAGE,
          kernel_shape=[3, 2], dilations=[2, 3], pads=[1, 1, 2, 1], strides=[2, 2], ceil_mode=1),
    layer("AveragePool", IMAGE,
          kernel_shape=[2, 2], pads=[0] * 4, strides=[2, 2], ceil_mode=1, count_include_pad=1),
    layer("LpPool", (2, 3, 10), kernel_shape=[3], strides=[2], ceil_mode=1, p=3),
    layer("GlobalLpPool", IMAGE),
    layer("Gemm", (5, 3), (4, 5), (1, 4), transA=1, transB=1),
    layer("MatMul", (np.int32, 2, 3, 5), (np.int32, 5, 4)),
    layer("Softmax", IMAGE, version=11),
    layer("BatchNormalization", (3, 4, 2), (4, 2), (4, 2), (4, 2), np.full((4, 2), 2, f32),
          version=7, spatial=0),
    layer("Upsample", IMAGE, version=7, scales=[1.0, 1.0, 2.0, 1.5]),
    layer("Upsample", IMAGE, f32([1, 1, 2, 3]), version=9, mode="linear"),
    layer("Resize", (1, 2, 10, 9), f32([1, 1, 0.7, 0.4]), version=10),
    layer("Resize", IMAGE, f32([]), f32([]), [2, 4, 10, 6],
          version=11, coordinate_transformation_mode="tf_half_pixel_for_nn"),
    layer("Resize", (2, 7, 9, 3), None, f32([1, 2, 0.6, 1]), mode="linear", antialias=1),
    layer("Resize", (1, 2, 3, 4, 5), None, f32([1, 1, 2, 1.5, 2]), mode="linear"),
    layer("RNN", (5, 3, 6), (2, 20, 6), (2, 20, 20), activations=["LeakyRelu", "HardSigmoid"],
          activation_alpha=[0.3, 0.4], activation_beta=[0.1, 0.1], clip=1.0, **BOTH),
    layer("GRU", (5, 3, 6), (1, 48, 6), (1, 48, 16), (1, 96),
          hidden_size=16, linear_before_reset=1, direction="reverse"),
    layer("LSTM", (5, 3, 6), (1, 16, 6), (1, 16, 4), hidden_size=4, input_forget=1, clip=0.5),
    layer("MaxRoiPool", IMAGE, f32([[1, 1, 2, 8, 6]]), pooled_shape=[2, 3]),
    layer("QuantizeLinear", IMAGE, f32([0.1, 0.2, 0.01, 1]), i8([1, 2, 3, 4])),
    layer("DequantizeLinear", BYTES, f32([0.1, 0, 0.01, 1]), u8([1, 2, 3, 4])),
    layer("MatMulInteger", (u8, 2, 5, 9), (i8, 9, 3), u8(77), i8([1, -2, 3]), data=[2]),
    layer("MatMulInteger", (u8, 2, 5, 9), (u8, 2, 9, 3), u8(77), u8(9), data=[1, 2, 3]),
    layer("QLinearConv", BYTES, *IN, *FILTERS, *OUT, np.int32([900, -900] * 3), pads=[1] * 4),
    layer("QLinearConv", BYTES, *IN, *FILTERS, *OUT, np.int32([900, -900] * 3),
          pads=[1] * 4, data=[1, 2]),
    layer("QLinearMatMul", (u8, 2, 5, 9), *IN, (i8, 9, 6), *FILTERS[1:], *OUT),
    layer(MS + "QGemm", (u8, 5, 9), *IN, (i8, 6, 9), *FILTERS[1:], np.int32([900] * 6),
          transB=1, alpha=0.5),
    layer(MS + "QLinearMul", BYTES, *IN, (u8, 4, 1, 1), *IN, *OUT),
    layer(MS + "QLinearLeakyRelu", BYTES, *IN, *OUT, alpha=0.2),
    layer(MS + "QLinearSoftmax", (u8, 3, 4, 2), *IN, f32(1 / 256), u8(0), axis=1, opset=13),
    layer(MS + "QLinearSoftmax", (u8, 3, 4, 2), *IN, f32(1 / 256), u8(0), axis=1, opset=11),
    layer(MS + "QLinearAveragePool", BYTES, *IN, *OUT, kernel_shape=[2, 2], channels_last=1),
    layer(MS + "QLinearWhere", [True, False, True], (u8, 2, 3), *IN, (u8, 2, 3), *OUT, *OUT),
    layer(MS + "DynamicQuantizeMatMul", (2, 5, 9), (i8, 9, 6), *FILTERS[1:], (6,)),
    layer(MS + "BiasGelu", (3, 8), (8,)),
    layer(MS + "FastGelu", (3, 8), (8,)),
    layer(MS + "QuickGelu", (3, 8), alpha=1.5),
    layer(MS + "SkipLayerNormalization", (2, 3, 8), (2, 3, 8), (8,), (8,), (8,)),
    layer(MS + "EmbedLayerNormalization", np.int32([[3, 1, 2]]), np.int32([[0, 1, 1]]), (4, 8),
          (5, 8), (2, 8), (8,), (8,), np.int32([[1, 1, 0]]), outputs="y lengths"),
    layer(MS + "Attention", (3, 5, 8), (8, 24), (24,), LENGTHS, num_heads=2),
    layer(MS + "Attention", (1, 3, 8), (8, 24), (24,), np.int32([[1, 0, 1]]),
          num_heads=2, unidirectional=1),
    layer(MS + "SkipSimplifiedLayerNormalization", (2, 3, 8), (2, 3, 8), (8,), (8,)),
    layer(MS + "Attention", (3, 5, 8), (8, 24), (24,), LENGTHS, None, (1, 2, 5, 5), num_heads=2),
    layer(MS + "QAttention", (u8, 3, 5, 8), (u8, 8, 24), (24,), f32(0.01), f32(0.01), LENGTHS,
          u8(120), u8(130), num_heads=2),
    layer(MS + "MultiHeadAttention", (3, 4, 8), (3, 5, 8), (3, 5, 6), (22,), LENGTHS, (3, 2, 4, 5),
          num_heads=2),
    layer(MS + "MultiHeadAttention", (2, 4, 8), (2, 4, 8), (2, 4, 8), num_heads=2,
          unidirectional=1),
    layer(MS + "MultiHeadAttention", (2, 3, 8), (2, 2, 5, 4), (2, 2, 5, 4), (24,), num_heads=2),
    layer(MS + "MatMulNBits", (2, 3, 40), (u8, 5, 3, 8), (5, 3), (u8, 5, 2), None, (5,),
          K=40, N=5, block_size=16),
    layer(MS + "MatMulNBits", (3, 64), (u8, 4, 2, 16), (4, 2), K=64, N=4, block_size=32),
    layer(MS + "FusedConv", IMAGE, (3, 4, 3, 3), (3,), (2, 3, 5, 7),
          activation="Clip", activation_params=[0.0, 1.0]),
    layer(MS + "FusedGemm", (3, 5), (5, 4), (4,), activation="LeakyRelu", activation_alpha=0.1),
    layer(MS + "FusedMatMul", (2, 3, 5), (2, 4, 5), transB=1, alpha=0.5),
]  # fmt: skip

NAMES = "kind, given, data, outputs, opset, attributes"


@pytest.mark.cross_section
@pytest.mark.parametrize(NAMES, ON_BOTH_DEVICES)
def test_a_kernel(kind, given, data, outputs, opset, attributes, tmp_path, rng, device):
    check(tmp_path, rng, kind, given, data, outputs, opset, attributes, device)


@pytest.mark.parametrize(NAMES, ON_THE_CPU)
def test_a_layer(kind, given, data, outputs, opset, attributes, tmp_path, rng):
    check(tmp_path, rng, kind, given, data, outputs, opset, attributes)


@pytest.fixture
def traces(monkeypatch):
    """The steps of each segment that has been traced."""
    from lanewise.formats.evaluation import Evaluator

    found, evaluate = [], Evaluator.__call__

    def counting(self, steps, *others):
        found.append(steps)
        return evaluate(self, steps, *others)

    monkeypatch.setattr(Evaluator, "__call__", counting)
    return found


@pytest.mark.parametrize("mode, scale", [("nearest", 2), ("linear", 2), ("cubic", 0.7)])
def test_resizing_keeps_sizes_free(mode, scale, tmp_path, rng, traces):
    feeds = [{"x": drawn(rng, shape)} for shape in [(2, 3, 14, 25), (3, 3, 30, 20)]]
    nodes, scales = [node("Resize", "x - scales", mode=mode)], f32([1, 1, scale, scale])
    assert_agrees(saved(tmp_path, nodes, feeds[0], {"scales": scales}), *feeds)
    assert len(traces) == 1


def test_a_sequence_of_any_length_takes_one_trace(tmp_path, rng, traces):
    feeds = [{"x": drawn(rng, shape)} for shape in [(4, 2, 6), (9, 3, 6)]]
    weights = {"w": drawn(rng, (2, 80, 6)), "r": drawn(rng, (2, 80, 20))}
    assert_agrees(saved(tmp_path, [node("LSTM", "x w r", **BOTH)], feeds[0], weights), *feeds)
    assert len(traces) == 1


def test_dynamic_zero_points_take_one_trace(tmp_path, rng, traces):
    feeds = [{"x": drawn(rng, (rows, 9)) + rows / 8} for rows in (2, 3, 5)]
    nodes = [node("DynamicQuantizeLinear", "x", "q scale zero"), node("MatMulInteger", "q w zero")]
    assert_agrees(saved(tmp_path, nodes, feeds[0], {"w": drawn(rng, (i8, 9, 6))}), *feeds)
    assert len(traces) == 1


def test_a_detector_goes_on_after_suppression(tmp_path, rng):
    nodes = [
        node("Conv", "x w", "maps", pads=[1] * 4),
        node("Reshape", "maps rows", "table"),
        node("Split", "table parts", "offsets logits", axis=1),
        node("Sigmoid", "logits", "scores"),
        node("Transpose", "offsets", "moves", perm=[0, 2, 1]),
        node("Add", "moves anchors", "boxes"),
        node("NonMaxSuppression", "boxes scores most overlap least", "kept"),
        node("Gather", "kept image_and_box", "places", axis=1),
        node("GatherND", "boxes places", "found"),
        node("GatherND", "scores kept", "confidence"),
        node("Mul", "found overlap", "scaled"),
    ]
    corners = rng.uniform(0, 10, (30, 2))
    constants = {
        "w": drawn(rng, (7, 3, 3, 3)),
        "rows": [0, 7, 30],
        "parts": [4, 3],
        "anchors": f32(np.hstack([corners, corners + 4])),
        "most": [6],
        "overlap": f32([0.3]),
        "least": f32([0.6]),
        "image_and_box": [0, 2],
    }
    feeds = [{"x": drawn(rng, (2, 3, 5, 6)) * gain} for gain in (1, 0.2, 0)]
    path = saved(tmp_path, nodes, feeds[0], constants, ["kept", "confidence", "scaled"])
    counts = [len(expected(path, inputs)["kept"]) for inputs in feeds]
    assert counts[0] > counts[1] > counts[2] == 0
    assert_agrees(path, *feeds)

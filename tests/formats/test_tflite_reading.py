"""What a TFLite file may hold beside its operators, and what we make of several together."""

import numpy as np
import pytest
from tflite_cases import ONE, f32, floats, i32, integers, layer, like, q8
from tflite_files import (
    RELU6,
    VALID,
    Value,
    assert_agrees,
    assert_close,
    check,
    fixed,
    given,
    interpreted,
    loaded,
    model_of,
    packed,
    schema,
    step,
)

import lanewise as lw
from lanewise.formats import read


def dense(x, weights, y=None):
    return step("FULLY_CONNECTED", [x, weights, None], y or Value(), "FullyConnected")


def test_float16_weights(tmp_path, device):
    halves, weights = fixed(floats(40, 50).astype("float16")), Value(fields={"shape": [40, 50]})
    check([step("DEQUANTIZE", [halves], weights), dense(f32(3, 50), weights)], tmp_path, device)


@pytest.mark.parametrize(
    ("scale", "called"), [(0.01, "INT8"), (np.linspace(0.01, 0.02, 5), "INT8"), (0.01, "UINT8")]
)
def test_int8_weights_with_float_activations(scale, called, tmp_path, device):
    x, steps = f32(3, 12), integers(5, 12, dtype="int8", low=-127)
    weights = fixed(steps, scale, type=getattr(schema.TensorType, called))
    model, feeds = model_of(dense(x, weights))
    [y] = loaded(packed(model), tmp_path, device).run(feeds).values()
    assert_close(y, np.float32(np.float64(x.data) @ weights.data.T * scale), 0)
    # LiteRT rounds the activations to 8 bits.
    theirs = interpreted(packed(model), feeds.values()).get_tensor(2)
    assert np.linalg.norm(y - theirs) < 0.02 * np.linalg.norm(theirs)


def test_int4_weights(tmp_path):
    nibbles = np.append(integers(3 * 27, dtype="int8", low=-8, high=7), np.int8(0)) & 15
    data = nibbles[::2] | nibbles[1::2] << 4
    weights = fixed(data, [0.1] * 3, type=schema.TensorType.INT4, shape=[3, 3, 3, 3])
    inputs = [q8(1, 5, 5, 3), weights, fixed([1, 2, 3], [0.003] * 3)]
    check([step("CONV_2D", inputs, Value("int8", 0.1), "Conv2D", **ONE)], tmp_path)


def test_sparse_weights_in_blocks(tmp_path):
    def level(size=0, segments=None, indices=None):
        if size:
            return schema.DimensionMetadataT(denseSize=size)
        kinds = schema.SparseIndexVector
        parts = kinds.Int32Vector, schema.Int32VectorT(segments), kinds.Uint8Vector
        return schema.DimensionMetadataT(1, 0, *parts, schema.Uint8VectorT(indices))

    levels = [level(3), level(0, [0, 2, 2, 3], [0, 2, 1]), level(2), level(4)]
    sparsity = schema.SparsityParametersT([0, 1, 2, 3], [0, 1], levels)
    sparse, weights = fixed(floats(24), shape=[6, 12], sparsity=sparsity), Value()
    check([step("DENSIFY", [sparse], weights), dense(f32(2, 12), weights)], tmp_path)


def test_buffers_after_the_flatbuffer(tmp_path):
    weights = floats(5, 12)
    model, feeds = model_of(dense(f32(3, 12), fixed(weights)))
    inside = packed(model)
    model.buffers[1] = schema.BufferT(offset=4099, size=weights.nbytes)
    outside = packed(model).ljust(4099) + weights.tobytes()
    assert_agrees(loaded(outside, tmp_path), inside, feeds)
    with pytest.raises(lw.Error, match="damaged"):
        loaded(outside[:-1], tmp_path)


@pytest.mark.parametrize("field", ["builtinCode", "deprecatedBuiltinCode"])
def test_the_operator_is_the_larger_of_two_codes(field, tmp_path):
    model, feeds = model_of(step("TANH", [f32(9)], Value()))
    setattr(model.operatorCodes[0], field, 0)
    assert_agrees(loaded(packed(model), tmp_path), packed(model), feeds)


def test_names_come_from_the_signature_and_are_unique(tmp_path):
    x, y, z = f32(4), Value(fields={"name": "same"}), Value(fields={"name": "same"})
    model, _ = model_of(step("NEG", [x], y), step("ABS", [y], z))
    model.subgraphs[0].outputs = [2, 1]
    model.signatureDefs = [schema.SignatureDefT([schema.TensorMapT("image", 0)], [], "main")]
    results = loaded(packed(model), tmp_path).run({"image": x.data})
    assert list(results) == ["same", "same#2"]
    assert np.array_equal(list(results.values()), [abs(x.data), -x.data])


def test_a_composite_operator_is_spelt_out(tmp_path):
    x, y, z = f32(3, 4), Value(fields={"shape": [3, 4]}), Value(fields={"shape": [3, 4]})
    model, feeds = model_of(*(step("STABLEHLO_COMPOSITE", [a], b) for a, b in [(x, y), (y, z)]))
    inner, _ = model_of(step("TANH", [x], y), step("MUL", [y, x], z, "Mul"))
    model.subgraphs += inner.subgraphs
    model.operatorCodes += inner.operatorCodes
    for outer, spelt in zip(*(graph.operators for graph in model.subgraphs)):
        spelt.opcodeIndex += 2
        outer.builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
        outer.builtinOptions2 = schema.StableHLOCompositeOptionsT("gate", 1, [0])
    [result] = loaded(packed(model), tmp_path).run(feeds).values()
    once = np.tanh(np.float64(x.data)) * x.data
    assert_close(result, np.float32(np.tanh(once) * once), 0)
    outer.builtinOptions2.decompositionSubgraphIndex = 0
    with pytest.raises(lw.Error, match="contains itself"):
        loaded(packed(model), tmp_path)


def test_free_dimensions_with_shape_arithmetic(tmp_path, device, compiled):
    """Splits heads and adds positions, as an encoder does."""
    x, heads, positions = given(floats(2, 5, 8), shapeSignature=[-1, -1, 8]), Value(), Value()
    shape, batch, length, rows, target, places, front = (Value("int32") for _ in range(7))
    summed, turned = Value(), Value()
    model, _ = model_of(
        step("SHAPE", [x], shape, "Shape", outType=2),
        step("STRIDED_SLICE", [shape, [0], [1], [1]], batch, "StridedSlice", shrinkAxisMask=1),
        step("GATHER", [shape, 1], length, "Gather"),
        step("SLICE", [shape, [0], [2]], front),
        step("REDUCE_PROD", [front, [0]], rows, "Reducer"),
        step("RANGE", [0, length, 1], places),
        step("GATHER", [fixed(floats(20, 8)), places], positions, "Gather"),
        step("ADD", [x, positions], summed, "Add"),
        step("PACK", [rows, 2, -1], target, "Pack", valuesCount=3),
        step("RESHAPE", [summed, target], heads),
        step("TRANSPOSE", [heads, [1, 0, 2]], turned),
    )
    ours = loaded(packed(model), tmp_path, device)
    assert ours.inputs == {"t0": lw.TensorInfo((None, None, 8), "float32")}
    assert_agrees(ours, packed(model), {"t0": x.data})
    compiled.clear()
    assert_agrees(ours, packed(model), {"t0": floats(3, 11, 8)})
    assert not compiled


@pytest.mark.parametrize(
    ("kind", "padding", "crops", "count"),
    [
        ("float", [[2, 3], [3, 4]], [[0, 1], [0, 1]], 1),
        ("int8", [[2, 3], [3, 4]], [[1, 0], [0, 1]], 1),
        ("float", [[0, 1], [0, 1]], [[1, 0], [0, 0]], 3),  # It crops more than it pads.
    ],
)
def test_a_dilation_spelt_with_batches_is_one_step(kind, padding, crops, count, tmp_path):
    (x, *parameters), y = layer(kind, (2, 9, 8, 3), (1, 3, 3, 3), 3)
    dealt, how = like(x), {"padding": VALID, "fusedActivationFunction": RELU6, **ONE}
    steps = [
        step("SPACE_TO_BATCH_ND", [x, [2, 3], padding], dealt),
        step("DEPTHWISE_CONV_2D", [dealt, *parameters], y, "DepthwiseConv2D", **how),
        step("BATCH_TO_SPACE_ND", [y, [2, 3], crops], like(y)),
    ]
    check(steps, tmp_path)
    assert len(read(tmp_path / "model.tflite").steps) == count


def test_int8_values_keep_their_meaning_between_layers(tmp_path, device):
    """Inside, some are held as uint8, and meet others that are not."""
    x = q8(1, 4, 4, 3)
    padded, pooled, joined, rectified, flipped, tall = (like(x) for _ in range(6))
    how = {"padding": VALID, "filterHeight": 2, "filterWidth": 2, **ONE}
    steps = [
        step("PAD", [x, [[0, 0], [1, 0], [0, 1], [0, 0]]], padded),
        step("MAX_POOL_2D", [padded], pooled, "Pool2D", **how),
        step("RELU", [pooled], rectified),
        step("REVERSE_V2", [rectified, [1]], flipped),
        step("CONCATENATION", [x, pooled, flipped], joined, "Concatenation", axis=3),
        step("RESHAPE", [joined, [-1, 3]], tall),
        step("DEQUANTIZE", [tall], Value()),
    ]
    check(steps, tmp_path, device)


def test_one_error_lists_all_that_is_missing(tmp_path):
    x, y = f32(2, 4), [Value() for _ in range(6)]
    model, _ = model_of(
        step("SVDF", [x, Value(fields={"isVariable": True})], y[0]),
        step("FlexErf", [y[0]], y[1]),
        step("CAST", [y[1]], Value("complex64")),
        step("ADD", [x, x], y[2], "Add", fusedActivationFunction=5),
        step("FULLY_CONNECTED", [x, x], y[3], "FullyConnected", weightsFormat=1),
        step("NEG", [x], y[4]),
    )
    model.operatorCodes[-1].builtinCode = 9999
    with pytest.raises(lw.Error) as caught:
        loaded(packed(model), tmp_path)
    for word in ("SVDF", "variable", "FlexErf", "complex64", "sign_bit", "shuffled", "9999"):
        assert word in str(caught.value)


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        (step("ADD", [f32(2), None], Value(), "Add"), "lacks its `b`"),
        (step("SOFTMAX", [f32(2)], Value()), "lacks its `beta`"),
        (step("ADD", [f32(2), fixed(floats(3), shape=[2])], Value()), "damaged"),
        (step("ADD", [f32(2), fixed(floats(2), buffer=7)], Value()), "damaged"),
        (step("ADD", [f32(2), Value(fields={"shape": [2]})], Value()), "not in the file"),
        (step("GATHER", [q8(2, scale=-1.0), i32(1)], Value()), "damaged"),
    ],
)
def test_a_malformed_operator_is_refused_at_load(broken, message, tmp_path):
    with pytest.raises(lw.Error, match=message):
        loaded(packed(model_of(broken)[0]), tmp_path)


def test_a_damaged_file_raises_nothing_but_our_error(tmp_path, rng):
    inputs, y = layer("int8", (1, 4, 4, 2), (2, 1, 1, 2))
    steps = step("CONV_2D", inputs, y, "Conv2D", **ONE), step("RESHAPE", [y, [-1]], like(y))
    whole = packed(model_of(*steps)[0])
    files = [whole[:n] for n in range(8, len(whole), 16)]
    for place in range(8, len(whole)):
        files.append(whole[:place] + rng.bytes(1) + whole[place + 1 :])
    refused = 0
    for content in files:
        try:
            loaded(content, tmp_path)
        except lw.Error:
            refused += 1
    assert refused > len(files) // 4


def test_the_limits_of_detection_are_named_at_load(tmp_path):
    numbers = [fixed(np.int32(3)), *(fixed(np.float32(x)) for x in (0.3, 0.4, 0.5))]
    results = [Value("int32"), Value(), Value("int32")]
    soft = step("NON_MAX_SUPPRESSION_V5", [f32(5, 4), f32(5), *numbers], results)
    how = {"max_detections": 3, "max_classes_per_detection": 2, "num_classes": 3}
    how |= dict.fromkeys(["y_scale", "x_scale", "h_scale", "w_scale"], 5.0)
    how |= {"nms_score_threshold": 0.3, "nms_iou_threshold": 0.3, "use_regular_nms": True}
    inputs, results = [f32(1, 5, 4), f32(1, 5, 3), f32(5, 4)], [Value() for _ in range(4)]
    regular = step("TFLite_Detection_PostProcess", inputs, results, **how)
    with pytest.raises(lw.Error, match=r"lacks.*soft suppression.*regular suppression"):
        loaded(packed(model_of(soft, regular)[0]), tmp_path)

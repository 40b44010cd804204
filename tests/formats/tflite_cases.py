"""Small models for each of TFLite's operators. A name's first word is the operator."""

import numpy as np
from tflite_files import RELU, RELU6, RELU_N1_TO_1, SAME, TANH, VALID, Value, fixed, given, step

rng = np.random.default_rng(0)
CASES = {}


def case(name, inputs, outputs=None, table=None, **options):
    assert name not in CASES
    CASES[name] = [step(name.split()[0], inputs, outputs or Value(), table, **options)]


def floats(*shape):
    return rng.standard_normal(shape, np.float32)


def integers(*shape, dtype="int32", low=None, high=None):
    limits = np.iinfo(dtype)
    low, high = limits.min if low is None else low, limits.max if high is None else high
    return rng.integers(low, high, shape, dtype, endpoint=True)


def f32(*shape):
    return given(floats(*shape))


def i32(*shape, low=-9, high=9):
    return given(integers(*shape, low=low, high=high))


def flags(*shape):
    return given(floats(*shape) > 0)


def q8(*shape, scale=0.03, zero=-7, low=None):
    return given(integers(*shape, dtype="int8", low=low), scale, zero)


def q16(*shape):
    return given(integers(*shape, dtype="int16"), 2**-13)


def like(x):
    return Value(x.dtype, x.scale, x.zero)


def moved(name, x, *others, table=None, outputs=1, **options):
    case(name, [x, *others], [like(x) for _ in range(outputs)], table, **options)


def layer(kind, shape, weights, axis=0):
    """An input, weights, a bias, and a result that seldom saturates."""
    outputs = weights[axis]
    if kind == "float":
        return [f32(*shape), fixed(floats(*weights)), fixed(floats(outputs))], Value()
    bias = integers(outputs, low=-9000, high=9000)
    if kind == "uint8":
        x, w = integers(*shape, dtype=kind), integers(*weights, dtype=kind)
        inputs = [given(x, 0.03, 120), fixed(w, 0.01, 131), fixed(bias, 0.03 * 0.01)]
        return inputs, Value(kind, 0.1, 110)
    scales = rng.uniform(0.005, 0.01, outputs)
    w = fixed(integers(*weights, dtype="int8", low=-127), scales, axis=axis)
    if kind == "int16":
        return [q16(*shape), w, fixed(bias.astype("int64") << 8, scales / 2**13)], Value(
            kind, 2**-9
        )
    return [q8(*shape), w, fixed(bias, scales * 0.03)], Value(kind, 0.1, 5)


ONE, TWO = {"strideH": 1, "strideW": 1}, {"strideH": 2, "strideW": 2}
for kind in ("float", "uint8", "int8", "int16"):
    how = {"padding": SAME, "strideH": 2, "strideW": 1, "fusedActivationFunction": RELU6}
    case(f"CONV_2D {kind}", *layer(kind, (2, 8, 7, 3), (5, 3, 2, 3)), "Conv2D", **how)
    how = {"dilationHFactor": 2, "depthMultiplier": 2, "fusedActivationFunction": RELU, **ONE}
    parts = layer(kind, (1, 8, 7, 3), (1, 3, 3, 6), 3)
    case(f"DEPTHWISE_CONV_2D {kind}", *parts, "DepthwiseConv2D", **how)
    case(f"FULLY_CONNECTED {kind}", *layer(kind, (2, 3, 4), (5, 12)), "FullyConnected")
for kind, size, padding in [("float", 7, SAME), ("int8", 8, SAME), ("uint8", 10, VALID)]:
    (x, w, bias), y = layer(kind, (1, 4, 4, 3), (5, 3, 3, 3))
    inputs = [[1, size, size, 5], w, x, bias]
    case(f"TRANSPOSE_CONV {kind}", inputs, y, "TransposeConv", padding=padding, **TWO)
for word, padding, taps in [("same", 1, 3), ("valid", 2, 2)]:
    inputs, _ = layer("float", (1, 4, 4, 3), (5, taps, taps, 3))
    y, packed = Value(fields={"shape": [1, 8, 8, 5]}), np.int32([padding, 2, 2]).tobytes()
    case(f"Convolution2DTransposeBias {word}", inputs, y, packed=packed)
case("CONV_2D groups", *layer("float", (1, 5, 5, 4), (6, 1, 1, 2)), "Conv2D", padding=VALID, **ONE)
inputs = [f32(1, 4, 5, 6, 2), fixed(floats(2, 3, 2, 2, 3)), None]
case("CONV_3D", inputs, None, "Conv3D", strideD=2, **ONE)
inputs = [f32(2, 3, 4), fixed(floats(5, 4)), None]
how = {"keepNumDims": True, "fusedActivationFunction": RELU_N1_TO_1}
case("FULLY_CONNECTED without bias", inputs, None, "FullyConnected", **how)
case("BATCH_MATMUL float", [f32(2, 1, 4, 3), f32(3, 4, 5)], None, "BatchMatMul", adjX=True)
inputs = [q8(2, 3, 8), q8(2, 5, 8, zero=3)]
case("BATCH_MATMUL int8", inputs, Value("int8", 0.3, 1), "BatchMatMul", adjY=True)

how = {"table": "Pool2D", "filterHeight": 3, "filterWidth": 2, **TWO}
for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
    moved(f"{name} int8", q8(1, 7, 7, 3), fusedActivationFunction=RELU, **how)
for name in ("AVERAGE_POOL_2D", "L2_POOL_2D"):
    moved(f"{name} float", f32(1, 7, 7, 3), **how)
case("SOFTMAX float", [f32(3, 9)], None, "Softmax", beta=0.5)
case("SOFTMAX int8", [q8(3, 9)], Value("int8", 1 / 256, -128), "Softmax", beta=1.0)
case("LOG_SOFTMAX int8", [q8(3, 9)], Value("int8", 1 / 16, 127))
case(
    "L2_NORMALIZATION float", [given(floats(3, 9) * np.float32([[1], [0], [1e-8]]))], None, "L2Norm"
)
case("L2_NORMALIZATION int8", [q8(3, 9)], Value("int8", 1 / 128), "L2Norm")
how = {"radius": 2, "bias": 1.5, "alpha": 0.3, "beta": 0.7}
case("LOCAL_RESPONSE_NORMALIZATION", [f32(1, 2, 2, 7)], None, "LocalResponseNormalization", **how)
x = q8(1, 9, 9, 8)
y = Value(x.dtype, x.scale, x.zero, fields={"shape": [1, 20, 23, 8]})
case("RESIZE_BILINEAR int8", [x, [20, 23]], y, "ResizeBilinear", halfPixelCenters=True)
for grid in ({}, {"alignCorners": True}, {"halfPixelCenters": True}):
    word = next(iter(grid), "plain")
    moved(f"RESIZE_BILINEAR {word}", f32(1, 4, 9, 2), [11, 5], table="ResizeBilinear", **grid)
    table = "ResizeNearestNeighbor"
    moved(f"RESIZE_NEAREST_NEIGHBOR {word}", q8(1, 4, 9, 2), [7, 6], table=table, **grid)

for name in [
    "ABS",
    "CEIL",
    "COS",
    "ELU",
    "EXP",
    "FLOOR",
    "HARD_SWISH",
    "LOGISTIC",
    "NEG",
    "RELU",
    "RELU6",
    "RELU_0_TO_1",
]:
    case(name, [given(floats(3, 9) * 4)])
for name in ["RELU_N1_TO_1", "ROUND", "SIGN", "SIN", "SQUARE", "TANH", "ZEROS_LIKE"]:
    case(name, [given(np.round(floats(3, 9) * 4) / 2)])
for name in ("LOG", "RSQRT", "SQRT"):
    case(name, [given(np.exp(floats(3, 9)))])
for name in ("ABS", "HARD_SWISH", "RELU", "RELU6"):
    case(f"{name} int8", [q8(3, 40)], Value("int8", 0.02, -50))
case("RSQRT int8", [q8(3, 40, zero=-128, low=-120)], Value("int8", 0.01, -128))
case("TANH int8", [q8(3, 40)], Value("int8", 1 / 128))
case("GELU", [f32(3, 9)], None, "Gelu")
case("GELU int8", [q8(3, 40)], Value("int8", 0.02, -100), "Gelu", approximate=True)
case("LEAKY_RELU", [q8(3, 40)], Value("int8", 0.02, -50), "LeakyRelu", alpha=0.2)
case("PRELU", [f32(1, 2, 3, 4), fixed(floats(1, 1, 4))])
case("PRELU int8", [q8(1, 2, 3, 4), q8(1, 1, 4, scale=0.004)], Value("int8", 0.03))
for name in ("ADD", "SUB", "MUL", "DIV"):
    how = {"table": name.title(), "fusedActivationFunction": RELU_N1_TO_1}
    moved(f"{name} float", f32(3, 1), f32(9), **how)
for name in ("ADD", "MUL"):
    moved(f"{name} wraps", given(integers(3, 9)), given(integers(9)), table=name.title())
for name in ("ADD", "SUB", "MUL", "SQUARED_DIFFERENCE"):
    table = name.title().replace("_", "")
    case(f"{name} int8", [q8(3, 40), q8(40, scale=0.02, zero=9)], Value("int8", 0.07, -3), table)
case("ADD int16", [q16(3, 9), q16(9)], Value("int16", 3e-4), "Add", potScaleInt16=False)
for name in ("DIV", "FLOOR_DIV", "FLOOR_MOD"):
    moved(f"{name} int32", i32(9, 1), np.int32([-4, -1, 2, 3]))
moved("FLOOR_DIV float", given(np.float32([1, -7, 7])), np.float32([0.1, 2, -2]))
moved("POW", given(np.exp(floats(3, 9))), f32(9))
for name in ("MAXIMUM", "MINIMUM"):
    moved(name, q8(3, 9), q8(9))
for name in ("BITWISE_XOR", "RIGHT_SHIFT"):
    moved(name, i32(3, 9), i32(9, low=0))
for name in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
    case(name, [i32(9, 1, low=7), i32(9, low=7)], Value("bool"))
moved("LOGICAL_AND", flags(3, 9), flags(9))
moved("LOGICAL_OR", flags(3, 9), flags(9))
moved("LOGICAL_NOT", flags(3, 9))
moved("ADD_N", f32(3, 9), f32(3, 9), f32(3, 9))
case("SELECT", [flags(4), f32(4, 4), f32(4, 4)])
case("SELECT_V2", [flags(4), f32(4, 4), f32(4, 1)])

case("CAST to int32", [given(floats(3, 9) * 9)], Value("int32"))
case("CAST wraps", [i32(3, 9, low=-999, high=999)], Value("uint8"))
case("CAST to bool", [given(np.float32([0, 0.5, -2]))], Value("bool"))
case("QUANTIZE float", [f32(3, 9)], Value("int8", 0.01, 3))
case("QUANTIZE to uint8", [q8(3, 40)], Value("uint8", 0.03, 100))
case("QUANTIZE to int16", [q8(3, 40)], Value("int16", 0.001))
case("DEQUANTIZE int8", [q8(3, 9)])
case("DEQUANTIZE float16", [given(floats(3, 9).astype("float16"))])

for name in ("MEAN", "SUM", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN"):
    moved(f"{name} float", f32(2, 3, 4), [0, -1, 2], table="Reducer", keepDims=name == "SUM")
for name in ("MEAN", "SUM"):
    case(f"{name} int8", [q8(1, 3, 4, 9), [1, 2]], Value("int8", 0.05, 4), "Reducer")
    moved(f"{name} int32", i32(9, 4), 1, table="Reducer")
moved("REDUCE_ANY", flags(9, 2), [1], table="Reducer")
moved("REDUCE_ALL", flags(9, 2), [1], table="Reducer")
case("ARG_MAX", [q8(3, 40, low=120), [-1]], Value("int64"), "ArgMax", outputType=4)
case("ARG_MIN", [f32(3, 9), 0], Value("int32"), "ArgMin", outputType=2)
case("TOPK_V2", [q8(3, 40, low=110), 4], [Value("int8", 0.03, -7), Value("int32")])
moved("CUMSUM", f32(3, 9), 1, table="Cumsum", exclusive=True, reverse=True)

case("SHAPE", [f32(2, 3)], Value("int64"), "Shape", outType=4)
case("RANK", [f32(2, 3)], Value("int32"))
moved("BROADCAST_ARGS", given(np.int32([3, 1, 2])), [4, 1])
moved("RESHAPE by input", q8(2, 3, 4), given(np.int32([4, -1])))
moved("RESHAPE by option", f32(2, 3, 4), table="Reshape", newShape=[-1, 2])
moved("SQUEEZE", f32(1, 3, 1), table="Squeeze", squeezeDims=[-1])
moved("EXPAND_DIMS", f32(2, 3), -1)
moved("TRANSPOSE", q8(2, 3, 4), [2, 0, 1])
moved("BROADCAST_TO", f32(3, 1), [2, 3, 4])
case("FILL", [[2, 3], given(np.array(2.5, "float32"))])
case("RANGE", [given(np.array(9, "int32")), -2, -3], Value("int32"))
moved("CONCATENATION int8", q8(2, 3), q8(2, 4), table="Concatenation", axis=-1)
inputs = [given(integers(2, 9, dtype="uint8"), scale, 9) for scale in (0.1, 0.07)]
case("CONCATENATION rescales", inputs, Value("uint8", 0.1, 9), "Concatenation")
moved("PACK", f32(2, 3), f32(2, 3), table="Pack", valuesCount=2, axis=-1)
moved("UNPACK", q8(2, 3), table="Unpack", outputs=3, num=3, axis=1)
case("SPLIT", [1, f32(2, 6)], [Value(), Value()], "Split", numSplits=2)
moved("SPLIT_V", f32(2, 9), [2, -1, 3], -1, table="SplitV", outputs=3, numSplits=3)
moved("SLICE", q8(4, 5), [1, 2], [2, -1])
for word, bounds, masks in [
    ("backwards", ([-1, 1, 9], [0, 9, -9], [-2, 2, -1]), {}),
    (
        "masks",
        ([1, -2, 2], [2, -1, 3], [1, 1, 1]),
        {"beginMask": 1, "endMask": 4, "shrinkAxisMask": 2},
    ),
    ("new axis", ([0, 0, 1], [0, 0, 3], [1, 1, 1]), {"ellipsisMask": 1, "newAxisMask": 2}),
    ("offset", ([1, 2, 0], [2, 2, 3], [1, 1, 1]), {"offset": True}),
]:
    moved(f"STRIDED_SLICE {word}", f32(4, 5, 6), *bounds, table="StridedSlice", **masks)
moved("REVERSE_V2", f32(2, 3), [1])
moved("TILE", f32(2, 3), [2, 3])
moved("PAD", q8(2, 3), [[1, 0], [2, 1]])
moved("PADV2", f32(2, 3), [[1, 0], [2, 1]], np.float32(4))
for mode in (0, 1):
    moved(f"MIRROR_PAD {mode}", f32(3, 4), [[1, 0], [2, 3]], table="MirrorPad", mode=mode)
moved("SPACE_TO_DEPTH", f32(1, 4, 6, 2), table="SpaceToDepth", blockSize=2)
moved("DEPTH_TO_SPACE", f32(1, 2, 3, 8), table="DepthToSpace", blockSize=2)
moved("SPACE_TO_BATCH_ND", q8(2, 3, 4, 2), [2, 3], [[1, 0], [0, 2]])
moved("BATCH_TO_SPACE_ND", f32(4, 3, 2), [2], [[1, 0]])

moved("GATHER", q8(3, 5, 2), i32(2, 4, low=0, high=4), table="Gather", axis=1)
moved("GATHER one", f32(3, 5), 2, table="Gather", axis=-1)
indices = i32(2, 4, low=0, high=4)
moved("GATHER batches", f32(2, 3, 5, 2), indices, table="Gather", axis=2, batchDims=1)
moved("GATHER_ND", q8(3, 3, 4), i32(2, 5, 2, low=0, high=2))
case("EMBEDDING_LOOKUP float", [i32(7, low=0, high=4), fixed(floats(5, 6))])
for word, scale in [("int8", 0.1), ("scale for each row", rng.uniform(1, 2, 5))]:
    rows = fixed(integers(5, 6, dtype="int8"), scale)
    case(f"EMBEDDING_LOOKUP {word}", [i32(7, low=0, high=4), rows])
case(
    "ONE_HOT", [i32(2, 5, low=-1, high=4), 4, np.float32(3), np.float32(-1)], None, "OneHot", axis=1
)
case("SCATTER_ND", [i32(6, 1, low=0, high=3), f32(6, 2), [4, 2]])
found = Value("int64")
CASES["WHERE"] = [
    step("WHERE", [flags(3, 4, 2)], found),
    step("GATHER_ND", [f32(3, 4, 2), found], Value()),
]
lengths = given(np.int32([2, 5, 0]))
moved("REVERSE_SEQUENCE", f32(3, 5, 2), lengths, table="ReverseSequence", seqDim=1)

anchors = np.float32(rng.uniform([0, 0, 0.3, 0.3], [1, 1, 0.6, 0.6], (40, 4)))
scores = np.float32(rng.random((1, 40, 4)))
for word, least, more in [
    ("fast", 0.3, {}),
    ("few", 0.95, {}),
    ("two classes", 0.3, {"max_classes_per_detection": 2}),
    ("regular", 0.3, {"use_regular_nms": True, "detections_per_class": 4}),
]:
    how = {"max_detections": 10, "max_classes_per_detection": 1, "num_classes": 3}
    how |= {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
    how |= {"nms_score_threshold": least, "nms_iou_threshold": 0.3, **more}
    inputs = [f32(1, 40, 6), given(scores), fixed(anchors)]
    case(f"TFLite_Detection_PostProcess {word}", inputs, [Value() for _ in range(4)], **how)
inputs = [given(np.float32(rng.random((40, 4)))), given(scores[0, :, 0].copy()), 30]
inputs += [np.float32(0.3), np.float32(0.4)]
case("NON_MAX_SUPPRESSION_V4", inputs, [Value("int32"), Value("int32")])
case("NON_MAX_SUPPRESSION_V5", [*inputs, np.float32(0)], [Value("int32"), Value(), Value("int32")])


def lstm(word, outputs, extras, coupled=False, **options):
    """Of 3 steps, 2 sequences, 5 inputs and 6 cells."""

    def each(count, *shape, present=True):
        return [floats(*shape) if present else None for _ in range(count)]

    states = [Value(fields={"isVariable": True, "shape": [2, n]}) for n in (outputs, 6)]
    inputs = [f32(3, 2, 5) if extras else f32(2, 3, 5), *each(4, 6, 5), *each(4, 6, outputs)]
    inputs += [*each(3, 6, present=extras), *each(4, 6), *each(1, outputs, 6, present=extras)]
    inputs += [*each(1, outputs, present=extras), *states, *each(4, 6, present=extras)]
    if coupled:  # The input gate has no weights and no bias.
        inputs[1] = inputs[5] = inputs[12] = None
    how = {"fusedActivationFunction": TANH, "timeMajor": extras, **options}
    case(f"UNIDIRECTIONAL_SEQUENCE_LSTM {word}", inputs, None, "UnidirectionalSequenceLSTM", **how)


lstm("plain", 6, False)
lstm("with a coupled input gate", 6, False, coupled=True)
lstm("with everything", 4, True, cellClip=0.8, projClip=1.5)

"""ONNX models that the conformance cases lack: old opsets, free sizes, segments and bad files."""

import os
import runpy
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx_runtime_oracle import session_of
from onnx_texts import ints, parsed, scalar, untyped

import lanewise as lw
from lanewise import onnx_backend
from lanewise.graph.trace import Program


def assert_agrees(proto, *calls, device="cpu"):
    """Run one model on each list of inputs, beside ONNX Runtime."""
    model, session = (
        onnx_backend.prepare(proto, device).model,
        session_of(proto.SerializeToString()),
    )
    for inputs in calls:
        feed = dict(zip(model.inputs, inputs))
        for got, want in zip(model.run(feed).values(), session.run(None, feed), strict=True):
            np.testing.assert_allclose(got, want, 1e-5, 1e-6, strict=True)
    return model


def floats(rng, *shape):
    return rng.standard_normal(shape, np.float32)


SPELLINGS = [
    (7, "y = Slice <starts = [1, -3], ends = [100, -1], axes = [0, 2]> (x)"),
    (9, "y = Slice <starts = [1], ends = [2]> (x)"),
    (
        10,
        ints("a", -9) + ints("b", -99) + ints("c", 2) + ints("d", -1) + "y = Slice (x, a, b, c, d)",
    ),
    (7, "y = Clip <min = -0.5> (x)"),
    (7, "y = Clip <min = -0.5, max = 0.25> (x)"),
    (11, scalar("top", 0.5, "float") + 'y = Clip (x, "", top)'),
    (7, "y = Pad <pads = [0, 1, 2, 0, 0, -1], value = 1.5> (x)"),
    (7, 'y = Pad <pads = [0, 1, 2, 0, 0, 1], mode = "reflect"> (x)'),
    (11, ints("p", 0, -1, 1, 0, 2, 0) + 'y = Pad <mode = "edge"> (x, p)'),
    (7, "a = Unsqueeze <axes = [0, 4]> (x)  y = Squeeze <axes = [4]> (a)"),
    (11, "a = Unsqueeze <axes = [-1]> (x)  y = Squeeze (a)"),
    (7, "y, z = Split <axis = 2, split = [1, 3]> (x)"),
    (13, "y, z = Split <axis = -1> (x)"),
    (7, "y, z = TopK <k = 2, axis = 1> (x)"),
    (10, ints("k", 3) + "y, z = TopK (x, k)"),
    (7, "y = ReduceSum <axes = [0, 2], keepdims = 0> (x)"),
    (11, "y = ReduceMean <axes = [-1]> (x)"),
    (13, "y = ReduceLogSumExp <axes = [1], keepdims = 0> (x)"),
    (17, "y = ReduceMax (x)"),
    (7, "y = ArgMax (x)"),
    (7, "y = Hardmax (x)"),
    (11, "y = Hardmax <axis = -2> (x)"),
    (7, "y = Dropout <ratio = 0.3> (x)"),
    (12, scalar("r", 0.5, "float") + scalar("t", 0, "bool") + "y, mask = Dropout (x, r, t)"),
    (
        9,
        "i = ArgMin (x)  u = ReduceMax <axes = [0]> (x)  y = Scatter (x, i, u)",
    ),
    (7, "y = Flatten <axis = 0> (x)"),
    (12, 'y = Einsum <equation = "bij,bkj,bkl"> (x, x, x)'),
    (13, scalar("e", 3) + "y = Pow (x, e)"),
    (13, "z = Relu (x)  y = NonZero (z)"),
    (13, "i = Cast <to = 6> (x)  y = ReduceMean <axes = [1]> (i)"),
]


@pytest.mark.parametrize(("opset", "nodes"), SPELLINGS)
def test_the_spelling_of_an_opset(opset, nodes, rng):
    assert_agrees(untyped(nodes, opset), [3 * floats(rng, 2, 3, 4)])


@pytest.mark.parametrize("operator", ["Div", "Mod", "Mod <fmod = 1>", "Mul", "Max"])
@pytest.mark.parametrize("is_folded", [False, True])
def test_integers_in_kernels_and_on_the_host(operator, is_folded):
    a, b = (7, -7, 7, -7, 6, 2**40), (2, 2, -2, -2, -3, 2**30 + 1)
    nodes, inputs = ints("b", *b) + f"y = {operator} (a, b)", [np.array(a)]
    proto = (
        untyped(ints("a", *a) + nodes, 18, "") if is_folded else untyped(nodes, 18, "int64[6] a")
    )
    assert_agrees(proto, inputs)


@pytest.fixture
def traces(monkeypatch):
    """Every program that is traced."""
    made, original = [], Program.__init__

    def counting(self, *args, **kwargs):
        made.append(self)
        original(self, *args, **kwargs)

    monkeypatch.setattr(Program, "__init__", counting)
    return made


SIZES = scalar("zero", 0) + scalar("one", 1) + ints("first", 0) + ints("rest", -1) + ints("two", 2)
SIZES += "shape = Shape (x)  length = Gather (shape, one)  n = Unsqueeze (length, first)\n"
FREE = {
    "heads": "b = Shape <end = 1> (x)  s = Concat <axis = 0> (b, n, two, rest)  y = Reshape (x, s)",
    "positions": "p = Range (zero, length, one)  y = Gather <axis = 1> (x, p)",
    "half": "h = Div (n, two)  a = Sub (two, two)  c = Neg (rest)  y = Slice (x, a, h, c)",
    "mask": """
        s = Concat <axis = 0> (two, rest, n)  r = Shape (s)
        ones = ConstantOfShape <value = int64[1] {1}> (r)
        minus = Mul (ones, rest)  kept = Equal (s, minus)  t = Where (kept, ones, s)
        row = ReduceMax <keepdims = 0> (x)  y = Expand (row, t)""",
    "flat": "size = ReduceProd (shape)  y = Reshape (x, size)",
    "padded": """
        more = Mod (n, two)  wide = Add (more, two)  axis = Neg (rest)
        pads = Concat <axis = 0> (first, wide)  y = Pad (x, pads, "", axis)""",
    "int32": """
        narrow = Cast <to = 6> (shape)  wide = Cast <to = 7> (narrow)  z = Reshape (x, wide)
        i = Cast <to = 6> (z)  last = Gather (narrow, one)  y = Add (i, last)""",
    "branch": """
        long = Greater (length, one)
        s = If (long) <then_branch = a () => (int64[2] t) { t = Concat <axis = 0> (rest, n) },
                       else_branch = b () => (int64[2] t) { t = Concat <axis = 0> (n, rest) }>
        y = Reshape (x, s)""",
}


@pytest.mark.parametrize("name", FREE)
def test_a_second_size_traces_and_compiles_nothing(name, rng, traces, compiled, device):
    proto = untyped(SIZES + FREE[name], 18, "float[batch, length, 6] x")
    model = assert_agrees(proto, [floats(rng, 3, 10, 6)], device=device)
    before, feed = (len(traces), len(compiled)), {"x": floats(rng, 5, 13, 6)}
    np.testing.assert_array_equal(
        model.run(feed)["y"], session_of(proto.SerializeToString()).run(None, feed)[0], strict=True
    )
    assert (len(traces), len(compiled)) == before
    assert len(model.segments) == 1


def test_a_size_from_data_ends_a_segment(rng, traces, device):
    nodes = scalar("zero", 0, "float")
    nodes += "keep = Greater (x, zero)  some = Compress (x, keep)  y = Sqrt (some)"
    proto, x = untyped(nodes, 18, "float[n] x"), floats(rng, 40)
    model = assert_agrees(proto, [-abs(x)], [x], device=device)
    before = len(traces)
    np.testing.assert_array_equal(model.run({"x": x + 1})["y"], np.sqrt(x[x > -1] + 1))
    assert (len(model.segments), len(traces)) == (2, before)


def test_a_branch_on_data_with_a_segment_inside(rng, device):
    nodes = """
        total = ReduceSum <keepdims = 0> (x)  up = Greater (total, zero)
        y = If (up) <
            then_branch = a () => (float[n] t) { keep = Less (x, zero)  t = Compress (x, keep) },
            else_branch = b () => (float[n] u) {
                least = ReduceMin <keepdims = 0> (x)  mixed = Less (least, total)
                u = If (mixed) <then_branch = c () => (float[n] t) { t = Neg (x) },
                                else_branch = d () => (float[n] t) { t = Add (x, total) }>
            }>"""
    proto = untyped(scalar("zero", 0, "float") + nodes, 18, "float[3] x")
    calls = np.float32([[[5, -1, -2]], [[-5, 1, 2]], [[-1, -2, -3]], [[1, 2, 3]]])
    assert_agrees(proto, *calls, device=device)


LOOP = """
    total, rows = Loop (count, go, x) <body = b (int64 i, bool c, float[3] t)
                                              => (bool d, float[3] u, float[3] row) {
        d = Less (%s)  u = Mul (t, x)  f = Cast <to = 1> (i)  row = Add (u, f)
    }>"""


def test_a_loop_stops_at_its_count_or_its_condition(rng):
    nodes = scalar("go", 1, "bool") + scalar("last", 3) + LOOP % "i, last"
    proto, x = untyped(nodes, 18, "int64 count, float[3] x"), floats(rng, 3)
    assert_agrees(proto, *([np.array(count), x] for count in (2, 9, 0)))


def test_a_loop_that_data_ends_is_refused():
    proto = untyped(scalar("go", 1, "bool") + LOOP % "t, x", 18, "int64 count, float[3] x")
    with pytest.raises(lw.Error, match="Loop with a size or a condition that depends on data"):
        onnx_backend.prepare(proto)


def test_a_scan_along_other_axes_and_backwards(rng):
    nodes = """
        start = ReduceSum (x, axis)  first = Squeeze (start, axis)
        last, all = Scan (first, x) <
            num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
            scan_output_axes = [-1], scan_output_directions = [1],
            body = b (float[2, 4] t, float[2, 4] item) => (float[2, 4] u, float[2, 4] v) {
                u = Sub (item, t)  v = Mul (u, item)
            }>"""
    assert_agrees(untyped(ints("axis", 1) + nodes, 18), [floats(rng, 2, 3, 4)])


def test_one_error_lists_all_that_is_lacking():
    nodes = """
        a = RandomNormalLike (x)  b = Bernoulli (a)  c = RandomNormalLike (b)
        d = Pad <mode = "mirror"> (c, x)  e = Cast <to = 8> (d)  f = vendor.Magic (e)
        g = Concat (f)
        y = If (x) <then_branch = a () => (float t) { t = Multinomial (g) },
                    else_branch = b () => (float t) { t = Relu <gain = 2> (g) }>"""
    with pytest.raises(lw.Error) as caught:
        onnx_backend.prepare(untyped(nodes, 18))
    assert str(caught.value).partition("lacks: ")[2].split("; ") == [
        "RandomNormalLike",
        "Bernoulli",
        "Pad with mode='mirror'",
        "Cast with the type string",
        "vendor:Magic",
        "Concat with no axis",
        "Multinomial",
        "Relu with the attribute gain",
    ]


def saved_with_external_data(folder, **entries):
    """A model in `folder` that adds three floats, which the `entries` say where to find."""
    proto = parsed("(float[3] x) => (float[3] y) { y = Add (x, w) }")
    weights = proto.graph.initializer.add(name="w", dims=[3], data_type=onnx.TensorProto.FLOAT)
    weights.data_location = onnx.TensorProto.EXTERNAL
    for key, value in entries.items():
        weights.external_data.add(key=key, value=str(value))
    (folder / "model.onnx").write_bytes(proto.SerializeToString())
    return folder / "model.onnx"


@pytest.fixture
def folder(tmp_path):
    """It has a file of five floats, a pipe, and links: to a file beside it, and to others."""
    inside = tmp_path / "model"
    inside.mkdir()
    for path in inside / "weights", tmp_path / "outside":
        np.arange(5, dtype=np.float32).tofile(path)
    targets = {"link": tmp_path / "outside", "up": "..", "loop": "loop", "alias": "weights"}
    for name, target in targets.items():
        (inside / name).symlink_to(target)
    os.mkfifo(inside / "pipe")
    return inside


@pytest.mark.parametrize("location", ["weights", "alias"])
def test_external_data(folder, location):
    model = lw.load(saved_with_external_data(folder, location=location, offset=8, length=12))
    assert model.run({"x": np.ones(3, np.float32)})["y"].tolist() == [3, 4, 5]


LEADING_OUT = ["../outside", "{parent}/outside", "link", "up/outside", "loop/../link"]


@pytest.mark.parametrize("location", [*LEADING_OUT, "pipe", "loop", "missing", "", "weights\0"])
def test_external_data_stays_in_the_folder(folder, location):
    path = saved_with_external_data(folder, location=location.format(parent=folder.parent))
    with pytest.raises(lw.Error, match="is no file inside"):
        lw.load(path)


@pytest.mark.parametrize("entry", [{"offset": 12}, {"offset": -4}, {"length": 8}, {"offset": "x"}])
def test_external_data_is_all_there(folder, entry):
    with pytest.raises(lw.Error, match="cannot read the tensor 'w'"):
        lw.load(saved_with_external_data(folder, location="weights", **entry))


def test_the_coverage_page_is_current():
    writer = runpy.run_path(Path(__file__).parents[2] / "docs" / "write_onnx_coverage.py")
    assert writer["PAGE"].read_text() == writer["page"](), "run python docs/write_onnx_coverage.py"


WHILE = """(float[N] x) => (float[N] y, int64 last, float[K] picked)
    <int64 most = {9223372036854775807}, bool yes = {1}, int64 zero = {0}, int64 one = {1}> {
    shape = Shape(x)
    n = Gather(shape, zero)
    last, stride, y, picked = Loop(most, yes, zero, one, x) <body = round (
        int64 i, bool going, int64 at, int64 by, float[N] v
    ) => (bool goes_on, int64 next, int64 wider, float[N] w, float element) {
        element = Gather(v, at)
        wider = Add(by, GROWTH)
        next = Add(at, by)
        goes_on = Less(next, n)
        w = Sin(v)
    }>
}"""


def test_a_while_loop_with_counters_of_its_own(rng):
    calls = [[rng.standard_normal(n, np.float32)] for n in (1, 5, 12)]
    assert_agrees(parsed(WHILE.replace("GROWTH", "one")), *calls)


def test_a_counter_that_data_moves_is_refused():
    text = WHILE.replace("wider = Add(by, GROWTH)", "wider = Cast <to = 7> (element)")
    with pytest.raises(lw.Error, match="depends on data of its own"):
        onnx_backend.prepare(parsed(text))


def test_a_counter_that_starts_from_a_narrowed_extent_keeps_its_type(rng):
    proto = parsed("""(float[N] x) => (int32 last, float[N] y)
        <int64 most = {99}, bool yes = {1}, int64 zero = {0}, int32 one = {1}> {
        shape = Shape(x)
        extent = Gather(shape, zero)
        n = Cast <to = 6> (extent)
        last, y = Loop(most, yes, n, x) <body = round (
            int64 i, bool going, int32 left, float[N] v
        ) => (bool goes_on, int32 fewer, float[N] w) {
            fewer = Sub(left, one)
            goes_on = Greater(fewer, one)
            w = Sin(v)
        }>
    }""")
    assert_agrees(proto, *([rng.standard_normal(n, np.float32)] for n in (3, 5)))

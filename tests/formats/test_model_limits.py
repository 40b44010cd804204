"""Small files that ask for too much are refused, by a process with little memory and time."""

import os
import re
import subprocess
import sys

import numpy as np
import onnx
import pytest
import tflite_tables as schema
from onnx import TensorProto, helper
from onnx_texts import ints, scalar, untyped
from tflite_cases import f32, floats
from tflite_files import Value, fixed, model_of, packed, step

from lanewise import onnx_backend
from lanewise.formats import limits

_REFUSER = """
import resource, signal, sys
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
import lanewise as lw
from lanewise.formats.samples import sample
lw.set_num_threads(1)
for path in sys.argv[1:]:
    signal.setitimer(signal.ITIMER_PROF, 20)
    try:
        model = lw.load(path)
        model.run({name: sample(x) for name, x in model.inputs.items()})
        print("it ran", flush=True)
    except lw.Error as error:
        print(error, flush=True)
"""


def graph(nodes, inputs="float[2] x"):
    return untyped(nodes, 18, inputs)


def as_shape(nodes):
    """The nodes make `s`, which is then needed by value."""
    return graph(f"{nodes} y = Reshape (x, s)")


def calls(depth, times, last=None):
    """Each function calls the next so many `times`."""
    model = graph("y = own.F0 (x)")
    model.opset_import.append(helper.make_opsetid("own", 1))
    for level in range(depth):
        call = helper.make_node(f"F{level + 1}", ["a"], ["b"], domain="own")
        body = [call] * times if level < depth - 1 else [last or helper.make_node("Neg", "a", "b")]
        function = helper.make_function("own", f"F{level}", "a", "b", body, model.opset_import)
        model.functions.append(function)
    return model


def graphs_handed_down():
    """Each function calls the next once, with a graph that has its own caller's graph twice."""
    model, branch = calls(11, 1), graph("y = If (c)").graph
    for name in "then_branch", "else_branch":
        branch.node[0].attribute.add(name=name, ref_attr_name="g", type=onnx.AttributeProto.GRAPH)
    branch.node.extend([branch.node[0]] * 3)
    for owner in model.graph, *model.functions:
        owner.node[0].attribute.append(helper.make_attribute("g", branch))
    return model


def loop(inner, inputs='n, "", x'):
    body = f"g (int64 i, bool go, float[2] a) => (bool go, float[2] b) {{ {inner} }}"
    return f"Loop ({inputs}) <body = {body}>"


def branch(inner):
    arms = (f"{arm}_branch = g () => (float[2] y) {{ {x} }}" for arm, x in inner.items())
    return f"y = If (c) <{', '.join(arms)}>"


def branches(depth):
    inner = branches(depth - 1) if depth > 1 else "y = Neg (x)"
    return branch({"then": inner, "else": "y = Abs (x)"})


def repeated(nodes, times):
    model = graph(nodes)
    model.graph.node.extend([model.graph.node[0]] * times)
    return model


def sparse(*dims):
    model = graph("y = Add (x, w)")
    values = helper.make_tensor("w", TensorProto.FLOAT, [1], [1])
    indices = helper.make_tensor("i", TensorProto.INT64, [1], [0])
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, dims))
    return model


def one_file_many_times():
    model = graph("y = Neg (x)")
    for i in range(5000):
        tensor = model.graph.initializer.add(name=f"w{i}", dims=[1 << 20], data_type=1)
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="weights")
    return model


def composites(depth, times):
    model, _ = model_of(step("STABLEHLO_COMPOSITE", [f32(2)], Value()), step("NEG", [], []))
    tensors, model.subgraphs = model.subgraphs[0].tensors, []
    for level in range(1, depth + 1):
        operator = schema.OperatorT(int(level == depth), [0], [1])
        operator.builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
        operator.builtinOptions2 = schema.StableHLOCompositeOptionsT("inner", level)
        model.subgraphs.append(schema.SubGraphT(tensors, [0], [1], [operator] * times))
    return model


def single(*parts, **options):
    return model_of(step(*parts, **options))[0]


def declared(*shape):
    return single("NEG", [Value(data=floats(1), fields={"shape": list(shape)})], Value())


SAME = 'auto_pad = "SAME_UPPER"'
WIDE = {"strideH": 1, "strideW": 1, "filterHeight": 1 << 16, "filterWidth": 1 << 16}
ONES = "<value = int64[1] {1}>"
ROW = f"{ints('n', 1 << 20)} row = ConstantOfShape {ONES} (n) {ints('one', 1)}"
HEAVY = helper.make_node("Constant", [], ["b"], value_floats=[0.0] * 50_000)
LEVEL = schema.DimensionMetadataT(denseSize=1 << 15)
SPARSITY = schema.SparsityParametersT([0, 1], [], [LEVEL, LEVEL])
SEGMENTS = " ".join(f"x{i + 1} = NonZero (x{i})" for i in range(limits.MOST_SEGMENTS + 1))

PAST = {
    "axes in a tensor": {
        "declared": graph("y = Neg (x)", f"float{[1] * 17} x"),
        "computed": as_shape(ints("s", 2, *[1] * 16)),
        "in TFLite": declared(*[1] * 17),
    },
    "bytes in a tensor": {
        "declared": graph("y = Neg (x)", f"float[{1 << 35}] x"),
        "declared and empty": graph("y = Neg (x)", f"float[0, {1 << 50}] x"),
        "filled": graph(f"{ints('s', 1 << 40)} z = ConstantOfShape (s) y = ReduceSum (z)"),
        "padded": graph(f"{ints('p', 0, 1 << 40)} y = Pad (x, p)"),
        "sparse": sparse(1 << 20, 1 << 20),
        "in TFLite": declared(1 << 20, 1 << 20),
    },
    "numbers in a value": {
        "filled": as_shape(f"{ints('n', 1 << 32)} s = ConstantOfShape {ONES} (n)"),
        "counted": as_shape(f"{scalar('a', 1)} {scalar('b', 1 << 32)} s = Range (a, b, a)"),
        "a range": graph(f"{scalar('a', 1)} {scalar('b', 1 << 32)} y = Range (a, b, a)"),
        "places": graph(f'{ints("s", 1 << 31)} y = Resize <mode = "linear"> (x, "", "", s)'),
        "tiled": as_shape(f"{ints('n', 1 << 32)} s = Tile (n, n)"),
        "expanded": as_shape(f"{ints('n', 1 << 32)} s = Expand (n, n)"),
        "broadcast": as_shape(f"{ROW} column = Unsqueeze (row, one) s = Add (row, column)"),
        "joined": as_shape(f"{ROW} s = Concat <axis = 0> ({', '.join(['row'] * 500)})"),
        "by a kernel": as_shape(f"{ints('p', 0, 1 << 32)} s = Pad (p, p)"),
    },
    "bytes beyond what its files hold": {
        "sparse": sparse(1 << 15, 1 << 15),
        "sparse in TFLite": single(
            "NEG", [fixed(floats(1), shape=[1 << 15] * 2, sparsity=SPARSITY)], Value()
        ),
        "constants in functions": calls(15, 2, HEAVY),
        "external data": one_file_many_times(),
        "folded": as_shape(
            f"{ROW} {' '.join(f'r{i} = Identity (row)' for i in range(200))}"
            f" s = Max ({', '.join(f'r{i}' for i in range(200))})"
        ),
    },
    "nodes": {
        "listed": repeated("y = Neg (x)", limits.MOST_NODES),
        "functions": calls(20, 10),
        "graphs as arguments": graphs_handed_down(),
        "loops in loops": graph(
            f"{scalar('n', 1000)} y = {loop('b = ' + loop('b = Identity (a)'))}"
        ),
        "composites": composites(20, 10),
    },
    "levels of nesting": {
        "functions": calls(2000, 1),
        "recursion": calls(1, 1, helper.make_node("F0", "a", "b", domain="own")),
        "branches": graph(branches(limits.MOST_DEPTH + 1)),
        "composites": composites(200, 1),
    },
    "rounds": {
        "columns": graph("y = Unique <axis = 0> (x)", "float[2, 100000] x"),
        "counted": graph(f"{scalar('n', 1 << 62)} y = {loop('b = Neg (a)')}"),
        "endless": graph(scalar("c", 1, "bool") + "y = " + loop("b = Identity (a)", '"", c, x')),
    },
    "taps": {
        "pooled": graph(
            f"y = MaxPool <kernel_shape = [{1 << 30}], {SAME}> (x)", "float[1, 1, 9] x"
        ),
        "in TFLite": single("MAX_POOL_2D", [f32(1, 7, 7, 3)], Value(), "Pool2D", **WIDE),
    },
    "subgraphs": {"branches": repeated(branches(1), limits.MOST_SUBGRAPHS // 2)},
    "segments": {"in a row": graph(SEGMENTS, "float[2] x0")},
}
CASES = [(limit, name) for limit, models in PAST.items() for name in models]


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    """The message for each case, as far as the process has lasted."""
    folder = tmp_path_factory.mktemp("limits")
    (folder / "weights").write_bytes(bytes(4 << 20))
    paths = [folder / str(i) for i in range(len(CASES))]
    for path, (limit, name) in zip(paths, CASES):
        model = PAST[limit][name]
        is_onnx = isinstance(model, onnx.ModelProto)
        path.write_bytes(model.SerializeToString() if is_onnx else packed(model))
    command = [sys.executable, "-c", _REFUSER, *paths]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # Its buffers would count as ours.
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True)
    return dict(zip(CASES, done.stdout.splitlines()))


@pytest.mark.parametrize(("limit", "name"), CASES)
def test_past_a_limit(limit, name, refusals):
    assert re.search(f"it takes over [0-9,]+ {limit}", refusals[limit, name])


def test_the_highest_rank_runs(rng):
    x = rng.standard_normal([2, 1] * (limits.MOST_AXES // 2), np.float32)
    model = graph("t = Transpose (x) y = Add (t, x)", f"float{list(x.shape)} x")
    np.testing.assert_array_equal(onnx_backend.run_model(model, x)[0], x.T + x)


@pytest.mark.parametrize("kind", ["functions", "branches"])
def test_the_deepest_nesting_runs(kind):
    nested = graph(scalar("c", 1, "bool") + branches(limits.MOST_DEPTH))
    model = calls(limits.MOST_DEPTH, 1) if kind == "functions" else nested
    assert onnx_backend.run_model(model, np.float32([1, -2]))[0].tolist() == [-1, 2]

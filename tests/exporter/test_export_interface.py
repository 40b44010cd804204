"""What an export looks like from C, and what is refused."""

import numpy as np
import onnx
import pytest
from c_programs import HERE, binutil, built, defines, output_of, run_exported, runs_here
from onnx import helper
from support import run_python
from support.shared_data import shared_file

import lanewise as lw
from lanewise.cli import main

FLOATS = lw.TensorInfo((4,), "float32")
ODD = '*/ "x\\\n#error ??/ é{0}'
FLOAT, INT64 = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(path, nodes, inputs, outputs, **constants):
    """`nodes` are (operator, inputs, output), and `inputs` are (name, type, shape)."""
    graph = helper.make_graph(
        [helper.make_node(kind, given, [made]) for kind, given, made in nodes],
        "graph",
        [helper.make_tensor_value_info(*x) for x in inputs],
        [helper.make_empty_tensor_value_info(x) for x in outputs],
        [onnx.numpy_helper.from_array(x, name) for name, x in constants.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
    return str(path)


@pytest.fixture
def free():
    """A model with free dimensions."""
    inputs = [("a", FLOAT, ["batch", "length"]), ("b=", FLOAT, ["batch", 1])]
    return save("2 Free.v1.onnx", [("Sub", ["a", "b="], "y")], inputs, ["y"])


def export_scaling(name, factors, target=HERE):
    inputs = [FLOATS, np.float32(factors)]
    return lw.export(lw.multiply, ".", target=target, inputs=inputs, name=name)


def program(folder, text, *arguments, target=HERE, source="main.c", **options):
    """What a program prints."""
    (folder / source).write_text("#include <stdio.h>\n#include <string.h>\n" + text)
    return output_of(*built(folder, target, source, *arguments, **options)).stdout.decode()


@pytest.mark.parametrize(
    ("target", "compiler", "options"),
    [
        (HERE, "gcc", "-std=c99 -fPIE -pie -Wl,-z,text"),
        (HERE, "gcc", "-std=c99 -static"),
        (HERE, "g++", "-std=c++11"),
        ("aarch64-neon", "gcc", "-std=c99 -fPIE -pie -Wl,-z,text"),
    ],
)
def test_two_exports_in_one_program(tmp_path, target, compiler, options):
    paths = export_scaling("a", [1, 2, 3, 4], target) + export_scaling("b", [5, 6, 7, 8], target)
    text = """
        #include "a.h"
        #include "b.h"
        #include "a.h"
        static unsigned char room[A_WORKSPACE_BYTES + B_WORKSPACE_BYTES]
            __attribute__((aligned(A_ALIGNMENT)));
        int main(void) {
            float x[A_INPUT0_SIZE] = {1, 1, 1, 2}, y[A_OUTPUT0_SIZE], z[B_OUTPUT0_SIZE];
            if (a_run(a_weights, room, x, y) || b_run(b_weights, room, y, z)) return 1;
            printf("%g %g %g %g", z[0], z[1], z[2], z[3]);
        }
    """
    objects = [x for x in paths if x.suffix == ".o"]
    arguments = *options.split(), *objects
    assert program(tmp_path, text, *arguments, target=target, compiler=compiler) == "5 12 21 64"
    _, *sizes = output_of(binutil("size", target), *objects, text=True).stdout.splitlines()
    assert [line.split()[1:3] for line in sizes] == [["0", "0"]] * 4  # Nothing is writable.


def test_wrong_weights_and_workspaces_are_refused(tmp_path):
    export_scaling("a", [1, 2, 3, 4])
    export_scaling("b", [1, 2, 3, 5])
    text = """
        #include <assert.h>
        #include "a.h"
        #include "b.h"
        static _Alignas(A_ALIGNMENT) unsigned char room[2 * A_WORKSPACE_BYTES],
            copy[2 * A_WEIGHTS_BYTES];
        int main(void) {
            float x[4] = {1, 1, 1, 1}, y[4] = {0};
            assert(a_check_weights(b_weights, B_WEIGHTS_BYTES) == A_BAD_WEIGHTS);
            assert(a_check_weights(a_weights, A_WEIGHTS_BYTES - 1) == A_BAD_WEIGHTS);
            assert(a_check_weights(NULL, A_WEIGHTS_BYTES) == A_BAD_WEIGHTS);
            memcpy(copy, a_weights, A_WEIGHTS_BYTES);
            for (int bit = 0; bit < 8 * A_WEIGHTS_BYTES; bit++) {
                assert(a_check_weights(copy, A_WEIGHTS_BYTES) == A_OK);
                copy[bit / 8] ^= 1 << bit % 8;
                assert(a_check_weights(copy, A_WEIGHTS_BYTES) == A_BAD_WEIGHTS);
                copy[bit / 8] ^= 1 << bit % 8;
            }
            memcpy(copy + 8, a_weights, A_WEIGHTS_BYTES);
            assert(a_run(copy + 8, room, x, y) == A_BAD_WEIGHTS);
            assert(a_run(b_weights, room, x, y) == A_BAD_WEIGHTS);
            assert(a_run(NULL, room, x, y) == A_BAD_WEIGHTS);
            assert(a_run(a_weights, room + 8, x, y) == A_BAD_WORKSPACE);
            assert(a_run(a_weights, NULL, x, y) == A_BAD_WORKSPACE);
            printf("%g", y[3]);
        }
    """
    assert program(tmp_path, text, "a.o", "a_weights.o", "b_weights.o") == "0"


def test_amx_is_asked_for(tmp_path):
    export_scaling("a", [1, 2, 3, 4], "x86_64-amx")
    if not runs_here("x86_64-avx512-bf16"):
        pytest.skip("the code before the request may use AVX-512")
    text = """
        #include "a.h"
        static _Alignas(A_ALIGNMENT) unsigned char room[A_WORKSPACE_BYTES];
        int main(void) {
            float x[4] = {0}, y[4];
            int status = a_run(a_weights, room, x, y);
            printf("%d %d", status == A_OK, status == A_NO_AMX);
        }
    """
    printed = program(tmp_path, text, "a.o", "a_weights.o")
    assert printed == ("1 0" if runs_here("x86_64-amx") else "0 1")


def test_names_stay_text(tmp_path):
    file = f"{ODD.replace('/', '')}.onnx"
    save(file, [("Relu", [ODD], f"{ODD}y")], [(ODD, FLOAT, [])], [f"{ODD}y"])
    assert main(["export", file, "--target", HERE, "-o", "."]) == 0
    text = """
        #include "x_error_0.h"
        int main(void) {
            printf("%s|%s|%s", X_ERROR_0_SOURCE, X_ERROR_0_INPUT0_NAME, X_ERROR_0_OUTPUT0_NAME);
        }
    """
    assert program(tmp_path, text, "-std=c99") == f"{file}|{ODD}|{ODD}y"


def test_quantization_by_channel(tmp_path):
    info = lw.TensorInfo((3, 2), "int8", lw.Quantization([0.1, 1e10], [-3, 4], axis=1))
    lw.export(lw.dequantize, ".", target=HERE, inputs=[info], name="q")
    text = """
        #include "q.h"
        int main(void) {
            float scales[] = Q_INPUT0_SCALES;
            Q_INPUT0_TYPE zeros[] = Q_INPUT0_ZERO_POINTS;
            printf("%d %d %g %d %d", Q_INPUT0_AXIS, scales[0] == .1f, scales[1], *zeros, zeros[1]);
        }
    """
    assert program(tmp_path, text) == "1 1 1e+10 -3 4"


def test_arrays_come_in_the_order_of_the_file(tmp_path):
    nodes = [("Sub", ["c", "a"], "y"), ("Neg", ["y"], "z")]
    model = lw.load(save("m.onnx", nodes, [(x, FLOAT, [2]) for x in "abc"], ["z", "a", "y"]))
    arrays = np.float32([[1, 2], [0, 0], [10, 30]])
    outputs = run_exported(tmp_path, model, arrays, HERE).outputs
    assert np.array(outputs).tolist() == [[-9, -28], [1, 2], [9, 28]]


def test_the_same_input_gives_the_same_files(tmp_path):
    """Here the model has run on threads. The other process has a lesser instruction set."""
    model = lw.load(path := shared_file("models/vww_96_int8.tflite"))
    model.run({name: np.zeros((1, *x.shape[1:]), x.dtype) for name, x in model.inputs.items()})
    paths = lw.export(model, "here", target="aarch64-dotprod")
    lesser = "x86_64-baseline" if runs_here("x86_64-baseline") else "aarch64-neon"
    code = f"lw.export(lw.load({str(path)!r}), 'there', target='aarch64-dotprod')"
    run_python(code, LANEWISE_TARGET=lesser, LANEWISE_NUM_THREADS=1)
    assert sorted(x.name for x in (tmp_path / "there").iterdir()) == sorted(x.name for x in paths)
    for own in paths:
        assert own.read_bytes() == (tmp_path / "there" / own.name).read_bytes(), own.name


@pytest.mark.parametrize(
    ("options", "shape"),
    [
        ("--length 7", "{1, 7}"),
        ("--batch 3 --length 7", "{3, 7}"),
        ("--shape a=2,5 --shape b==2,1", "{2, 5}"),
    ],
)
def test_options_fix_free_dimensions(tmp_path, free, options, shape):
    assert main(["export", free, "--target", HERE, "-o", "a/b", *options.split()]) == 0
    header = tmp_path / "a" / "b" / "model_2_free_v1.h"
    assert defines(header)["2_FREE_V1_OUTPUT0_SHAPE"] == shape


def test_precision_is_passed_on(tmp_path, rng):
    weights = rng.standard_normal((64, 64), "float32")
    save("m.onnx", [("MatMul", ["x", "w"], "y")], [("x", FLOAT, [32, 64])], ["y"], w=weights)
    options = ["--target", "x86_64-avx512-bf16", "--precision", "bf16", "-o", "."]
    assert main(["export", "m.onnx", *options]) == 0
    assert weights.nbytes / 2 < (tmp_path / "m.weights").stat().st_size < weights.nbytes


def assert_refused(capsys, tmp_path, arguments, message):
    before = set(tmp_path.rglob("*"))
    assert main(["export", "--target", HERE, "-o", "out", *arguments]) == 1
    assert message in capsys.readouterr().err
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "fix it with --length or --shape"),
        ("--shape 1,2", "--shape must start with NAME="),
        ("--shape a=1,2 --shape a=1,2", "given twice"),
        ("--shape a=1,2,3", "`a` has shape (1, 2, 3)"),
        ("--shape a=3,2 --batch 2", "Sub"),
        ("--shape a=3,2 --shape b==3,2 --batch 2", "--batch has no free dimension"),
        ("--length 2 --target riscv", "'aarch64-neon'"),
        ("--length 2 --name ../up", "`name` is '../up'"),
        ("--length 2 --threads 1000", "at most 256"),
    ],
)
def test_bad_options_are_refused(capsys, tmp_path, free, options, message):
    assert_refused(capsys, tmp_path, [free, *options.split()], message)


@pytest.mark.parametrize(
    ("node", "cause"),
    [(("Reshape", ["x", "n"], "y"), "Reshape 'y' .* 'n'"), (("NonZero", ["x"], "y"), "NonZero")],
)
def test_sizes_that_depend_on_data_are_refused(capsys, tmp_path, node, cause):
    save("m.onnx", [node], [("x", FLOAT, [6]), ("n", INT64, [2])], ["y"])
    assert_refused(capsys, tmp_path, ["m.onnx"], "m.onnx cannot be exported with fixed sizes")
    with pytest.raises(lw.Error, match=cause):
        lw.export(lw.load("m.onnx"), "out", target=HERE)


def test_a_model_may_end_in_a_size_that_depends_on_data(tmp_path):
    nodes = [("NonMaxSuppression", ["boxes", "scores", "most", "overlap"], "kept")]
    inputs = [("boxes", FLOAT, [1, 3, 4]), ("scores", FLOAT, [1, 1, 3])]
    save("m.onnx", nodes, inputs, ["kept"], most=np.int64([3]), overlap=np.float32([0.5]))
    arrays = np.float32([[0, 0, 4, 4], [0, 0, 4, 5], [9, 9, 12, 12]]), np.float32([1, 3, 2])
    run = run_exported(tmp_path, lw.load("m.onnx"), arrays, HERE)
    kept, count = run.outputs
    assert (kept.tolist(), count) == ([[0, 0, 1], [0, 0, 2]], 2)
    assert run.facts["OUTPUT1_NAME"] == '"rows of kept"'


def test_only_an_earlier_export_is_replaced(capsys, tmp_path, free):
    for length in "2", "3":
        arguments = [free, "--name", "m", "--length", length]
        assert main(["export", "--target", HERE, "-o", "out", *arguments]) == 0
    header = tmp_path / "out" / "m.h"
    assert defines(header)["INPUT0_SIZE"] == "3"
    header.write_text("int mine;")
    assert_refused(capsys, tmp_path, arguments, "m.h exists")
    assert header.read_text() == "int mine;"
    assert_refused(capsys, tmp_path, [*arguments, "-o", "out/m.h"], "cannot write to out/m.h")


def test_a_full_disk_leaves_the_earlier_export(tmp_path):
    before = {path: path.read_bytes() for path in export_scaling("a", [1, 2, 3, 4])}
    code = f"""
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        inputs = [lw.TensorInfo((50_000,), "float32"), np.ones(50_000, "float32")]
        try:
            lw.export(lw.multiply, ".", target={HERE!r}, inputs=inputs, name="a")
        except lw.Error as error:
            print(error)
    """
    assert run_python(code).startswith("cannot write to")
    assert {path.relative_to(tmp_path): path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("subject", "inputs", "message"),
    [
        (lambda: abs, [FLOATS], "`subject` is a builtin"),
        (lambda: lw.relu, None, "`inputs` is None"),
        (lambda: lw.relu, [np.ones(3)], "all constants"),
        (lambda: lw.relu, [lw.TensorInfo((None,), "float32")], "free dimension"),
        (lambda: lw.add, [FLOATS, lw.TensorInfo((3,), "float32")], "add: "),
        (lambda: lw.relu.configure(FLOATS), [FLOATS], "`configure` has had them"),
        (lambda: lw.compile(lambda x: x.shape), [FLOATS], "returns no array"),
        (lambda: lw.load("2 Free.v1.onnx"), None, "`a` has shape .* free dimension"),
        (lambda: lw.load("2 Free.v1.onnx"), {"c": (1, 1)}, r"`inputs` has \['c'\]"),
        (lambda: lw.load("2 Free.v1.onnx"), {"a": lw.TensorInfo((1, 1), "int8")}, "of int8"),
    ],
)
def test_bad_arguments_are_refused(tmp_path, free, subject, inputs, message):
    with pytest.raises(lw.Error, match=message):
        lw.export(subject(), "out", target=HERE, inputs=inputs)
    assert not (tmp_path / "out").exists()

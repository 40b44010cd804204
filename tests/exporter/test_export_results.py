"""Exported code, called from C, gives what Python does."""

from pathlib import Path

import numpy as np
import pytest
from c_programs import HERE, binutil, built, output_of, run_exported
from PIL import Image
from references import networks
from support import assert_same, random_array, relative_error
from support.shared_data import shared_file

import lanewise as lw
from lanewise.backends.cpu.targets import TARGETS
from lanewise.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"
MOBILENET = "models/mobilenet_v1_0.25_128_quant.tflite"
BOTH = pytest.mark.parametrize("target", list(dict.fromkeys([HERE, "aarch64-neon"])))


def cat(side):
    with Image.open(EXAMPLES / "chelsea.png") as photo:
        return photo.convert("RGB").resize((side, side))


def infos(*arrays):
    return [lw.TensorInfo(x.shape, x.dtype) for x in arrays]


@pytest.mark.parametrize(
    ("target", "options"),
    [("x86_64-baseline", ["-fopenmp"]), ("aarch64-dotprod", ["-static"])],
)
def test_the_example_names_a_cat_as_python_does(tmp_path, target, options):
    path, labels = shared_file(MOBILENET), shared_file("models/imagenet_labels_1001.txt")
    arguments = ["--target", target, "--name", "mobilenet", "--threads", "2", "-o", str(tmp_path)]
    assert main(["export", str(path), *arguments]) == 0
    (photo := cat(128)).save(tmp_path / "cat.ppm")
    objects = "mobilenet.o", "mobilenet_weights.o"
    command = built(tmp_path, target, "-O2", *options, EXAMPLES / "classify.c", *objects)
    lines = output_of(*command, "cat.ppm", labels, cwd=tmp_path, text=True).stdout.splitlines()

    [[scores]] = lw.load(path).run({"input": np.asarray(photo)[None]}).values()
    names, best = labels.read_text().splitlines(), np.argsort(-scores.astype(int), kind="stable")
    assert lines == [f"{i:4} {scores[i] / 256:.4f} {names[i]}" for i in best[:5]]
    assert "cat" in lines[0] or "tabby" in lines[0]


@pytest.mark.parametrize(
    ("file", "target"),
    [
        (MOBILENET, HERE),
        (MOBILENET, "aarch64-neon"),
        ("models/vww_96_int8.tflite", "aarch64-i8mm"),
        ("models/vww_96_float.tflite", "aarch64-neon"),
    ],
)
def test_a_network(tmp_path, file, target):
    model = lw.load(shared_file(file))
    [(name, info)] = model.inputs.items()
    pixels = np.asarray(cat(info.shape[1]), np.float32)[None]
    x = {"u": pixels, "i": pixels - 128, "f": pixels / 255}[info.dtype.kind].astype(info.dtype)
    run = run_exported(tmp_path, model, [x], target)
    [got], [want] = run.outputs, model.run({name: x}).values()
    if info.quantization:
        assert_same(got, want)
        assert np.float32(run.facts["INPUT0_SCALE"].rstrip("f")) == info.quantization.scale
        assert run.facts["INPUT0_ZERO_POINT"] == f"({info.quantization.zero_point})"
    else:
        assert relative_error(got, want) < 1e-5
    assert run.shared_steps > 0


@pytest.mark.parametrize("target", TARGETS)
def test_every_target_gets_weights_for_its_own_tiles(tmp_path, rng, target):
    """The zero point needs sums of the packed weights. Python runs before and after."""
    weights, x = random_array(rng, (77, 52), "int8"), random_array(rng, (9, 52), "uint8")
    scaled = lw.Tensor(weights, lw.Quantization(1.0))
    layer = lw.compile(lambda x: lw.linear(x, scaled, dtype="int32"))
    given, want = lw.Tensor(x, lw.Quantization(1.0, 7)), (x.astype(int) - 7) @ weights.T
    kernel = layer.configure(given.info)
    [got] = run_exported(tmp_path, kernel, [x], target).outputs
    assert got.tolist() == want.tolist()
    assert np.asarray(kernel(x[::-1]))[::-1].tolist() == want.tolist()
    needs = output_of(binutil("nm", target), "-uj", tmp_path / "model.o", text=True).stdout
    assert set(needs.split()) <= {"memcpy", "memmove", "memset", "syscall"}


@BOTH
def test_winograd(tmp_path, rng, target):
    x = rng.standard_normal((1, 30, 29, 32), "float32")
    first, second = (rng.standard_normal((n, 3, 3, 32), "float32") / 17 for n in (32, 40))
    network = lw.compile(lambda x: lw.conv2d(lw.relu(lw.conv2d(x, first, padding=1)) + x, second))
    [got] = run_exported(tmp_path, network, [x], target, inputs=infos(x)).outputs
    middle = np.maximum(networks.conv2d(x, first, padding=((1, 1), (1, 1))), 0) + x
    assert relative_error(got, networks.conv2d(middle, second)) < 1e-5
    assert b"model.transform_" in (tmp_path / "model.o").read_bytes()


def test_each_thread_has_room_for_its_own_band(tmp_path, rng):
    shapes = (1, 64, 64, 8), (96, 1, 1, 8), (3, 3, 96), (8, 1, 1, 96)
    x, wider, taps, narrower = (rng.standard_normal(shape, "float32") for shape in shapes)

    @lw.compile
    def block(x):
        return lw.conv2d(lw.depthwise_conv2d(lw.conv2d(x, wider), taps, padding=1), narrower) + x

    run = run_exported(tmp_path, block, [x], HERE, inputs=infos(x))
    assert_same(run.outputs[0], block(x))
    assert run.shared_steps == 1


@BOTH
def test_attention(tmp_path, rng, target):
    arrays = q, k, v = [rng.standard_normal((1, 3, 70, 96), "float32") for _ in range(3)]
    [got] = run_exported(tmp_path, lw.attention, arrays, target, inputs=infos(*arrays)).outputs
    scores = q.astype(float) @ k.swapaxes(-1, -2) / np.sqrt(96)
    assert relative_error(got, networks.softmax(scores) @ v) < 1e-5


@BOTH
def test_long_rows_of_a_table(tmp_path, rng, target):
    """Their kernel calls the C library."""
    x, indices = random_array(rng, (5, 2000), "float32"), np.int32([4, 0, 4])
    rows = lw.compile(lambda x, indices: lw.take(x, indices, 0))
    [got] = run_exported(tmp_path, rows, [x, indices], target, inputs=infos(x, indices)).outputs
    assert_same(got, x[indices])


@BOTH
def test_a_vision_pipeline(tmp_path, rng, target):
    @lw.compile
    def edges(image, size):
        gray = lw.gaussian_blur(lw.convert_color(image, "rgb", "gray"), size=size)
        return {"gray": gray, "edges": lw.magnitude(*lw.sobel(gray), norm="l1")}

    image = random_array(rng, (67, 1500, 3), "uint8")
    run = run_exported(tmp_path, edges, [image], target, inputs=[*infos(image), 5])
    for got, want in zip(run.outputs, edges(image, 5).values(), strict=True):
        assert_same(got, want)
    assert run.facts["OUTPUT1_NAME"] == "\"result['edges']\""


def test_the_stated_stack_holds_what_a_kernel_reserves_as_it_runs(tmp_path, rng):
    x = rng.standard_normal((16, 512, 2), "float32")
    run = run_exported(tmp_path, lw.fft, [x], HERE, inputs=infos(x))
    want = np.fft.fft(x[..., 0] + 1j * x[..., 1])
    assert relative_error(run.outputs[0], np.stack([want.real, want.imag], -1)) < 1e-5
    assert 16 << 10 < run.facts["stack used"] > int(run.facts["STACK_BYTES"]) - (16 << 10)


def test_what_comes_from_constants_alone_is_computed_at_export(tmp_path, rng):
    a, b, x = (rng.standard_normal((40, 40), "float32") for _ in range(3))
    function = lw.compile(lambda x: x @ lw.tanh(lw.matmul(a, b)))
    run = run_exported(tmp_path, function, [x], "aarch64-neon", inputs=infos(x))
    assert relative_error(run.outputs[0], x @ np.tanh(a.astype(float) @ b)) < 1e-5
    assert int(run.facts["WEIGHTS_BYTES"]) < a.nbytes + b.nbytes


def test_a_result_whose_size_depends_on_data_has_a_count(tmp_path):
    image = np.asarray(cat(96).convert("L"))
    inputs = {"image": infos(image)[0], "threshold": 20}
    *found, count = run_exported(tmp_path, lw.fast_corners, [image], HERE, inputs=inputs).outputs
    assert count > 0
    for got, want in zip(found, lw.fast_corners(image, threshold=20), strict=True):
        assert_same(got, want)

"""The commands that take a model file: run, info, profile, and the models suite of bench."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from references import networks
from support.models import save, save_network
from support.shared_data import shared_file

import lanewise as lw
from lanewise.cli import main
from lanewise.zoo.images import as_input
from lanewise.zoo.photos import read_photo

CAT = Path(__file__).parents[1] / "examples" / "chelsea.png"
ODD = 'x"\\N];&lt;\x1b[2J\n='


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("lanewise.cli.profile._SECONDS", 0)
    yield
    lw.set_num_threads(0)


@pytest.fixture
def difference():
    """A model of two inputs and two outputs, and files for it."""
    a, b = np.float32([5, 7, 9]), np.float32([1, 2, 3])
    np.save("a.npy", a)
    np.save("b.npy", b)
    np.savez("both.npz", b=b, a=a)
    np.savez("b.npz", b=b)
    np.savez("anonymous.npz", a)
    np.save("objects.npy", np.array([None]))
    Path("cut.npz").write_bytes(Path("both.npz").read_bytes()[:100])
    nodes = [("Sub", ["a", "b"], "file"), ("Neg", ["a"], ODD)]
    return save("difference.onnx", nodes, {"a": ["n"], "b": ["n"]}, ["file", ODD])


@pytest.mark.parametrize(
    "given",
    [
        "a.npy b.npy",
        "b=b.npy a=a.npy",
        "b.npy a=a.npy",
        "both.npz",
        "b.npz anonymous.npz",
        "b=both.npz a=anonymous.npz",
    ],
)
def test_inputs_come_in_order_or_by_name(difference, given, capsys):
    assert main(["run", difference, *given.split(), "-o", "out.npz"]) == 0
    with np.load("out.npz") as saved:
        assert {k: x.tolist() for k, x in saved.items()} == {"file": [4, 5, 6], ODD: [-5, -7, -9]}
    out = capsys.readouterr().out
    assert "file: shape (3,) of float32\n  values: [4, 5, 6]" in out
    assert "\x1b" not in out


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("a.npy", "no file is given for the input 'b'"),
        ("a.npy b.npy a.npy", "no input is left"),
        ("both.npz b=b.npy", "given twice"),
        ("c=a.npy", "names none of the inputs"),
        ("missing.npy b.npy", "cannot read missing.npy"),
        ("objects.npy b.npy", "cannot read objects.npy"),
        ("cut.npz", "cannot read cut.npz"),
        ("difference.onnx b.npy", "no known image format"),
        (f"{CAT} b.npy", "not one image"),
        ("both.npz -o out.npy", "2 outputs"),
        ("both.npz -o both.npz", "--force"),
        ("both.npz -o difference.onnx --force", "ends in .npz"),
        ("both.npz -o nowhere/out.npz", "no folder"),
    ],
)
def test_a_bad_run_is_one_line_and_changes_no_file(difference, given, message, capsys):
    before = {x: x.read_bytes() for x in Path().iterdir()}
    assert main(["run", difference, *given.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert {x: x.read_bytes() for x in Path().iterdir()} == before


def test_an_image_runs_with_its_options(rng, device, capsys):
    model, weights = save_network("model.onnx", rng)
    Image.new("RGB", (30, 20), (10, 100, 200)).save("plain.png")
    Path("out.npy").touch()
    options = f"--mean 1,2,3 --scale 0.5 --bgr -o out.npy --force --device {device}"
    assert main(["run", model, "plain.png", *options.split()]) == 0
    pixels = np.full((1, 3, 3, 3), [99.5, 49, 3.5])
    want = np.maximum(networks.conv2d(pixels, weights.transpose(0, 2, 3, 1)), 0).ravel()
    np.testing.assert_allclose(np.load("out.npy").ravel(), want, atol=1e-2)
    assert f"largest: [{want.argmax()}]" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("info", "options", "expected"),
    [
        (((1, 20, 30, 3), "uint8"), {}, lambda x: x[None]),
        (((1, 20, 30, 3), "int8", lw.Quantization(0.1, 3)), {}, lambda x: x[None] - 128),
        (((None, 3, 20, 30), "float32"), {}, lambda x: x.transpose(2, 0, 1)[None] / 255),
        (((20, 30, 3), "int32"), {"bgr": True}, lambda x: x[..., ::-1]),
        (((1, 1, 20, 30), "uint8"), {}, lambda x: (x @ [0.299, 0.587, 0.114])[None, None]),
        (
            ((20, 30, 3), "int8", lw.Quantization(4, -5)),
            {"mean": [100], "scale": [1, 2, 3]},
            lambda x: (x - 100) * [1, 2, 3] / 4 - 5,
        ),
    ],
)
def test_a_photo_fits_an_input_as_pillow_resizes_it(info, options, expected):
    info, photo = lw.TensorInfo(*info), read_photo(CAT)
    resized = Image.fromarray(photo).resize((30, 20), Image.Resampling.BILINEAR)
    got, want = as_input(photo, info, **options), expected(np.array(resized, int))
    assert (got.shape, got.dtype) == (want.shape, info.dtype)
    assert np.abs(got - want).max() <= 1.5 / (255 if info.dtype.kind == "f" else 1)


def test_a_free_size_is_the_photos_own():
    photo, info = read_photo(CAT), lw.TensorInfo((None, None, None, 3), "uint8")
    np.testing.assert_array_equal(as_input(photo, info), photo[None])
    with pytest.raises(lw.Error, match="2 numbers, for 3 channels"):
        as_input(photo, info, mean=[1, 2])


def test_a_quantized_tflite_model_sees_a_cat(capsys):
    model = shared_file("models/mobilenet_v1_0.25_128_quant.tflite")
    assert main(["run", str(model), str(CAT)]) == 0
    assert re.search(r"largest: \[28[236]\]", capsys.readouterr().out)


def test_info_describes_a_model_and_lists_all_that_is_unsupported(difference, capsys):
    assert main(["info", difference]) == 0
    out = capsys.readouterr().out
    assert re.search(r"Input +a: shape \(None,\) of float32", out)
    assert re.search(r"Operator +Sub x 1", out)
    assert "\x1b" not in out
    nodes = [("Unheard", ["x"], "a"), ("Relu", ["a"], "b"), ("Unseen", ["b"], "y")]
    assert main(["info", save("new.onnx", nodes, {"x": [2]}, ["y"])]) == 1
    assert re.findall(r"Unsupported +(.*)", capsys.readouterr().out) == ["Unheard", "Unseen"]


def test_a_profile_has_the_fused_layers_and_keeps_names_as_text(rng, device, capsys):
    model, _ = save_network("model.onnx", rng, name=ODD)
    assert main(["profile", model, "--batch", "2", "-o", "found", "--device", device]) == 0
    assert re.search(r"2x10x10x16 float32 +conv 3x3.*: conv2d, relu", capsys.readouterr().out)

    events = json.loads(Path("found/model.trace.json").read_text())["traceEvents"]
    layers, launches = ([x for x in events if x.get("cat") == c] for c in ("layer", "launch"))
    assert sum(x["args"]["operations"] for x in layers) == 2 * (2 * 10 * 10 * 16) * 27
    assert sum(x["dur"] for x in layers) == pytest.approx(sum(x["dur"] for x in launches))

    graph = Path("found/model.dot").read_text()
    assert r'label="x\"\\N];&amp;lt;\\x1b[2J\\n="' in graph
    assert graph.count("->") == len(layers) + 1


def test_a_profile_spans_segments(capsys):
    nodes = [("NonZero", ["x"], "places"), ("Neg", ["places"], "y")]
    np.save("x.npy", np.float32([0, 1, 0, 2]))
    assert main(["profile", save("cut.onnx", nodes, {"x": [4]}, ["y"]), "x.npy", "--launches"]) == 0
    assert re.search(r" 2 > 2 int64 +map: .*negative", capsys.readouterr().out)


def bench(rows, folder="."):
    options = ["--models", str(folder), "--photo", str(CAT), "--quick", "--out", "."]
    status = main(["bench", "models", "--filter", rows, *options])
    return status, json.loads(Path("models.json").read_text())


@pytest.fixture
def peers(monkeypatch):
    pytest.importorskip("onnxruntime")
    monkeypatch.setitem(sys.modules, "lanewise.bench.chart", None)


def test_the_models_suite_races_and_checks(peers, rng, monkeypatch):
    save_network("resnet18.onnx", rng)
    status, results = bench("^resnet18 f32 batch 8")
    (row,) = results["rows"]
    assert (status, row["dropped"]) == (0, {})
    assert "onnxruntime" in [peer["library"] for peer in row["peers"]]
    assert "openvino_telemetry" not in sys.modules

    other, _ = save_network("other.onnx", rng)
    monkeypatch.setattr(lw, "load", lambda path, device, load=lw.load: load(other, device))
    status, results = bench("^resnet(18|50) f32 batch 1")
    assert status == 1
    assert "the reference, is off by" in results["errors"][0]
    assert "cannot read resnet50.onnx" in results["errors"][1]


def test_the_models_suite_has_litert(peers):
    pytest.importorskip("ai_edge_litert")
    status, results = bench("^mobilenet_v1_tflite", shared_file("models"))
    assert status == 0
    assert "ai_edge_litert" in [peer["library"] for peer in results["rows"][0]["peers"]]


def test_the_models_suite_measures_fresh_processes(peers, rng):
    save_network("resnet50.onnx", rng, side=224)
    status, results = bench("^start resnet50, peak memory")
    assert status == 0
    assert [20 < x["value"] < 2000 for x in results["figures"]] == [True] * 3

"""The samples of every page run, and what is generated is current. See docs/testing.md."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
from importlib.util import find_spec
from itertools import dropwhile
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from PIL import Image
from support import tool
from support.models import colour_resnet
from support.shared_data import shared_file

from lanewise.cli import build_parser, main

ROOT = Path(__file__).parent.parent
PAGES = [
    path for pattern in ("*.md", "docs/**/*.md", "examples/*.md") for path in ROOT.glob(pattern)
]
BLOCK = re.compile(r'^( *)```(\w+)(?: title="(.+?)")?\n(.*?)^\1```$', re.DOTALL | re.MULTILINE)

PROGRAMS = "aarch64-linux-gnu-gcc", "qemu-aarch64"
THIRD_PARTY_FILES = "mobilenet_v1_0.25_128_quant.tflite", "imagenet_labels_1001.txt"
ONLY_PARSED = {"bench", "--ray", "opencl"}
# Added to a command, so that it downloads nothing and ends soon.
QUICKER = {"classify": ["--weights", "weights"], "tune": ["--budget", "0.5"]}

ONNX_MODEL = """
    <ir_version: 9, opset_import: ["": 18]>
    model (float[N, 3, 32, 32] input) => (float[N, 2] scores)
    <float[3, 2] weights = {1, 0, 0, 1, 1, 1}, int64[2] axes = {2, 3}> {
        colours = ReduceMean <keepdims = 0> (input, axes)
        scores = MatMul(colours, weights)
    }
"""


def write_tflite_model(path):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "tests" / "formats")
        from tflite_files import Value, given, model_of, packed, step

    pixels = given(np.zeros((1, 10), np.uint8), scale=0.1)
    scores = Value("uint8", 1 / 256, fields={"shape": [1, 10]})
    model, _ = model_of(step("LOGISTIC", [pixels], scores))
    path.write_bytes(packed(model))


@pytest.fixture
def in_a_users_folder(tmp_path, monkeypatch, tuning_path, set_threads):
    """Stand-ins for the files that pages name. The settings that samples change are undone."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    onnx.save(onnx.parser.parse_model(ONNX_MODEL), "model.onnx")
    write_tflite_model(Path("model.tflite"))
    Path("weights").mkdir()
    colour_resnet(Path("weights"))
    np.save("input.npy", np.ones((1, 3, 32, 32), np.float32))
    Path("photos").mkdir()
    for name in "photo.jpg", "photos/a.jpg", "photos/b.png":
        Image.new("RGB", (40, 30), "orange").save(name)


def commands(block):
    """The text and the words of each command of a shell block, less any leading `NAME=value`."""
    for text in re.split(r"\n| && ", block.replace("\\\n", " ")):
        words = dropwhile(re.compile(r"[A-Z_]+=").match, shlex.split(text, comments=True))
        if words := list(words):
            yield text, words[2:] if words[:3] == ["python", "-m", "lanewise"] else words


def run_command(text, words):
    for name in set(words) & set(THIRD_PARTY_FILES):
        shutil.copy(shared_file(f"models/{name}"), name)
    match words:
        case ["lanewise", command, *arguments]:
            build_parser().parse_args([command, *arguments])
            if ONLY_PARSED.isdisjoint(words):
                assert main([command, *arguments, *QUICKER.get(command, ())]) == 0, text
        case ["python", "-c", code]:
            exec(code, {})
        case ["python", script, *arguments] if script.startswith("examples/"):
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr("sys.argv", [script, *arguments])
                runpy.run_path(script, run_name="__main__")
            with Image.open(arguments[0]) as picture:
                assert picture.convert("L").entropy() > 0.3
        case [program, *_] if program in PROGRAMS:
            tool(program)
            subprocess.run(text, shell=True, check=True)
        case _:
            for word in filter(re.compile(r"(benchmarks|docs|tests|\.ci)/").match, words):
                assert (ROOT / word).exists(), text


def run_python(page, block, names):
    lines_before = page.read_text("utf-8").partition(block)[0].count("\n")
    code = compile("\n" * lines_before + block, page, "exec")  # Tracebacks then show the page.
    needs_ray = re.search(r"\bimport ray\b", block)
    lacks_opencv = "cv2" in block and not find_spec("cv2")
    if not needs_ray and not lacks_opencv:
        exec(code, names)


def pages_with_samples():
    for page in sorted(PAGES):
        if blocks := BLOCK.findall(page.read_text("utf-8")):
            on_opencl = any('device="opencl"' in block for *_, block in blocks)
            marks = [pytest.mark.opencl] * on_opencl
            yield pytest.param(page, blocks, id=os.path.relpath(page, ROOT), marks=marks)


@pytest.mark.parametrize(("page", "blocks"), list(pages_with_samples()))
def test_the_samples_of_a_page_run(page, blocks, in_a_users_folder, request):
    if request.node.get_closest_marker("opencl"):
        request.getfixturevalue("opencl")
    names = {"__name__": "__main__"}
    for _, language, file_name, block in blocks:
        if file_name:
            Path(file_name).write_text(block)
        elif language == "python":
            run_python(page, block, names)
        elif language == "sh":
            for text, words in commands(block):
                run_command(text, words)


@pytest.mark.parametrize(
    ("page", "folder"),
    [
        ("architecture", "src/lanewise"),
        ("kernels", "."),
        ("reliability", "tests"),
        ("testing", "."),
    ],
)
def test_the_paths_on_a_page_exist(page, folder):
    text = (ROOT / "docs" / f"{page}.md").read_text("utf-8")
    paths = set(re.findall(r"`(\w[\w/]*(?:/|\.pyi?))`", text))
    paths -= {"photos/", "tests/"}  # A stand-in, and the folder that other paths are under.
    assert paths
    assert [path for path in paths if not (ROOT / folder / path).exists()] == []


def test_the_operator_table_is_current():
    writer = runpy.run_path(ROOT / "docs" / "write_operators.py")
    assert writer["PAGE"].read_text("utf-8") == writer["page"](), "run docs/write_operators.py"


def test_the_headlines_are_measured_figures_and_the_chart_shows_them():
    drawer = runpy.run_path(ROOT / "docs" / "draw_headlines.py")
    rows, performance = drawer["headlines"](), (ROOT / "docs" / "performance.md").read_text("utf-8")
    assert {speed for *_, speed in rows} <= set(re.findall(r"\d+\.\d+", performance))
    drawn = re.findall(r">([\d.]+)x (.+)</text>", drawer["CHART"].read_text("utf-8"))
    assert drawn
    assert drawn == [(speed, peer) for *_, peer, speed in rows], "run docs/draw_headlines.py"

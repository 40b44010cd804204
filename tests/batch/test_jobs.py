"""`classify` and `run` on folders, in one process."""

import json
import os
import pickle
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.models import colour_resnet, save, save_network

import lanewise as lw
from lanewise import zoo
from lanewise.batch import local
from lanewise.batch.classification import Classification
from lanewise.batch.files import PHOTOS, files_in
from lanewise.batch.inference import Inference
from lanewise.cli import main
from lanewise.zoo.imagenet import SHORTER_SIDE, network_input
from lanewise.zoo.photos import read_photo

CAT = Path(__file__).parents[2] / "examples" / "chelsea.png"
COLOURS = "red", "lime", "blue"
ODD = os.fsdecode(b'photos/9 "\n\xff.png')


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    files = [f"photos/{i}.png" for i in range(9)] + [ODD]
    for i, file in enumerate(files):
        Image.new("RGB", (30 + i, 20), COLOURS[i % 3]).save(file)
    Path(files[4]).write_text("no photo")
    yield files
    lw.set_num_threads(0)


@pytest.fixture
def negate():
    return save("negate.onnx", [("Neg", ["x"], "y")], {"x": ["n"]}, ["y"])


def rows_in(text):
    assert text.isascii()
    return [json.loads(line, parse_constant=pytest.fail) for line in text.splitlines()]


def test_a_folder_gives_its_photos_in_order():
    for name in "b.JPG", "a/z.png", "c/d/e.webp", "notes.txt", ".hidden.png", ".git/x.png":
        Path("tree", name).parent.mkdir(parents=True, exist_ok=True)
        Path("tree", name).touch()
    os.symlink("..", "tree/a/loop")
    os.symlink("b.JPG", "tree/link.jpg")
    os.symlink("nothing", "tree/lost.jpg")
    os.mkfifo("tree/pipe.jpg")
    found = [x.removeprefix("tree/") for x in files_in(["tree", "tree/notes.txt"], PHOTOS)]
    assert found == ["a/z.png", "b.JPG", "c/d/e.webp", "link.jpg", "lost.jpg", "notes.txt"]


@pytest.mark.cross_section
def test_each_file_has_the_row_that_it_has_alone(photos, device, capsys):
    options = "--weights", colour_resnet(Path()), "--device", device, "--threads", "2"
    assert main(["classify", "photos", *options, "-o", "rows.jsonl"]) == 1
    rows, (out, err) = rows_in(Path("rows.jsonl").read_text()), capsys.readouterr()
    assert [row["file"] for row in rows] == photos
    assert (out, err) == ("", f"lanewise: {rows[4]['error']}\n")
    for i, row in enumerate(rows):
        assert i == 4 or row["labels"][0]["index"] == i % 3
        main(["classify", row["file"], *options, "-o", "-"])
        assert rows_in(capsys.readouterr().out) == [row]


def test_run_gives_the_outputs_of_single_runs(photos, rng, capsys):
    model, _ = save_network("model.onnx", rng)
    np.save("photos/wrong shape.npy", np.float32([1]))
    assert main(["run", model, "photos", "--mean", "100", "-o", "-"]) == 1
    rows = rows_in(capsys.readouterr().out)
    assert ["error" in row for row in rows] == [i in (4, 10) for i in range(11)]
    assert main(["run", model, photos[5], "--mean", "100", "-o", "one.npy"]) == 0
    assert rows[5]["outputs"] == {"y": np.load("one.npy").tolist()}
    assert main(["run", model, "photos"]) == 1
    assert capsys.readouterr().out.count("\n\nphotos/") == 9


def test_a_named_input_goes_to_every_run_and_nan_is_valid_json(capsys):
    model = save("divide.onnx", [("Div", ["a", "b"], "y")], {"a": [4], "b": [4]}, ["y"])
    np.save("b.npy", np.float32([0, 0, 0, 2]))
    np.save("b=1.npy", np.float32([0, 1, -1, 3]))
    Path("arrays").mkdir()
    Path("b=1.npy").rename("arrays/b=1.npy")
    assert main(["run", model, "arrays", "b=b.npy", "-o", "-"]) == 0
    [row] = rows_in(capsys.readouterr().out)
    assert row["outputs"] == {"y": ["NaN", "Infinity", "-Infinity", 1.5]}
    assert main(["run", model, "arrays", "-o", "-"]) == 1
    assert "leaves the inputs ['b'] open" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("photos -o old.jsonl", "--force"),
        ("photos -o photos/0.png --force", ".jsonl"),
        ("photos -o nowhere/new.jsonl", "no folder"),
        ("fotos -o old.jsonl --force", "no file or folder fotos"),
        ("empty -o old.jsonl --force", "empty has no file that ends in"),
        ("x=photos/0.png -o old.jsonl --force", "nothing to make rows of"),
        ("photos -o old.jsonl --force --ray auto", "needs the `ray` extra"),
        ("photos --ray auto --device opencl", "CPUs"),
    ],
)
def test_a_job_that_cannot_start_changes_no_file(negate, arguments, message, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    Path("old.jsonl").write_text("{}\n")
    Path("empty").mkdir()
    before = {x: x.read_bytes() for x in Path().rglob("*.*")}
    assert main(["run", negate, *arguments.split()]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert {x: x.read_bytes() for x in Path().rglob("*.*")} == before


def test_an_interrupted_job_keeps_its_rows(negate, monkeypatch):
    def read(self, file):
        if file == "photos/3.png":
            raise KeyboardInterrupt
        return {"x": np.float32([1])}

    monkeypatch.setattr(Inference, "read", read)
    Path("rows.jsonl").write_text("old\n")
    assert main(["run", negate, "photos", "-o", "rows.jsonl", "--force"]) == 130
    assert [row["outputs"] for row in rows_in(Path("rows.jsonl").read_text())] == [{"y": [-1]}] * 3


def test_progress_shows_on_a_terminal(negate, monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    main(["run", negate, "photos", "-o", "-"])
    out, err = capsys.readouterr()
    assert (len(rows_in(out)), "0/10" in err) == (10, True)


def test_reading_overlaps_with_computing_but_does_not_run_far_ahead():
    read, meeting = [], threading.Barrier(2, timeout=60)

    class Job:
        batch_size = 1

        def read(self, file):
            read.append(file)
            if file == 1:
                meeting.wait()
            return file

        def compute(self, inputs):
            if inputs == [0]:
                meeting.wait()
            return [{}]

    rows = local.rows(Job(), range(1000), threads=2)
    assert next(rows).file == 0
    rows.close()
    assert len(read) <= 8


def test_a_network_and_its_job_can_be_pickled(photos):
    network = zoo.resnet50(colour_resnet(Path()))
    job, x = Classification(network, "cpu"), network_input(read_photo(photos[0]))
    other_network, other_job = pickle.loads(pickle.dumps((network, job)))
    np.testing.assert_array_equal(other_network(x), network(x))
    assert other_job.compute([x]) == job.compute([x])


@pytest.mark.parametrize(("width", "decoded"), [(3000, 750), (3002, 1501), (3001, 3001)])
def test_a_large_jpeg_is_decoded_small_and_looks_the_same(width, decoded):
    with Image.open(CAT) as cat:
        cat.convert("RGB").resize((width, 2100)).save("large.jpg")
    whole, small = read_photo("large.jpg"), read_photo("large.jpg", SHORTER_SIDE)
    assert (whole.shape[1], small.shape[1]) == (width, decoded)
    assert np.abs(network_input(small) - network_input(whole)).mean() < 1 / 58  # One level.

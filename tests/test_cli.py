"""The command line, and the photos that it reads."""

import json
import re
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.models import colour_resnet, save

import lanewise as lw
from lanewise.backends.cpu.targets import host_target, runnable_targets
from lanewise.cli import main
from lanewise.cli.terminal import printable
from lanewise.zoo.imagenet import network_input
from lanewise.zoo.photos import read_photo

CAT = Path(__file__).parents[1] / "examples" / "chelsea.png"


@pytest.fixture(autouse=True)
def default_threads():
    yield
    lw.set_num_threads(0)


@pytest.fixture
def colours(tmp_path):
    return colour_resnet(tmp_path)


def test_classify_prints_five_probabilities(colours, tmp_path, device, capsys):
    Image.new("RGB", (30, 20), "blue").save(photo := tmp_path / "photo.png")
    assert main(["classify", str(photo), "--weights", colours, "--device", device]) == 0
    header, _, title, *labels = capsys.readouterr().out.splitlines()
    power = np.exp((1 - 0.406) / 0.225)
    assert "compiled in" in header
    assert title.startswith(f"{photo}: inference in")
    assert len(labels) == 5
    assert labels[0].split() == [f"{power / (power + 5):.1%}", "blue"]


def test_bad_files_are_named_and_the_rest_go_on(colours, tmp_path, capsys):
    (text := tmp_path / "text.png").write_text("no photo")
    (cut := tmp_path / "cut.png").write_bytes(CAT.read_bytes()[:5000])
    Image.new("1", (2**22 + 1, 1)).save(wide := tmp_path / "too wide to resize.png")
    bad = [str(path) for path in (text, cut, wide, tmp_path / "missing\x1b[0m\n.png")]
    assert main(["classify", *bad, str(CAT), "--weights", colours, "--threads", "1"]) == 1
    out, err = capsys.readouterr()
    assert all(printable(path) in line for path, line in zip(bad, err.splitlines(), strict=True))
    assert str(CAT) in out
    assert "green" in out
    assert "\x1b" not in out + err


def test_the_example_is_a_cat(capsys):
    import huggingface_hub

    if not huggingface_hub.try_to_load_from_cache("microsoft/resnet-50", "model.safetensors"):
        pytest.skip("ResNet-50's weights have not been downloaded")
    assert main(["classify", str(CAT)]) == 0
    assert "cat" in capsys.readouterr().out.splitlines()[3]


def test_a_photo_is_resized_and_then_cropped():
    with Image.open(CAT) as image:
        width = image.width * 256 // image.height
        resized = np.array(image.convert("RGB").resize((width, 256), Image.Resampling.BICUBIC), int)
    expected = resized[16:240, (width - 224) // 2 :][:, :224]
    normalized = network_input(read_photo(CAT))[0]
    pixels = (normalized * [0.229, 0.224, 0.225] + [0.485, 0.456, 0.406]) * 255
    assert np.abs(pixels.round() - expected).max() <= 1


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return {"exif": tags}


def deep(image, factor):
    return Image.fromarray(np.array(image) * factor)


def turned(image):
    """As it is stored under orientation 6, to be shown a quarter turn clockwise."""
    return image.transpose(Image.Transpose.ROTATE_90)


# Orientation 6, and then a resolution that is text.
ODD_EXIF = b"Exif\0\0II*\0" + struct.pack("<IHHHIIHHI4sI", 8, 2, 274, 3, 1, 6, 282, 2, 3, b"ab", 0)
# For each file: the plain form's mode, what is made of that, and the options for saving it.
FORMS = {
    "grey.png": ("L", lambda x: x, {}),
    "grey and alpha.png": ("L", lambda x: x.convert("LA"), {}),
    "palette.png": ("P", lambda x: x, {}),
    "palette.gif": ("P", lambda x: x, {}),
    "alpha.png": ("RGB", lambda x: x.convert("RGBA"), {}),
    "cmyk.tiff": ("RGB", lambda x: x.convert("CMYK"), {}),
    "16 bits.png": ("L", lambda x: deep(x, np.uint16(257)), {}),
    "16 bits.pgm": ("L", lambda x: deep(x, np.uint16(257)), {}),
    "floats.tiff": ("L", lambda x: deep(x, np.float32(1 / 255)), {}),
    "turned.png": ("RGB", turned, exif(6)),
    "mirrored.png": ("RGB", lambda x: x.transpose(Image.Transpose.TRANSPOSE), exif(5)),
    "turned grey.tiff": ("L", turned, exif(6)),
    "turned 16 bits.tiff": ("L", lambda x: deep(turned(x), np.uint16(257)), exif(6)),
    "turned with an odd tag.png": ("RGB", turned, {"exif": ODD_EXIF}),
    "damaged exif.png": ("RGB", lambda x: x, {"exif": b"Exif\0\0junk"}),
}


def save_forms(name, folder):
    """Return the paths of a photo in one of the `FORMS`, and in its plain form."""
    mode, change, options = FORMS[name]
    with Image.open(CAT) as cat:
        image = cat.reduce(4).convert(mode)
    change(image).save(other := folder / name, **options)
    image.convert("RGB").save(plain := folder / f"plain {mode}.png")
    return str(other), str(plain)


@pytest.mark.parametrize("name", FORMS)
def test_other_forms_read_like_their_plain_ones(name, tmp_path):
    np.testing.assert_array_equal(*map(read_photo, save_forms(name, tmp_path)))


def test_other_forms_classify_like_their_plain_ones(colours, tmp_path, capsys):
    paths = [path for name in FORMS for path in save_forms(name, tmp_path)]
    assert main(["classify", *paths, "--weights", colours]) == 0
    answers = [part.splitlines()[1:] for part in capsys.readouterr().out.split("\n\n")[1:]]
    assert len(answers) == len(paths)
    assert answers[::2] == answers[1::2]


def test_other_forms_run_like_their_plain_ones(tmp_path):
    model = save(tmp_path / "model.onnx", [("Neg", ["x"], "y")], {"x": [1, 3, 20, 30]}, ["y"])
    out = tmp_path / "y.npy"

    def output(path):
        assert main(["run", model, path, "--force", "--out", str(out)]) == 0
        return np.load(out)

    for name in FORMS:
        np.testing.assert_array_equal(*map(output, save_forms(name, tmp_path)), name)


@pytest.mark.parametrize(
    ("name", "greys", "options", "expected"),
    [
        ("dark.pgm", np.uint16([0, 100, 255]), {}, [0, 0, 1]),
        ("clear.png", np.uint16([0, 1000, 2570]), {"transparency": 1000}, [0, 255, 10]),
        ("highlights.tiff", np.float32([0.2, 1.1, np.inf, np.nan]), {}, [51, 255, 255, 0]),
    ],
)
def test_the_white_of_deep_greys(name, greys, options, expected, tmp_path):
    Image.fromarray(greys[None]).save(tmp_path / name, **options)
    assert read_photo(tmp_path / name)[0, :, 0].tolist() == expected


def test_postscript_is_not_run(tmp_path):
    Image.new("RGB", (3, 3)).save(tmp_path / "photo.jpg", "EPS")
    with pytest.raises(lw.Error, match=r"photo\.jpg: it is a PostScript program"):
        read_photo(tmp_path / "photo.jpg")


@pytest.mark.parametrize("size", [(1, 1), (1, 60000)])
def test_clear_pixels_are_white_at_any_size(size, tmp_path):
    Image.new("RGBA", size, (9, 9, 9, 0)).save(tmp_path / "clear.png")
    white = network_input(np.full((224, 224, 3), 255, np.uint8))
    np.testing.assert_array_equal(network_input(read_photo(tmp_path / "clear.png")), white)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["classify", str(CAT), "--weights", "nowhere"], "config.json"),
        (["bench", "nothing"], "'foundation'"),
        (["bench", "models"], "--models FOLDER"),
        (["bench", "--filter", "no such row"], "no such row"),
        (["bench", "--out", str(CAT)], CAT.name),
    ],
)
def test_an_error_is_one_line(arguments, message, capsys):
    assert main(arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("lanewise: ")
    assert message in line


@pytest.mark.parametrize("arguments", ["", "classify", "bench --threads 0", "bench --filter ("])
def test_bad_usage(arguments):
    with pytest.raises(SystemExit, match="2"):
        main(arguments.split())


def test_bench_writes_json_and_a_chart(tmp_path, monkeypatch, capsys):
    pytest.importorskip("matplotlib")
    monkeypatch.setitem(sys.modules, "torch", None)
    rows = "^matrix_transpose u8 64x64|^sum eager"
    assert main(["bench", "--quick", "--filter", rows, "--out", str(tmp_path)]) == 0
    assert "PyTorch: left out" in capsys.readouterr().out
    (row,) = json.loads((tmp_path / "foundation.json").read_text())["rows"]
    assert row["speedup"] == row["peers"][0]["seconds"] / row["seconds"]
    assert json.loads((tmp_path / "overhead.json").read_text())["figures"][0]["value"] > 0
    assert (tmp_path / "foundation.png").read_bytes().startswith(b"\x89PNG")


def test_info_runs_as_a_module():
    out = subprocess.check_output([sys.executable, "-m", "lanewise", "info"], text=True)
    for name in "Lanewise", "Processor", "Instruction set", "Threads", "Cache", "OpenCL":
        assert name in out


def test_info_lists_each_target_that_runs_here_once(capsys):
    assert main(["info"]) == 0
    named = re.findall(r"(?:x86_64|aarch64)-[\w-]+", capsys.readouterr().out.partition("Cache")[0])
    assert named[0] == host_target().name
    assert sorted(named) == sorted(runnable_targets())


def test_info_says_why_there_is_no_opencl(monkeypatch, capsys):
    monkeypatch.setattr("lanewise.backends._opened", {})
    monkeypatch.setitem(sys.modules, "lanewise.backends.opencl.backend", None)
    assert main(["info"]) == 0
    assert "needs the `opencl` extra" in capsys.readouterr().out

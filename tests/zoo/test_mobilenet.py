import json
import os
from pathlib import Path

import numpy as np
import pytest
from references import networks
from safetensors.numpy import save_file
from support import relative_error

import lanewise as lw
from lanewise import zoo
from lanewise.cli import main

STATISTICS = "running_mean", "running_var", "weight", "bias"
CONFIG = {"architecture": "mobilenetv2_100", "label_names": ["dog", "cat"]}
# Each block's name, inputs, expanded channels, outputs and stride.
BLOCKS = [("0.0", 16, 16, 8, 1), ("1.0", 8, 32, 16, 2), ("1.1", 16, 32, 16, 1)]


def random_network(rng, images):
    """Weights, which are drawn as the layers run in NumPy, and the logits that they give."""
    weights = {}

    def drawn(name, values):
        return weights.setdefault(name, values.astype("float32"))

    def layer(x, name, norm, outputs, size=1, stride=1, relu6=True):
        inputs = 1 if name.endswith("_dw") else x.shape[-1]
        shape = outputs, inputs, size, size
        taps = drawn(f"{name}.weight", rng.normal(0, 3 * inputs**-0.5 / size, shape))
        taps = taps.transpose(0, 2, 3, 1) * (np.eye(outputs)[:, None, None] if inputs == 1 else 1)
        x = networks.conv2d(x, taps, (stride, stride), [(size // 2, size // 2)] * 2)
        statistics = [
            drawn(f"{norm}.{statistic}", middle + rng.uniform(-0.3, 0.3, outputs))
            for statistic, middle in zip(STATISTICS, (0, 1, 1, 0))
        ]
        x = networks.batch_norm(x, *statistics)
        return x.clip(0, 6) if relu6 else x

    x = layer(images, "conv_stem", "bn1", 16, 3, 2)
    for number, inputs, expanded, outputs, stride in BLOCKS:
        name, expands = f"blocks.{number}", expanded > inputs
        y = layer(x, f"{name}.conv_pw", f"{name}.bn1", expanded) if expands else x
        y = layer(y, f"{name}.conv_dw", f"{name}.bn{1 + expands}", expanded, 3, stride)
        last = f"{name}.conv_pwl" if expands else f"{name}.conv_pw"
        y = layer(y, last, f"{name}.bn{2 + expands}", outputs, relu6=False)
        x = y + x if y.shape == x.shape else y
    x = layer(x, "conv_head", "bn2", 32).mean((1, 2))
    matrix = drawn("classifier.weight", rng.normal(size=(3, 32)))
    return weights, x @ matrix.T + drawn("classifier.bias", rng.random(3))


def test_random_weights_from_a_folder(run, rng, tmp_path):
    images = rng.standard_normal((2, 21, 30, 3), "float32")
    weights, want = random_network(rng, images)
    save_file(weights, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps(CONFIG))
    model = zoo.mobilenetv2(tmp_path)
    assert model.labels == ["dog", "cat", "class 2"]
    assert relative_error(run(model, images), want) < 1e-5

    (tmp_path / "config.json").write_text(json.dumps({"architecture": "efficientnet_b0"}))
    with pytest.raises(lw.Error, match="efficientnet_b0"):
        zoo.mobilenetv2(tmp_path)


def test_the_published_weights_see_a_cat(capsys):
    cat = Path(__file__).parents[2] / "examples" / "chelsea.png"
    status, (out, err) = main(["classify", "--model", "mobilenetv2", str(cat)]), capsys.readouterr()
    if "cannot download" in err and not os.environ.get("CI"):
        pytest.skip(err)
    assert status == 0
    assert all("cat" in line for line in out.splitlines()[3:6])

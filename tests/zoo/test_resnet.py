import json
import os
from functools import cache

import numpy as np
import pytest
from references import networks
from safetensors.numpy import save_file
from support import crossing, relative_error

import lanewise as lw
from lanewise import zoo
from lanewise.zoo.checkpoint import read_checkpoint

STATISTICS = "running_mean", "running_var", "weight", "bias"
TINY = {"embedding_size": 16, "hidden_sizes": [16, 64], "depths": [2, 2]}


def blocks(config):
    """For each block: its shortcut or None, and its layers, as (name, in, out, size, stride)."""
    inputs = config["embedding_size"]
    for stage, (outputs, depth) in enumerate(zip(config["hidden_sizes"], config["depths"])):
        for position in range(depth):
            name = f"resnet.encoder.stages.{stage}.layers.{position}"
            stride, narrow = 2 if stage and not position else 1, outputs // 4
            layers = {
                "basic": [(inputs, outputs, 3, stride), (outputs, outputs, 3, 1)],
                "bottleneck": [
                    (inputs, narrow, 1, 1),
                    (narrow, narrow, 3, stride),
                    (narrow, outputs, 1, 1),
                ],
            }[config["layer_type"]]
            shortcut = f"{name}.shortcut", inputs, outputs, 1, stride
            named = [(f"{name}.layer.{i}", *layer) for i, layer in enumerate(layers)]
            yield shortcut if (inputs, stride) != (outputs, 1) else None, named
            inputs = outputs


def stem(config):
    return "resnet.embedder.embedder", 3, config["embedding_size"], 7, 2


def features(config, x, layer, relu, pool):
    x = pool(relu(layer(x, *stem(config))))
    for shortcut, layers in blocks(config):
        y = layer(x, *layers[0])
        for following in layers[1:]:
            y = layer(relu(y), *following)
        x = relu(y + (layer(x, *shortcut) if shortcut else x))
    return x


def numpy_logits(config, weights, images):
    def layer(x, name, inputs, outputs, size, stride):
        taps = weights[f"{name}.convolution.weight"].transpose(0, 2, 3, 1)
        x = networks.conv2d(x, taps, (stride, stride), [(size // 2, size // 2)] * 2)
        return networks.batch_norm(x, *(weights[f"{name}.normalization.{s}"] for s in STATISTICS))

    def pool(x):
        return networks.pool2d(x, "max", (3, 3), (2, 2), ((1, 1), (1, 1)))

    x = features(config, images, layer, lambda x: np.maximum(x, 0), pool).mean((1, 2))
    return x @ weights["classifier.1.weight"].T + weights["classifier.1.bias"]


def random_weights(rng, config, classes=10):
    shape = classes, config["hidden_sizes"][-1]
    weights = {
        "classifier.1.weight": rng.normal(size=shape),
        "classifier.1.bias": rng.random(classes),
    }
    layers = [x for shortcut, rest in blocks(config) for x in (shortcut, *rest) if x]
    for name, inputs, outputs, size, _ in [stem(config), *layers]:
        taps = rng.normal(0, inputs**-0.5 / size, (outputs, inputs, size, size))
        weights[f"{name}.convolution.weight"] = taps
        for statistic, middle in zip(STATISTICS, (0, 1, 1, 0)):
            weights[f"{name}.normalization.{statistic}"] = middle + rng.uniform(-0.3, 0.3, outputs)
    return {name: x.astype("float32") for name, x in weights.items()}


def write(folder, config, weights):
    (folder / "config.json").write_text(json.dumps(config))
    save_file(weights, folder / "model.safetensors")
    return folder


@pytest.mark.parametrize("kind", crossing(["basic", "bottleneck"], "bottleneck"))
def test_random_weights_at_several_sizes_with_one_compilation(run, compiled, rng, tmp_path, kind):
    config = TINY | {"layer_type": kind, "id2label": {"1": "cat"}}
    weights = random_weights(rng, config)
    model = (zoo.resnet18 if kind == "basic" else zoo.resnet50)(write(tmp_path, config, weights))
    assert model.labels[:2] == ["class 0", "cat"]
    counts = []
    for shape in [(1, 64, 64, 3), (3, 64, 64, 3), (2, 45, 71, 3)]:
        images = rng.standard_normal(shape, "float32")
        assert relative_error(run(model, images), numpy_logits(config, weights, images)) < 1e-5
        counts.append(len(compiled))
    # On a GPU, a product that is not small chooses its tiling by its size.
    again = set(compiled[counts[0] : counts[1]]) - {"contract_on_gpu"}
    assert counts[0] > 0 and not again, f"a second batch size compiled {again}"


def test_a_bad_checkpoint(rng, tmp_path):
    config = TINY | {"layer_type": "basic"}
    weights = random_weights(rng, config)
    with pytest.raises(lw.Error, match=r"cannot read config\.json and model\.safetensors"):
        zoo.resnet18(tmp_path)
    with pytest.raises(lw.Error, match="hidden_act"):
        zoo.resnet18(write(tmp_path, config | {"hidden_act": "gelu"}, weights))
    with pytest.raises(lw.Error, match=r"config\.json"):
        zoo.resnet18(write(tmp_path, [config], weights))
    os.truncate(write(tmp_path, config, weights) / "model.safetensors", 100)
    with pytest.raises(lw.Error, match="cannot read"):
        zoo.resnet18(tmp_path)
    del weights["classifier.1.weight"]
    with pytest.raises(lw.Error, match=r"lack classifier\.1\.weight"):
        zoo.resnet18(write(tmp_path, config, weights))(np.zeros((1, 32, 32, 3), "float32"))


@cache
def published_example():
    """Images, and PyTorch's logits for them from the published ResNet-50."""
    torch = pytest.importorskip("torch")
    functional = torch.nn.functional
    try:
        config, arrays = read_checkpoint("microsoft/resnet-50", None)
    except lw.Error as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))
    weights = {name: torch.tensor(x) for name, x in arrays.items()}

    def layer(x, name, inputs, outputs, size, stride):
        x = functional.conv2d(x, weights[f"{name}.convolution.weight"], None, stride, size // 2)
        return functional.batch_norm(x, *(weights[f"{name}.normalization.{s}"] for s in STATISTICS))

    images = np.random.default_rng(0).standard_normal((1, 224, 224, 3), "float32")
    planes = torch.tensor(images).permute(0, 3, 1, 2)
    x = features(config, planes, layer, torch.relu, lambda x: functional.max_pool2d(x, 3, 2, 1))
    head = weights["classifier.1.weight"], weights["classifier.1.bias"]
    return images, functional.linear(x.mean((2, 3)), *head).numpy()


def test_the_published_resnet50_agrees_with_pytorch(run):
    images, want = published_example()
    model = zoo.resnet50()
    assert relative_error(run(model, images), want) < 1e-4
    assert len(model.labels) == 1000
    assert "tabby" in model.labels[281]

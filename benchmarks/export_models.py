"""Downloads and exports the models that `lanewise bench models --models FOLDER` times.

    pip install torch timm transformers onnxruntime
    python benchmarks/export_models.py FOLDER [NAME...] [--photos FOLDER] [--random]

Each model becomes FOLDER/NAME.onnx, with a free batch dimension. Files that exist are kept.
With --random the ResNets, MobileNets and EfficientNet get seeded weights and need no download, as
BERT always does.
"""

import argparse
import importlib.util
import os
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np

from lanewise.zoo.imagenet import SIDE, network_input
from lanewise.zoo.photos import read_photo

EXAMPLES = Path(__file__).parent.parent / "examples"
CROPS = 32


def first_output(model):
    import torch

    class FirstOutput(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = model

        def forward(self, *inputs):
            return self.model(*inputs)[0]

    return FirstOutput()


def from_transformers(repository, kind="AutoModelForImageClassification"):
    import transformers

    return first_output(getattr(transformers, kind).from_pretrained(repository, use_kernels=False))


def from_timm(name, random=False):
    if not importlib.util.find_spec("torchvision"):  # timm imports it, but builds without it.
        parts = "", ".ops", ".ops.misc", ".transforms", ".transforms.functional", ".datasets"
        sys.modules.update({f"torchvision{part}": MagicMock(__spec__=True) for part in parts})
    import timm

    if not random:
        return timm.create_model(name, pretrained=True)
    import torch

    torch.manual_seed(0)
    network = timm.create_model(name)
    for layer in network.modules():  # Without true statistics, its values would fade to nothing.
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
            torch.nn.init.uniform_(layer.weight, 0.1, 0.5)
            torch.nn.init.uniform_(layer.bias, 0, 0.5)
    network(torch.from_numpy(np.concatenate([x["input"] for x in crops(EXAMPLES)][:4])))
    return network


def export_bert(path):
    import torch
    import transformers

    torch.manual_seed(0)
    network = first_output(transformers.BertModel(transformers.BertConfig())).eval()
    inputs, names = [torch.ones(2, 8, dtype=torch.int64)] * 2, ["input_ids", "attention_mask"]
    free = {name: {0: "batch", 1: "tokens"} for name in (*names, "output")}
    options = {"dynamo": False, "opset_version": 17, "dynamic_axes": free}
    torch.onnx.export(
        network, tuple(inputs), path, input_names=names, output_names=["output"], **options
    )


def export(network, path):
    import torch

    free = {name: {0: "batch"} for name in ("input", "output")}
    options = {"dynamo": False, "opset_version": 17, "dynamic_axes": free}
    images = torch.zeros(2, 3, SIDE, SIDE)
    names = {"input_names": ["input"], "output_names": ["output"]}
    torch.onnx.export(network().eval(), (images,), path, **names, **options)


def download_minilm(path):
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)


def crops(folder):
    """Seeded square crops of the photos in `folder`, as the networks take them."""
    files = sorted(file for file in folder.iterdir() if file.suffix in (".jpg", ".jpeg", ".png"))
    rng = np.random.default_rng(0)
    for turn in range(CROPS):
        photo = read_photo(files[turn % len(files)])
        side = int(min(photo.shape[:2]) * rng.uniform(0.5, 1))
        top, left = (rng.integers(extent - side + 1) for extent in photo.shape[:2])
        crop = photo[top : top + side, left : left + side]
        yield {"input": network_input(crop).transpose(0, 3, 1, 2).copy()}


def quantize(source, photos, path):
    """The QDQ form: uint8 activations, and int8 weights with a scale for each channel."""
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):
        inputs = crops(photos)

        def get_next(self):
            return next(self.inputs, None)

    types = quantization.QuantType
    with tempfile.TemporaryDirectory() as scratch:
        prepared = Path(scratch, "prepared.onnx")
        quantization.quant_pre_process(source, prepared, skip_symbolic_shape=True)
        quantization.quantize_static(
            prepared, path, Reader(), per_channel=True, activation_type=types.QUInt8
        )


def quantize_weights(source, path):
    """The usual form for a transformer: int8 weights, and activations quantized as they come."""
    from onnxruntime import quantization

    quantization.quantize_dynamic(source, path, op_types_to_quantize=["MatMul"])


def recipes(folder, photos, random):
    """For each model, what writes it to a path. A quantized model follows its source."""
    networks = {
        "resnet18": partial(from_transformers, "microsoft/resnet-18"),
        "resnet50": partial(from_transformers, "microsoft/resnet-50"),
        "mobilenetv2": partial(from_timm, "mobilenetv2_100.ra_in1k", random),
        "mobilenetv3_small": partial(from_timm, "mobilenetv3_small_100.lamb_in1k", random),
        "efficientnet_b0": partial(from_timm, "efficientnet_b0.ra_in1k", random),
        "dinov2_small": partial(from_transformers, "facebook/dinov2-small", "AutoModel"),
    }
    if random:
        networks |= {name: partial(from_timm, name, True) for name in ("resnet18", "resnet50")}
    writers = {name: partial(export, network) for name, network in networks.items()} | {
        "minilm": download_minilm,
        "bert": export_bert,
        "bert_int8": partial(quantize_weights, folder / "bert.onnx"),
    }
    for name in "resnet18", "resnet50", "mobilenetv2", "efficientnet_b0":
        writers[f"{name}_int8"] = partial(quantize, folder / f"{name}.onnx", photos)
    return writers


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="the models to write (default: all)")
    parser.add_argument("--photos", type=Path, default=EXAMPLES, help="to calibrate int8 on")
    parser.add_argument("--random", action="store_true", help="seeded weights, for timing")
    options = parser.parse_args()
    writers = recipes(options.folder, options.photos, options.random)
    if unknown := set(options.names) - set(writers):
        parser.error(f"no model is named {min(unknown)}; choose from {', '.join(writers)}")
    os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
    options.folder.mkdir(parents=True, exist_ok=True)
    for name, write in writers.items():
        path = options.folder / f"{name}.onnx"
        if name in (options.names or writers) and not path.exists():
            write(path)
            print(f"wrote {path}")


if __name__ == "__main__":
    main()

"""ResNet (He, Zhang, Ren and Sun, 2015), with the weights and names of `microsoft/resnet-*`."""

import os
from typing import Any

from lanewise.core.errors import Error
from lanewise.ops.elementwise.activation import relu
from lanewise.ops.pooling.pooling import max_pool2d
from lanewise.zoo.checkpoint import labels_in, read_checkpoint
from lanewise.zoo.classifier import Classifier

# The only values of these options that the weights' names and shapes do not reveal.
_ASSUMED = {
    "hidden_act": "relu",
    "downsample_in_first_stage": False,
    "downsample_in_bottleneck": False,
}


class ResNet(Classifier):
    """The depth and the kind of block are read from `weights`."""

    repository = "microsoft/resnet-50"

    def _logits(self, images: Any) -> Any:
        x = relu(self._unit(images, "resnet.embedder.embedder", stride=2))
        x = max_pool2d(x, size=3, stride=2, padding=1)
        for depth, stage in enumerate(self._numbered("resnet.encoder.stages")):
            for position, block in enumerate(self._numbered(f"{stage}.layers")):
                x = self._block(x, block, stride=2 if depth > 0 and position == 0 else 1)
        return self._head(x, "classifier.1")

    def _block(self, x: Any, name: str, stride: int) -> Any:
        *inner, last = self._numbered(f"{name}.layer")
        y = x
        for layer in inner:  # The last of these is the first 3x3, which takes the stride.
            y = relu(self._unit(y, layer, stride if layer == inner[-1] else 1))
        if f"{name}.shortcut.convolution.weight" in self._weights:
            x = self._unit(x, f"{name}.shortcut", stride)
        return relu(self._unit(y, last, 1) + x)

    def _unit(self, x: Any, name: str, stride: int) -> Any:
        return self._layer(x, f"{name}.convolution", f"{name}.normalization", stride)


def resnet18(folder: str | os.PathLike[str] | None = None) -> ResNet:
    """ResNet-18 for ImageNet, from `folder` or else from Hugging Face's microsoft/resnet-18."""
    return _load("microsoft/resnet-18", folder)


def resnet50(folder: str | os.PathLike[str] | None = None) -> ResNet:
    """ResNet-50 for ImageNet, from `folder` or else from Hugging Face's microsoft/resnet-50."""
    return _load("microsoft/resnet-50", folder)


def _load(repository: str, folder: str | os.PathLike[str] | None) -> ResNet:
    config, weights = read_checkpoint(repository, folder)
    for option, value in _ASSUMED.items():
        if config.get(option, value) != value:
            raise Error(f"config.json sets {option} to {config[option]!r}; expected {value!r}")
    return ResNet(weights, labels_in(config, len(weights.get("classifier.1.bias", ()))))

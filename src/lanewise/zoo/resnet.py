"""ResNet (He, Zhang, Ren and Sun, 2015), with the weights and names of `microsoft/resnet-*`."""

import os
from collections.abc import Mapping, Sequence
from itertools import count, takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lanewise.core.errors import Error
from lanewise.ops.activation import relu
from lanewise.ops.batch_norm import batch_norm
from lanewise.ops.convolution import conv2d
from lanewise.ops.matrix import linear
from lanewise.ops.pooling import max_pool2d
from lanewise.ops.reduction import mean
from lanewise.passes import compile
from lanewise.zoo.checkpoint import read_checkpoint

_STATISTICS = "running_mean", "running_var", "weight", "bias"
# The only values of these options that the weights' names and shapes do not reveal.
_ASSUMED = {
    "hidden_act": "relu",
    "downsample_in_first_stage": False,
    "downsample_in_bottleneck": False,
}


class ResNet:
    """Maps normalized float32 images of shape (N, H, W, 3) to logits of shape (N, classes).

    The depth and the kind of block are read from `weights`. `forward` is the compiled function.
    """

    def __init__(self, weights: Mapping[str, NDArray[Any]], labels: Sequence[str] = ()) -> None:
        self.labels = list(labels)
        self._weights = {
            name: (x.transpose(0, 2, 3, 1) if x.ndim == 4 else x).astype(np.float32, copy=False)
            for name, x in weights.items()
        }
        self.forward = compile(self._logits)

    def __call__(self, images: Any) -> Any:
        return self.forward(images)

    def _logits(self, images: Any) -> Any:
        x = relu(self._layer(images, "resnet.embedder.embedder", stride=2))
        x = max_pool2d(x, size=3, stride=2, padding=1)
        for depth, stage in enumerate(self._numbered("resnet.encoder.stages")):
            for position, block in enumerate(self._numbered(f"{stage}.layers")):
                x = self._block(x, block, stride=2 if depth > 0 and position == 0 else 1)
        return linear(
            mean(x, axis=(1, 2)), *map(self._weight, ("classifier.1.weight", "classifier.1.bias"))
        )

    def _block(self, x: Any, name: str, stride: int) -> Any:
        *inner, last = self._numbered(f"{name}.layer")
        y = x
        for layer in inner:  # The last of these is the first 3x3, which takes the stride.
            y = relu(self._layer(y, layer, stride if layer == inner[-1] else 1))
        if f"{name}.shortcut.convolution.weight" in self._weights:
            x = self._layer(x, f"{name}.shortcut", stride)
        return relu(self._layer(y, last, 1) + x)

    def _layer(self, x: Any, name: str, stride: int) -> Any:
        weights = self._weight(f"{name}.convolution.weight")
        x = conv2d(x, weights, stride=stride, padding=weights.shape[1] // 2)
        return batch_norm(x, *(self._weight(f"{name}.normalization.{s}") for s in _STATISTICS))

    def _numbered(self, prefix: str) -> list[str]:
        names = (f"{prefix}.{i}" for i in count())
        return list(takewhile(lambda n: any(w.startswith(n + ".") for w in self._weights), names))

    def _weight(self, name: str) -> NDArray[Any]:
        if name not in self._weights:
            raise Error(f"the weights lack {name}; expected the names of microsoft/resnet-50")
        return self._weights[name]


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
    names = config.get("id2label", {})
    classes = len(weights.get("classifier.1.bias", ()))
    return ResNet(weights, [str(names.get(str(i), f"class {i}")) for i in range(classes)])

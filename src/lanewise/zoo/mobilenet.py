"""MobileNetV2 (Sandler, Howard, Zhu, Zhmoginov and Chen, 2018), with timm's weights and names."""

import os
from typing import Any

from lanewise.core.errors import Error
from lanewise.ops.elementwise.selection import clip
from lanewise.ops.products.depthwise import depthwise_conv2d
from lanewise.zoo.checkpoint import labels_in, read_checkpoint, read_config
from lanewise.zoo.classifier import Classifier

_STRIDED_STAGES = 1, 2, 3, 5


class MobileNetV2(Classifier):
    """The widths and the number of blocks are read from `weights`."""

    repository = "timm/mobilenetv2_100.ra_in1k"
    cpu_batch_size = 4  # 10% faster than 1, on Zen 5.

    def _logits(self, images: Any) -> Any:
        x = _relu6(self._layer(images, "conv_stem", "bn1", stride=2))
        for depth, stage in enumerate(self._numbered("blocks")):
            for position, block in enumerate(self._numbered(stage)):
                x = self._block(x, block, 2 if depth in _STRIDED_STAGES and position == 0 else 1)
        return self._head(_relu6(self._layer(x, "conv_head", "bn2")), "classifier")

    def _block(self, x: Any, name: str, stride: int) -> Any:
        y, norms, projection = x, [f"{name}.bn{i}" for i in (1, 2, 3)], f"{name}.conv_pw"
        if f"{name}.conv_pwl.weight" in self._weights:  # The first stage does not expand.
            y = _relu6(self._layer(x, f"{name}.conv_pw", norms.pop(0)))
            projection = f"{name}.conv_pwl"
        taps = self._weight(f"{name}.conv_dw.weight")[..., 0].transpose(1, 2, 0)
        y = depthwise_conv2d(y, taps, stride=stride, padding=len(taps) // 2)
        y = self._layer(_relu6(self._normalized(y, norms[0])), projection, norms[1])
        return y + x if stride == 1 and y.shape[-1] == x.shape[-1] else y


def _relu6(x: Any) -> Any:
    return clip(x, 0, 6)


def mobilenetv2(folder: str | os.PathLike[str] | None = None) -> MobileNetV2:
    """MobileNetV2 for ImageNet, from `folder` or else from timm/mobilenetv2_100.ra_in1k."""
    config, weights = read_checkpoint(MobileNetV2.repository, folder)
    if not str(architecture := config.get("architecture")).startswith("mobilenetv2_"):
        raise Error(f"config.json sets architecture to {architecture!r}; expected a mobilenetv2")
    if folder is None:  # timm publishes no names with its weights, but the classes are the same.
        config = read_config("microsoft/resnet-50")
    return MobileNetV2(weights, labels_in(config, len(weights.get("classifier.bias", ()))))

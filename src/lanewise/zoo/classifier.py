"""What the zoo's networks share: weights by PyTorch's names, and the layers that read them."""

from collections.abc import Mapping, Sequence
from itertools import count, takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lanewise.core.errors import Error
from lanewise.ops.normalization.batch_norm import batch_norm
from lanewise.ops.normalization.softmax import softmax
from lanewise.ops.products.convolution import conv2d
from lanewise.ops.products.matrix import linear
from lanewise.ops.reductions.totals import mean
from lanewise.passes import compile

_STATISTICS = "running_mean", "running_var", "weight", "bias"


class Classifier:
    """Maps normalized float32 images of shape (N, H, W, 3) to logits of shape (N, classes).

    `forward` is the compiled function.
    """

    repository: str
    """One on Hugging Face whose weights have the expected names."""
    cpu_batch_size = 1
    """How many images one core does best to take at once. ResNet-50 is 8% slower with 4."""

    def __init__(self, weights: Mapping[str, NDArray[Any]], labels: Sequence[str] = ()) -> None:
        self.labels = list(labels)
        self._weights = {
            name: (x.transpose(0, 2, 3, 1) if x.ndim == 4 else x).astype(np.float32, copy=False)
            for name, x in weights.items()
        }
        self.forward = compile(self._logits)

    def __call__(self, images: Any) -> Any:
        return self.forward(images)

    def probabilities(self, images: Any) -> Any:
        return softmax(self.forward(images))

    def _logits(self, images: Any) -> Any:
        raise NotImplementedError

    def _layer(self, x: Any, convolution: str, norm: str, stride: int = 1) -> Any:
        weights = self._weight(f"{convolution}.weight")
        x = conv2d(x, weights, stride=stride, padding=weights.shape[1] // 2)
        return self._normalized(x, norm)

    def _normalized(self, x: Any, name: str) -> Any:
        return batch_norm(x, *(self._weight(f"{name}.{s}") for s in _STATISTICS))

    def _head(self, x: Any, name: str) -> Any:
        weights, bias = self._weight(f"{name}.weight"), self._weight(f"{name}.bias")
        return linear(mean(x, axis=(1, 2)), weights, bias)

    def _numbered(self, prefix: str) -> list[str]:
        names = (f"{prefix}.{i}" for i in count())
        return list(takewhile(lambda n: any(w.startswith(n + ".") for w in self._weights), names))

    def _weight(self, name: str) -> NDArray[Any]:
        if name not in self._weights:
            raise Error(f"the weights lack {name}; expected the names of {self.repository}")
        return self._weights[name]

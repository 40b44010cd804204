"""MobileNetV2 with seeded random weights, which keep activations near 1."""

from typing import Any

import numpy as np

from lanewise.bench.networks.convnet import CLASSES, Convnet, Layer

# The expansion, the channels, the number of blocks, and the stride of the first.
_STAGES = [
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
]
_STEM, _FEATURES = 32, 1280


def folded(seed: int = 0) -> Convnet:
    rng, layers = np.random.default_rng(seed), list[Layer]()

    def constants(gain: float, *shape: int) -> tuple[Any, Any]:
        deviation = np.float32(gain / np.prod(shape[1:])) ** 0.5
        bias = rng.standard_normal(shape[0], np.float32) / 10
        return rng.standard_normal(shape, np.float32) * deviation, bias

    def add(outputs: int, depth: int, size: int, gain: float = 2, **options: Any) -> None:
        own = constants(gain, outputs, depth, size, size)
        layers.append(Layer(len(layers), *own, **{"activation": "relu6", **options}))

    add(channels := _STEM, 3, 3, stride=2)
    for expansion, outputs, blocks, stride in _STAGES:
        for block in range(blocks):
            residual, inner = len(layers) if block else None, expansion * channels
            if expansion > 1:
                add(inner, channels, 1)
            add(inner, 1, 3, stride=1 if block else stride, groups=inner)
            add(outputs, inner, 1, 0.25 if block else 1, activation=None, residual=residual)
            channels = outputs
    add(_FEATURES, channels, 1)
    return Convnet(layers, *constants(1, CLASSES, _FEATURES))

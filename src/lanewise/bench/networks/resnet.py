"""ResNet with seeded random weights.

It is laid out here a second time, apart from `zoo`, so that the peer can check our results.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lanewise.bench.networks.convnet import CLASSES, SIDE, Convnet, Layer

Weights = Mapping[str, NDArray[np.float32]]

_BLOCKS = {18: (2, 2, 2, 2), 50: (3, 4, 6, 3)}
_EPSILON = 1e-5


class _Layer(NamedTuple):
    """A convolution and its batch norm."""

    name: str
    inputs: int
    outputs: int
    size: int
    stride: int
    side: int
    """Of its output."""


class _Block(NamedTuple):
    layers: list[_Layer]
    shortcut: _Layer | None


_STEM = _Layer("resnet.embedder.embedder", 3, 64, 7, 2, SIDE // 2)


def _blocks(depth: int) -> Iterator[_Block]:
    channels, side = _STEM.outputs, _STEM.side // 2
    for stage, blocks in enumerate(_BLOCKS[depth]):
        for block in range(blocks):
            name = f"resnet.encoder.stages.{stage}.layers.{block}"
            width, stride = 64 << stage, 2 if stage > 0 and block == 0 else 1
            steps = [(width, 3, stride), (width, 3, 1)]
            if depth == 50:
                steps = [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
            shortcut = _Layer(f"{name}.shortcut", channels, steps[-1][0], 1, stride, side // stride)
            layers = []
            for i, (outputs, size, step) in enumerate(steps):
                side //= step
                layers.append(_Layer(f"{name}.layer.{i}", channels, outputs, size, step, side))
                channels = outputs
            yield _Block(layers, shortcut if shortcut.inputs != shortcut.outputs else None)


def _layers(depth: int) -> list[_Layer]:
    inner = [x for block in _blocks(depth) for x in (block.shortcut, *block.layers) if x]
    return [_STEM, *inner]


def flops(depth: int) -> int:
    """Of one image's convolutions, done directly."""
    return sum(2 * x.inputs * x.outputs * (x.size * x.side) ** 2 for x in _layers(depth))


def random_weights(depth: int, seed: int = 0) -> Weights:
    """Weights for ResNet-18 or 50 under Hugging Face's names, which keep activations near 1."""
    rng, weights = np.random.default_rng(seed), {}

    def normal(*shape: int, deviation: float) -> NDArray[np.float32]:
        return rng.standard_normal(shape, np.float32) * np.float32(deviation)

    ends = {block.layers[-1] for block in _blocks(depth)}
    for layer in (layers := _layers(depth)):
        taps, n = (layer.inputs, layer.size, layer.size), layer.outputs
        gain = 0.25 if layer in ends else 1  # Or each residual sum would double the variance.
        for name, values in {
            "convolution.weight": normal(n, *taps, deviation=math.sqrt(2 / math.prod(taps))),
            "normalization.running_mean": normal(n, deviation=0.1),
            "normalization.running_var": rng.uniform(0.75, 1.5, n),
            "normalization.weight": rng.uniform(0.75, 1.25, n) * gain,
            "normalization.bias": normal(n, deviation=0.1),
        }.items():
            weights[f"{layer.name}.{name}"] = np.asarray(values, np.float32)
    features = layers[-1].outputs
    weights["classifier.1.weight"] = normal(CLASSES, features, deviation=features**-0.5)
    weights["classifier.1.bias"] = normal(CLASSES, deviation=0.1)
    return weights


def _folded(weights: Weights, layer: _Layer) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The filter and the bias with the batch norm in them, as anyone deploys it."""
    mean, variance, gamma, beta = (
        weights[f"{layer.name}.normalization.{name}"].astype(np.float64)
        for name in ("running_mean", "running_var", "weight", "bias")
    )
    scale = gamma / np.sqrt(variance + _EPSILON)
    filters = weights[f"{layer.name}.convolution.weight"] * scale[:, None, None, None]
    return filters.astype(np.float32), (beta - mean * scale).astype(np.float32)


def folded(weights: Weights, depth: int) -> Convnet:
    def layer(x: _Layer, source: int, **options: Any) -> Layer:
        return Layer(source, *_folded(weights, x), x.stride, **options)

    layers = [layer(_STEM, 0, activation="relu", is_pooled=True)]
    for (*inner, last), shortcut in _blocks(depth):
        source = residual = len(layers)
        if shortcut:
            layers.append(layer(shortcut, source))
            residual += 1
        for x in inner:
            layers.append(layer(x, source, activation="relu"))
            source = len(layers)
        layers.append(layer(last, source, activation="relu", residual=residual))
    return Convnet(layers, weights["classifier.1.weight"], weights["classifier.1.bias"])

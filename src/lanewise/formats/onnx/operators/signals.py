"""Fourier transforms. A last axis of 1 holds real values, and one of 2 complex ones."""

from typing import Any

import lanewise as lw
from lanewise.core.errors import invalid
from lanewise.core.shapes import as_axis
from lanewise.formats import fills, limits
from lanewise.formats.onnx.registry import converts
from lanewise.formats.values import Known
from lanewise.graph.array import Array
from lanewise.ops.checks import require_rank


def _complex(x: Array) -> Any:
    return x if x.shape[-1] != 1 else lw.pad(x, [*[(0, 0)] * (x.ndim - 1), (0, 1)])


def _first(x: Array, axis: int, count: int) -> Any:
    return lw.slice(x, [0], [count], [axis])


def _forward(x: Array, length: int, axis: int, onesided: int) -> Any:
    spectrum = lw.fft(_complex(x), length, axis)
    return _first(spectrum, axis, length // 2 + 1) if onesided else spectrum


def _real_inverse(half: Array, length: int, axis: int) -> Any:
    """A frequency whose mirror image is left out adds as much again to the real part."""
    half = _first(half, axis, length // 2 + 1)
    frequency = lw.reshape(fills.arange(half.shape[axis]), (-1, *[1] * (half.ndim - 1 - axis)))
    is_alone = (frequency == 0) | (frequency * 2 == length)
    return lw.ifft(lw.where(is_alone, half, half * 2), length, axis)[..., :1]


@converts("DFT")
def dft(
    x: Array,
    dft_length: Known | None = None,
    axis: Known | None = None,
    *,
    inverse: int = 0,
    onesided: int = 0,
    opset: int,
) -> Any:
    along = as_axis((1 if opset < 20 else -2) if axis is None else axis.item(), x.ndim)
    length = 2 * (x.shape[along] - 1) if inverse and onesided else x.shape[along]
    length = length if dft_length is None else dft_length.item()
    limits.require_few_numbers(length)  # A transform has tables of that length.
    if not inverse:
        return _forward(x, length, along, onesided)
    return (_real_inverse if onesided else lw.ifft)(_complex(x), length, along)


@converts("STFT")
def stft(
    signal: Array,
    frame_step: Known,
    window: Array | None = None,
    frame_length: Known | None = None,
    *,
    onesided: int = 1,
) -> Any:
    require_rank("signal", signal, 3)
    step, samples = frame_step.item(), signal.shape[1]
    length = samples if window is None else window.shape[0]
    length = length if frame_length is None else frame_length.item()
    if step < 1 or not 0 < length <= samples:
        came = f"is {length}, with a step of {step}"
        raise invalid("frame_length", came, f"positive numbers, and at most {samples} samples")
    starts = fills.arange((samples - length) // step + 1) * step
    frames = lw.take(signal, starts[:, None] + fills.arange(length), 1)
    return _forward(frames if window is None else frames * window[:, None], length, 2, onesided)

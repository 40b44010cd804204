"""Correlation through the Fourier transform, whose cost hardly grows with the kernel."""

import numpy as np

from lanewise.graph.array import Array
from lanewise.graph.primitives import constant, indexed, padded, permuted, reshaped, windows
from lanewise.ops.fourier import fft2, ifft2
from lanewise.ops.products.matrix import matmul
from lanewise.ops.quantized import converted
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.fourier.tables import smooth_length


def correlate_by_fft(x: Array, weights: Array) -> Array:
    """The valid correlation at stride 1 of NHWC `x` with OHWI `weights`, in the type of `x`.

    The image is cut into overlapping tiles, and each frequency is one matrix product over the
    channels. Since the weights are real, two tiles travel as the parts of one complex tile. So a
    NaN or an infinity spoils both.
    """
    (batch, *size, channels), (outputs, *taps, _) = x.shape, weights.shape
    # Larger tiles would overlap less, but have more frequencies of the weights to compute and read.
    sides = [smooth_length(2 * int(n) - 1) for n in taps]
    steps = [side - n + 1 for side, n in zip(sides, taps)]
    valid = [extent - n + 1 for extent, n in zip(size, taps)]
    down, pairs = ceil_div(valid[0], steps[0]), ceil_div(valid[1], 2 * steps[1])
    covered, work = (down * steps[0], 2 * pairs * steps[1]), x.dtype.arithmetic

    margins = [(0, whole - wanted) for whole, wanted in zip(covered, valid)]
    tiles = padded(converted(x, work), [(0, 0), *margins, (0, 0)], "constant")
    tiles = windows(windows(tiles, 1, down, steps[0], sides[0]), 2, 2 * pairs, steps[1], sides[1])
    tiles = reshaped(tiles, (batch, down, pairs, 2, channels, *sides))
    spectra = fft2(permuted(tiles, [5, 6, 0, 1, 2, 4, 3]), axes=(0, 1))
    spectra = reshaped(spectra, (*sides, batch * down * pairs, 2 * channels))

    products = matmul(spectra, _matrices(converted(weights, work), sides))
    products = reshaped(products, (*sides, batch, down, pairs, outputs, 2))
    sums = indexed(ifft2(products, axes=(0, 1), norm="forward"), tuple(map(slice, steps)))
    whole = reshaped(permuted(sums, [2, 3, 0, 4, 6, 1, 5]), (batch, *covered, outputs))
    return converted(indexed(whole, (slice(None), *map(slice, valid))), x.dtype)


def _matrices(weights: Array, sides: list[int]) -> Array:
    """For each frequency, the real matrix that multiplies pairs by the conjugate spectrum.

    Its two rows for a channel are the inverse transforms of w and of i * w.
    """
    outputs, *_, channels = weights.shape
    units = constant(np.eye(2, dtype=weights.dtype.dtype)[:, None])
    spread = indexed(permuted(weights, [1, 2, 3, 0]), (..., None, slice(None), None)) * units
    return reshaped(ifft2(spread, sides, axes=(0, 1)), (*sides, 2 * channels, 2 * outputs))

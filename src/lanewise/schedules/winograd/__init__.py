"""Winograd's convolution: m outputs of r taps along an axis from m + r - 1 products.

Patches and weights are evaluated at a few points, multiplied there, and interpolated back. The
products at each point are one matrix product over all patches.
"""

from lanewise.schedules.winograd.algorithms import (
    TAPS,
    TILE_ROWS,
    Algorithm,
    applies,
    candidates,
    pays,
)
from lanewise.schedules.winograd.convolve import convolve_into

__all__ = ["TAPS", "TILE_ROWS", "Algorithm", "applies", "candidates", "convolve_into", "pays"]

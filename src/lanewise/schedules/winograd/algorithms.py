"""Which layers Winograd's convolution can do, where that pays, and with which tiles."""

from collections.abc import Sequence
from typing import NamedTuple

from lanewise.core.shapes import Shape
from lanewise.lang import Target
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.operands import View

TAPS = (1, 3, 5)
"""The sizes that weights may have along each axis, with a stride of 1."""

TILE_ROWS = 4
_OUTPUTS = {1: 1} | dict.fromkeys((3, 4, 5), TILE_ROWS)  # Of a tile, by the taps along that axis.
# 3x3 taps get tiles of 4x7, which take 14% fewer products than 4x4 and err by 3e-6, not 1e-6. Wider
# layers than this see small images, where the weights' larger transform would outweigh that.
_LONG_TILE, _MOST_CHANNELS_FOR_LONG = 7, 256
_FEWEST_CHANNELS = 16
# With a stride of 2, 3x3 taps save less than half of the products. That does not repay the
# transforms of fewer channels, nor of the weights of more, on Zen 5.
_STRIDED_CHANNELS = range(64, _MOST_CHANNELS_FOR_LONG + 1)
_FEWEST_FOLDED_PRODUCTS = 100  # For each output. Its transforms take as long as about 35.
# On an H100 or H200, as long as so many products: a group's pass over one point of a tile, and a
# unit's wait for two launches. Fetching the weights takes as long as multiplying so many tiles.
_GPU_PASS_PRODUCTS, _GPU_LAUNCH_PRODUCTS, _GPU_WEIGHT_TILES = 18_000, 2_000_000, 32


class Algorithm(NamedTuple):
    algorithm: str
    tile: tuple[int, int]
    """The outputs of one."""


def applies(target: Target, weights: View, stride: tuple[int, ...]) -> bool:
    taps = weights.shape[1:-1]
    if len(taps) != 2 or taps[0] != taps[1] or weights.size == 0:
        return False
    if stride == (1, 1):
        return taps[0] in (3, 5)
    return stride == (2, 2) and taps[0] in (3, 5, 6, 7, 8) and not target.is_gpu


def pays(target: Target, weights: View, stride: tuple[int, ...], result: Shape) -> bool:
    """On a CPU the weights alone decide, so that a new image size packs nothing again."""
    outputs, taps, _, inputs = weights.shape
    if target.is_gpu:
        return weights.buffer.derived is not None and _pays_on_gpu(target, weights, result)
    if stride == (1, 1):
        return min(inputs, outputs) >= _FEWEST_CHANNELS
    if taps == 3:
        return inputs in _STRIDED_CHANNELS and outputs in _STRIDED_CHANNELS
    return taps * taps * inputs >= _FEWEST_FOLDED_PRODUCTS and outputs >= _FEWEST_CHANNELS


def _pays_on_gpu(target: Target, weights: View, result: Shape) -> bool:
    """Only a large layer repays two more launches. A group transforms each tile's channels."""
    (outputs, taps, _, inputs), (images, height, width, _) = weights.shape, result
    tiles = images * ceil_div(height, TILE_ROWS) * ceil_div(width, TILE_ROWS)
    points = (TILE_ROWS + taps - 1) ** 2
    products = max(tiles, _GPU_WEIGHT_TILES) * points * inputs * outputs
    passes = tiles * points * sum(ceil_div(n, target.group_size) for n in (inputs, outputs))
    cost = products + passes * _GPU_PASS_PRODUCTS + target.units * _GPU_LAUNCH_PRODUCTS
    return bool(cost < images * height * width * weights.size)


def candidates(target: Target, weights: View, stride: int) -> list[Algorithm]:
    """The best comes first."""
    outputs, *taps, inputs = weights.shape
    if is_folded(taps, stride):
        taps, inputs = [ceil_div(n, 2) for n in taps], 4 * inputs
    tiles = [(_OUTPUTS[taps[0]], _OUTPUTS[taps[1]])]
    if taps == [3, 3] and not target.is_gpu:
        is_wide = max(inputs, outputs) > _MOST_CHANNELS_FOR_LONG
        tiles.insert(is_wide, (TILE_ROWS, _LONG_TILE))
    return [Algorithm("winograd", tile) for tile in tiles]


def is_folded(taps: Sequence[int], stride: int) -> bool:
    """Whether a layer is done with no stride, on 2x2 pixels as the channels of one."""
    return stride == 2 and taps[0] > 3

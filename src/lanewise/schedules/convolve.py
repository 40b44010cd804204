"""Convolution: a contraction over a view of windows, or Winograd's algorithm where that wins."""

from collections.abc import Sequence
from typing import NamedTuple

from lanewise.lang import Formula
from lanewise.schedules import winograd
from lanewise.schedules.contract import choose_tile, contract_into, pack
from lanewise.schedules.operands import Operand, Scalar, View
from lanewise.schedules.pad import pad_into
from lanewise.schedules.plan import Plan


class Geometry(NamedTuple):
    """Each field has a value for the height and one for the width."""

    stride: tuple[int, ...]
    dilation: tuple[int, ...]
    before: tuple[int, ...]
    """The padding before the image. What the output needs after it is padding too."""


def convolve_into(
    plan: Plan,
    out: View,
    image: View,
    weights: View,
    geometry: Geometry,
    epilogue: Formula,
    extras: Sequence[Operand],
) -> None:
    """Correlate an NHWC image with OHWI weights."""
    if out.size == 0:
        return
    if geometry.stride == geometry.dilation == (1, 1) and winograd.suits(plan.target, weights):
        winograd.convolve_into(plan, out, image, weights, geometry.before, epilogue, extras)
        return
    counts, taps = out.shape[1:3], weights.shape[1:3]
    steps = list(zip(counts, geometry.stride, taps, geometry.dilation))
    reach = [(count - 1) * stride + (size - 1) * gap + 1 for count, stride, size, gap in steps]
    overhangs = any(needed > extent for needed, extent in zip(reach, image.shape[1:3]))
    if any(geometry.before) or overhangs or (image.strides[-1] != 1 and image.shape[-1] > 1):
        framed = plan.temporary((image.shape[0], *reach, image.shape[-1]), image.dtype)
        pad_into(
            plan, framed, image, (0, *geometry.before, 0), "constant", Scalar.of(0, image.dtype)
        )
        image = framed
    patches = image.windows(1, *steps[0]).windows(2, *steps[1]).permuted([0, 1, 2, 4, 5, 3])
    right = weights.permuted([1, 2, 3, 0])
    tile = choose_tile(plan.target, right)
    contract_into(plan, out, patches, pack(plan, right, 0, tile), tile, epilogue, extras)

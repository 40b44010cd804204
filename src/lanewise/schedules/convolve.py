"""Convolution: a contraction over a view of windows, or Winograd's algorithm where that wins."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from lanewise.core.dtypes import f32
from lanewise.core.shapes import Shape
from lanewise.lang import Formula
from lanewise.schedules import winograd
from lanewise.schedules.choices import spelled
from lanewise.schedules.contraction.contract import contract_into
from lanewise.schedules.contraction.gpu.staging import Frame
from lanewise.schedules.contraction.packing import pack
from lanewise.schedules.contraction.terms import Floats, Pairs
from lanewise.schedules.contraction.words import widened
from lanewise.schedules.gpu.dividing import LIMIT
from lanewise.schedules.map import dense
from lanewise.schedules.operands import Operand, View
from lanewise.schedules.pad import pad_into
from lanewise.schedules.plan import Plan


class Geometry(NamedTuple):
    """The tuples have a value for each spatial axis."""

    stride: tuple[int, ...]
    dilation: tuple[int, ...]
    before: tuple[int, ...]
    """The padding before the image. What the output needs after it is padding too."""
    groups: int = 1
    method: str = "auto"
    """Or "direct", or "winograd" for a layer that allows it."""


class Direct(NamedTuple):
    algorithm: str = "direct"


DIRECT = Direct()


def choose_algorithm(
    plan: Plan, weights: View, terms: Floats, geometry: Geometry, whole: Shape
) -> Direct | winograd.Algorithm:
    """`whole` is the shape of the result."""
    target, stride = plan.target, geometry.stride
    if geometry.method == "winograd":
        return winograd.candidates(target, weights, stride[0])[0]
    is_single = weights.dtype is f32 or (weights.dtype.is_half and type(terms) is Floats)
    is_plain = geometry.method == "auto" and set(geometry.dilation) == {1} and geometry.groups == 1
    if not (is_single and is_plain and winograd.applies(target, weights, stride)):
        return DIRECT
    ways: list[Direct | winograd.Algorithm] = [
        DIRECT,
        *winograd.candidates(target, weights, stride[0]),
    ]
    # A matrix unit gains more from narrow floats than Winograd, which needs them whole, could.
    has_unit = terms.group > 1 and (target.is_gpu or "matrix" in target.instructions)
    usual = ways[1] if winograd.pays(target, weights, stride, whole) and not has_unit else DIRECT
    layer = f"{spelled(weights.shape)} weights, stride {stride[0]}, {spelled(whole)} result"
    layer += ", constant" * (weights.buffer.derived is not None)
    return plan.choose(f"algorithm of {terms.name} {layer}", usual, ways)


def convolve_into(
    plan: Plan,
    out: View,
    image: View,
    weights: View,
    terms: Floats,
    geometry: Geometry,
    epilogue: Formula,
    extras: Sequence[Operand],
    whole: Shape,
) -> None:
    """Correlate an image with weights. Both have their channels last, after any spatial axes.

    `out` may be a part of a result of the shape `whole`.
    """
    algorithm = choose_algorithm(plan, weights, terms, geometry, whole)
    if weights.dtype.is_half and (type(terms) is Floats or algorithm is not DIRECT):
        image, weights = widened(plan, image), widened(plan, weights)
    if isinstance(algorithm, winograd.Algorithm):
        place = geometry.stride[0], geometry.before
        winograd.convolve_into(plan, out, image, weights, algorithm, *place, epilogue, extras)
        return
    # A pixel of few channels is gathered as it is turned into terms, or read term by term.
    fewest = max(terms.group, 4 if plan.target.is_gpu else 2)
    if image.strides[-1] != 1 and image.shape[-1] >= fewest:
        image = dense(plan, image, image.shape)
    # Groups become a batch: the first axis of everything.
    groups, rank = geometry.groups, image.ndim - 2
    extras = [
        _by_group(x.broadcast(out.shape), groups) if isinstance(x, View) else x for x in extras
    ]
    out, image = _by_group(out, groups), terms.left(plan, _by_group(image, groups))
    right = weights.permuted([*range(1, rank + 2), 0])
    if isinstance(terms, Pairs) and isinstance(terms.right_zero, View):
        terms = replace(
            terms, right_zero=_by_group(terms.right_zero.broadcast(right.shape), groups)
        )
    panels = pack(plan, _by_group(right, groups), 1, terms, math.prod(whole[:-1]))

    steps = list(zip(out.shape[2:-1], geometry.stride, weights.shape[1:-1], geometry.dilation))
    reach = [(count - 1) * stride + (size - 1) * gap + 1 for count, stride, size, gap in steps]
    extents, frames = image.shape[2:-1], []
    is_padded = any(geometry.before) or any(n > extent for n, extent in zip(reach, extents))
    takes_frames = plan.target.is_gpu and not terms.padding.word and panels.strategy != "both"
    is_short = max(*reach, *extents, *geometry.before) < LIMIT // 2  # Frames count in 32 bits.
    if is_padded and takes_frames and is_short and image.size:
        frames = list(map(Frame, geometry.stride, geometry.dilation, geometry.before, extents))
        corner = -sum(n * stride for n, stride in zip(geometry.before, image.strides[2:]))
        image = image.restrided((*image.shape[:2], *reach, image.shape[-1]), image.strides, corner)
    elif is_padded:
        framed = plan.temporary((*image.shape[:2], *reach, image.shape[-1]), image.dtype)
        pad_into(plan, framed, image, (0, 0, *geometry.before, 0), "constant", terms.padding)
        image = framed
    for axis, step in enumerate(steps, 2):
        image = image.windows(axis, *step)
    patches = image.permuted([*range(rank + 2), *range(rank + 3, image.ndim), rank + 2])
    contract_into(plan, out, patches, panels, epilogue, extras, frames)


def _by_group(x: View, groups: int) -> Any:
    """Split the last axis into groups, and put those first."""
    size = x.shape[-1] // groups
    return x.windows(-1, groups, size, size, 1).permuted([-2, *range(x.ndim - 1), -1])

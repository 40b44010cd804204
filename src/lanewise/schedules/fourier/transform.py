"""Cuts a transform into steps whose lines fit a tile and fill its lanes."""

import math
from functools import partial
from typing import Any

from lanewise.schedules.axes import ceil_div, ceil_power_of_two
from lanewise.schedules.fourier import gpu, kernels, tables
from lanewise.schedules.fourier.tile import capacity
from lanewise.schedules.gpu import places, wide
from lanewise.schedules.map import copy, dense, reshaped
from lanewise.schedules.operands import Scalar, View
from lanewise.schedules.plan import Mover, Plan
from lanewise.schedules.work import estimate, split_rows

_FEWEST_GPU_LINES = 4  # Side by side, they fill a 32-byte sector of memory.
_TILES_PER_UNIT = 4
_FEWEST_REPEATS = 8  # Fewer lines would leave threads idle.
_SHORTEST_SPLIT = 96  # A shorter line gains less from full vectors than a second step costs.


def transform(plan: Plan, out: View, source: View, axis: int, inverse: bool, scale: float) -> None:
    """Transform along `axis` and scale. `out` is dense, and may be `source` itself."""
    shape = math.prod(out.shape[:axis]), out.shape[axis], math.prod(out.shape[axis + 1 : -1]), 2
    source = source if source.strides[-1] == 1 else dense(plan, source, source.shape)
    method = _by_convolution if tables.radices(shape[1]) is None else _by_factors
    out, source = reshaped(plan, out, shape), reshaped(plan, source, shape)

    def one_line(inner: Plan, moving: Mover) -> None:
        first, second = (moving(x.cropped(0, 0, 1), x.strides[:1]) for x in (out, source))
        method(inner, first, second, inverse, scale)

    # A long line takes all its steps at once, so that what lies between them stays in cache.
    is_long_batch = shape[0] >= _FEWEST_REPEATS and shape[1] > capacity(plan.target, out.dtype)
    if not (is_long_batch and plan.repeat([(shape[:1], one_line)])):
        method(plan, out, source, inverse, scale)


def _by_factors(plan: Plan, out: View, source: View, inverse: bool, scale: float = 1) -> None:
    """Stockham's recursion on views of shape (outer, length, inner, 2)."""
    outer, whole, inner, _ = out.shape
    is_own = _has_own_kernel(plan, out.size, whole)
    length = _first_factor(
        plan, out, (gpu.capacity if is_own else capacity)(plan.target, out.dtype)
    )
    rest = whole // length
    lines = reshaped(plan, source, (outer, length, rest, inner, 2)).permuted([0, 2, 3, 1, 4])
    row = length * inner
    if rest == 1:
        rows = reshaped(plan, out, (outer, 1, row, 2))
    else:  # The next step reads down these rows, so they must not all share a set of the cache.
        gap = plan.target.lanes(out.dtype) // 2 * (row % 32 == 0)
        rows = plan.temporary((outer, rest, row + gap, 2), out.dtype).cropped(2, 0, row)
    result = reshaped(plan, rows, (outer, rest, length, inner, 2)).permuted([0, 1, 3, 2, 4])
    (_own_step if is_own else _step)(plan, result, lines, inverse, scale)
    if rest > 1:
        _by_factors(plan, reshaped(plan, out, rows.shape), rows, inverse, scale)


def _has_own_kernel(plan: Plan, size: int, length: int) -> bool:
    return plan.target.is_gpu and size >= places.LARGE and bool(tables.wide_radices(length))


def _first_factor(plan: Plan, out: View, longest: int) -> int:
    _, whole, inner, _ = out.shape
    if plan.target.is_gpu and (inner > 1 or whole > longest):  # Then a line has gaps.
        longest //= _FEWEST_GPU_LINES
    if whole <= longest and (_fills_lanes(plan, out) or whole < _SHORTEST_SPLIT):
        return whole
    ideal = math.log(whole) / max(math.ceil(math.log2(whole) / math.log2(longest)), 2)
    divisors = (n for n in range(2, longest + 1) if whole % n == 0)
    return min(divisors, key=lambda n: abs(math.log(n) - ideal))


def _fills_lanes(plan: Plan, out: View) -> bool:
    return 2 * max(out.shape[0], out.shape[2]) > plan.target.lanes(out.dtype)


def _step(plan: Plan, out: View, source: View, inverse: bool, scale: float) -> None:
    """Transform the lines of (outer, rest, inner, length, 2), and scale or twist them."""
    dtype, (_, rest, _, length, _) = out.dtype, out.shape
    order, place = _tiled(plan, out, source, capacity(plan.target, dtype) // length, length)
    constants = tables.uploaded(plan.backend, dtype, tables.passes, length)
    plan.launch(
        kernels.fourier_step,
        **place,
        tables=constants,
        twists=_twists(plan, out, order, place, inverse, constants[-1]),
        is_twisted=rest > 1,
        inverse=inverse,
        scale=Scalar.of(scale, dtype),
    )


def _own_step(plan: Plan, out: View, source: View, inverse: bool, scale: float) -> None:
    """The same by a kernel for this length."""
    dtype, (_, rest, _, length, _) = out.dtype, out.shape
    order, place = _tiled(plan, out, source, gpu.capacity(plan.target, dtype) // length, length)
    [roots] = tables.uploaded(plan.backend, dtype, tables.wide_passes, length)
    sides = place["source"], place["out"]
    form = gpu.Form(
        tables.wide_radices(length) or (),
        place["width"],
        tuple(abs(x.strides[2]) < abs(x.strides[3]) for x in sides),
        all(wide.is_aligned(x, 2) for x in sides),
        inverse,
        rest > 1,
    )
    plan.launch(
        gpu.step_of_one_length,
        form,
        **{name: place[name] for name in ("tasks", "ns", "out", "source", "tiles", "lines")},
        roots=roots,
        twists=_twists(plan, out, order, place, inverse, roots),
        scale=Scalar.of(scale, dtype),
    )


def _twists(
    plan: Plan, out: View, order: list[int], place: dict[str, Any], inverse: bool, unused: View
) -> list[View]:
    """The coarse and the fine table. A last step has none, and gets `unused` in their place."""
    (_, rest, _, length, _), coarse, fine = out.shape, unused, unused
    if rest > 1:
        key = length, rest, place["width"], order[-1] == 1, inverse
        coarse, fine = tables.uploaded(plan.backend, out.dtype, tables.twists, *key)
    steps = [2 * length * (axis == 1 and rest > 1) for axis in order]
    return [coarse.restrided([*place["tiles"], 2 * length], [*steps, 1]), fine]


def _tiled(
    plan: Plan, out: View, source: View, most_lines: int, work: int
) -> tuple[list[int], dict[str, Any]]:
    """The order of the three axes of lines, and the keywords of a launch over their tiles.

    A GPU's tile holds `most_lines`. A line takes as long as one of `work` elements.
    """
    target, length = plan.target, out.shape[3]
    width = target.lanes(out.dtype)
    if target.is_gpu:  # Narrower tiles, if there would be too few to go round.
        shared = ceil_power_of_two(math.prod(out.shape[:3]) // (_TILES_PER_UNIT * target.units))
        fewest = 1 if out.strides[3] == source.strides[3] == 2 else _FEWEST_GPU_LINES
        width = min(most_lines, max(shared, fewest))

    def cost(axis: int) -> float:
        """Of an element, with tiles along this axis: spare lanes, and moves without vectors."""
        filled: float = out.shape[axis] / ceil_div(out.shape[axis], width) / width
        return 1 / filled + sum(2 not in (x.strides[axis], x.strides[3]) for x in (out, source))

    across = min([2, 1, 0], key=cost)
    order = [*(axis for axis in range(3) if axis != across), across]
    out, source = (x.permuted([*order, 3, 4]) for x in (out, source))
    width = min(width, out.shape[2]) if target.is_gpu else width
    tiles = *out.shape[:2], ceil_div(out.shape[2], width)
    ns = estimate(out.size * work // length, [out, source], 8 * work.bit_length())
    # Few tasks: each starts by probing the pages of its tile on the stack.
    tasks, share = (math.prod(tiles), (0, 0)) if target.is_gpu else split_rows(tiles, ns / 12, 1)
    sizes = {"lines": out.shape[2], "width": width, "length": length}
    views = {"out": out, "source": source}
    return order, {"tasks": tasks, "ns": ns, "tiles": tiles, "share": share, **sizes, **views}


def _by_convolution(plan: Plan, out: View, source: View, inverse: bool, scale: float) -> None:
    """Bluestein's method: a product with a chirp, a convolution with it, and another product."""
    outer, length, inner, _ = out.shape
    rows, padded = outer * inner, tables.smooth_length(2 * length - 1)
    upload = partial(tables.uploaded, plan.backend, out.dtype)
    most_lines = capacity(plan.target, out.dtype, convolves=True) // padded
    if most_lines and _fills_lanes(plan, out):
        lines = (reshaped(plan, x, (outer, 1, length, inner, 2)) for x in (out, source))
        out, source = (x.permuted([0, 1, 3, 2, 4]) for x in lines)
        plan.launch(
            kernels.convolution_step,
            **_tiled(plan, out, source, most_lines, 2 * padded)[1],
            tables=upload(tables.passes, padded),
            chirps=upload(tables.chirps_for_tile, length, padded, inverse),
            padded=padded,
            scale=Scalar.of(scale, out.dtype),
        )
        return
    chirp, spectrum = upload(tables.chirps, length, padded, inverse)
    a, b = (plan.temporary((rows, padded, 1, 2), out.dtype) for _ in range(2))
    out, source = out.permuted([0, 2, 1, 3]), source.permuted([0, 2, 1, 3])
    if source.strides[2] != 2:
        source = dense(plan, source, source.shape)
    _modulate(plan, a, source, chirp, rows)
    _by_factors(plan, b, a, False)
    _modulate(plan, b, b, spectrum, rows)
    _by_factors(plan, a, b, True, scale)
    result = out if inner == 1 else plan.temporary(out.shape, out.dtype)
    _modulate(plan, result, a, chirp, rows)
    if result is not out:
        copy(plan, out, result)


def _modulate(plan: Plan, out: View, source: View, factors: View, rows: int) -> None:
    out, source = (reshaped(plan, x, (rows, x.size // rows)) for x in (out, source))
    ns = estimate(out.size, [out, source, factors])
    tasks, share = split_rows(out.shape, ns)
    if plan.target.is_gpu:
        tasks = ceil_div(out.size, 2 * plan.target.group_size)
    given = {"out": out, "source": source, "factors": factors, "length": factors.size}
    plan.launch(kernels.modulate, tasks=tasks, ns=ns, shape=out.shape, share=share, **given)

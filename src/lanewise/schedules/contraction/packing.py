"""The right side of a contraction as panels: strips of columns, one tile wide."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lanewise.core.layout import Layout, dense_strides
from lanewise.core.shapes import Shape
from lanewise.lang import Target
from lanewise.schedules.axes import ceil_div, ceil_power_of_two
from lanewise.schedules.choices import spelled
from lanewise.schedules.contraction import matrix_unit
from lanewise.schedules.contraction.terms import Floats
from lanewise.schedules.contraction.tiles import (
    Tile,
    TileForm,
    choose_tile,
    other_tiles,
    tile_of_dots,
    tile_with_edges,
)
from lanewise.schedules.gpu import wide
from lanewise.schedules.loops import LINE_BYTES
from lanewise.schedules.map import contiguous, copy, dense, reshaped
from lanewise.schedules.operands import Scalar, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.work import Costs

_LARGE = 1 << 15  # Elements of a side. From here on an extreme shape gets a kernel of its own.
_LARGE_PATCHES = 1 << 14  # Elements. From here on a narrow convolution gets a tile of its own.
_LARGE_PRODUCT = 1 << 25  # Terms. From here on any convolution gets the tile that fits it best.
# A right side is read where it lies if few rows use it, or if the second-level cache holds it.
_FEW_ROWS, _CACHED_BYTES = 64, 1 << 20
_FEW_GPU_ROWS = 32  # For more, a transposed right side is made dense first.
_LARGE_UNPAIRED = 1 << 14  # Elements. Smaller ones keep to the kernels that serve any size.
_MOST_LEFT_BYTES = 128 << 20  # Of a packed left side.
_TERMS_PER_NS = 60  # On one core of Emerald Rapids.


@dataclass(frozen=True)
class Panels(View):
    """Its axes are those of a batch, the panels, the depth, and the columns of a panel."""

    tile: Tile
    terms: Floats
    strategy: str = "right"
    """Which sides are packed: "nothing", "right", or "both", where the left gets dense rows.

    Or "columns": those of the right and the rows of the left are dense, or are made so.
    """
    meets: tuple[int, int] | None = None
    """The batch and the rows of the whole product, of which a window computes a part alike."""
    restrided = Layout.restrided

    def name(self, rows: int, columns: int) -> str:
        """Of its product with so many rows, and of how that is to be done on a CPU."""
        sizes = math.prod(self.shape[:-3]), rows, columns, self.shape[-2] * self.terms.group
        tile = spelled((self.tile.rows, self.tile.columns))
        return f"{product_name(self.terms, *sizes)}, {tile} tile, {self.strategy} packed"

    @property
    def is_packed(self) -> bool:
        """Packed panels end in zeros. Otherwise the last is masked, or overlaps the one before."""
        return self.strategy in ("right", "both")

    def ends(self, columns: int) -> list[int]:
        """The column at which each of the tile's forms hands over to the next."""
        ends, widths = [0], [form.columns for form in self.tile.forms]
        for nth, width in enumerate(widths[:-1]):
            rest, narrower = (columns - ends[-1]) % width, sum(widths[nth + 1 :])
            would_overrun = nth == 0 and columns < width and not self.is_packed
            ends.append(columns - rest if rest <= narrower or would_overrun else columns)
        return [*ends[1:], columns]

    def costs(self, rows: int, channels: int) -> Costs:
        """On the vector units, for so many rows that each have `channels` terms to themselves."""
        terms, size = math.prod(self.shape[-2:]), self.dtype.itemsize
        return Costs(rows * terms / _TERMS_PER_NS, rows * channels * size, terms * size)


class Strategy(NamedTuple):
    packed: str
    """As `Panels.strategy`."""


def pack(plan: Plan, right: View, batch: int, terms: Floats, rows: int) -> Panels:
    """`right` has `batch` axes, those of depth, and the columns. It will meet `rows` rows."""
    *taps, channels, columns = right.shape[batch:]
    depth = math.prod(taps) * ceil_div(channels, terms.group)
    meets = math.prod(right.shape[:batch]), rows
    packed, tile = _choose(plan, right, batch, terms, rows, depth)
    shape = panel_shape(tile, right.shape[:batch], depth, columns)

    def fill(plan: Plan, panels: View) -> None:
        pack_into(plan, panels, terms.right(plan, right))

    if packed == "columns":
        view = _by_columns(plan, right, shape)
    elif packed != "nothing":
        view = plan.derive(right, ("panels", terms.packing), shape, terms.dtype, fill)
    elif plan.target.is_gpu:
        view = _for_a_gpu(plan, right, terms, shape, rows)
    else:
        unused = Plan(plan.backend)  # Compiled all the same, so that a later size need not.
        fill(unused, unused.temporary(shape, terms.dtype))
        view = right.restrided(shape, (*right.strides[:batch], tile.columns, *right.strides[-2:]))
    return Panels(**vars(view), tile=tile, terms=terms, strategy=packed, meets=meets)


def _choose(
    plan: Plan, right: View, batch: int, terms: Floats, rows: int, depth: int
) -> tuple[str, Tile]:
    """What is packed, and the tile."""
    (*taps, channels, columns), target = right.shape[batch:], plan.target
    count, is_constant = math.prod(right.shape[:batch]), right.buffer.derived is not None
    tile = _usual_tile(target, right, batch, terms, rows, depth)

    is_plain = not taps and type(terms) is Floats and terms.dtype is right.dtype
    is_readable = is_plain and right.strides[-1] == 1 and columns >= tile.narrowest(target)
    can_stay = not is_constant and (is_readable or target.is_gpu)
    # Rows that lie a multiple of 128 elements apart crowd into few of a cache's sets.
    room = _CACHED_BYTES if right.strides[-2] % 128 else _CACHED_BYTES // 4
    is_cheap = rows <= _FEW_ROWS or depth * columns * right.dtype.itemsize <= room
    stays = can_stay and (target.is_gpu or (is_cheap and not is_tall(rows, depth, columns)))
    usual = "nothing" if stays else "right"
    has_room = count * rows * depth * terms.dtype.itemsize <= _MOST_LEFT_BYTES
    can_dot = is_plain and has_room and not target.is_gpu and depth >= target.lanes(terms.dtype)
    if can_dot and _dots_pay(target, right, rows):
        usual = "columns"
    allowed = ["nothing"] * can_stay + ["right"] + ["both"] * has_room + ["columns"] * can_dot
    problem = product_name(terms, count, rows, columns, spelled([*taps, channels]))
    problem = f"{right.dtype.name} as " * (right.dtype.name != terms.name) + problem
    problem += ", constant" * is_constant
    [packed] = plan.choose(f"packing of {problem}", Strategy(usual), map(Strategy, allowed))
    if target.is_gpu:
        return packed, tile
    if packed == "columns":
        return packed, tile_of_dots(target, terms, columns)

    form = TileForm(tile.rows, tile.columns, tile.depth, is_constant)
    widest = columns if packed == "nothing" else columns + target.lanes(terms.sum_type) - 1
    others = other_tiles(target, terms, form, widest)
    return packed, tile.reformed(plan.choose(f"tile of {problem}, {packed} packed", form, others))


def _usual_tile(
    target: Target, right: View, batch: int, terms: Floats, rows: int, depth: int
) -> Tile:
    """One that fits the columns, where that is worth a kernel of its own."""
    *taps, channels, columns = right.shape[batch:]
    run = math.prod(taps[-1:]) * ceil_div(channels, terms.group)
    if matrix_unit.can_multiply(target, terms, columns, run):
        return choose_tile(target, terms, matrix_unit.COLUMNS)
    if right.buffer.derived is not None or target.is_gpu:
        return choose_tile(target, terms, columns)
    left_size = math.prod(right.shape[:batch]) * rows * depth
    if taps and left_size * columns >= _LARGE_PRODUCT:
        return choose_tile(target, terms, columns)
    if taps:  # Few widths, so that a new size seldom compiles.
        width = ceil_power_of_two(columns) if left_size >= _LARGE_PATCHES else None
        return choose_tile(target, terms, width)
    if is_tall(rows, depth, columns):
        return choose_tile(target, terms, columns)
    return tile_with_edges(target, terms)


def is_tall(rows: int, depth: int, columns: int) -> bool:
    """Whether a product is large, and has far more rows than columns, with short sums."""
    return rows > max(_FEW_ROWS, 16 * columns) and rows * depth >= _LARGE and depth <= Floats.depth


def _dots_pay(target: Target, right: View, rows: int) -> bool:
    """Whether a product is large, and better done with vectors along its depth. Timed on Zen 5."""
    (*batch, depth, columns), lanes = right.shape, target.lanes(right.dtype)
    if rows > _FEW_ROWS:  # Adding up the lanes of a sum costs as much as four vectors of terms.
        dots = (1 if columns == 1 else ceil_div(columns, 4) * 4) * (depth / lanes + 4)
        return columns < lanes and dots <= depth and math.prod(batch) * rows * depth >= _LARGE
    is_transposed = right.strides[-2] == 1 and right.buffer.derived is None
    return is_transposed and rows <= min(_FEW_ROWS // 2, depth // 4) and right.size >= _LARGE


def product_name(terms: Floats, batch: int, rows: int, columns: int, depth: object) -> str:
    """As a problem has it. The letters are ACL's."""
    return f"{terms.name} M={rows} N={columns} K={depth} B={batch}"


def packed_left(plan: Plan, left: View, row_axes: int) -> View:
    """A copy with dense rows. They lie an odd number of lines apart, to spread over a cache."""
    rows, depth = left.shape[:row_axes], left.shape[row_axes:]
    line = LINE_BYTES // left.dtype.itemsize
    spaced = plan.temporary((*rows, (ceil_div(math.prod(depth), line) | 1) * line), left.dtype)
    packed = spaced.restrided(left.shape, (*spaced.strides[:-1], *dense_strides(depth)))
    copy(plan, packed, left)
    return packed


def _by_columns(plan: Plan, right: View, shape: Shape) -> View:
    """The right side with the `shape` of panels, and each of its columns dense."""
    columns = right.permuted([*range(right.ndim - 2), -1, -2])
    if columns.strides[-1] != 1:
        columns = contiguous(plan, columns)
    *batch, pitch, _ = columns.strides
    return columns.restrided(shape, (*batch, shape[-1] * pitch, 1, pitch))


def _for_a_gpu(plan: Plan, right: View, terms: Floats, shape: Shape, rows: int) -> View:
    """The right side with the `shape` of panels. Packing would cost a launch, and gain nothing."""
    *batch, _, depth, width = shape
    # Tensor cores can pair the rows of 16-bit floats as they read them.
    stays_unpaired = (
        "subgroup_product" in plan.target.instructions
        and right.dtype.is_half
        and right.shape[len(batch) : -1] == (2 * depth,)
        and right.size >= _LARGE_UNPAIRED
        and (right.strides[-1], right.shape[-1] % 8) == (1, 0)
        and wide.is_aligned(right, 8)
    )
    if stays_unpaired:
        return right.restrided(shape, (*right.strides[:-2], width, 2 * right.strides[-2], 1))
    right = terms.right(plan, right)
    matrices = *batch, depth, right.shape[-1]
    flat = right.reshaped(matrices)
    if flat is None or (flat.strides[-1] != 1 and rows > _FEW_GPU_ROWS):
        flat = reshaped(plan, dense(plan, right, right.shape), matrices)
    return flat.restrided(shape, (*flat.strides[:-2], width * flat.strides[-1], *flat.strides[-2:]))


def panel_shape(tile: Tile, batch: Sequence[int], depth: int, columns: int) -> tuple[int, ...]:
    return *batch, ceil_div(columns, tile.columns), depth, tile.columns


def pack_into(plan: Plan, panels: View, right: View) -> None:
    """Fill dense `panels` with the terms of `right`."""
    batch, width = panels.ndim - 3, panels.shape[-1]
    shaped = panels.reshaped((*panels.shape[: batch + 1], *right.shape[batch:-1], width))
    assert shaped is not None
    shaped = shaped.permuted([*range(batch), *range(batch + 1, shaped.ndim - 1), batch, -1])
    whole, rest = divmod(right.shape[-1], width)
    for first, count, size in (0, whole, width), (whole, int(rest > 0), rest):
        part = right.cropped(-1, first * width, count * size).windows(-1, count, width, size, 1)
        copy(plan, shaped.cropped(-2, first, count).cropped(-1, 0, size), part)
    unused = shaped.cropped(-2, whole, int(rest > 0)).cropped(-1, rest, width - rest)
    copy(plan, unused, Scalar.of(0, right.dtype))

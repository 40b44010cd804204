"""The kernels of Winograd's convolution: patches to points, products there, and back to pixels.

Values at the points lie in *wide* arrays, whose axes are blocks of channels, tiles, points, and
the channels of a block.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from lanewise import lang
from lanewise.core.dtypes import f32
from lanewise.lang import Formula, Pointer, Value, Variable, at_most, loop, when
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.contraction.terms import Floats
from lanewise.schedules.contraction.tiles import Sums, choose_tile
from lanewise.schedules.operands import Ref, Source
from lanewise.schedules.winograd.matrices import Transforms, apply, combine

DEPTH = 16
"""Input channels that are multiplied at a time. Their weights, as they are and for one column of
points, take 30 KB with AVX-512. Twice as many fall out of the first-level cache, and lose 10%."""
_LARGEST_GROUP = 8  # Tiles. Twelve measured no quicker, and are twice the code.
_LINE = 16  # Floats in a cache line.


class Form(NamedTuple):
    """What is compiled in."""

    down: Transforms
    across: Transforms
    width: int
    """The columns in a panel of weights."""

    @property
    def points(self) -> int:
        return self.down.points * self.across.points

    @property
    def taps(self) -> int:
        return self.down.taps * self.across.taps


class Layer(NamedTuple):
    """A convolution. Its fields are views and ints in a schedule, refs and values in a kernel."""

    image: Any
    panels: Any
    """The weights as they are, by panel, input channel, row and column of taps, and output."""
    size: Any
    """The height, width and channels of the image."""
    before: Any
    taps: Any
    stride: Any


class _Job:
    """Some tiles and some output channels, which a kernel reads from a row of a table."""

    def __init__(self, row: Ref) -> None:
        self.first_tile, self.tiles, self.first_column, self.columns = (
            row.element(i) for i in range(4)
        )

    def each_tile(self, share: Value, grid: Sequence[Value]) -> Iterator[tuple[Value, list[Value]]]:
        """Loop over this task's tiles: the place of each in the job, and in the grid."""
        first = lang.task() * share
        for tile in loop(first, at_most(first + share, self.tiles)):
            yield tile, loops.unravel(self.first_tile + tile, grid)


def _channels(count: Value, lanes: int) -> Iterator[tuple[Value, Value | None]]:
    """Loop over the channels: by vectors on a CPU, and shared among the items of a GPU's group."""
    target = lang.current_target()
    if target.is_gpu:
        return ((at, None) for at in loop(lang.item(), count, target.group_size))
    return loops.vectors(count, lanes)


def _points(wide: Ref, block: int, tile: Value, channel: Value) -> Ref:
    """One vector of channels of a tile, by point."""
    if lang.current_target().is_gpu:  # There, one block has all the channels.
        return Ref(wide.at(0, tile).pointer + channel, wide.strides[2:3])
    return Ref(wide.at(channel // block, tile).pointer + channel % block, [block])


def _weight_points(form: Form, taps: Pointer, lanes: int, column: int) -> list[Value]:
    """One column of the points of a vector of filters."""
    rows, factors = [], form.across.weights[column]
    used = [x for x, factor in enumerate(factors) if factor]
    for y in range(form.down.taps):
        row = [(taps + (y * form.across.taps + x) * form.width).load(lanes) for x in used]
        rows.append(combine([factors[x] for x in used], row))
    return apply(form.down.weights, rows)


def transform_weights(form: Form, *, panels: Ref, out: Ref, inputs: Value) -> None:
    """For a GPU, which multiplies by plain matrix products. A group has one row of a panel."""
    panel, channel = loops.unravel(lang.task(), [0, inputs])
    for at, _ in _channels(lang.as_value(form.width), 1):
        for j in range(form.across.points):
            values = _weight_points(form, panels.at(panel, channel).pointer + at, 1, j)
            for i, value in enumerate(values):
                out.at(j * form.down.points + i, panel, channel).store(at, value)


def transform_patches(
    form: Form, *, layer: Layer, grid: list[Value], wide: Ref, job: Ref, share: Value
) -> None:
    (down, across, _), (height, width, channels) = form, layer.size
    lanes = lang.current_target().lanes(f32)
    halfway = Ref(lang.private(f32, down.span * across.points * lanes), [lanes, down.span * lanes])
    for tile, (n, row, column) in _Job(job).each_tile(share, grid):
        top = row * (down.outputs * down.stride) - layer.before[0]
        left = column * (across.outputs * across.stride) - layer.before[1]
        columns = [lang.clamp(left + x, 0, width - 1) for x in range(across.span)]
        for at, count in _channels(channels, lanes):
            for y in loop(down.span):
                pixels = [Variable(lang.constant(0, f32), lanes) for _ in columns]
                with when((top + y >= 0) & (top + y < height) & (width > 0)):
                    for x, nearest in enumerate(columns):
                        pixel = layer.image.at(n, top + y, nearest).load(at, lanes, count)
                        pixels[x].value = lang.select(nearest == left + x, pixel, 0)
                for x, value in enumerate(apply(across.patch, [p.value for p in pixels])):
                    halfway.at(y, x).pointer.store(value)
            points = _points(wide, DEPTH, tile, at)
            for j in loop(across.points):
                values = [halfway.at(y, j).pointer.load(lanes) for y in range(down.span)]
                for i, value in enumerate(apply(down.patch, values)):
                    points.at(j * down.points + i).pointer.store(value)


def multiply(
    form: Form, *, panels: Ref, channels: Value, patches: Ref, products: Ref, job: Ref
) -> None:
    """The products of a job's tiles with one panel, on a CPU.

    Weights go to their points here, a few at a time. Kept at their points they would be four
    times as large, and small images would wait for them to come from memory.
    """
    work, (down, across, width) = _Job(job), form
    weights = lang.private(f32, down.points * DEPTH * width)
    panel = panels.at(work.first_column // width).pointer
    piece = DEPTH * form.taps * width
    lines = ceil_div(piece, form.points * _LINE)  # Fetched at each point, two pieces ahead.
    for block in loop(lang.at_least(ceil_div(channels, DEPTH), 1)):
        depth, taps = at_most(channels - block * DEPTH, DEPTH), panel + block * piece
        for j in loop(across.points):
            _evaluate_weights(form, taps, depth, j, weights)
            for top, height in _groups(work.tiles):
                for i in loop(down.points):
                    point = j * down.points + i
                    left = patches.at(block).pointer + (top * form.points + point) * DEPTH
                    sums = products.pointer + (top * form.points + point) * width
                    with when(top == 0):
                        _fetch(taps + 2 * piece + point * (lines * _LINE), lines, _LINE)
                    # Another thread may have made the next block of patches.
                    _fetch(left + patches.strides[0], height, form.points * DEPTH)
                    right = weights + i * (DEPTH * width)
                    _accumulate(form, height, left, right, sums, depth, block > 0)


def _fetch(first: Pointer, lines: int, step: int) -> None:
    for line in range(lines):
        (first + line * step).prefetch()


def _evaluate_weights(form: Form, taps: Pointer, depth: Value, column: Value, out: Pointer) -> None:
    """Fill `out`, by point and channel, with one column of the points of a piece of a panel."""
    rows = form.across.weights
    for j, factors in enumerate(rows):
        if j == 0 or factors != rows[j - 1]:  # With a stride, columns may share their weights.
            with when(column == j):
                for k in loop(depth):
                    filters, points = taps + k * (form.taps * form.width), out + k * form.width
                    for i, value in enumerate(_weight_points(form, filters, form.width, j)):
                        (points + i * DEPTH * form.width).store(value)


def _groups(tiles: Value) -> Iterator[tuple[Value, int]]:
    """Loop over even groups of tiles whose sums fit the registers: the first, and how many.

    Python runs the body once for each size of group.
    """
    largest = min(lang.current_target().registers // 2 - 2, _LARGEST_GROUP)
    groups = ceil_div(tiles, largest)
    size, larger = tiles // groups, tiles % groups
    for group in loop(groups):
        for count in range(1, largest + 1):
            with when(size + lang.select(group < larger, 1, 0) == count):
                yield group * size + at_most(group, larger), count


def _accumulate(
    form: Form, tiles: int, left: Pointer, right: Pointer, sums: Pointer, depth: Value, adds: Value
) -> None:
    """Multiply some tiles by the weights of one point, and put that in `sums`, or add it."""
    products = Sums(choose_tile(lang.current_target(), Floats(f32), form.width), tiles)
    rows = [Ref(left + tile * form.points * DEPTH, [1]) for tile in range(tiles)]
    products.add(rows, right, form.width, depth)
    partials = [total for [total] in products.totals()]
    places = [sums + tile * form.points * form.width for tile in range(tiles)]
    with when(adds):
        for total, place in zip(partials, places):
            total.value += place.load(form.width)
    for total, place in zip(partials, places):
        place.store(total.value)


def transform_products(
    form: Form,
    epilogue: Formula,
    *,
    layer: Layer,
    grid: list[Value],
    wide: Ref,
    job: Ref,
    share: Value,
    out: Ref,
    extras: list[Source],
    size: list[Value],
) -> None:
    (down, across, _), work = form, _Job(job)
    lanes = lang.current_target().lanes(f32)
    halfway = Ref(
        lang.private(f32, down.outputs * across.points * lanes), [across.points * lanes, lanes]
    )
    for tile, (n, row, column) in work.each_tile(share, grid):
        top, left = row * down.outputs, column * across.outputs
        height, width = at_most(size[0] - top, down.outputs), size[1] - left
        for at, count in _channels(work.columns, lanes):
            channel, points = work.first_column + at, _points(wide, form.width, tile, at)
            finish = partial(_finish, epilogue, out, extras, channel, count)
            probe = Variable(lang.constant(0, f32), lanes)  # Every product has a part in it.
            for j in loop(across.points):
                places = (points.at(j * down.points + i) for i in range(down.points))
                values = apply(down.products, [place.pointer.load(lanes) for place in places])
                probe.value += sum(values[1:], values[0])
                for i, value in enumerate(values):
                    halfway.at(i, j).pointer.store(value)
            is_finite = lang.first_true(lang.is_nan(probe.value - probe.value)) == lanes
            with when(is_finite):
                for y in loop(height):
                    values = [halfway.at(y, x).pointer.load(lanes) for x in range(across.points)]
                    for x, value in enumerate(apply(across.products, values)):
                        with when(width > x):
                            finish(value, (n, top + y, left + x))
            # The transforms would spread an infinity or a NaN over the whole tile, as NaN.
            with when(~is_finite):
                for y in loop(height):
                    for j in loop(at_most(width, across.outputs)):
                        pixel = n, top + y, left + j
                        finish(_direct_sum(form, layer, pixel, channel, lanes), pixel)


def _finish(
    epilogue: Formula,
    out: Ref,
    extras: list[Source],
    at: Value,
    count: Value | None,
    sums: Value,
    pixel: Sequence[Value],
) -> None:
    loaded = [extra.at(*pixel).load(at, sums.lanes, count) for extra in extras]
    out.at(*pixel).store(at, lang.splat(epilogue(sums, *loaded), sums.lanes), count)


def _direct_sum(
    form: Form, layer: Layer, pixel: Sequence[Value], first: Value, lanes: int
) -> Value:
    """A vector of one pixel's sums by their definition. It is slow, and it is rare."""
    (height, width, channels), (n, row, column) = layer.size, pixel
    total, panel = Variable(lang.constant(0, f32), lanes), layer.panels.at(first // form.width)
    for i in loop(layer.taps[0]):
        for j in loop(layer.taps[1]):
            y = row * layer.stride + i - layer.before[0]
            x = column * layer.stride + j - layer.before[1]
            for channel in loop(channels):
                value = Variable(lang.constant(0, f32))
                with when((y >= 0) & (y < height) & (x >= 0) & (x < width)):
                    value.value = layer.image.element(n, y, x, channel)
                total.value += value.value * panel.at(channel, i, j).load(first % form.width, lanes)
    return total.value

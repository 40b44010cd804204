"""The kernel of a step: it reads a tile of lines, transforms them, and writes them.

Views have the axes (line, position, part) once a tile is chosen. Exchanging the real and the
imaginary parts on the way in and out turns the forward transform into the inverse.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from lanewise import lang
from lanewise.lang import Index, Pointer, Value, at_most, loop, when
from lanewise.schedules import loops
from lanewise.schedules.fourier.butterflies import Complex
from lanewise.schedules.fourier.tile import (
    GroupTile,
    Tile,
    capacity,
    entry,
    run_passes,
    run_passes_backwards,
    small_divisor,
    tile_barrier,
)
from lanewise.schedules.operands import Ref, Uniform

_IN_FLIGHT = 4  # Elements that a work-item loads before it stores one.

Results = Callable[[Index, Value, int], Complex]
"""Takes a line and a frequency, and gives that many lanes of lines from there on."""


def fourier_step(
    *,
    tables: list[Ref],
    twists: list[Ref],
    is_twisted: Value,
    inverse: Value,
    scale: Uniform,
    **place: Any,
) -> None:
    """`tables` and `twists` are those of `tables.passes` and `tables.twists`."""
    (passes, order, roots), (coarse, fine) = (table.pointer for table in tables), twists
    for tile, index, write in _loaded_tiles(place["length"], inverse, False, **place):
        run_passes(tile, passes, roots)
        results = partial(_result, tile, order.__getitem__, inverse)
        with when(is_twisted == 0):
            write(partial(_scaled, results, scale.value))
        with when(is_twisted != 0):
            factors = coarse.at(*index).pointer, Tile(fine.pointer, tile.width)
            write(partial(_twisted, results, *factors))


def convolution_step(
    *, tables: list[Ref], chirps: list[Ref], padded: Value, scale: Uniform, **place: Any
) -> None:
    """The whole of Bluestein's method. `tables` are those of the `padded` length."""
    passes, _, roots, chirp, spectrum = (table.pointer for table in [*tables, *chirps])
    length, dtype, one = place["length"], roots.dtype, lang.as_value(1)
    zeros = lang.splat(lang.constant(0, dtype), lang.current_target().lanes(dtype))

    def multiply(tile: Tile, factors: Pointer, count: Value) -> None:
        for line, _, j in tile.cells(one, count):
            tile.line(line)[j] *= entry(factors, j)
        tile_barrier()

    def result(tile: Tile, line: Index, k: Value, lanes: int) -> Complex:
        # A second forward transform is the inverse, mirrored.
        mirrored = _result(tile, lambda k: lang.select(k == 0, 0, padded - k), 0, line, k, lanes)
        return mirrored * entry(chirp, k).scaled(scale.value)

    for tile, _, write in _loaded_tiles(padded, 0, True, **place):
        for line, _, j in tile.cells(one, padded - length):
            tile.line(line)[length + j] = Complex(zeros, zeros)
        multiply(tile, chirp, length)
        run_passes(tile, passes, roots, has_primes=False)
        multiply(tile, spectrum, padded)
        run_passes_backwards(tile, passes, roots)
        write(partial(result, tile))


def _loaded_tiles(
    room: Value,
    inverse: Index,
    convolves: bool,
    *,
    out: Ref,
    source: Ref,
    tiles: list[Value],
    share: list[Value],
    lines: Value,
    width: Value,
    length: Value,
) -> Iterator[tuple[Tile, list[Value], Callable[[Results], None]]]:
    """Loop over the task's tiles, with `room` positions. Each has its index, and what writes it."""
    target, dtype = lang.current_target(), out.pointer.dtype
    if target.is_gpu:
        tile: Tile = GroupTile(lang.local(dtype, 2 * capacity(target, dtype, convolves)), width)
    else:
        tile = Tile(lang.private(dtype, 2 * room * target.lanes(dtype)), target.lanes(dtype))
    for *outer, index in _own_tiles(tiles, share):
        first = index * tile.width
        count = at_most(lines - first, tile.width)
        reads, writes = (Ref(x.at(*outer, first).pointer, x.strides[-3:]) for x in (source, out))
        (_read_together if target.is_gpu else _read)(tile, reads, count, length, inverse)
        yield tile, [*outer, index], partial(_write, writes, count, length)


def _result(
    tile: Tile, order: Callable[[Value], Value], inverse: Index, line: Index, k: Value, lanes: int
) -> Complex:
    position = order(k)
    return Complex(
        *(tile.line(line).part(position, part ^ inverse).load(lanes) for part in range(2))
    )


def _scaled(results: Results, scale: Value, line: Index, k: Value, lanes: int) -> Complex:
    return results(line, k, lanes).scaled(scale)


def _twisted(
    results: Results, coarse: Pointer, fine: Tile, line: Index, k: Value, lanes: int
) -> Complex:
    own = Complex(*(fine.line(line).part(k, part).load(lanes) for part in range(2)))
    return results(line, k, lanes) * (own * entry(coarse, k))


def _own_tiles(tiles: list[Value], share: list[Value]) -> Iterator[list[Value]]:
    if lang.current_target().is_gpu:
        yield loops.unravel(lang.task(), tiles)
        return
    for outer, _, first, end in loops.row_blocks(tiles, share, longest=1):
        for index in loop(first, end):
            yield [*outer, index]


def _read_together(tile: Tile, view: Ref, count: Value, length: Value, inverse: Index) -> None:
    items, size = lang.current_target().group_size, tile.width * length
    locate = _in_memory_order(view, length, tile.width)
    for first in loop(lang.item(), size, _IN_FLIGHT * items):
        places = [locate(at_most(first + i * items, size - 1)) for i in range(_IN_FLIGHT)]
        loaded = [
            Complex.read(view.at(at_most(line, count - 1), j).pointer, 0) for line, j in places
        ]
        for i, ((line, j), parts) in enumerate(zip(places, loaded)):
            with when(first + i * items < size):
                for part, x in enumerate(parts):
                    tile.line(line).part(j, part ^ inverse).store(x)
    lang.barrier()


def _in_memory_order(
    view: Ref, length: Value, lines: Index
) -> Callable[[Value], tuple[Value, Value]]:
    """Gives the nth element's line and position, so that neighbouring items take neighbours."""
    steps = [lang.absolute(lang.as_value(stride)) for stride in view.strides[:2]]
    is_across = steps[0] < steps[1]
    inner = small_divisor(lang.select(is_across, lines, length))

    def locate(nth: Value) -> tuple[Value, Value]:
        slow, fast = inner.divide(nth)
        return lang.select(is_across, fast, slow), lang.select(is_across, slow, fast)

    return locate


def _read(tile: Tile, view: Ref, count: Value, length: Value, inverse: Index) -> None:
    lanes = lang.current_target().lanes(tile.memory.dtype)
    for j, counts in _across(view, count, length, lanes):
        low, high = (
            (view.at(0, j).pointer + i * lanes).load(lanes, n) for i, n in enumerate(counts)
        )
        for part in range(2):
            tile.part(j, part ^ inverse).store(lang.shuffle(low, high, range(part, 2 * lanes, 2)))
    for j, rows in _along(view, count, length, lanes):
        for i, parts in enumerate(lang.transpose_blocks([row.load(lanes) for row in rows])):
            tile.part(j + i // 2, i % 2 ^ inverse).store(parts)
    for line, j in _singly(view, length, tile.width):
        for part in range(2):  # Spare lines repeat the last, since garbage could be subnormal.
            tile.part(j, part ^ inverse)[line] = view.element(at_most(line, count - 1), j, part)


def _write(view: Ref, count: Value, length: Value, results: Results) -> None:
    target = lang.current_target()
    lanes = target.lanes(view.pointer.dtype)
    if not target.is_gpu:
        for k, counts in _across(view, count, length, lanes):
            real, imag = results(0, k, lanes)
            for i, n in enumerate(counts):
                zipped = ((i * lanes + lane) // 2 + lane % 2 * lanes for lane in range(lanes))
                (view.at(0, k).pointer + i * lanes).store(lang.shuffle(real, imag, zipped), n)
        for k, rows in _along(view, count, length, lanes):
            turned = lang.transpose_blocks(
                [x for i in range(lanes // 2) for x in results(0, k + i, lanes)]
            )
            for row, pairs in reversed(list(zip(rows, turned))):  # Spare lines are overwritten.
                row.store(pairs)
    for line, k in _singly(view, length, count):
        for part, x in enumerate(results(line, k, 1)):
            view.at(line, k).pointer[part] = x


def _is_across(view: Ref) -> Value:
    return lang.as_value(view.strides[0]) == 2


def _is_along(view: Ref, length: Value) -> Value:
    lanes = lang.current_target().lanes(view.pointer.dtype)
    return ~_is_across(view) & (view.strides[1] == 2) & (length >= lanes // 2)


def _across(
    view: Ref, count: Value, length: Value, lanes: int
) -> Iterator[tuple[Value, list[Value | None]]]:
    """Where lines lie side by side: each position, with the counts of its two vectors."""
    with when(_is_across(view) & (count == lanes)):
        for j in loop(length):
            yield j, [None, None]
    with when(_is_across(view) & (count < lanes)):
        for j in loop(length):
            yield j, [at_most(2 * count, lanes), lang.at_least(2 * count - lanes, 0)]


def _along(
    view: Ref, count: Value, length: Value, lanes: int
) -> Iterator[tuple[Value, list[Pointer]]]:
    """Where lines are dense: a position for each vector, with its address in every line."""
    with when(_is_along(view, length)):
        rows = [view.at(at_most(line, count - 1)).pointer for line in range(lanes)]
        step = lanes // 2
        skew = rows[0].number() // (2 * view.pointer.dtype.itemsize) & step - 1
        # The first and last vectors overlap their neighbours, so that the others can be aligned.
        for start in loop(lang.select(length < 16 * step, 0, -skew), length, step):
            j = lang.clamp(start, 0, length - step)
            yield j, [row + 2 * j for row in rows]


def _singly(view: Ref, length: Value, lines: Index) -> Iterator[tuple[Value, Value]]:
    """Each line and position, where vectors do not apply."""
    target = lang.current_target()
    if target.is_gpu:
        locate = _in_memory_order(view, length, lines)
        for nth in loop(lang.item(), lines * length, target.group_size):
            yield locate(nth)
        return
    with when(~_is_across(view) & ~_is_along(view, length)):
        for j in loop(length):
            for line in loop(lines):
                yield line, j


def modulate(
    *, out: Ref, source: Ref, factors: Ref, length: Value, shape: list[Value], share: list[Value]
) -> None:
    """Multiply rows of interleaved pairs by `factors`. From `length` on, the result is 0."""
    target = lang.current_target()
    lanes = max(target.lanes(out.pointer.dtype), 2)
    evens = [lane & ~1 for lane in range(lanes)]

    def product(row: Value, at: Value, count: Value | None) -> Value:
        x, w = source.at(row).load(at, lanes, count), factors.load(at, lanes, count)
        turned = lang.shuffle(x, -x, (i - 1 if i % 2 else lanes + i + 1 for i in range(lanes)))
        rest = turned * lang.take(w, (lane + 1 for lane in evens))
        return lang.multiply_add(x, lang.take(w, evens), rest)

    zeros = lang.splat(lang.constant(0, out.pointer.dtype), lanes)
    if target.is_gpu:
        row, at = loops.unravel(2 * loops.own_position(), shape)
        with when(row < shape[0]):
            with when(at >= length):
                out.at(row).store(at, zeros)
            with when(at < length):
                out.at(row).store(at, product(row, at, None))
        return
    for (row,), _, first, end in loops.row_blocks(shape, share, longest=1):
        middle = lang.clamp(length, first, end)
        for at, count in loops.vectors(middle, lanes, first):
            out.at(row).store(at, product(row, at, count), count)
        loops.fill(out.at(row), middle, end, lanes, lambda *_: zeros)

"""The kernel of a step: it reads a tile of lines, transforms them, and writes them.

Views have the axes (line, position, part) once a tile is chosen. Exchanging the real and the
imaginary parts on the way in and out turns the forward transform into the inverse.
"""

from collections.abc import Iterator

from lanewise import lang
from lanewise.lang import Pointer, Value, at_most, loop, when
from lanewise.schedules import loops
from lanewise.schedules.fourier.butterflies import Complex
from lanewise.schedules.fourier.tile import CAPACITY, Tile, run_passes
from lanewise.schedules.operands import Ref, Uniform


def fourier_step(
    *,
    out: Ref,
    source: Ref,
    tables: list[Ref],
    twists: list[Ref],
    is_twisted: Value,
    tiles: list[Value],
    share: list[Value],
    lines: Value,
    width: Value,
    length: Value,
    inverse: Value,
    scale: Uniform,
) -> None:
    radices, order, roots = (table.pointer for table in tables)
    target, dtype = lang.current_target(), out.pointer.dtype
    lanes, (coarse, fine) = target.lanes(dtype), twists
    if target.is_gpu:
        tile = Tile(lang.local(dtype, 2 * CAPACITY), width)
    else:
        tile = Tile(lang.private(dtype, 2 * CAPACITY * lanes), lanes)
    for *outer, index in _own_tiles(tiles, share):
        first = index * tile.width
        count = at_most(lines - first, tile.width)
        reads, writes = (Ref(x.at(*outer, first).pointer, x.strides[-3:]) for x in (source, out))
        _read(tile, reads, count, length, inverse)
        _synchronize()
        run_passes(tile, length, radices, roots)
        with when(is_twisted != 0):
            for line, k, _ in tile.cells(length, 1):
                own, shared = tile.line(line), Complex.read(coarse.at(*outer, index).pointer, k)
                own[order[k]] *= Tile(fine.pointer + line, tile.width)[k] * shared
        _synchronize()
        _write(tile, writes, count, length, inverse, order, scale.value)


def _own_tiles(tiles: list[Value], share: list[Value]) -> Iterator[list[Value]]:
    if lang.current_target().is_gpu:
        yield loops.unravel(lang.task(), tiles)
        return
    for outer, _, first, end in loops.row_blocks(tiles, share, longest=1):
        for index in loop(first, end):
            yield [*outer, index]


def _synchronize() -> None:
    if lang.current_target().is_gpu:
        lang.barrier()


def _read(tile: Tile, view: Ref, count: Value, length: Value, inverse: Value) -> None:
    target = lang.current_target()
    lanes = target.lanes(tile.memory.dtype)
    if not target.is_gpu:
        for j, counts in _across(view, count, length, lanes):
            halves = (
                (view.at(0, j).pointer + i * lanes).load(lanes, n) for i, n in enumerate(counts)
            )
            low, high = halves
            for part in range(2):
                tile.part(j, part ^ inverse).store(
                    lang.shuffle(low, high, range(part, 2 * lanes, 2))
                )
        for j, rows in _along(view, count, length, lanes):
            for i, parts in enumerate(lang.transpose_blocks([row.load(lanes) for row in rows])):
                tile.part(j + i // 2, i % 2 ^ inverse).store(parts)
    for line, j in _singly(view, length, tile.width):
        for part in range(2):  # Spare lines repeat the last, since garbage could be subnormal.
            tile.part(j, part ^ inverse)[line] = view.element(at_most(line, count - 1), j, part)


def _write(
    tile: Tile, view: Ref, count: Value, length: Value, inverse: Value, order: Pointer, scale: Value
) -> None:
    target = lang.current_target()
    lanes = target.lanes(tile.memory.dtype)

    def parts(k: Value) -> list[Value]:
        position = order[k]
        return [tile.part(position, part ^ inverse).load(lanes) * scale for part in range(2)]

    if not target.is_gpu:
        for k, counts in _across(view, count, length, lanes):
            real, imag = parts(k)
            for i, n in enumerate(counts):
                zipped = ((i * lanes + lane) // 2 + lane % 2 * lanes for lane in range(lanes))
                (view.at(0, k).pointer + i * lanes).store(lang.shuffle(real, imag, zipped), n)
        for k, rows in _along(view, count, length, lanes):
            turned = lang.transpose_blocks([x for i in range(lanes // 2) for x in parts(k + i)])
            for row, pairs in reversed(list(zip(rows, turned))):  # Spare lines are overwritten.
                row.store(pairs)
    for line, k in _singly(view, length, count):
        for part in range(2):
            view.at(line, k).pointer[part] = tile.part(order[k], part ^ inverse)[line] * scale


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
        for start in loop(0, length, lanes // 2):
            j = at_most(start, length - lanes // 2)  # The last vector overlaps its neighbour.
            yield j, [row + 2 * j for row in rows]


def _singly(view: Ref, length: Value, lines: lang.Index) -> Iterator[tuple[Value, Value]]:
    """Each line and position, where vectors do not apply."""
    target = lang.current_target()
    if target.is_gpu:  # Neighbouring items take neighbouring elements.
        is_across = lang.absolute(lang.as_value(view.strides[0])) < lang.absolute(
            lang.as_value(view.strides[1])
        )
        inner = lang.select(is_across, lines, length)
        for flat in loop(lang.item(), lines * length, target.group_size):
            slow = flat // inner
            fast = flat - slow * inner
            yield lang.select(is_across, fast, slow), lang.select(is_across, slow, fast)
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
        row, at = loops.unravel(2 * (lang.task() * target.group_size + lang.item()), shape)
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

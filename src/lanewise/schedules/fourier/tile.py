"""A tile of lines in scratch memory, and the passes that transform it in place."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from lanewise import lang
from lanewise.core.dtypes import DType, i64, u32
from lanewise.lang import Index, Pointer, Value, Variable, loop, when
from lanewise.schedules.fourier.butterflies import LARGEST_RADIX, UNROLLED, Complex, butterfly
from lanewise.schedules.gpu.dividing import Divisor


def capacity(target: lang.Target, dtype: DType, convolves: bool = False) -> int:
    """The most elements in a line of a CPU's tile, and in the whole of a GPU's.

    A convolution saves so many passes over memory by staying in its tile that it gets a larger one.
    """
    most = 4096 if convolves else 2048
    return min(most, target.local_bytes // (2 * dtype.itemsize)) if target.is_gpu else most


@dataclass(frozen=True, eq=False)
class Tile:
    """For each position, the real parts of `width` lines and then their imaginary parts.

    A CPU reads all the lines as the lanes of a vector. A work-item reads one.
    """

    memory: Pointer
    width: Index

    def part(self, position: Index, part: Index) -> Pointer:
        return self.memory + (2 * position + part) * self.width

    def line(self, line: Index) -> Tile:
        return Tile(self.memory + line, self.width)

    def __getitem__(self, position: Index) -> Complex:
        lanes = lang.current_target().lanes(self.memory.dtype)
        return Complex(*(self.part(position, part).load(lanes) for part in range(2)))

    def __setitem__(self, position: Index, value: Complex) -> None:
        self.part(position, 0).store(value.real)
        self.part(position, 1).store(value.imag)

    def cells(self, rows: Value, columns: Index) -> Iterator[tuple[Index, Value, Value]]:
        """Loop over the lines and a grid."""
        for row in loop(rows):
            for column in loop(columns):
                yield 0, row, column


@dataclass(frozen=True, eq=False)
class GroupTile(Tile):
    """A GPU's, in local memory and in pairs.

    Passes step by powers of two, so it scatters the pairs over the banks.
    """

    first: Index = 0

    def part(self, position: Index, part: Index) -> Pointer:
        at = lang.convert(lang.as_value(position * self.width + self.first), u32)
        return self.memory + lang.convert(2 * (at ^ ((at >> 4 ^ at >> 8) & 15)), i64) + part

    def __getitem__(self, position: Index) -> Complex:
        return aligned_pair(self.part(position, 0))

    def __setitem__(self, position: Index, value: Complex) -> None:
        self.part(position, 0).store_aligned(lang.vector(list(value)))

    def line(self, line: Index) -> Tile:
        return GroupTile(self.memory, self.width, self.first + line)

    def cells(self, rows: Value, columns: Index) -> Iterator[tuple[Index, Value, Value]]:
        """The items of the group share the work."""
        by_width, by_columns = small_divisor(self.width), small_divisor(columns)
        for flat in loop(
            lang.item(), rows * columns * self.width, lang.current_target().group_size
        ):
            cell, line = by_width.divide(flat)
            yield line, *by_columns.divide(cell)


def small_divisor(number: Index) -> Divisor:
    """Made in a kernel, for numbers no larger than a tile."""
    narrow = lang.convert(lang.as_value(number), u32)
    return Divisor(narrow, (narrow + (2**24 - 1)) / narrow, lang.as_value(24))


def entry(table: Pointer, index: Index) -> Complex:
    """From a table of constants, whose pairs are aligned."""
    if lang.current_target().is_gpu:
        return aligned_pair(table + 2 * index)
    return Complex.read(table, index)  # Each part is broadcast as it is loaded.


def aligned_pair(place: Pointer) -> Complex:
    pair = place.load_aligned(2)
    return Complex(lang.take(pair, [0]), lang.take(pair, [1]))


def run_passes(tile: Tile, passes: Pointer, roots: Pointer, has_primes: bool = True) -> None:
    """Decimate in frequency, which leaves the result with its positions' digits reversed."""
    for radix, blocks, stride, own in _each_pass(passes, roots, backwards=False):
        for fixed in UNROLLED:
            with when(radix == fixed):
                for line, places, twiddles in _butterflies(tile, fixed, blocks, stride, own):
                    _store_twiddled(line, places, butterfly([line[at] for at in places]), *twiddles)
        if has_primes:
            with when(radix > max(UNROLLED)):
                _prime_pass(tile, radix, blocks, stride, own)


def run_passes_backwards(tile: Tile, passes: Pointer, roots: Pointer) -> None:
    """The same transform from reversed digits to plain order, for the unrolled radices alone.

    Its matrix is symmetric, so this is the transpose of `run_passes`.
    """
    for radix, blocks, stride, own in _each_pass(passes, roots, backwards=True):
        for fixed in UNROLLED:
            with when(radix == fixed):
                for line, places, (twiddles, _) in _butterflies(tile, fixed, blocks, stride, own):
                    rest = [line[at] * entry(twiddles, k) for k, at in enumerate(places) if k]
                    for at, x in zip(places, butterfly([line[places[0]], *rest])):
                        line[at] = x


def _each_pass(
    passes: Pointer, roots: Pointer, backwards: bool
) -> Iterator[tuple[Value, Value, Value, Pointer]]:
    count = passes[0]
    for i in loop(count):
        row = passes + 1 + 4 * (count - 1 - i if backwards else i)
        yield row[0], row[1], row[2], roots + 2 * row[3]
        tile_barrier()


def tile_barrier() -> None:
    if lang.current_target().is_gpu:
        lang.barrier()


def _butterflies(
    tile: Tile, radix: int, blocks: Value, stride: Value, roots: Pointer
) -> Iterator[tuple[Tile, list[Value], tuple[Pointer, Value]]]:
    """Each one's line, its positions, its twiddles, and whether those are all 1."""
    for line, block, j in tile.cells(blocks, stride):
        places = [block * radix * stride + j + i * stride for i in range(radix)]
        yield tile.line(line), places, (roots + 2 * (j + 1) * radix, j == 0)


def _store_twiddled(
    line: Tile, places: list[Value], results: list[Complex], twiddles: Pointer, are_ones: Value
) -> None:
    line[places[0]] = results[0]
    with when(are_ones):  # All of the last pass.
        for at, x in zip(places[1:], results[1:]):
            line[at] = x
    with when(~are_ones):
        for k in range(1, len(places)):
            line[places[k]] = results[k] * entry(twiddles, k)


def _prime_pass(tile: Tile, radix: Value, blocks: Value, stride: Value, roots: Pointer) -> None:
    """The sums of the odd butterfly, as loops."""
    dtype, half = roots.dtype, radix + 1 >> 1
    lanes = lang.current_target().lanes(dtype)
    zeros = lang.splat(lang.constant(0, dtype), lanes)
    folded = Tile(lang.private(dtype, 2 * LARGEST_RADIX * lanes), lanes)
    for line, block, j in tile.cells(blocks, stride):
        own, first = tile.line(line), block * radix * stride + j
        start = own[first]
        for i in loop(1, half):
            a, b = own[first + i * stride], own[first + (radix - i) * stride]
            folded[i], folded[radix - i] = a + b, a - b
        for k in loop(half):
            sums, turn = Tile(lang.private(dtype, 4 * lanes), lanes), Variable(k)
            sums[0], sums[1] = start, Complex(zeros, zeros)
            for i in loop(1, half):
                root = entry(roots, turn.value)
                sums[0] = sums[0].plus(folded[i], root.real)
                sums[1] = sums[1].plus(folded[radix - i], root.imag)
                turn.value += lang.select(turn.value + k < radix, k, k - radix)
            cosines, sines = sums[0], sums[1].times_i()
            for at, x in (k, cosines + sines), (lang.select(k == 0, 0, radix - k), cosines - sines):
                own[first + at * stride] = x * entry(roots, (j + 1) * radix + at)

"""Correlation with many taps, through the Fourier transform down the columns.

Each frequency then needs just one row of taps, across. The lanes of a vector are neighbours in a
row throughout, so nothing is transposed. Since the taps are real, two blocks of rows travel as the
parts of one complex block. Where this cannot serve, each window is summed directly.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from lanewise import lang
from lanewise.core.dtypes import DType, boolean, f32, f64
from lanewise.lang import (
    Index,
    Pointer,
    Value,
    Variable,
    at_most,
    convert,
    loop,
    multiply_add,
    when,
)
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div, round_up
from lanewise.schedules.fourier import tables
from lanewise.schedules.fourier.butterflies import Complex
from lanewise.schedules.fourier.tile import Tile, run_passes
from lanewise.schedules.lanes import zeros
from lanewise.schedules.operands import Ref, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.units import units
from lanewise.schedules.vision.correlation.body import (
    DIVISOR,
    LARGEST_SUM,
    PIXELS,
    WEIGHTS,
    WHOLE_WEIGHTS,
    Correlation,
)
from lanewise.schedules.vision.correlation.direct import Windows

_EXACT_IN_SPECTRA = 2**42  # Smaller sums are off by far less than a half in float64.
_STRIP = 256  # The elements in a block's row.
_VECTORS = 4  # Their sums hide each other's latency.
_MOST_TASKS = 32  # Each has scratch memory of its own.


def _spectrum_type(body: Correlation, pixels: DType) -> DType:
    """A transform spreads its errors over a block. Rounding to narrow integers hides float32's."""
    hides = pixels.is_integer and body.dtype.bits <= 16 and body.rounding == "nearest"
    return f32 if hides and not body.is_whole else f64


def _block_rows(height: int, taps: int) -> int:
    """The transforms' length. Blocks overlap, so they are long, and share the image evenly."""
    pairs = ceil_div(height, 2 * max(4 * taps, 96)) or 1
    return tables.smooth_length(max(ceil_div(height, 2 * pairs), 1) + taps - 1)


def launch(
    plan: Plan, body: Correlation, out: View, sources: list[Any], channels: int, ns: float
) -> None:
    """The rows of `out` and of the pixels count elements."""
    batch, height, width = out.shape
    dtype = _spectrum_type(body, sources[PIXELS].dtype)
    length = _block_rows(height, len(body.rows))
    line, lanes = loops.LINE_BYTES // dtype.itemsize, plan.target.lanes(dtype)
    passes = tables.uploaded(plan.backend, dtype, tables.passes, length)
    taps = plan.temporary((2 * length, round_up(len(body.columns), line)), dtype)
    given = {"length": length, "passes": passes, "taps": taps}
    weights = sources[WHOLE_WEIGHTS if body.is_whole else WEIGHTS]
    plan.launch(_transform_taps, body, tasks=1, ns=taps.nbytes / 4, weights=weights, **given)
    step = length - len(body.rows) + 1
    grid = batch, ceil_div(height, 2 * step), ceil_div(width, _STRIP)
    each = ceil_div(math.prod(grid), _MOST_TASKS) or 1
    tasks = ceil_div(math.prod(grid), each)
    # An odd number of cache lines keeps a column from crowding into a few of the cache's sets.
    pitch = (ceil_div(_STRIP + (len(body.columns) - 1) * channels, line) | 1) * line
    plan.launch(
        _by_spectra,
        body,
        tasks=tasks,
        ns=ns,
        share=(each, math.prod(grid)),
        grid=grid,
        spectra=plan.temporary((tasks, 2 * length, pitch), dtype),
        sums=plan.temporary((tasks, _VECTORS, 2 * length * lanes + line), dtype),
        out=out,
        sources=sources,
        channels=channels,
        size=(height, width),
        **given,
    )


class _Transform(NamedTuple):
    length: Value
    passes: Pointer
    places: Pointer
    """Where each frequency ends up."""
    roots: Pointer

    def __call__(self, tile: Tile) -> None:
        run_passes(tile, self.passes, self.roots)


def _transform_taps(
    body: Correlation, *, weights: Ref, length: Value, passes: list[Ref], taps: Ref
) -> None:
    tile = Tile(taps.pointer, taps.strides[0])
    dtype, columns = taps.pointer.dtype, len(body.columns)
    lanes = lang.current_target().lanes(dtype)
    for at in loop(0, 2 * length * tile.width, lanes):
        (tile.memory + at).store(zeros(dtype, lanes))
    for y in loop(len(body.rows)):
        for x in loop(columns):
            weight = convert(weights.element(y * columns + x), dtype)
            tile.part(y, 0)[x] = weight / convert(length, dtype)
    for x in loop(0, columns, lanes):
        _Transform(length, *(table.pointer for table in passes))(tile.line(x))


def _by_spectra(
    body: Correlation,
    *,
    share: list[Value],
    grid: list[Value],
    spectra: Ref,
    sums: Ref,
    out: Ref,
    sources: list[Any],
    channels: Value,
    size: list[Value],
    length: Value,
    passes: list[Ref],
    taps: Ref,
) -> None:
    transform = _Transform(length, *(table.pointer for table in passes))
    scratch = Tile(spectra.at(lang.task()).pointer, spectra.strides[1]), sums.at(lang.task())
    step, lanes = length - (len(body.rows) - 1), lang.current_target().lanes(taps.pointer.dtype)
    is_exact = sources[LARGEST_SUM].element() < _EXACT_IN_SPECTRA if body.is_whole else True
    for unit in units(share):
        n, i, j = loops.unravel(unit, grid)
        top, left, right = 2 * step * i, j * size[1] // grid[2], (j + 1) * size[1] // grid[2]
        height = at_most(size[0] - top, 2 * step)
        blocks = _Blocks(body, transform, *scratch, channels, step, height, left, right)
        is_done = Variable(lang.constant(False, boolean))
        with when((right - left >= _VECTORS * lanes) & is_exact):
            blocks.read(_from_row(sources[PIXELS].at(n), top))
            tile = Tile(taps.pointer, taps.strides[0])
            is_done.value = blocks.write(_from_row(out.at(n), top), tile, sources[DIVISOR].value)
        with when(~is_done.value):
            wide = 2 * lang.current_target().lanes(f32)
            for count, suits in (wide, right - left >= wide), (1, right - left < wide):
                with when(suits):
                    for y in loop(top, top + height):
                        for x in loops.overlapping(left, right, count):
                            Windows(sources, channels, (n, y, x), count).write(body, out)


def _from_row(image: Ref, top: Value) -> Ref:
    return Ref(image.at(top).pointer, image.strides)


@dataclass(frozen=True, eq=False)
class _Blocks:
    """Two blocks of results, with `height` rows together. The second is `step` rows lower."""

    body: Correlation
    transform: _Transform
    spectra: Tile
    sums: Ref
    channels: Value
    step: Value
    height: Value
    left: Value
    right: Value

    @property
    def _lanes(self) -> int:
        return lang.current_target().lanes(self.spectra.memory.dtype)

    @property
    def _margin(self) -> Value:
        return (len(self.body.columns) - 1) * self.channels

    def _total(self, k: Index) -> Tile:
        return Tile(self.sums.at(k).pointer, self._lanes)

    def read(self, image: Ref) -> None:
        last = self.height + (len(self.body.rows) - 2)
        for x in loops.overlapping(self.left, self.right + self._margin, self._lanes):
            column = self.spectra.line(x - self.left)
            for y in loop(self.transform.length):
                for part in range(2):
                    pixels = image.at(at_most(y + part * self.step, last)).load(x, self._lanes)
                    column.part(y, part).store(convert(pixels, column.memory.dtype))
            self.transform(column)

    def write(self, out: Ref, taps: Tile, divisor: Value) -> Value:
        """Tells whether that went well. A NaN or an infinity spoils more than its own windows."""
        lanes, places = self._lanes, self.transform.places
        spoilt = Variable(lang.constant(0, taps.memory.dtype), lanes)
        for x in loops.overlapping(self.left, self.right, _VECTORS * lanes):
            self._multiply(self.spectra.line(x - self.left), taps)
            for k in loop(_VECTORS):
                self.transform(self._total(k))
                for part in range(2):
                    for y in loop(at_most(self.height - part * self.step, self.step)):
                        total = self._total(k).part(places[y], 1 - part).load(lanes)
                        spoilt.value += total * 0
                        # This rounds off the errors of the transforms, which truncation would show.
                        total = lang.rint(total) if self.body.is_whole else convert(total, f32)
                        row = out.at(y + part * self.step)
                        row.store(x + k * lanes, self.body.finished(total, divisor))
        return lang.first_true(lang.is_nan(spoilt.value)) == lanes

    def _multiply(self, spectra: Tile, taps: Tile) -> None:
        """For each frequency and some vectors, sum the pixels times the taps' conjugates."""
        dtype, lanes, (length, _, places, _) = taps.memory.dtype, self._lanes, self.transform
        for frequency in loop(length):
            place, ahead = places[frequency], places[at_most(frequency + 2, length - 1)]
            for x in loop(0, _VECTORS * lanes + self._margin, loops.LINE_BYTES // dtype.itemsize):
                for part in range(2):
                    spectra.line(x).part(ahead, part).prefetch()
            zero = lang.constant(0, dtype)
            totals = [(Variable(zero, lanes), Variable(zero, lanes)) for _ in range(_VECTORS)]
            for dx in loop(len(self.body.columns)):
                a, b = (taps.part(place, part)[dx] for part in range(2))
                for k, (real, imag) in enumerate(totals):
                    z = spectra.line(dx * self.channels + k * lanes)[place]
                    real.value = multiply_add(z.imag, b, multiply_add(z.real, a, real.value))
                    imag.value = multiply_add(z.real, -b, multiply_add(z.imag, a, imag.value))
            for k, (real, imag) in enumerate(totals):
                # With the parts swapped before and after it, the transform is its own inverse.
                self._total(k)[frequency] = Complex(imag.value, real.value)

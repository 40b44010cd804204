"""A GPU's step for large inputs, with its length compiled in.

The kernel that serves any length spends most of its instructions on finding elements. Here passes
are Stockham's, of radices up to 16: the first reads the source, and the last writes the result.
"""

import math
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, NamedTuple

from lanewise import lang
from lanewise.core.dtypes import DType, i64, u32
from lanewise.lang import Pointer, Value, Variable, convert, when
from lanewise.schedules import loops
from lanewise.schedules.fourier.butterflies import Complex, butterfly
from lanewise.schedules.fourier.tile import Tile, aligned_pair, entry
from lanewise.schedules.operands import Ref, Uniform

_BANKS = 16  # In pairs. A gap after so many spreads steps by powers of two over them.


class Form(NamedTuple):
    radices: tuple[int, ...]
    width: int
    """The lines of a tile."""
    are_across: tuple[bool, ...]
    """Whether neighbours in memory are in neighbouring lines: in the source, and in the result."""
    is_aligned: bool
    inverse: bool
    is_twisted: bool


def capacity(target: lang.Target, dtype: DType) -> int:
    """The most elements in a tile."""
    return min(target.local_bytes // (2 * dtype.itemsize), 6144) * _BANKS // (_BANKS + 1)


def step_of_one_length(
    form: Form,
    *,
    out: Ref,
    source: Ref,
    tiles: list[Value],
    lines: Value,
    roots: Ref,
    twists: list[Ref],
    scale: Uniform,
) -> None:
    """`roots` and `twists` are those of `tables.wide_passes` and `tables.twists`."""
    *outer, index = loops.unravel(lang.task(), tiles)
    first, size = index * form.width, form.width * math.prod(form.radices)
    reads, writes = (Ref(x.at(*outer, first).pointer, x.strides[-3:]) for x in (source, out))
    held = lang.local(out.pointer.dtype, 2 * (size + (size - 1) // _BANKS))

    def swapped(x: Complex) -> Complex:
        return Complex(x.imag, x.real) if form.inverse else x

    def read(line: Value, j: Value) -> Complex:
        place = reads.at(lang.at_most(convert(line, i64), lines - first - 1), convert(j, i64))
        return swapped(
            aligned_pair(place.pointer) if form.is_aligned else Complex.read(place.pointer, 0)
        )

    def write(line: Value, k: Value, x: Complex) -> None:
        line, k, x = convert(line, i64), convert(k, i64), swapped(x)
        if form.is_twisted:
            fine = Tile(twists[1].pointer, form.width).line(line)[k]
            x *= fine * entry(twists[0].at(*outer, index).pointer, k)
        else:
            x = x.scaled(scale.value)
        with when(first + line < lines):
            store = Pointer.store_aligned if form.is_aligned else Pointer.store
            store(writes.at(line, k).pointer, lang.vector(list(x)))

    def slot(line: Value, j: Value) -> Pointer:
        at = j * form.width + line
        return held + convert(2 * (at + at // _BANKS), i64)

    def fetch(line: Value, j: Value) -> Complex:
        return aligned_pair(slot(line, j))

    def keep(line: Value, j: Value, x: Complex) -> None:
        slot(line, j).store_aligned(lang.vector(list(x)))

    for n in range(len(form.radices)):
        is_first, is_last = n == 0, n == len(form.radices) - 1
        is_across = form.are_across[0] if is_first else form.are_across[1] or not is_last
        found = _butterflies(form, n, is_across, read if is_first else fetch, roots.pointer)
        if not is_first and not is_last:
            lang.barrier()
        for only_real, line, results in found:
            with only_real():
                for k, (real, imag) in results:
                    (write if is_last else keep)(line, k, Complex(real.value, imag.value))
        if not is_last:
            lang.barrier()


def _butterflies(
    form: Form, n: int, is_across: bool, load: Callable[[Value, Value], Complex], roots: Pointer
) -> list[Any]:
    """This item's share of pass `n`. For each: its guard, its line, and its results by position."""
    radix, done = form.radices[n], math.prod(form.radices[:n])
    span, items = math.prod(form.radices) // radix, lang.current_target().group_size
    count, zero, found = span * form.width, lang.constant(0, roots.dtype), []
    for start in range(0, count, items):
        nth = convert(lang.item(), u32) + start
        j, line = (nth // form.width, nth % form.width) if is_across else (nth % span, nth // span)

        def only_real(nth: Value = nth, is_full: bool = start + items <= count) -> Any:
            return nullcontext() if is_full else when(nth < count)

        results = [(Variable(zero), Variable(zero)) for _ in range(radix)]
        with only_real():
            x = [load(line, j + i * span) for i in range(radix)]
            for i in range(1, radix if done > 1 else 0):
                x[i] *= entry(roots, convert(j % done + i * done, i64))
            for (real, imag), y in zip(results, butterfly(x)):
                real.value, imag.value = y
        positions = (j // done * (done * radix) + j % done + i * done for i in range(radix))
        found.append((only_real, line, list(zip(positions, results))))
    return found

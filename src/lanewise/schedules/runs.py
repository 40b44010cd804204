"""Copies of many runs of neighbouring elements, whose length is known only when the kernel runs."""

from collections.abc import Callable, Iterator, Sequence

from lanewise import lang
from lanewise.core.dtypes import DType
from lanewise.lang import Index, Pointer, Value, loop, when
from lanewise.lang.ir import GLOBAL
from lanewise.lang.system import call
from lanewise.schedules import loops
from lanewise.schedules.operands import Ref

Places = Callable[[Value], tuple[Pointer, Pointer]]
"""Gives the target and the source of the nth run."""

_LONGEST_EXACT_BYTES = 16  # A longer run waits for memory, so two pieces cost no more than one.
_LONG_VECTORS = 8  # From here on it pays to store whole cache lines.
_SHORTEST_MEMCPY_BYTES = 4096  # On Zen 5 it is slower below this, and up to 25% quicker above.
_UNROLLED = 4


def copy_exactly(count: Value, places: Places, length: int) -> None:
    """The `length` is a power of two, and no more than a vector."""
    for i in _unrolled(count):
        copy_pieces(*places(i), length, [0])


def copy_any(count: Value, places: Places, length: Value, dtype: DType, streams: Value) -> None:
    """Each class of lengths from 2 up has its own loop. `streams` is as in `loops.fill`."""
    lanes = lang.current_target().lanes(dtype)
    for piece in (1 << n for n in range(1, lanes.bit_length() - 1)):
        if is_exact := piece * dtype.itemsize <= _LONGEST_EXACT_BYTES:
            with when(length == piece):
                copy_exactly(count, places, piece)
        with when((length >= piece + is_exact) & (length < 2 * piece)):
            for i in loop(count):
                copy_pieces(*places(i), piece, [0, length - piece])
    with when((length >= lanes) & (length < _LONG_VECTORS * lanes)):
        for i in loop(count):
            target, source = places(i)
            for at in loop(0, length - lanes, lanes):
                copy_pieces(target, source, lanes, [at])
            copy_pieces(target, source, lanes, [length - lanes])
    with when(length >= _LONG_VECTORS * lanes):
        for i in loop(count):
            _copy_long(*places(i), length, streams)


def copy_pieces(target: Pointer, source: Pointer, lanes: int, starts: Sequence[Index]) -> None:
    """Pieces that overlap need no mask."""
    for start in starts:
        (target + start).store((source + start).load(lanes))


def _copy_long(target: Pointer, source: Pointer, length: Value, streams: Value) -> None:
    lanes = lang.current_target().lanes(target.dtype)

    def read(at: Value, count: Value | None) -> Value:
        return (source + at).load(lanes, count)

    size = length * target.dtype.itemsize
    with when(by_library := ~streams & (size >= _SHORTEST_MEMCPY_BYTES)):
        call("memcpy", GLOBAL, target, source, size)
    with when(~by_library):
        loops.fill(Ref(target, [1]), lang.as_value(0), length, lanes, read, streams)


def _unrolled(count: Value) -> Iterator[Value]:
    whole = count & -_UNROLLED
    for first in loop(0, whole, _UNROLLED):
        yield from (first + i for i in range(_UNROLLED))
    yield from loop(whole, count)

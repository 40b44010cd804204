"""Operations that move values between lanes."""

from collections.abc import Callable, Iterable, Sequence

from lanewise.core.dtypes import DType, i64
from lanewise.lang.ir import Value, emit


def iota(dtype: DType, lanes: int) -> Value:
    """0, 1, 2 and so on."""
    return emit("iota", dtype, lanes=lanes)


def vector(parts: Sequence[Value]) -> Value:
    """Make a vector of scalars."""
    return parts[0] if len(parts) == 1 else emit("vector", parts[0].dtype, *parts, lanes=len(parts))


def shuffle(a: Value, b: Value, order: Iterable[int]) -> Value:
    """Pick lanes by their place in `a` followed by `b`."""
    picked = tuple(order)
    return emit("shuffle", a.dtype, a, b, lanes=len(picked), detail=picked)


def take(x: Value, order: Iterable[int]) -> Value:
    return shuffle(x, x, order)


def permute(x: Value, order: Value) -> Value:
    """Pick 32-bit lanes by run-time places, modulo the lanes. The target must have "permute"."""
    return emit("permute", x.dtype, x, order, lanes=x.lanes)


def permute_bytes(x: Value, order: Value) -> Value:
    """As `permute`, but each lane gets one of the bytes of the uint32 lanes of `x`."""
    return emit("permute_bytes", x.dtype, x, order, lanes=x.lanes)


def pick_bytes(low: Value, high: Value, order: Value) -> Value:
    """Each byte of `order` picks a byte of `low` followed by `high`, modulo their number.

    All three are whole registers of uint32. This is quick only where the target has "pick_bytes".
    """
    return emit("pick_bytes", low.dtype, low, high, order, lanes=low.lanes)


def join(parts: Sequence[Value]) -> Value:
    """Concatenate vectors of one width. Their number is a power of two."""
    if len(parts) == 1:
        return parts[0]
    low, high = join(parts[: len(parts) // 2]), join(parts[len(parts) // 2 :])
    return shuffle(low, high, range(2 * low.lanes))


def split(x: Value, dtype: DType) -> Value:
    """The bits of each integer lane as several narrower lanes, the lowest first."""
    return emit("split", dtype, x, lanes=x.lanes * x.dtype.bits // dtype.bits)


def first_true(mask: Value) -> Value:
    """The first lane that holds, or the number of lanes if none does."""
    return emit("first_true", i64, mask)


def fold_lanes(
    merge: Callable[[Sequence[Value], Sequence[Value]], Sequence[Value]], state: Sequence[Value]
) -> Sequence[Value]:
    """Merge the halves of a state of several vectors until one lane is left."""
    while (half := state[0].lanes // 2) > 0:
        low = [take(x, range(half)) for x in state]
        state = merge(low, [take(x, range(half, 2 * half)) for x in state])
    return state


def transpose_blocks(rows: Sequence[Value]) -> list[Value]:
    """Transpose each n x n block of n vectors.

    With blocks of 128 bits, every step is one of the interleaves that all vector units have.
    """
    n, lanes = len(rows), rows[0].lanes
    zipped = [i // n * n + i % n // 2 + i % 2 * lanes for i in range(lanes)]
    for _ in range(n.bit_length() - 1):
        rows = [
            shuffle(rows[i], rows[i + n // 2], (lane + half for lane in zipped))
            for i in range(n // 2)
            for half in (0, n // 2)
        ]
    return list(rows)

"""What the work-items of a GPU's group do together."""

from collections.abc import Callable

from lanewise.core.dtypes import DType, i32, u16
from lanewise.lang.control import Variable, current_target, when
from lanewise.lang.ir import VOID, Value, constant, emit
from lanewise.lang.memory import Pointer

SUBGROUP = 32
"""The items that run in step, on a target with "exchange" or "subgroup_product"."""


def start_copy(to: Pointer, source: Pointer, lanes: int, is_real: Value) -> Callable[[], None]:
    """Start copying an aligned vector of 4 to 16 bytes to local memory, or zeros unless `is_real`.

    Call the result after some other work, then `end_copies`, and `await_copies` and a barrier
    before `to` is read.
    """
    if "copy_to_local" in current_target().instructions:
        size = lanes * source.dtype.itemsize
        emit("copy_to_local", VOID, to.address, source.address, is_real, detail=size)
        return lambda: None
    bits = u16 if source.dtype.is_half else source.dtype
    loaded = Variable(constant(0, bits), lanes)
    with when(is_real):
        loaded.value = source.to(bits).load_aligned(lanes)
    return lambda: to.to(bits).store_aligned(loaded.value)


def end_copies() -> None:
    """End a batch of copies."""
    if "copy_to_local" in current_target().instructions:
        emit("end_copies", VOID)


def await_copies(spared: int) -> None:
    """Wait for all of this item's batches but the last `spared`."""
    if "copy_to_local" in current_target().instructions:
        emit("await_copies", VOID, detail=spared)


def exchange(x: Value, distance: int) -> Value:
    """`x` of the item whose index differs in the bits of `distance`, which is under `SUBGROUP`.

    The target must have "exchange", and every item of the subgroup must come here.
    """
    return emit("exchange", x.dtype, x, lanes=x.lanes, detail=distance)


def fence_device() -> None:
    """Order this item's loads and stores, as other groups see them, around an atomic operation.

    The target must have "fence_device": OpenCL 1.2 promises nothing between groups.
    """
    emit("fence_device", VOID)


def subgroup_product(sums: Value, left: Value, right: Value, parts: tuple[DType, DType]) -> Value:
    """Add to 16x8 sums the product of 16x8 and 8x8 words, each word a dot product of `parts`.

    Item 4 * g + t of a subgroup has the sums of rows g and g + 8 in columns 2 * t and 2 * t + 1;
    of the left, those two rows at depth t and then at t + 4; and of the right, column g there.
    """
    return emit("subgroup_product", sums.dtype, sums, left, right, lanes=4, detail=parts)


def load_turned(memory: Pointer, offset: Value) -> Value:
    """Read four 8x8 matrices of 16 bits from local memory, transposed, as a word of each.

    Item 8 * m + r of a subgroup gives the `offset` of row r of matrix m. Item 4 * g + t gets column
    g of rows 2 * t and 2 * t + 1. This comes with "subgroup_product".
    """
    return emit("load_turned", i32, (memory + offset).address, lanes=4)

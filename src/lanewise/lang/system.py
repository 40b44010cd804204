"""Calls into the process and atomic operations. Of these, a GPU has only `atomic_add`."""

from typing import Any

from lanewise.core.dtypes import DType, u8
from lanewise.lang.ir import GLOBAL, VOID, Value, as_value, emit
from lanewise.lang.memory import Pointer


def _operand(item: Any) -> Value:
    return item.address if isinstance(item, Pointer) else as_value(item)


def symbol(name: str, dtype: DType = u8) -> Pointer:
    """The address that the loader is given for `name`."""
    return Pointer(emit("symbol", GLOBAL, detail=name), dtype)


def null() -> Value:
    return emit("zeros", GLOBAL)


def call(function: str | Value, result: DType, *args: Any) -> Value:
    """Call a C function by its symbol or its address."""
    address = symbol(function).address if isinstance(function, str) else function
    return emit("call", result, address, *map(_operand, args))


def give(result: Any) -> None:
    """Return from the current function, whose result is an address."""
    emit("return", VOID, _operand(result))


def atomic_load(place: Pointer) -> Value:
    return emit("atomic_load", place.dtype, place.address)


def atomic_swap(place: Pointer, value: Any) -> Value:
    """Store `value` and return what was there. All atomics are sequentially consistent."""
    return emit("atomic", place.dtype, place.address, _operand(value), detail="xchg")


def atomic_add(place: Pointer, amount: Any) -> Value:
    """Add `amount` and return what was there. On a GPU it has 32 bits, and orders nothing else."""
    return emit("atomic", place.dtype, place.address, as_value(amount, place.dtype), detail="add")


def pause() -> None:
    """Tell the processor that this loop is waiting."""
    emit("pause", VOID)

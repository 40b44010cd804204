"""Pointers, and the loads and stores that never touch a byte beyond what they are told."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from lanewise.core.dtypes import DType, boolean, i64, u8
from lanewise.lang.control import Index, current_target, loop
from lanewise.lang.conversion import convert
from lanewise.lang.ir import LOCAL, PRIVATE, VOID, Value, as_value, emit
from lanewise.lang.vectors import vector


@dataclass(frozen=True, eq=False)
class Pointer:
    """An address and the type of the elements there. `pointer + n` moves by n elements."""

    address: Value
    dtype: DType

    def __add__(self, elements: Index) -> Pointer:
        if isinstance(elements, int) and elements == 0:
            return self
        distance = as_value(elements * self.dtype.itemsize)
        return Pointer(emit("offset", self.address.dtype, self.address, distance), self.dtype)

    def to(self, dtype: DType) -> Pointer:
        return Pointer(self.address, dtype)

    def where(self, condition: Value, other: Pointer) -> Pointer:
        """This pointer if `condition` holds. Only on a CPU may the other lie in another space."""
        address = emit("select", self.address.dtype, condition, self.address, other.address)
        return Pointer(address, self.dtype)

    def __getitem__(self, index: Index) -> Value:
        return (self + index).load()

    def __setitem__(self, index: Index, value: Any) -> None:
        (self + index).store(as_value(value, self.dtype))

    def load(self, lanes: int = 1, count: Value | None = None) -> Value:
        """Load `lanes` neighbours. With `count`, only that many are read and the rest are 0."""
        if self.dtype is boolean:
            return self.to(u8).load(lanes, count) != 0
        if count is None or lanes == 1:
            return emit("load", self.dtype, self.address, lanes=lanes)
        if current_target().can_mask(self.dtype):
            return emit("masked_load", self.dtype, self.address, count, lanes=lanes)
        return self.gather(1, lanes, count)

    def store(self, value: Value, count: Value | None = None) -> None:
        """Store every lane, or the first `count`."""
        if value.dtype is not self.dtype and not value.dtype.kind == self.dtype.kind == "p":
            raise TypeError(f"{value.dtype} is stored as {self.dtype}")
        if self.dtype is boolean:
            self.to(u8).store(convert(value, u8), count)
        elif count is None or value.lanes == 1:
            emit("store", VOID, self.address, value)
        elif current_target().can_mask(self.dtype):
            emit("masked_store", VOID, self.address, value, count)
        else:
            self.scatter(1, value, count)

    def load_aligned(self, lanes: int) -> Value:
        """Load a vector whose address is a multiple of its size, or of 16 bytes if that is less."""
        if self.dtype is boolean:
            return self.to(u8).load_aligned(lanes) != 0
        return emit("load", self.dtype, self.address, lanes=lanes, detail="aligned")

    def store_aligned(self, value: Value) -> None:
        stored = convert(value, u8) if self.dtype is boolean else value
        emit("store", VOID, self.address, stored, detail="aligned")

    def stream(self, value: Value) -> None:
        """Store whole, aligned vectors past the cache. `drain` must end a task that does so."""
        stored = convert(value, u8) if self.dtype is boolean else value
        emit("stream", VOID, self.address, stored)

    def gather(self, stride: Index, lanes: int, count: Value | None = None) -> Value:
        """Load elements that lie `stride` apart."""
        if self.dtype is boolean:
            return self.to(u8).gather(stride, lanes, count) != 0
        if count is None or lanes == 1:
            return vector([self[stride * lane] for lane in range(lanes)])
        staged = private(self.dtype, lanes)
        emit("store", VOID, staged.address, emit("zeros", self.dtype, lanes=lanes))
        for lane in loop(count):
            staged[lane] = self[lane * stride]
        return staged.load(lanes)

    def scatter(self, stride: Index, value: Value, count: Value | None = None) -> None:
        staged = private(self.dtype, value.lanes)
        staged.store(value)
        for lane in loop(value.lanes if count is None else count):
            self[lane * stride] = staged[lane]

    def number(self) -> Value:
        """The address as a number, for its alignment alone."""
        return emit("address", i64, self.address)

    def prefetch(self) -> None:
        """Start bringing this cache line closer. Any address is allowed."""
        emit("prefetch", VOID, self.address)


def private(dtype: DType, length: Index) -> Pointer:
    """Uninitialised memory of this task or work-item.

    Only a CPU takes a length that is known at run time, and only outside loops.
    """
    if isinstance(length, Value):
        return Pointer(emit("reserve", PRIVATE, length * dtype.itemsize), dtype)
    return Pointer(emit("allocate", PRIVATE, detail=(dtype, length)), dtype)


def local(dtype: DType, length: int) -> Pointer:
    """Uninitialised memory that the work-items of a group share."""
    return Pointer(emit("allocate", LOCAL, detail=(dtype, length)), dtype)


def drain() -> None:
    """Make streamed stores visible to other threads."""
    emit("drain", VOID)

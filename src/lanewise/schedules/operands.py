"""What kernels read and write: as a schedule sees it, and as its kernel does."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np

from lanewise.core.dtypes import DType, unsigned
from lanewise.core.layout import Layout, dense_strides
from lanewise.core.shapes import Shape
from lanewise.lang import Index, Pointer, Value


@dataclass(eq=False)
class Buffer:
    """An argument of the run (`base` is its position), a constant's memory, or scratch (None)."""

    base: Any = None
    nbytes: int = 0
    derived: dict[Hashable, View] | None = None
    """For a constant, what has been computed from it, such as its packed form."""


@dataclass(frozen=True)
class View(Layout):
    buffer: Buffer
    dtype: DType

    @staticmethod
    def dense(buffer: Buffer, shape: Shape, dtype: DType) -> View:
        return View(shape, dense_strides(shape), 0, buffer, dtype)

    def restrided(self, shape: Sequence[int], strides: Sequence[int], shift: int = 0) -> View:
        # Binding makes many views, and dataclasses.replace is several times slower.
        return View(tuple(shape), tuple(strides), self.offset + shift, self.buffer, self.dtype)

    def is_same(self, other: object) -> bool:
        """Whether both are the same elements in the same order."""
        if type(other) is not View or other.restrided(self.shape, self.strides) != self:
            return False
        pairs = zip(self.shape, self.strides, other.strides)
        return other.shape == self.shape and all(n == 1 or a == b for n, a, b in pairs)

    def as_words(self, axis: int, word: DType) -> View | None:
        """The same memory as a wider type, if whole words lie side by side along `axis`."""
        group = word.itemsize // self.dtype.itemsize
        shape, strides = list(self.shape), list(self.strides)
        strides[axis] *= group
        if self.strides[axis] != 1 or any(n % group for n in (shape[axis], self.offset, *strides)):
            return None
        shape[axis] //= group
        words = self.restrided(shape, [stride // group for stride in strides])
        return replace(words, offset=self.offset // group, dtype=word)

    @property
    def bits(self) -> View:
        """The same elements as unsigned integers. Kernels that only move data serve all types."""
        return replace(self, dtype=unsigned(self.dtype))

    @property
    def has_packed_pixels(self) -> bool:
        """Whether the pixels of a row follow one another without gaps. Channels are last."""
        channels = self.shape[-1]
        return self.strides[-2] == channels and (self.strides[-1] == 1 or channels == 1)

    @property
    def nbytes(self) -> int:
        """The size of the distinct elements."""
        size = self.dtype.itemsize
        for extent, stride in zip(self.shape, self.strides):
            size *= extent if stride else min(extent, 1)
        return size


@dataclass(frozen=True)
class Scalar:
    """A number that a kernel takes as an argument. It stands in for a view of any shape."""

    dtype: DType
    word: int
    nbytes: int = field(default=0, init=False)

    @staticmethod
    def of(number: Any, dtype: DType) -> Scalar:
        with np.errstate(over="ignore"):  # Too large for a float type is infinite.
            stored = np.array(number, dtype.dtype)
        return Scalar(dtype, int.from_bytes(stored.tobytes(), "little", signed=True))

    @property
    def bits(self) -> Scalar:
        return Scalar(unsigned(self.dtype), self.word)

    def broadcast(self, shape: Shape) -> Self:
        return self

    def permuted(self, axes: Sequence[int]) -> Self:
        return self

    def cropped(self, axis: int, start: int, length: int) -> Self:
        return self

    def reshaped(self, shape: Shape) -> Self:
        return self


Operand = View | Scalar


def same_in_all_rows(operands: Sequence[Operand], axes: int = 1) -> tuple[bool, ...]:
    """Which operands do not change along so many axes before their last."""
    still = (0,) * axes
    return tuple(not isinstance(x, View) or x.strides[-1 - axes : -1] == still for x in operands)


@dataclass(frozen=True, eq=False)
class Ref:
    """A view inside a kernel. A last stride of 0 or 1 is compiled in, as a Python int."""

    pointer: Pointer
    strides: Sequence[Index]

    def offset(self, index: Sequence[Index]) -> Index:
        return sum(i * stride for i, stride in zip(index, self.strides))

    def at(self, *index: Index) -> Ref:
        """Fix the leading axes."""
        return Ref(self.pointer + self.offset(index), self.strides[len(index) :])

    def row(self, *index: Index) -> Ref | Uniform:
        """Fix all axes but the last, for reading. A broadcast row is loaded here, once."""
        row = self.at(*index)
        return Uniform(row.pointer.load()) if row.steps_by(0) else row

    def element(self, *index: Index) -> Value:
        return self.at(*index).pointer.load()

    def steps_by(self, stride: int) -> bool:
        return isinstance(self.strides[-1], int) and self.strides[-1] == stride

    def load(self, start: Index, lanes: int = 1, count: Value | None = None) -> Value:
        """Load along the last axis, as `Pointer.load` does. A broadcast element stays a scalar."""
        first = self.pointer + start * self.strides[-1]
        if self.steps_by(0):
            return first.load()
        if self.steps_by(1):
            return first.load(lanes, count)
        return first.gather(self.strides[-1], lanes, count)

    def store(self, start: Index, value: Value, count: Value | None = None) -> None:
        first = self.pointer + start * self.strides[-1]
        if self.steps_by(1) or value.lanes == 1:
            first.store(value, count)
        else:
            first.scatter(self.strides[-1], value, count)


@dataclass(frozen=True, eq=False)
class Uniform:
    """A scalar inside a kernel. It is read as a `Ref` is."""

    value: Value

    def at(self, *index: Index) -> Uniform:
        return self

    def row(self, *index: Index) -> Uniform:
        return self

    def element(self, *index: Index) -> Value:
        return self.value

    def load(self, start: Index, lanes: int = 1, count: Value | None = None) -> Value:
        return self.value


class Source(Protocol):
    """Any operand that a formula reads."""

    def at(self, *index: Index) -> Source: ...

    def row(self, *index: Index) -> Source: ...

    def element(self, *index: Index) -> Value: ...

    def load(self, start: Index, lanes: int = 1, count: Value | None = None) -> Value: ...

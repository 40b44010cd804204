"""Two kinds of operand that let a formula compute where it reads: coordinates, and tables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import DType, i32, i64, promote, u64
from lanewise.core.layout import Layout
from lanewise.core.shapes import Shape
from lanewise.lang import Index, Value
from lanewise.schedules.operands import Buffer, Ref, View


@dataclass(frozen=True)
class Coordinates(View):
    """A view with no memory, whose elements are their own offsets."""

    restrided = Layout.restrided

    @staticmethod
    def counting(length: int, dtype: DType) -> Coordinates:
        return Coordinates((length,), (1,), 0, Buffer(), dtype)


@dataclass(frozen=True)
class Table(View):
    """A view with further axes, which a formula indexes by `lang.lookup`."""

    extents: Shape
    steps: Shape
    restrided = Layout.restrided

    @staticmethod
    def of(view: View, axes: Sequence[int]) -> Table:
        rest = view.permuted([a for a in range(view.ndim) if a not in axes])
        indexed = view.permuted(axes)
        parts = rest.shape, rest.strides, view.offset, view.buffer, view.dtype
        return Table(*parts, indexed.shape, indexed.strides)

    @property
    def whole(self) -> View:
        """All that a lookup may read."""
        return View.restrided(self, self.shape + self.extents, self.strides + self.steps)

    @property
    def offset_type(self) -> DType:
        """Narrow offsets take half the vectors."""
        start, stop = Layout(self.extents, self.steps, 0).span
        return i32 if stop - start < 2**30 and max(self.extents) < 2**30 else i64


@dataclass(frozen=True, eq=False)
class CoordinatesRef:
    first: Value
    strides: Sequence[Index]
    dtype: DType

    def at(self, *index: Index) -> CoordinatesRef:
        first = self.first + sum(i * stride for i, stride in zip(index, self.strides))
        return CoordinatesRef(first, self.strides[len(index) :], self.dtype)

    row = at

    def element(self, *index: Index) -> Value:
        return lang.convert(self.at(*index).first, self.dtype)

    def load(self, start: Index, lanes: int = 1, count: Value | None = None) -> Value:
        stride = self.strides[-1]
        first = lang.convert(self.first + start * stride, self.dtype)
        if lanes == 1 or (isinstance(stride, int) and stride == 0):
            return first
        return first + lang.iota(self.dtype, lanes) * lang.convert(
            lang.as_value(stride), self.dtype
        )


@dataclass(frozen=True, eq=False)
class TableRef:
    ref: Ref
    extents: Sequence[Value]
    steps: Sequence[Value]
    offset_type: DType
    is_aligned: bool = False
    """Whether vectors along a contiguous row are, at any index."""

    def at(self, *index: Index) -> TableRef:
        return replace(self, ref=self.ref.at(*index))

    row = at

    def element(self, *index: Index) -> Any:
        return self.at(*index[:-1]).load(index[-1])

    def load(self, start: Index, lanes: int = 1, count: Value | None = None) -> Any:
        """Return the function that `lang.lookup` calls."""
        return partial(self._read, start, lanes, count)

    def offset(self, *index: Value) -> Value:
        """How far from the table's start a lookup reads."""
        kind = self.offset_type
        parts = zip(index, self.extents, self.steps)
        first, *rest = (_clamped(i, n, kind) * lang.convert(step, kind) for i, n, step in parts)
        return sum(rest, first)

    def _read(self, start: Index, lanes: int, count: Value | None, *index: Value) -> Value:
        pointer, scattered = self.ref.pointer, []
        for i, extent, step in zip(index, self.extents, self.steps):
            if i.lanes == 1:
                pointer += _clamped(i, extent, i64) * step
            else:
                kind = self.offset_type
                scattered.append(_clamped(i, extent, kind) * lang.convert(step, kind))
        row = Ref(pointer, self.ref.strides[-1:])
        if not scattered:  # Neighbouring lanes read neighbouring elements.
            if self.is_aligned and row.steps_by(1):
                return (pointer + start).load_aligned(lanes)
            return row.load(start, lanes, count)
        offsets = lang.private(self.offset_type, lanes)
        offsets.store(sum(scattered[1:], scattered[0]))
        own = [lane if count is None else lang.at_most(lane, count - 1) for lane in range(lanes)]
        return lang.vector(
            [row.at(start + own[i]).pointer[lang.convert(offsets[i], i64)] for i in range(lanes)]
        )


def _clamped(index: Value, extent: Value, dtype: DType) -> Value:
    wide = promote(index.dtype, dtype) if index.dtype is not u64 else i64
    last = lang.convert(extent - 1, wide)
    return lang.convert(lang.clamp(lang.saturate(index, wide), 0, last), dtype)

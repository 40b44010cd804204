"""Symbolic extents: sizes that remember how they were computed.

A trace runs on the sizes of its first call. Arithmetic on them is recorded, and so is the outcome
of each comparison. Replaying the record on other sizes gives their extents, or shows that the
trace would have gone another way.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

Operation = Callable[[Any, Any], Any]


class Symbols:
    """The record of one trace."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self.inputs = [Extent(self, slot, size) for slot, size in enumerate(sizes)]
        self._steps: list[tuple[Operation, Extent | int, Extent | int, bool | None]] = []
        self._known: dict[tuple[Any, ...], Any] = {}

    def record(self, operation: Operation, a: Extent | int, b: Extent | int) -> Any:
        key = (operation, *((x.slot,) if isinstance(x, Extent) else x for x in (a, b)))
        if key not in self._known:
            value = operation(*(x.example if isinstance(x, Extent) else x for x in (a, b)))
            is_condition = isinstance(value, bool)
            slot = len(self.inputs) + len(self._steps)
            self._steps.append((operation, a, b, value if is_condition else None))
            self._known[key] = value if is_condition else Extent(self, slot, value)
        return self._known[key]

    def origin(self, extent: Extent) -> tuple[Operation, Extent | int, Extent | int] | None:
        """The operation and the operands that gave `extent`, unless it is an input's."""
        step = extent.slot - len(self.inputs)
        return self._steps[step][:3] if step >= 0 else None

    def is_pinned(self, extent: Extent) -> bool:
        """Whether the trace has already been tied to this extent's value."""
        return (operator.eq, (extent.slot,), extent.example) in self._known

    def replay(self, sizes: Sequence[int]) -> Sizes | None:
        """Return every extent for these input sizes, or None if a comparison now differs."""
        values = Sizes(sizes)
        for operation, a, b, outcome in self._steps:
            value = operation(values.of(a), values.of(b))
            if outcome is not None and value != outcome:
                return None
            values.append(value)
        return values


class Sizes(list[int]):
    """The values that a trace's extents take in one call."""

    def of(self, value: Any) -> Any:
        """Replace the extents in `value`, which may be a tuple of any depth."""
        if isinstance(value, Extent):
            return self[value.slot]
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)(map(self.of, value))
        return value


def is_symbolic(value: Any) -> bool:
    """Whether `value`, which may be a tuple of any depth, holds an extent."""
    return any(map(is_symbolic, value)) if isinstance(value, tuple) else isinstance(value, Extent)


def _recorded(operation: Operation, reflected: bool = False, neutral: int | None = None) -> Any:
    def method(self: Extent, other: Any) -> Any:
        if isinstance(other, float):
            return operation(other, int(self)) if reflected else operation(int(self), other)
        if isinstance(other, Integral):
            other = int(other)
            if other == neutral:
                return self
        elif not isinstance(other, Extent):
            return NotImplemented
        return self.symbols.record(operation, *((other, self) if reflected else (self, other)))

    return method


def _pinning(operation: Operation, reflected: bool = False) -> Any:
    def method(self: Extent, other: Any) -> Any:
        return operation(other, int(self)) if reflected else operation(int(self), other)

    return method


class Extent:
    """A size that behaves as an int. Using it as a plain number pins the trace to its value."""

    __slots__ = ("example", "slot", "symbols")

    def __init__(self, symbols: Symbols, slot: int, example: int) -> None:
        self.symbols, self.slot, self.example = symbols, slot, example

    __add__ = __radd__ = _recorded(operator.add, neutral=0)
    __mul__ = __rmul__ = _recorded(operator.mul, neutral=1)
    __sub__, __rsub__ = _recorded(operator.sub, neutral=0), _recorded(operator.sub, True)
    __floordiv__ = _recorded(operator.floordiv, neutral=1)
    __rfloordiv__ = _recorded(operator.floordiv, True)
    __mod__, __rmod__ = _recorded(operator.mod), _recorded(operator.mod, True)
    __eq__, __ne__ = _recorded(operator.eq), _recorded(operator.ne)
    __lt__, __le__ = _recorded(operator.lt), _recorded(operator.le)
    __gt__, __ge__ = _recorded(operator.gt), _recorded(operator.ge)
    __truediv__, __rtruediv__ = _pinning(operator.truediv), _pinning(operator.truediv, True)
    __pow__, __rpow__ = _pinning(operator.pow), _pinning(operator.pow, True)
    __lshift__, __rlshift__ = _recorded(operator.lshift), _recorded(operator.lshift, True)
    __rshift__, __rrshift__ = _recorded(operator.rshift), _recorded(operator.rshift, True)

    __and__ = __rand__ = _recorded(operator.and_)
    __or__ = __ror__ = _recorded(operator.or_)

    def __round__(self, digits: int | None = None) -> Any:
        return self if digits is None else round(int(self), digits)

    def __format__(self, specification: str) -> str:
        return format(self.example, specification)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        numbers = (int(x) if isinstance(x, Extent) else x for x in inputs)
        return getattr(ufunc, method)(*numbers, **options)

    def __neg__(self) -> Any:
        return 0 - self

    def __abs__(self) -> Any:
        return max(self, -self)

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __index__(self) -> int:
        self.symbols.record(operator.eq, self, self.example)
        return self.example

    def __hash__(self) -> int:
        return hash(int(self))

    def __repr__(self) -> str:
        return str(self.example)

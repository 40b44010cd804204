"""A scalar computation kept as plain data: a cache key that can be replayed at any width."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from lanewise.core.dtypes import DType, as_dtype
from lanewise.lang.ir import Value, building, lanewise, parameter


@cache
def table_type(element: DType) -> DType:
    """The type of an input from which `lookup` reads."""
    return DType(element.name, "t", element.itemsize)


def lookup(table: Any, *index: Value) -> Value:
    """Read a table at integer indices. They are clamped to it, so no data can lead outside."""
    if isinstance(table, Value):
        return lanewise("lookup", as_dtype(table.dtype.name), table, *index)
    element: Value = table(*index)  # In a kernel, a table is the function that reads it.
    return element


@dataclass(frozen=True)
class Formula:
    inputs: tuple[DType, ...]
    steps: tuple[tuple[str, DType, tuple[int, ...], Any], ...]
    """Each step's operation, type, operands and detail. Inputs are numbered first."""
    result: int

    @staticmethod
    def trace(body: Callable[..., Value], inputs: Sequence[DType]) -> Formula:
        return Formula.trace_several(lambda *values: [body(*values)], inputs)[0]

    @staticmethod
    def trace_several(
        body: Callable[..., Sequence[Value]], inputs: Sequence[DType]
    ) -> tuple[Formula, ...]:
        """A formula for each result. They have the same steps."""
        with building("formula", target=None) as function:
            results = body(*map(parameter, inputs))
        steps = tuple(
            (step.op, step.dtype, tuple(arg.number for arg in step.args), step.detail)
            for step in function.body[len(inputs) :]
        )
        return tuple(Formula(tuple(inputs), steps, result.number) for result in results)

    @staticmethod
    @cache
    def identity(dtype: DType) -> Formula:
        return Formula((dtype,), (), 0)

    @cached_property
    def dtypes(self) -> tuple[DType, ...]:
        """The type of every input and step."""
        return (*self.inputs, *(step[1] for step in self.steps))

    @property
    def dtype(self) -> DType:
        return self.dtypes[self.result]

    def varying(self, inputs: Sequence[bool]) -> list[bool]:
        """Which inputs and steps differ from lane to lane, given which inputs do."""
        varies = list(inputs)
        for _, _, operands, _ in self.steps:
            varies.append(any(varies[i] for i in operands))
        return varies

    def __call__(self, *inputs: Value) -> Value:
        values = list(inputs)
        for op, dtype, operands, detail in self.steps:
            args = [values[i] for i in operands]
            values.append(
                lookup(*args) if op == "lookup" else lanewise(op, dtype, *args, detail=detail)
            )
        return values[self.result]

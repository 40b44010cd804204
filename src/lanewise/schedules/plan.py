"""Collects the launches of one run, compiles their kernels, and lays out their scratch memory."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from typing import Any

from lanewise import lang
from lanewise.backends.interface import ARENA, Address, Backend, Executable, Launch
from lanewise.core.dtypes import DType, i64, unsigned
from lanewise.core.lru import Lru
from lanewise.core.shapes import Shape
from lanewise.lang.ir import GLOBAL
from lanewise.schedules import arena
from lanewise.schedules.operands import Buffer, Ref, Scalar, Uniform, View

_kernels: Lru[Any] = Lru(4096)


class Plan:
    def __init__(self, backend: Backend) -> None:
        self.backend, self.target = backend, backend.target
        self._launches: list[Launch] = []

    def launch(
        self, kernel: Callable[..., None], *fixed: Hashable, tasks: int, ns: float, **given: Any
    ) -> None:
        """Run `kernel` as `tasks` parallel tasks, which take one CPU core about `ns` together.

        Positional arguments are compiled in. Keyword arguments are passed at run time: the kernel
        gets a `Value` for an int, a `Ref` for a view, a `Uniform` for a scalar, and lists of them.
        With no tasks it is compiled all the same, so that a later size need not.
        """
        arguments: list[Address | int] = []
        kinds = tuple(_pass(item, arguments) for item in given.values())

        def build() -> Any:
            with lang.building(kernel.__name__.strip("_"), self.target) as function:
                kernel(*fixed, **dict(zip(given, map(_receive, kinds))))
            return self.backend.compile(function)

        code = _kernels.get((self.target, kernel, fixed, kinds), build)
        if tasks:
            self._launches.append(Launch(code, arguments, tasks, ns))

    def temporary(self, shape: Shape, dtype: DType) -> View:
        return View.dense(Buffer(nbytes=math.prod(shape) * dtype.itemsize), shape, dtype)

    def derive(
        self, source: View, purpose: str, shape: Shape, fill: Callable[[Plan, View], None]
    ) -> View:
        """Return a new view that `fill` computes from `source`: once, if that is a constant."""
        known = source.buffer.derived
        if known is None:
            result = self.temporary(shape, source.dtype)
            fill(self, result)
            return result
        key = purpose, shape, source.shape, source.strides, source.offset
        if key not in known:
            memory = self.backend.empty(shape, source.dtype).memory
            result, once = (
                View.dense(Buffer(memory, derived={}), shape, source.dtype),
                Plan(self.backend),
            )
            fill(once, result)
            once.link()(())
            known[key] = result
        return known[key]

    def link(self, threaded: bool = True) -> Executable:
        offsets, size = arena.arrange(
            [
                [x.base for x in launch.arguments if isinstance(x, Address) and x.base.base is None]
                for launch in self._launches
            ]
        )

        def place(argument: Address | int) -> Address | int:
            if not isinstance(argument, Address):
                return argument
            buffer, offset = argument
            if buffer.base is None:
                return Address(ARENA, offsets[buffer] + offset)
            return Address(buffer.base, offset)

        launches = [x._replace(arguments=list(map(place, x.arguments))) for x in self._launches]
        return self.backend.link(launches, size, threaded)


def _pass(item: Any, arguments: list[Address | int]) -> Any:
    """Append the words of a kernel's argument, and return what is compiled in about it."""
    if isinstance(item, View):
        last = item.strides[-1] if item.strides[-1] in (0, 1) else None
        arguments.append(Address(item.buffer, item.offset * item.dtype.itemsize))
        arguments += item.strides if last is None else item.strides[:-1]
        return View, item.dtype, item.ndim, last
    if isinstance(item, Scalar):
        arguments.append(item.word)
        return Scalar, item.dtype
    if isinstance(item, tuple | list):
        return list, *(_pass(part, arguments) for part in item)
    arguments.append(int(item))
    return (int,)


def _receive(kind: tuple[Any, ...]) -> Any:
    """Declare the parameters that `_pass` fills."""
    if kind[0] is View:
        _, dtype, ndim, last = kind
        pointer = lang.Pointer(lang.parameter(GLOBAL), dtype)
        strides = [lang.parameter(i64) for _ in range(ndim - 1)]
        return Ref(pointer, [*strides, lang.parameter(i64) if last is None else last])
    if kind[0] is Scalar:
        bits = lang.convert(lang.parameter(i64), unsigned(kind[1]))
        return Uniform(bits != 0 if kind[1].kind == "b" else lang.bitcast(bits, kind[1]))
    return list(map(_receive, kind[1:])) if kind[0] is list else lang.parameter(i64)

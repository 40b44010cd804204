"""Collects the launches of one run, compiles their kernels, and lays out their scratch memory."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from lanewise import lang
from lanewise.backends.interface import (
    ARENA,
    Address,
    Backend,
    Executable,
    Generator,
    Launch,
    Repeat,
    Timed,
)
from lanewise.core.dtypes import DType, as_dtype, i64, unsigned
from lanewise.core.lru import Lru
from lanewise.core.shapes import Shape
from lanewise.lang.ir import GLOBAL
from lanewise.schedules import arena
from lanewise.schedules.choices import Chooser, Record, by_default
from lanewise.schedules.indexing import Coordinates, CoordinatesRef, Table, TableRef
from lanewise.schedules.operands import Buffer, Ref, Scalar, Uniform, View

Mover = Callable[[View, Sequence[int]], View]

_SMALL_BYTES = 64 << 10

_kernels: Lru[Any] = Lru(4096)
_constants: WeakValueDictionary[Hashable, Buffer] = WeakValueDictionary()


class Plan:
    def __init__(
        self, backend: Backend, chooser: Chooser = by_default, is_band: bool = False
    ) -> None:
        self.backend, self.target, self._chooser = backend, backend.target, chooser
        self.is_band = is_band
        """Whether its launches are one task of a `repeat`, which cannot hold another."""
        self.threads = 1 if is_band else backend.threads
        """How many will share its launches. No result may depend on this."""
        self._launches: list[Launch] = []
        self.streamed: Buffer | None = None
        """A band of a result that is, as a whole, better written past the cache."""
        self.label: Any = None
        """What the next launches work for."""

    def choose(self, problem: str, default: Record, others: Iterable[Record]) -> Record:
        """The default, unless tuning prefers another. `others` are lazy, likeliest first."""
        chosen: Record = self._chooser(self.label, problem, default, others)
        return chosen

    def choose_split(self, problem: str, default: Record, others: Iterable[Record]) -> Record:
        """The same for how threads share a launch, which changes no result."""
        if self.is_band:
            return default
        return self.choose(f"{problem}, threads {self.threads}", default, others)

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
        name = kernel.__name__.strip("_")

        def generate() -> lang.Function:
            with lang.building(name, self.target) as function:
                kernel(*fixed, **dict(zip(given, map(_receive, kinds))))
            return function

        def build() -> Any:
            return self.backend.compile(Generator(name, generate, (kernel, fixed, kinds, *given)))

        code = _kernels.get((self.backend.name, self.target, kernel, fixed, kinds), build)
        if tasks:
            self._launches.append(Launch(code, arguments, tasks, ns, kernel.__name__, self.label))

    @property
    def is_spread(self) -> bool:
        """Whether the launches so far have left data in the caches of many cores."""
        return self.threads > 2 and any(x.tasks > 2 for x in reversed(self._launches))

    def temporary(self, shape: Shape, dtype: DType) -> View:
        return View.dense(Buffer(nbytes=math.prod(shape) * dtype.itemsize), shape, dtype)

    def constant(self, array: NDArray[Any]) -> View:
        """A view of an array that never changes.

        Small ones, such as scales, are made anew by each trace. Equal ones share a buffer, so that
        what has been derived from them is found again.
        """
        array = np.asarray(array, order="C")
        key = self.backend, array.tobytes() if array.nbytes <= _SMALL_BYTES else object()
        if (buffer := _constants.get(key)) is None:
            buffer = _constants[key] = Buffer(self.backend.upload(array).memory, derived={})
        return View.dense(buffer, array.shape, as_dtype(array.dtype))

    def derive(
        self,
        source: View,
        purpose: Hashable,
        shape: Shape,
        dtype: DType,
        fill: Callable[[Plan, View], None],
    ) -> View:
        """Return a new view that `fill` computes from `source`: once, if that is a constant."""
        known = source.buffer.derived
        if known is None:
            result = self.temporary(shape, dtype)
            fill(self, result)
            return result
        # Constants of equal bytes share a buffer, whatever their types.
        key = self.target, purpose, shape, source.dtype, source.shape, source.strides, source.offset
        if key not in known:
            known[key] = self.computed_now(shape, dtype, fill)
        return known[key]

    def computed_now(self, shape: Shape, dtype: DType, fill: Callable[[Plan, View], None]) -> View:
        """A new constant, which `fill` makes from others."""
        memory, once = self.backend.empty(shape, dtype).memory, Plan(self.backend.for_constants())
        result = View.dense(Buffer(memory, derived={}), shape, dtype)
        fill(once, result)
        once.backend.link(*once.placed(), True)(())  # The kernels of other plans can wait.
        return result

    def repeat(self, parts: Sequence[tuple[Shape, Callable[[Plan, Mover], None]]]) -> bool:
        """Run the launches that each body adds as one task for each index of its grid, if it can.

        Each task has its own temporaries. A body gets a function that makes an outside view usable,
        given how many elements it moves along each axis of the grid.
        """
        if self.is_band:
            return False

        def repeated(grid: Shape, body: Callable[[Plan, Mover], None]) -> Repeat:
            inner = Plan(self.backend, self._chooser, is_band=True)
            inner.label = self.label
            arrays = list[tuple[Address, Sequence[int]]]()

            def moving(view: View, steps: Sequence[int]) -> View:
                arrays.append((Address(view.buffer, 0), [n * view.dtype.itemsize for n in steps]))
                return replace(view, buffer=Buffer(len(arrays) - 1))

            body(inner, moving)
            return Repeat(*inner.placed(), grid, arrays)

        repeats = [repeated(*part) for part in parts]
        scratch = Address(Buffer(nbytes=max(x.arena_bytes for x in repeats)), 0)
        launch = self.backend.repeated(repeats, scratch)
        if launch is not None:
            names = dict.fromkeys(x.name for part in repeats for x in part.launches)
            self._launches.append(launch._replace(name=" ".join(names), label=self.label))
        return launch is not None

    def link(self, threaded: bool = True) -> Executable:
        self.backend.finish_compiling()
        return self.backend.link(*self.placed(), threaded)

    def timed(self) -> tuple[list[Launch], Timed]:
        self.backend.finish_compiling()
        launches, size = self.placed()
        return launches, self.backend.timed(launches, size)

    def placed(self) -> tuple[list[Launch], int]:
        """The launches with real addresses in place of buffers, and the size of their arena."""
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
        return launches, size


def _pass(item: Any, arguments: list[Address | int]) -> Any:
    """Append the words of a kernel's argument, and return what is compiled in about it."""
    if isinstance(item, View):
        last = item.strides[-1] if item.strides[-1] in (0, 1) else None
        is_count = isinstance(item, Coordinates)
        start = item.offset if is_count else Address(item.buffer, item.offset * item.dtype.itemsize)
        arguments += start, *(item.strides if last is None else item.strides[:-1])
        kind = Coordinates if is_count else View, item.dtype, item.ndim, last
        if isinstance(item, Table):
            return Table, item.offset_type, kind, _pass([item.extents, item.steps], arguments)
        return kind
    if isinstance(item, Scalar):
        arguments.append(item.word)
        return Scalar, item.dtype
    if isinstance(item, tuple | list):
        return type(item) if hasattr(item, "_make") else list, *(_pass(x, arguments) for x in item)
    arguments.append(int(item))
    return (int,)


def _receive(kind: tuple[Any, ...]) -> Any:
    """Declare the parameters that `_pass` fills."""
    if kind[0] is Table:
        ref, (extents, steps) = map(_receive, kind[2:])
        return TableRef(ref, extents, steps, kind[1])
    if kind[0] in (View, Coordinates):
        _, dtype, ndim, last = kind
        start = lang.parameter(GLOBAL if kind[0] is View else i64)
        strides = [lang.parameter(i64) for _ in range(ndim - 1)]
        strides.append(lang.parameter(i64) if last is None else last)
        if kind[0] is Coordinates:
            return CoordinatesRef(start, strides, dtype)
        return Ref(lang.Pointer(start, dtype), strides)
    if kind[0] is Scalar:
        bits = lang.convert(lang.parameter(i64), unsigned(kind[1]))
        return Uniform(bits != 0 if kind[1].kind == "b" else lang.bitcast(bits, kind[1]))
    if kind[0] is int:
        return lang.parameter(i64)
    return getattr(kind[0], "_make", list)(map(_receive, kind[1:]))

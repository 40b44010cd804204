"""The CPU as a back end: kernels, and command lists that one native call runs."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray

from lanewise.backends import compiler_lock
from lanewise.backends.cpu import clock, commands, entry, host, interrupts, jit, memory
from lanewise.backends.cpu.commands import Code
from lanewise.backends.cpu.module import Module
from lanewise.backends.cpu.runtime import Runtime
from lanewise.backends.cpu.shortcuts import Shortcuts
from lanewise.backends.cpu.targets import host_target
from lanewise.backends.cpu.threads import get_num_threads
from lanewise.backends.interface import Address, Generator, Launch, Repeat, Timed
from lanewise.backends.stacks import on_deep_stack
from lanewise.core.dtypes import DType
from lanewise.core.errors import Error
from lanewise.core.shapes import Shape
from lanewise.core.tensor import Tensor
from lanewise.lang import Target


class Kernel:
    """A kernel's code, which is loaded when its address is first wanted."""

    def __init__(self, name: str, unit: jit.Unit) -> None:
        self._name, self._unit = name, unit
        self._library: Any = None

    @property
    def address(self) -> int:
        if self._library is None:
            with compiler_lock:
                if self._library is None:
                    self._library = self._unit.load([self._name])
                    del self._unit
        return int(self._library[self._name])


class CommandList:
    """Launches as the words that the runtime reads."""

    def __init__(
        self, runtime: Runtime, launches: Sequence[Launch], arena_bytes: int, threaded: bool
    ) -> None:
        self._runtime = runtime
        self._launches = launches  # They keep the code and the constants alive.
        launches = interrupts.watched(launches, runtime.run_watched)
        self.native = np.array(commands.words(launches, arena_bytes, threaded), np.int64)

    def __call__(self, memories: Sequence[Any]) -> None:
        if len(memories) > entry.MOST_ARRAYS:
            raise Error(f"a call has {len(memories)} arrays; the most is {entry.MOST_ARRAYS}")
        on_deep_stack(self._runtime.run, self.native, tuple(memories))


class Cpu:
    name = "cpu"

    def __init__(self) -> None:
        self.target: Target = host_target()
        self._runtime = Runtime(host_target())
        self._waiting: WeakSet[jit.Unit] = WeakSet()

    @cached_property
    def identity(self) -> str:
        return f"{host.name()} ({host.model()}), {self.target.name}"

    @property
    def threads(self) -> int:
        return get_num_threads()

    def compile(self, kernel: Generator) -> Kernel:
        def generate() -> Module:
            module = Module()
            module.add_kernel(kernel.generate())
            return module

        is_usual = self.target is host_target()  # An export's stand-in is not.
        unit = jit.Unit(generate, host_target(), kernel.structure if is_usual else None)
        if not unit.is_compiled:
            self._waiting.add(unit)
        return Kernel(kernel.name, unit)

    def finish_compiling(self) -> None:
        with compiler_lock:
            if units := [x for x in self._waiting if not x.is_compiled]:
                self._waiting.clear()
                jit.compile_all(units, self.threads)

    def link(self, launches: Sequence[Launch], arena_bytes: int, threaded: bool) -> CommandList:
        return CommandList(self._runtime, launches, arena_bytes, threaded)

    def timed(self, launches: Sequence[Launch], arena_bytes: int) -> Timed:
        return clock.timed(self, launches, arena_bytes)

    def repeated(self, parts: Sequence[Repeat], arena: Address) -> Launch | None:
        code = Code(self._runtime.run_band, parts)
        return commands.of_bands(code, parts, arena) if commands.fit_bands(parts) else None

    def for_constants(self) -> "Cpu":
        return self

    def shortcuts(self, fallback: Callable[..., Any]) -> Shortcuts:
        return Shortcuts(self._runtime, fallback)

    def empty(self, shape: Shape, dtype: DType) -> Tensor:
        return Tensor.over(memory.aligned(shape, dtype), dtype, None)

    def upload(self, array: NDArray[Any]) -> Tensor:
        return Tensor(array)

    def synchronize(self) -> None:
        pass  # Calls on the CPU return when they are done.

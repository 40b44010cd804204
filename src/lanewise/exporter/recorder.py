"""A back end that records a program's launches for any CPU, and runs nothing."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from lanewise.backends import backend_for
from lanewise.backends.cpu import commands
from lanewise.backends.cpu.commands import Code
from lanewise.backends.cpu.targets import CpuTarget, host_target
from lanewise.backends.interface import WEIGHTS, Address, Backend, Generator, Launch, Repeat
from lanewise.core.dtypes import DType
from lanewise.core.layout import Layout, dense_strides
from lanewise.core.shapes import Shape
from lanewise.core.tensor import Tensor
from lanewise.exporter.subject import Subject
from lanewise.exporter.weights import Weights, aligned
from lanewise.graph.binding import Arrangement, planned
from lanewise.lang import Function
from lanewise.schedules.plan import Plan

BANDS = -1
"""The number that the kernel of `bands` has in a command. The others count from 0."""


@dataclass
class Recording:
    target: CpuTarget
    threads: int
    positions: list[int | None]
    """For each array of a call from C, its place among the bases that the commands use."""
    kernels: list[Function]
    launches: list[Launch]
    """Of those kernels, inside bands as well."""
    commands: list[int]
    weights: bytes
    arena_bytes: int
    band_bytes: int
    """What each thread but the first needs for a band. That comes after the arena."""

    @property
    def workspace_bytes(self) -> int:
        return self.arena_bytes + (self.threads - 1) * self.band_bytes


def record(subject: Subject, target: CpuTarget, threads: int) -> Recording:
    read = {x.position: x.info.shape for x in subject.inputs if x.position is not None}
    layouts = tuple(Layout(read[i], dense_strides(read[i]), 0) for i in sorted(read))
    recorder, linker = _Recorder(target, threads), _Linker()
    try:
        plan = planned(subject.program, subject.sizes, Plan(recorder), Arrangement(layouts))
    finally:
        for node in subject.program.nodes:  # A model would keep the packed weights for ever.
            node.known.pop(recorder, None)
    launches, arena_bytes = plan.placed()
    words = commands.words([linker.linked(x) for x in launches], arena_bytes, threads > 1)
    return Recording(
        target,
        threads,
        [x.position for x in (*subject.inputs, *subject.outputs)],
        linker.kernels,
        linker.launches,
        words,
        linker.weights.file(),
        aligned(max(arena_bytes, 1)),
        aligned(linker.band_bytes),
    )


class _Recorder:
    """A launch's code is the kernel itself or, for bands, their parts."""

    name = identity = "export"

    def __init__(self, target: CpuTarget, threads: int) -> None:
        self.target: Any = target
        self.threads = threads

    def compile(self, kernel: Generator) -> Function:
        return kernel.generate()

    def repeated(self, parts: Sequence[Repeat], arena: Address) -> Launch | None:
        # The plan has yet to place the arrays, so they must pass through it as arguments.
        addresses = [address for part in parts for address, _ in part.arrays]
        return Launch(parts, [arena, *addresses], 1, 0) if commands.fit_bands(parts) else None

    def for_constants(self) -> Backend:
        return _stand_in(self.target.vector_bytes, self.target.registers)

    def empty(self, shape: Shape, dtype: DType) -> Tensor:
        return Tensor(np.zeros(shape, dtype.dtype))  # Even unused bytes are the same each time.

    def upload(self, array: NDArray[Any]) -> Tensor:
        return Tensor(array)

    def link(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("what is recorded for an export cannot run here")

    finish_compiling = timed = synchronize = link


@cache
def _stand_in(vector_bytes: int, registers: int) -> Backend:
    """This processor with another's registers, so that it can work on that one's tiles.

    It uses no optional instruction, so the weights do not depend on which processor it is.
    """
    cpu = copy.copy(backend_for("cpu"))
    cpu.target = replace(
        host_target(), instructions=frozenset(), vector_bytes=vector_bytes, registers=registers
    )
    return cpu


class _Linker:
    """Gives each kernel a number, and each constant a place in the weights."""

    def __init__(self) -> None:
        self.kernels: list[Function] = []
        self.launches: list[Launch] = []
        self.weights, self.band_bytes = Weights(), 0
        self._numbers: dict[int, int] = {}

    def linked(self, launch: Launch) -> Launch:
        arguments = [self._placed(x) for x in launch.arguments]
        if not isinstance(launch.code, Function):
            return self._bands(launch.code, *arguments)
        number = self._numbers.setdefault(id(launch.code), len(self.kernels))
        if number == len(self.kernels):
            self.kernels.append(launch.code)
        self.launches.append(launch._replace(code=Code(number, None), arguments=arguments))
        return self.launches[-1]

    def _bands(self, parts: Sequence[Repeat], arena: Address, *addresses: Address) -> Launch:
        remaining, linked = iter(addresses), []
        for launches, arena_bytes, grid, arrays in parts:
            placed = [(next(remaining), steps) for _, steps in arrays]
            linked.append(Repeat([self.linked(x) for x in launches], arena_bytes, grid, placed))
            self.band_bytes = max(self.band_bytes, arena_bytes)
        return commands.of_bands(Code(BANDS, None), linked, arena)

    def _placed(self, argument: Address | int) -> Any:
        if isinstance(argument, Address) and isinstance(argument.base, np.ndarray):
            return Address(WEIGHTS, self.weights.offset(argument.base) + argument.offset)
        return argument

"""What the machine can do at best: its bandwidth for a working set, and its arithmetic peaks."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

import lanewise as lw
from lanewise import lang
from lanewise.backends import backend_for
from lanewise.bench.case import Case, Settings
from lanewise.bench.timing import Timer
from lanewise.core.dtypes import f32, i8, i32, u8
from lanewise.lang import Value, Variable
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.contraction.terms import Floats, choose_terms
from lanewise.schedules.gpu import wide
from lanewise.schedules.operands import Buffer, Ref, Scalar, View
from lanewise.schedules.plan import Plan

_VECTORS = 8  # In flight in a streaming loop: enough to hide the latency of an addition.
_CHAINS = 12  # Two FMA units with a latency of four need eight; sixteen registers hold twelve.
_FMA_STEPS = 4096
_GPU_GROUPS, _GPU_VECTORS = 4096, (1, 4)
_READ_ONLY = 16  # On a CPU, reading this many times what is written is held to read bandwidth.
_ALWAYS_THREADED_NS = 1e6


class Limit(NamedTuple):
    kind: str
    """One of copy, read and fma."""
    seconds: float


class Limits:
    """Measures each limit once, with the threads that the contenders have."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._backend = settings, backend_for(settings.device)
        self.device, target = settings.device, self._backend.target
        self._width = target.lanes(f32) * target.group_size
        self.rates: dict[tuple[str, int], float] = {}
        """Bytes or operations a second, by kind and bytes in the working set."""

    def of(self, case: Case) -> Limit | None:
        """The least time for the case's memory traffic or its arithmetic, whichever is longer."""
        found = []
        if moved := case.bytes_read + case.bytes_written:
            only_reads = case.bytes_read >= _READ_ONLY * case.bytes_written
            kind = "read" if only_reads and not self._settings.on_gpu else "copy"
            grain = 1 << max(moved.bit_length() - 4, 0)  # Sizes within 6% share a measurement.
            found.append(Limit(kind, moved / self.rate(kind, round(moved / grain) * grain)))
        if case.flops:
            found.append(Limit("fma", case.flops / self.rate("fma")))
        return max(found, key=lambda limit: limit.seconds, default=None)

    def rate(self, kind: str, size: int = 0) -> float:
        """Of "copy" or "read" for a working set; or of "fma", or "dot" for exact sums of bytes."""
        if (kind, size) not in self.rates:
            self.rates[kind, size] = self._bandwidth(kind, size) if size else self._peak(kind)
        return self.rates[kind, size]

    def _bandwidth(self, kind: str, size: int) -> float:
        if self._settings.on_gpu:
            return self._gpu_bandwidth(size)
        arrays = 2 if kind == "copy" else 1
        step = _VECTORS * self._width
        steps = ceil_div(size, arrays * step * f32.itemsize)
        tasks = self._settings.threads  # One long task each keeps a part in its own core's cache.
        share = ceil_div(steps, tasks) * step
        source = self._filled(tasks * share)
        out = self._filled(tasks * share if kind == "copy" else self._width)
        given = {"tasks": tasks, "source": source, "out": out, "share": share}
        if kind == "read":
            calls = self._launches(_read, **given)
        else:
            calls = self._launches(_copy, False, **given)
            calls += self._launches(_copy, True, **given)
            calls.append(partial(np.copyto, out.buffer.base, source.buffer.base))
        return float(arrays * tasks * share * f32.itemsize / self._fastest(calls))

    def _gpu_bandwidth(self, size: int) -> float:
        """The best of the driver's copy, and of kernels with few or many vectors in flight."""
        group = self._width * wide.BYTES // f32.itemsize
        groups = ceil_div(size, 2 * f32.itemsize * group * max(_GPU_VECTORS)) * max(_GPU_VECTORS)
        source, out = self._filled(groups * group), self._filled(groups * group)
        calls = [_driver_copy(self._backend, out, source, groups * group * f32.itemsize)]
        for vectors in _GPU_VECTORS:
            given = {"tasks": groups // vectors, "source": source, "out": out}
            calls += self._launches(_wide_copy, vectors, **given)
        return float(2 * groups * group * f32.itemsize / self._fastest(calls))

    def _peak(self, kind: str) -> float:
        tasks = _GPU_GROUPS if self._backend.target.is_gpu else 32 * self._settings.threads
        steps = _FMA_STEPS // 8 if self._backend.target.is_gpu else _FMA_STEPS
        data = self._filled(self._width + _CHAINS)
        zeros = [Scalar.of(0, i32)] * 2
        sides = (u8, i8) if kind == "dot" else (f32, f32)
        terms = choose_terms(self._backend.target, sides, zeros, True, "f32")
        data = replace(data, dtype=terms.sum_type)
        calls = self._launches(_multiply_add, terms, tasks=tasks, data=data, steps=steps)
        return 2 * terms.group * _CHAINS * self._width * steps * tasks / self._fastest(calls)

    def _filled(self, length: int) -> View:
        """Written memory: pages that were never touched are all one page of zeros."""
        if self._backend.target.is_gpu:
            memory = lw.full((length,), 1, "float32", device=self.device).memory
        else:
            memory = self._backend.empty((length,), f32).memory
            memory.fill(1)
        return View.dense(Buffer(memory), (length,), f32)

    def _launches(
        self, kernel: Callable[..., None], *fixed: Hashable, **given: Any
    ) -> list[Callable[[], Any]]:
        """With threads and without, since small work is quicker on one."""
        plan = Plan(self._backend)
        plan.launch(kernel, *fixed, ns=_ALWAYS_THREADED_NS, **given)
        choices = (True,) if self._backend.target.is_gpu else (True, False)
        return [partial(plan.link(threaded), ()) for threaded in choices]

    def _fastest(self, calls: list[Callable[[], Any]]) -> float:
        wait = self._backend.synchronize if self._backend.target.is_gpu else None
        timers = [Timer(call, wait) for call in calls]
        for timer in timers:
            timer.take_turn(0.003)
        # The leader runs again: a limit that caught a busy moment would flatter every row.
        leader = min(timers, key=lambda timer: timer.seconds)
        again = Timer(leader.call, wait)
        again.take_turn(0.005 if self._settings.quick else 0.015)
        return min(leader.seconds, again.seconds)


def _lane() -> lang.Index:
    return lang.item() if lang.current_target().is_gpu else 0


def _positions(share: Value) -> Iterator[list[Value]]:
    """Loop over this task's share. Yields where each of a step's vectors starts."""
    width, start = lang.current_target().lanes(f32), lang.task() * share
    for at in lang.loop(start, start + share, _VECTORS * width):
        yield [at + i * width for i in range(_VECTORS)]


def _copy(streams: bool, *, source: Ref, out: Ref, share: Value) -> None:
    lanes = lang.current_target().lanes(f32)
    for positions in _positions(share):
        for at, vector in [(at, (source.pointer + at).load(lanes)) for at in positions]:
            ((out.pointer + at).stream if streams else (out.pointer + at).store)(vector)
    if streams:
        lang.drain()


def _wide_copy(vectors: int, *, source: Ref, out: Ref) -> None:
    items, lanes = lang.current_target().group_size, wide.BYTES // f32.itemsize
    first = lang.task() * (vectors * items) + lang.item()
    places = [(first + i * items) * lanes for i in range(vectors)]
    for at, vector in [(at, (source.pointer + at).load_aligned(lanes)) for at in places]:
        (out.pointer + at).store_aligned(vector)


def _driver_copy(backend: Any, out: View, source: View, size: int) -> Callable[[], Any]:
    import pyopencl as cl

    memories: list[Any] = [x.buffer.base for x in (out, source)]

    def call() -> None:
        with backend.queue.using("copying") as queue:
            cl.enqueue_copy(queue, *(memory.block.buffer for memory in memories), byte_count=size)

    return call


def _read(*, source: Ref, out: Ref, share: Value) -> None:
    lanes = lang.current_target().lanes(f32)
    totals = [Variable(lang.constant(0, f32), lanes) for _ in range(_VECTORS)]
    for positions in _positions(share):
        for total, at in zip(totals, positions):
            total.value += (source.pointer + at).load(lanes)
    _keep(totals, out)


def _multiply_add(terms: Floats, *, data: Ref, steps: Value) -> None:
    lanes, first = lang.current_target().lanes(f32), data.pointer + _lane()
    totals = [Variable((first + i).load(lanes)) for i in range(_CHAINS)]
    factor = first.to(terms.dtype).load(terms.rows)
    for _ in lang.loop(steps):
        for total in totals:  # Products of constants would be taken out of the loop.
            words = total.value
            if terms.dtype is not terms.sum_type:
                words = lang.take(lang.split(words, terms.dtype), range(lanes // terms.rows))
            total.value = terms.step(total.value, factor, words)
    _keep(totals, data)


def _keep(totals: list[Variable], out: Ref) -> None:
    """Make the compiler compute the totals, by a store that positive data never reaches."""
    vector = reduce(Value.__add__, [total.value for total in totals])
    (total,) = lang.fold_lanes(lambda a, b: [a[0] + b[0]], [vector])
    with lang.when(total < 0):
        out.pointer.store(total)

"""Prepares rows in several processes at once, and times them one at a time while the rest wait.

Compiling and checking take far longer than timing, above all on a GPU.
"""

import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait
from functools import cache, partial
from queue import SimpleQueue
from typing import Any, NamedTuple

import lanewise as lw
from lanewise.backends import backend_for
from lanewise.bench import suites
from lanewise.bench.case import Figure, Settings
from lanewise.bench.peers.libraries import Libraries
from lanewise.bench.race import Race

_HELD = 12  # Rows that a process prepares on average before any is timed. They take memory.


class Entry(NamedTuple):
    """Names a case for another process, which cannot be sent its functions."""

    suite: str
    place: int


class _Worker:
    def __init__(self, settings: Settings) -> None:
        lw.set_num_threads(settings.threads)
        self._settings, self._libraries = settings, Libraries(settings)
        self._cases = cache(lambda suite: suites.load(suite, settings))
        self._ready: dict[Entry, Callable[[], Any]] = {}

    def start(self) -> None:
        if self._settings.on_gpu:
            self._libraries.get("torch")

    def prepare(self, entry: Entry) -> None:
        case = self._cases(entry.suite)[entry.place]
        if isinstance(case, Figure):
            self._ready[entry] = case.measure
        else:
            self._ready[entry] = Race(case, self._settings, self._libraries).run

    def check(self, entry: Entry) -> None:
        self.prepare(entry)
        del self._ready[entry]

    def measure(self, entry: Entry) -> Any:
        return self._ready.pop(entry)()

    def make_room(self) -> None:
        """Give the GPU's idle memory back, since the other processes share it."""
        if self._settings.on_gpu:
            backend: Any = backend_for(self._settings.device)
            backend.queue.make_room()
            if torch := self._libraries.modules.get("torch"):
                torch.cuda.empty_cache()

    def libraries(self) -> tuple[dict[str, str], dict[str, str]]:
        return self._libraries.versions(), self._libraries.notes

    def do(self, method: Callable[..., Any], *arguments: Any) -> Any:
        """The method's result, or the text of its error."""
        try:
            return method(self, *arguments)
        except lw.Error as error:
            return str(error)
        except Exception as error:  # One row must not cost the rest of a long run.
            return f"{type(error).__name__}: {error}"


_own_worker = cache(_Worker)


def _do_here(settings: Settings, *job: Any) -> Any:
    return _own_worker(settings).do(*job)


def _do_in(process: ProcessPoolExecutor, settings: Settings, *job: Any) -> Any:
    return process.submit(_do_here, settings, *job).result()


class Crew:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        spawn, count = multiprocessing.get_context("spawn"), settings.jobs * (settings.jobs > 1)
        self._processes = [ProcessPoolExecutor(1, spawn) for _ in range(count)]
        self._workers: list[Callable[..., Any]] = [
            partial(_do_in, process, settings) for process in self._processes
        ] or [_Worker(settings).do]
        for process in self._processes:  # That takes seconds, which need not wait for our start.
            process.submit(_do_here, settings, _Worker.start)

    def __enter__(self) -> "Crew":
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            process.shutdown(wait=False, cancel_futures=True)

    def check(self, entries: Sequence[Entry]) -> Iterator[tuple[Entry, str | None]]:
        """Each entry with what is wrong with it."""
        return zip(entries, (problem for _, problem in self._share(_Worker.check, entries)))

    def measure(self, entries: Sequence[Entry]) -> Iterator[tuple[Entry, Any]]:
        """Each entry with its row, its figure, or the text of its error."""
        step = _HELD * len(self._processes) or 1
        for start in range(0, len(entries), step):
            some = entries[start : start + step]
            prepared = list(self._share(_Worker.prepare, some))
            for entry, (worker, problem) in zip(some, prepared):
                yield entry, problem or worker(_Worker.measure, entry)
            wait([x.submit(_do_here, self._settings, _Worker.make_room) for x in self._processes])

    def libraries(self) -> tuple[dict[str, str], dict[str, str]]:
        """The versions of the peers that have raced, and the notes on all."""
        versions, notes = dict[str, str](), dict[str, str]()
        for own_versions, own_notes in (worker(_Worker.libraries) for worker in self._workers):
            versions |= own_versions
            notes |= own_notes
        return versions, notes

    def _share(self, method: Callable[..., Any], entries: Sequence[Entry]) -> Iterator[Any]:
        """Give each entry to the next idle worker. Yields that worker and its answer."""
        idle: SimpleQueue[Callable[..., Any]] = SimpleQueue()
        for worker in self._workers:
            idle.put(worker)

        def do(entry: Entry) -> tuple[Callable[..., Any], Any]:
            worker = idle.get()
            try:
                return worker, worker(method, entry)
            finally:
                idle.put(worker)

        with ThreadPoolExecutor(len(self._workers)) as threads:
            yield from (threads.map if self._processes else map)(do, entries)

"""Runs one case: checks every contender's result, then times them in turns."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import lanewise as lw
from lanewise.bench.case import Case, Peer, Settings, bound
from lanewise.bench.limits import Limit
from lanewise.bench.peers import torch_compile
from lanewise.bench.peers.libraries import NAMES, Libraries, on_host, stored
from lanewise.bench.peers.routes import through_interface
from lanewise.bench.timing import Timer, take_turns

# Routes this many times slower than the fastest peer's leave after two calls, or after one turn.
_HOPELESS, _OUTRUN = 8, 1.5
_SLOW_CALL_SECONDS = 0.02
_STEADIER_ON_GPU = 4  # Times vary so much less there that turns can be this many times shorter.
_COMPARED_AT_ONCE = 1 << 16


class Time(NamedTuple):
    library: str
    route: str
    chain: bool
    seconds: float
    first_call: float = 0


@dataclass(frozen=True)
class Row:
    operator: str
    label: str
    seconds: float
    peers: list[Time]
    """The fastest first."""
    dropped: dict[str, str]
    """Why each route that is not in `peers` is not."""
    limit: Limit | None = None
    inexact: list[Time] = field(default_factory=list)
    """Routes that do not count, since they give up accuracy."""
    aside: list[Time] = field(default_factory=list)
    """Other routes that do not count."""
    first_call: float = 0
    """Seconds to the first result, with whatever has to be prepared for it."""

    @property
    def speedup(self) -> float | None:
        return self.peers[0].seconds / self.seconds if self.peers else None

    @property
    def needs_chain(self) -> bool:
        return bool(self.peers) and self.peers[0].chain

    @property
    def share(self) -> float | None:
        return self.limit.seconds / self.seconds if self.limit else None


class Race:
    """Making one prepares the contenders and checks their results. `run` times them."""

    def __init__(self, case: Case, settings: Settings, libraries: Libraries) -> None:
        self._case, self._settings, self._libraries = case, settings, libraries
        self._timers: dict[Peer, Timer] = {}
        self._first_calls: dict[Peer, float] = {}
        self._dropped: dict[str, str] = {}
        inputs = case.inputs()
        placed = [_placed(x, settings.device) for x in _own(case, inputs)]
        wait = partial(lw.synchronize, settings.device) if settings.on_gpu else None
        start = time.perf_counter()
        self._ours = Timer(through_interface(case, settings, placed), wait)
        result = self._ours.call()
        self._first_call = time.perf_counter() - start
        result = (on_host if case.compare else stored)(result)
        self._unchecked = (inputs, result) if case.peers_tune else None
        if not case.peers_tune:
            self._check(inputs, result)

    def _check(self, inputs: Sequence[Any], result: Any) -> None:
        case = self._case
        self._enter_peers(inputs, result)
        # NumPy would keep a GPU waiting, so there a peer that agrees is proof enough.
        if case.reference and not (self._settings.on_gpu and self._timers):
            expected = stored(case.reference(*map(stored, _own(case, inputs))))
            if problem := difference(result, expected, case):
                raise lw.Error(f"against the NumPy reference, the result {problem}")

    def _enter_peers(self, inputs: Sequence[Any], result: Any) -> None:
        case, settings, libraries = self._case, self._settings, self._libraries
        peers = [peer for peer in case.peers if settings.on_gpu or not peer.needs_gpu]
        if settings.torch_compile:
            peers += torch_compile.peers(case, peers)
        arrays: dict[str, list[Any]] = {}
        for peer in peers:
            if (module := libraries.get(library := peer.library)) is None:
                continue
            if case.in_place or library not in arrays:
                arrays[library] = [libraries.array(library, stored(x)) for x in _own(case, inputs)]
            try:
                start = time.perf_counter()
                call = bound(peer.call, module, *arrays[library])
                theirs = call()
                self._first_calls[peer] = time.perf_counter() - start
                theirs = peer.as_ours(theirs) if peer.as_ours else theirs
                problem = None if peer.is_inexact else _disagreement(theirs, result, case)
                del theirs
            except Exception as error:  # Each library refuses a type in its own way.
                problem = f"fails: {' '.join(str(error).split())[:160]}"
            if problem and peer.is_reference:
                raise lw.Error(f"{NAMES[library]}, the reference, {problem}")
            if problem:
                self._dropped[f"{library} {peer.route}"] = problem
            else:
                self._timers[peer] = Timer(call, libraries.waiter(library))

    def run(self) -> Row:
        if self._unchecked:
            self._check(*self._unchecked)
        self._time()
        case, exact, inexact, aside = self._case, list[Time](), list[Time](), list[Time]()
        for peer, timer in sorted(self._timers.items(), key=lambda item: item[1].seconds):
            found = Time(
                peer.library, peer.route, peer.chain, timer.seconds, self._first_calls[peer]
            )
            (inexact if peer.is_inexact else aside if peer.is_aside else exact).append(found)
        row = Row(case.operator, case.label, self._ours.seconds, exact, self._dropped)
        return replace(row, inexact=inexact, aside=aside, first_call=self._first_call)

    def _time(self) -> None:
        """Spend the row's time on us and on the routes that could be the fastest."""
        turn = self._case.turn_seconds / (_STEADIER_ON_GPU if self._settings.on_gpu else 1)
        rounds, turn = (2, turn / 2) if self._settings.quick else (4, turn)
        rivals = {peer: timer for peer, timer in self._timers.items() if not peer.is_aside}
        fastest = float("inf")
        for peer in sorted(rivals, key=self._first_calls.__getitem__):
            timer, hopeless = rivals[peer], max(_HOPELESS * fastest, _SLOW_CALL_SECONDS)
            # A first call may have been slow only because it set the library up.
            if self._first_calls[peer] > hopeless and (second := timer.batch(1)) > hopeless:
                timer.samples.append(second)
            else:
                timer.take_turn(turn / 2)
                fastest = min(fastest, timer.seconds)
        close = [
            timer
            for peer, timer in self._timers.items()
            if peer.is_aside or timer.seconds <= _OUTRUN * fastest
        ]
        for timer in close:
            timer.samples.clear()
        take_turns([self._ours, *close], rounds, turn)


def _disagreement(theirs: Any, ours: Any, case: Case) -> str | None:
    if case.compare:
        return case.compare(on_host(theirs), ours)
    return difference(stored(theirs), ours, case)


def difference(result: NDArray[Any], expected: NDArray[Any], case: Case) -> str | None:
    """How `result` is wrong, if it is. Its type, and axes of one element, may differ."""
    if result.squeeze().shape != expected.squeeze().shape:
        return f"has shape {result.shape}, not {expected.shape}"
    result, expected = result.ravel(), expected.ravel()
    parts = [slice(i, i + _COMPARED_AT_ONCE) for i in range(0, result.size, _COMPARED_AT_ONCE)]
    error = np.max([_largest_gap(result[part], expected[part]) for part in parts], initial=0)
    if error == 0:
        return None
    scale = max(float(expected.max()), -float(expected.min())) if case.tolerance else 0
    allowed = max(case.steps, case.tolerance * scale)
    return None if error <= allowed < np.inf else f"is off by {error:.3g}, over {allowed:.3g}"


def _largest_gap(a: NDArray[Any], b: NDArray[Any]) -> float:
    bits = f"u{a.itemsize}"  # They compare quickly, also those of float16.
    differs = np.flatnonzero(a.view(bits) != b.view(bits) if a.dtype == b.dtype else a != b)
    return float(np.abs(a[differs].astype(float) - b[differs].astype(float)).max(initial=0))


def _own(case: Case, inputs: Sequence[Any]) -> Sequence[Any]:
    if not case.in_place:
        return inputs
    return [
        lw.Tensor(x.numpy().copy(), x.quantization) if isinstance(x, lw.Tensor) else x.copy()
        for x in inputs
    ]


def _placed(x: Any, device: str) -> Any:
    return x if device == "cpu" else lw.asarray(x, device)

"""Runs one case: checks every contender's result, then times them in turns."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import lanewise as lw
from lanewise.bench.case import Call, Case, Peer, Prepared, Settings
from lanewise.bench.libraries import NAMES, Libraries, stored
from lanewise.bench.limits import Limit, Limits
from lanewise.bench.timing import Timer, take_turns

# Routes this many times slower than the fastest peer's leave after two calls, or after one turn.
_HOPELESS, _OUTRUN = 8, 1.5
_SLOW_CALL_SECONDS = 0.02


class Time(NamedTuple):
    library: str
    route: str
    chain: bool
    seconds: float


@dataclass(frozen=True)
class Row:
    operator: str
    label: str
    seconds: float
    peers: list[Time]
    """The fastest first."""
    dropped: dict[str, str]
    """Why each route that is not in `peers` is not."""
    limit: Limit | None
    inexact: list[Time] = field(default_factory=list)
    """Routes that do not count."""

    @property
    def speedup(self) -> float | None:
        return self.peers[0].seconds / self.seconds if self.peers else None

    @property
    def needs_chain(self) -> bool:
        return bool(self.peers) and self.peers[0].chain

    @property
    def share(self) -> float | None:
        return self.limit.seconds / self.seconds if self.limit else None


def race(case: Case, settings: Settings, libraries: Libraries, limits: Limits) -> Row:
    inputs = case.inputs()
    placed = [_placed(x, settings.device) for x in _own(case, inputs)]
    wait = None if settings.device == "cpu" else partial(lw.synchronize, settings.device)
    ours = Timer(_bound(case.ours, *placed), wait)
    result: Any = ours.call() if case.compare else stored(ours.call())
    if case.reference:
        expected = stored(case.reference(*map(stored, _own(case, inputs))))
        if problem := difference(result, expected, case):
            raise lw.Error(f"against the NumPy reference, the result {problem}")

    timers: dict[Peer, Timer] = {}
    first_calls: dict[Peer, float] = {}
    dropped: dict[str, str] = {}
    for peer in case.peers:
        if (module := libraries.get(peer.library)) is None:
            continue
        arrays = [libraries.array(peer.library, stored(x)) for x in _own(case, inputs)]
        try:
            call = _bound(peer.call, module, *arrays)
            start, theirs = time.perf_counter(), call()
            first_calls[peer] = time.perf_counter() - start
            problem = None if peer.is_inexact else _disagreement(theirs, result, case)
            del theirs
        except Exception as error:  # Each library refuses a type in its own way.
            problem = f"fails: {' '.join(str(error).split())[:160]}"
        if problem and peer.is_reference:
            raise lw.Error(f"{NAMES[peer.library]}, the reference, {problem}")
        if problem:
            dropped[f"{peer.library} {peer.route}"] = problem
        else:
            timers[peer] = Timer(call, libraries.waiter(peer.library))

    _time(ours, {timers[peer]: first_calls[peer] for peer in timers}, case, settings)
    exact, inexact = list[Time](), list[Time]()
    for peer, timer in sorted(timers.items(), key=lambda item: item[1].seconds):
        found = Time(peer.library, peer.route, peer.chain, timer.seconds)
        (inexact if peer.is_inexact else exact).append(found)
    return Row(case.operator, case.label, ours.seconds, exact, dropped, limits.of(case), inexact)


def _disagreement(theirs: Any, ours: Any, case: Case) -> str | None:
    return case.compare(theirs, ours) if case.compare else difference(stored(theirs), ours, case)


def _time(ours: Timer, first_calls: dict[Timer, float], case: Case, settings: Settings) -> None:
    """Spend the row's time on us and on the routes that could be the fastest."""
    rounds, turn = (2, case.turn_seconds / 2) if settings.quick else (4, case.turn_seconds)
    fastest = float("inf")
    for timer, first in sorted(first_calls.items(), key=lambda item: item[1]):
        hopeless = max(_HOPELESS * fastest, _SLOW_CALL_SECONDS)
        # A first call may have been slow only because it set the library up.
        if first > hopeless and (second := timer.batch(1)) > hopeless:
            timer.samples.append(second)
        else:
            timer.take_turn(turn / 2)
            fastest = min(fastest, timer.seconds)
    close = [timer for timer in first_calls if timer.seconds <= _OUTRUN * fastest]
    for timer in close:
        timer.samples.clear()
    take_turns([ours, *close], rounds, turn)


def difference(result: NDArray[Any], expected: NDArray[Any], case: Case) -> str | None:
    """How `result` is wrong, if it is. Its type, and axes of one element, may differ."""
    if result.squeeze().shape != expected.squeeze().shape:
        return f"has shape {result.shape}, not {expected.shape}"
    result, expected = result.ravel(), expected.ravel()
    if result.dtype == expected.dtype:  # Bits compare quickly, also those of float16.
        bits = f"u{result.itemsize}"
        differs = result.view(bits) != expected.view(bits)
    else:
        differs = result != expected
    if not differs.any():
        return None
    error = np.abs(result[differs].astype(float) - expected[differs].astype(float)).max()
    scale = max(float(expected.max()), -float(expected.min())) if case.tolerance else 0
    allowed = max(case.steps, case.tolerance * scale)
    return None if error <= allowed < np.inf else f"is off by {error:.3g}, over {allowed:.3g}"


def _bound(call: Call, *arguments: Any) -> Callable[[], Any]:
    return call.prepare(*arguments) if isinstance(call, Prepared) else partial(call, *arguments)


def _own(case: Case, inputs: Sequence[Any]) -> Sequence[Any]:
    if not case.in_place:
        return inputs
    return [
        lw.Tensor(x.numpy().copy(), x.quantization) if isinstance(x, lw.Tensor) else x.copy()
        for x in inputs
    ]


def _placed(x: Any, device: str) -> Any:
    return x if device == "cpu" else lw.asarray(x, device)

"""What an unfinished search has measured. It lies in the cache: losing it costs only time."""

import json
import time
from collections.abc import Sequence
from contextlib import suppress

from lanewise.backends import cache
from lanewise.backends.interface import Backend
from lanewise.tuning.sites import Site, Trial

_SAVING_SECONDS = 2


class Progress:
    def __init__(self, backend: Backend, sites: Sequence[Site]) -> None:
        subject = "\n".join([f"{backend.identity} {backend.threads}", *(x.problem for x in sites)])
        self._entry = cache.Entry(subject, "search")
        self._sites, self._saved = sites, time.monotonic()

    def restore(self) -> None:
        with suppress(ValueError, TypeError, ZeroDivisionError):
            found = [[_trial(*x) for x in site] for site in json.loads(self._entry.read() or "[]")]
            for site, trials in zip(self._sites, found):
                site.adopt(trials)

    def save(self) -> None:
        trials = [[(x.picks, x.ratios, x.answers) for x in site.trials] for site in self._sites]
        self._entry.write(json.dumps(trials).encode())
        self._saved = time.monotonic()

    def save_now_and_then(self) -> None:
        if time.monotonic() > self._saved + _SAVING_SECONDS:
            self.save()

    def discard(self) -> None:
        self._entry.discard()


def _trial(picks: dict[str, str], ratios: list[float], answers: dict[str, str]) -> Trial:
    first, *others = map(float, ratios)
    return Trial(dict(picks), [first, *others], dict(answers))

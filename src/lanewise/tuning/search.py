"""Tries a candidate for every layer at once, inside the whole program, and then tests the best.

A layer's time depends on what the others leave in the caches, so none is timed alone.
"""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np

from lanewise.core.errors import Error
from lanewise.graph.nodes import Node
from lanewise.schedules import tuning_file
from lanewise.tuning.checking import Checker
from lanewise.tuning.measurement import Measurement
from lanewise.tuning.modes import Mode
from lanewise.tuning.progress import Progress
from lanewise.tuning.racing import Stopwatch, Times, race, wins
from lanewise.tuning.sites import Site, Trial
from lanewise.tuning.workload import Binding, OutOfTime, Picks, Unbuildable, Workload

_ROUND_TURNS = 3
_HOPELESS = 1.25  # A round ends early once every trial is this much slower than its layer's best.
_FEWEST_TEST_TURNS, _MOST_TEST_TURNS = 15, 60
_TEST_SECONDS = 3
_TESTS = 2.5  # One of the layers, one of the whole, and the time to bind for them.
_LAYER_MARGIN, _WHOLE_MARGIN = 0.03, 0.01  # The least gains that are kept.
_NEGLIGIBLE = 0.002  # Layers with less than this share of the time are left alone.


class Search:
    def __init__(self, workload: Workload, mode: Mode) -> None:
        self._workload, self._mode = workload, mode
        self._usual = Binding(workload, {}, math.inf)
        alike: dict[tuple[str, ...], list[Node]] = defaultdict(list)
        for node, asked in self._usual.asked.items():
            alike[tuple(asked)].append(node)
        self.sites = [Site(nodes, self._usual.asked[nodes[0]]) for nodes in alike.values()]
        groups = {node: i for i, site in enumerate(self.sites) for node in site.nodes}
        self._watch = Stopwatch(workload.backend, self._usual, groups)
        self._checker = Checker(workload, groups)
        times = np.median([self._watch.by_group(self._usual) for _ in range(3)], axis=0)
        for site, seconds in zip(self.sites, times):
            site.seconds = seconds
        self._worthwhile = [x for x in self.sites if x.seconds >= _NEGLIGIBLE * times.sum()]
        self.progress = Progress(workload.backend, self.sites)
        self.progress.restore()

    def left(self) -> int:
        """The rounds that are known to remain."""
        return max((len(list(x.waiting(self._mode))) for x in self._worthwhile), default=0)

    def run(self, end: float, after_round: Callable[[], None]) -> None:
        """Leaves time before the `end` for `keep_the_winners`, but no more than half."""
        testing = _TESTS * 2 * self._test_turns(_TEST_SECONDS) * self._watch.turn_seconds
        deadline = end - min(testing, (end - time.monotonic()) / 2)
        try:
            while time.monotonic() < deadline and (trials := self._next_trials()):
                self._try(trials, deadline)
                self._workload.forget_packing()
                self.progress.save_now_and_then()
                after_round()
        except OutOfTime:
            pass
        finally:
            self._workload.forget_packing()
            self.progress.save()

    def _next_trials(self) -> dict[Site, Trial]:
        return {x: trial for x in self._worthwhile if (trial := next(x.waiting(self._mode), None))}

    def _try(self, trials: Mapping[Site, Trial], deadline: float) -> None:
        def refuse(nodes: set[Node]) -> None:
            for site, trial in trials.items():
                if nodes.intersection(site.nodes):
                    site.record(trial, math.inf, {})

        picks = {node: trial.picks for site, trial in trials.items() for node in site.nodes}
        try:
            binding = Binding(self._workload, picks, deadline)
            wrong = self._checker.wrong(picks)
        except Unbuildable as error:
            wrong = {error.node} & picks.keys() or set(picks)
        except Error:  # A driver does not say which launch it could not run.
            if len(trials) == 1:
                refuse(set(picks))
            else:
                for site, trial in trials.items():
                    self._try({site: trial}, deadline)
            return
        if wrong:  # The others are tried again, since garbage can change how long they take.
            refuse(wrong)
            return
        places, ratios = [self.sites.index(x) for x in trials], []
        enough = _HOPELESS * np.array([x.best().ratio for x in trials])
        turns = race(self._watch.by_group, self._usual, binding, _ROUND_TURNS)
        for old, new in turns:
            ratios.append(new[places] / old[places])
            if (np.min(ratios, axis=0) > enough).all():
                break
        for (site, trial), ratio in zip(trials.items(), np.median(ratios, axis=0).tolist()):
            site.record(trial, ratio, binding.asked[site.nodes[0]])

    def keep_the_winners(self, end: float) -> tuple[Picks, Measurement, Measurement]:
        """Store what wins in fresh measurements: first each layer, and then all of them together.

        Returns that, and the time of the whole before and after.
        """
        turns = self._test_turns(min((end - time.monotonic()) / _TESTS, _TEST_SECONDS))
        binding, table = self._bound(self._winning_layers(turns))
        old, new = self._test(self._watch.whole, binding, turns if table else _ROUND_TURNS)
        before = Measurement(1e3 * float(np.median(old)))
        if not table or not wins(old, new, _WHOLE_MARGIN)[0] or self._is_wrong(table):
            return {}, before, before
        defaults = {k: x.default for asked in binding.asked.values() for k, x in asked.items()}
        changes = {k: None if x == defaults.get(k) else x for k, x in table.items()}
        tuning_file.update(self._workload.backend, changes)
        return table, before, Measurement(before.ms * float(np.median(new / old)))

    def _winning_layers(self, turns: int) -> dict[Site, Picks]:
        best = {x: picks for x in self.sites if (picks := x.changes(x.best(self._mode.repeats)))}
        if not best:
            return {}
        binding, _ = self._bound(best)
        old, new = self._test(self._watch.by_group, binding, turns)
        has_won = wins(old, new, _LAYER_MARGIN)
        return {site: picks for site, picks in best.items() if has_won[self.sites.index(site)]}

    def _bound(self, best: Mapping[Site, Picks]) -> tuple[Binding, Picks]:
        """One table for all layers, as in the file. In a conflict, the slower layer wins."""
        table = {k: x for s in sorted(best, key=lambda x: x.seconds) for k, x in best[s].items()}
        return Binding(self._workload, dict.fromkeys(self._usual.asked, table), math.inf), table

    def _is_wrong(self, table: Picks) -> bool:
        return bool(self._checker.wrong(dict.fromkeys(self._usual.asked, table)))

    def _test_turns(self, seconds: float) -> int:
        turns = int(seconds / (2 * self._watch.turn_seconds))
        return min(max(turns, _FEWEST_TEST_TURNS), _MOST_TEST_TURNS)

    def _test(
        self, measure: Callable[[Binding], Times], binding: Binding, turns: int
    ) -> tuple[Times, Times]:
        old, new = zip(*race(measure, self._usual, binding, turns))
        return np.array(old), np.array(new)

"""The search among the choices of one layer, or of several equal ones."""

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass, field

from lanewise.graph.nodes import Node
from lanewise.tuning.modes import Mode
from lanewise.tuning.workload import Picks, Question

_PROMISING = 1.3  # A slower trial is not worth tuning further.
_OPTIONS_AT_A_TIME = 8  # Of one choice, before the next choice has its turn.


@dataclass(eq=False)
class Trial:
    picks: dict[str, str]
    ratios: list[float] = field(default_factory=list)
    """Its times over those before tuning. Infinite if it is wrong or cannot be built."""
    answers: dict[str, str] = field(default_factory=dict)
    """The record that was in force for each problem that it met."""

    @property
    def ratio(self) -> float:
        return statistics.median(self.ratios)


class Site:
    """From the best trial so far, it tries each option of each choice once."""

    def __init__(self, nodes: list[Node], asked: dict[str, Question]) -> None:
        self.nodes, self.questions = nodes, dict(asked)
        self.usual = Trial({}, [1.0], {problem: x.answer for problem, x in asked.items()})
        self.trials = [self.usual]
        self.seconds = 0.0
        """The time of all its nodes, before tuning."""

    @property
    def problem(self) -> str:
        """The first problem that it meets, which no pick changes."""
        return next(iter(self.usual.answers))

    def adopt(self, trials: list[Trial]) -> None:
        """Take over an earlier search's trials. One may since have been stored, and be usual."""
        if same := next((x for x in trials if x.answers == self.usual.answers), None):
            self.trials += (
                Trial(x.answers | x.picks, [ratio / same.ratio for ratio in x.ratios], x.answers)
                for x in trials
                if x is not same
            )

    def best(self, repeats: int = 1) -> Trial:
        """The quickest of the trials that have been measured at least `repeats` times."""
        trusted = (x for x in self.trials if len(x.ratios) >= repeats or x is self.usual)
        return min(trusted, key=lambda x: x.ratio)

    def waiting(self, mode: Mode) -> Iterator[Trial]:
        """What is left to measure, as far as that is known. It changes with each result."""
        if (best := self.best()) is not self.best(mode.repeats):
            yield best
        tried = {pick for x in self.trials for pick in (*x.answers.items(), *x.picks.items())}
        for lead in self._leads(mode):
            if not lead.answers.keys() <= self.questions.keys():  # It is from an earlier search.
                yield lead
                continue
            # Each choice's likeliest options come before any choice's unlikely ones.
            options = [
                (rank // _OPTIONS_AT_A_TIME, problem, option)
                for problem in lead.answers
                for rank, option in enumerate(self.questions[problem].options[: mode.options])
                if (problem, option) not in tried
            ]
            for _, problem, option in sorted(options, key=lambda x: x[0]):
                tried.add((problem, option))
                yield Trial(lead.picks | {problem: option})

    def _leads(self, mode: Mode) -> list[Trial]:
        """The best trial for each set of problems."""
        leads: dict[tuple[str, ...], Trial] = {}
        for trial in sorted(self.trials, key=lambda x: x.ratio):
            leads.setdefault(tuple(trial.answers), trial)
        found = list(leads.values())[: mode.leads]
        return [x for x in found if x.ratio <= _PROMISING * found[0].ratio]

    def record(self, trial: Trial, ratio: float, asked: dict[str, Question]) -> None:
        if not trial.ratios:
            self.trials.append(trial)
        trial.ratios = [ratio] if ratio == math.inf else [*trial.ratios, ratio]
        trial.answers = {problem: x.answer for problem, x in asked.items()}
        self.questions |= asked

    def changes(self, trial: Trial) -> Picks:
        """The picks of a trial that took effect, and are not in force already."""
        return dict((trial.picks.items() & trial.answers.items()) - self.usual.answers.items())

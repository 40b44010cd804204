"""`lw.tune`."""

import math
import time
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from tqdm import tqdm

from lanewise.core.errors import invalid, require_choice
from lanewise.core.tensor import Tensor
from lanewise.formats.model import Model
from lanewise.formats.samples import sample
from lanewise.graph.kernel import Kernel
from lanewise.graph.runner import rebind
from lanewise.ops.devices import asarray
from lanewise.schedules import tuning_file
from lanewise.tuning.modes import MODES
from lanewise.tuning.progress import Progress
from lanewise.tuning.report import Report, layers_and_results
from lanewise.tuning.search import Search
from lanewise.tuning.workload import Workload


def tune(
    subject: Model | Kernel,
    inputs: Any = None,
    *,
    mode: str = "normal",
    budget: float | None = None,
    progress: bool | None = None,
) -> Report:
    """Search for quicker schedules, and store those that win beyond the noise in the tuning file.

    `subject` is a model, with a dict of `inputs`; or what `configure` returns, with a list. Inputs
    that are not given get random values. It is tuned for its device and for the present number of
    threads. `mode` is "rapid", "normal" or "exhaustive". A search that its `budget` of seconds or
    an interrupt cuts short goes on at the next call. A `progress` bar is shown on terminals.
    """
    require_choice("mode", mode, MODES)
    if budget is not None and not (isinstance(budget, Real) and budget > 0):
        raise invalid("budget", f"is {budget!r}", "some seconds, or None")
    report, measured = search_and_store(subject, inputs, mode, budget or math.inf, progress)
    if report.is_finished:
        measured.discard()
    return report


def search_and_store(
    subject: Any, inputs: Any, mode: str, budget: float, progress: bool | None
) -> tuple[Report, Progress]:
    """Until the caller discards the progress, another search repeats no trial."""
    end = time.monotonic() + budget
    workload = _workload(subject, inputs)
    tuning_file.require_writable()
    search = Search(workload, MODES[mode])
    hidden = None if progress is None else not progress
    with tqdm(desc="Tuning", total=search.left(), unit="round", disable=hidden, leave=False) as bar:

        def count_round() -> None:
            if not bar.disable:
                bar.total = bar.n + 1 + search.left()
                bar.update()

        search.run(end, count_round)
        stored, before, after = search.keep_the_winners(end)
    rebind()
    trials = [x for site in search.sites for x in site.trials[1:]]
    report = Report(
        before,
        after,
        stored,
        *layers_and_results(search.sites, stored, MODES[mode].repeats),
        trials=len(trials),
        refused=sum(x.ratio == math.inf for x in trials),
        is_finished=not search.left(),
    )
    return report, search.progress


def _workload(subject: Any, inputs: Any) -> Workload:
    calls: list[tuple[Kernel, list[Tensor]]]
    if isinstance(subject, Model) and subject.segments:
        if not isinstance(inputs, Mapping | None):
            raise invalid("inputs", f"is a {type(inputs).__name__}", "a dict of arrays, or None")
        missing = {k: sample(x) for k, x in subject.inputs.items() if k not in (inputs or ())}
        calls = subject.configured({**missing, **(inputs or {})})
    elif isinstance(subject, Kernel):
        if not isinstance(inputs, Sequence | None):
            raise invalid("inputs", f"is a {type(inputs).__name__}", "a list of arrays, or None")
        given = [sample(info) for _, info in subject.inputs] if inputs is None else inputs
        tensors = [asarray(x, subject.device) for x in given]
        subject(*tensors)  # It refuses what it was not configured for.
        calls = [(subject, tensors)]
    else:
        expected = "a model with outputs, or what `configure` returns"
        raise invalid("subject", f"is a {type(subject).__name__}", expected)
    return Workload(calls)

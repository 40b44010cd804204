"""Picks the best configurations from timed results: for each shape, and by vote over all shapes."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from lanewise.tuning.measurement import Measurement

TOLERANCE = 0.01  # Milliseconds, as in GemmTuner.
_MOST_LISTED = 3


class Result(NamedTuple):
    """How long one configuration of a strategy took on one shape."""

    shape: str
    strategy: str
    config: str
    time: Measurement
    packing_ms: float = 0.0  # The part of `time` spent packing the operands, where it is known,
    kernel_ms: float = 0.0  # and the rest of it.


class Vote(NamedTuple):
    """A strategy's most voted configuration."""

    strategy: str
    config: str
    votes: int
    spread: float  # The population standard deviation of the votes of all that got any.


# Results by shape and strategy, fastest first.
Ranking = Mapping[tuple[str, str], list[Result]]


def ranked(results: Iterable[Result]) -> dict[tuple[str, str], list[Result]]:
    """All results by shape and strategy, fastest first, and equal times by configuration."""
    groups = defaultdict(list)
    for result in results:
        groups[result.shape, result.strategy].append(result)
    return {key: sorted(x, key=lambda r: (r.time, r.config)) for key, x in groups.items()}


def best_within(results: Iterable[Result], tolerance: float) -> dict[tuple[str, str], list[Result]]:
    """For each shape and strategy, the fastest result and then all that are close to it."""
    return {
        key: [fastest, *(x for x in others if x.time.is_close_to(fastest.time, tolerance))]
        for key, (fastest, *others) in ranked(results).items()
    }


def fastest_by_shape(kept: Ranking) -> dict[str, Result]:
    """Each shape's single fastest result, of whichever strategy. A tie goes by name."""
    leaders = defaultdict(list)
    for (shape, _), results in kept.items():
        leaders[shape].append(results[0])
    return {shape: min(x, key=lambda r: (r.time, r.strategy)) for shape, x in leaders.items()}


def tally(kept: Ranking) -> dict[str, list[tuple[str, int]]]:
    """Each strategy's configurations with a vote for every kept result, most voted first.

    A tie goes to the one that lost less time to the fastest, and then by name.
    """
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    lost: dict[tuple[str, str], float] = defaultdict(float)
    for (_, strategy), results in sorted(kept.items()):
        for result in results:
            counts[strategy][result.config] += 1
            lost[strategy, result.config] += (result.time - results[0].time).ms
    return {
        strategy: sorted(count.items(), key=lambda x: (-x[1], lost[strategy, x[0]], x[0]))
        for strategy, count in sorted(counts.items())
    }


def votes(kept: Ranking) -> list[Vote]:
    """The most voted configuration of each strategy."""
    return [
        Vote(strategy, *counts[0], statistics.pstdev(count for _, count in counts))
        for strategy, counts in tally(kept).items()
    ]


def report(results: Iterable[Result], tolerance: float) -> Iterator[str]:
    """Lines that give each shape's best configurations, and then each strategy's winner."""
    kept = best_within(results, tolerance)
    if not kept:
        return
    width = max(len(strategy) for _, strategy in kept)
    yield f"Best configurations for each shape, within {tolerance:g} ms:"
    for shape in dict.fromkeys(shape for shape, _ in kept):
        yield f"  {shape}"
        groups = [group for (its_shape, _), group in kept.items() if its_shape == shape]
        for group in sorted(groups, key=lambda x: (x[0].time, x[0].strategy)):
            yield f"    {group[0].strategy:{width}}  {group[0].time.ms:9.4f} ms  {_listed(group)}"
    yield "Best single configuration for each strategy, by votes:"
    for vote in votes(kept):
        count = f"{vote.votes} vote{'s' * (vote.votes != 1)}"
        yield f"  {vote.strategy:{width}}  {vote.config}  ({count}, spread {vote.spread:.2f})"


def _listed(results: list[Result]) -> str:
    configs = list(dict.fromkeys(x.config for x in results))
    more = len(configs) - _MOST_LISTED
    return " | ".join(configs[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")

"""The best configurations of each shape, and the votes over all shapes."""

import random

import numpy as np
import pytest

from lanewise.tuning import Measurement
from lanewise.tuning.selection import Result, Vote, best_within, fastest_by_shape, report, votes


def results(*rows):
    return [Result(*text.split(), Measurement(ms)) for text, ms in rows]


EXAMPLE = results(
    ("small packed b", 1.125),
    ("small packed a", 1.0),
    ("small packed c", 1.25),
    ("small plain p", 0.5),
    ("large packed b", 8.0),
    ("large packed b", 8.125),
    ("large packed a", 9.0),
)


def test_close_means_close_to_the_fastest_and_not_to_a_neighbour():
    assert [x.config for x in best_within(EXAMPLE, 0.25)["small", "packed"]] == ["a", "b"]


def test_no_tolerance_keeps_one_even_of_equals():
    tied = results(("s t b", 1.0), ("s t a", 1.0))
    assert best_within(tied, 0) == {("s", "t"): [tied[1]]}


def test_repeated_runs_each_vote():
    # Counts of 3 and 1 lie 1 from their mean.
    expected = [Vote("packed", "b", 3, 1.0), Vote("plain", "p", 1, 0.0)]
    assert votes(best_within(EXAMPLE, 0.25)) == expected


def test_a_tied_vote_goes_to_the_faster():
    tied = results(("s t a", 1.125), ("s t z", 1.0))
    assert votes(best_within(tied, 1)) == [Vote("t", "z", 1, 0.0)]


def test_report():
    assert list(report(EXAMPLE, 0.25)) == [
        "Best configurations for each shape, within 0.25 ms:",
        "  small",
        "    plain      0.5000 ms  p",
        "    packed     1.0000 ms  a | b",
        "  large",
        "    packed     8.0000 ms  b",
        "Best single configuration for each strategy, by votes:",
        "  packed  b  (3 votes, spread 1.00)",
        "  plain   p  (1 vote, spread 0.00)",
    ]


def test_report_of_many_and_of_none():
    many = results(*((f"s t c{i}", 1.0) for i in range(8)))
    assert list(report(many, 1))[2].endswith("c0 | c1 | c2 and 5 more")
    assert list(report([], 1)) == []


@pytest.mark.parametrize("seed", range(10))
def test_random_tables_in_any_order(seed):
    ms = np.random.default_rng(seed).integers(8, 20, (5, 2, 6)) / 8  # shape, strategy, config
    table = [Result(*map(str, at), Measurement(float(x))) for at, x in np.ndenumerate(ms)]
    close = ms < ms.min(axis=2, keepdims=True) + 0.375
    kept = best_within(random.Random(seed).sample(table, len(table)), 0.375)
    assert {x for group in kept.values() for x in group} == {
        x for x, is_close in zip(table, close.flat) if is_close
    }
    assert kept == best_within(table, 0.375) and votes(kept) == votes(best_within(table, 0.375))
    for vote, counts in zip(votes(kept), close.sum(axis=0), strict=True):
        assert vote.votes == counts[int(vote.config)] == counts.max()
        assert vote.spread == pytest.approx(counts[counts > 0].std())
    chosen = {int(shape): int(x.strategy) for shape, x in fastest_by_shape(kept).items()}
    assert chosen == dict(enumerate(ms.min(axis=2).argmin(axis=1)))

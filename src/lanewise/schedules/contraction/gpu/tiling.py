"""The part of a product that a work-group has, and how that is chosen."""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from lanewise.core.dtypes import DType
from lanewise.core.errors import Error
from lanewise.lang import Target
from lanewise.lang.groups import SUBGROUP
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.gpu import wide

VECTORS = 4
"""Along the depth, in a slice."""


class Tiling(NamedTuple):
    rows: int
    columns: int
    own_rows: int
    own_columns: int
    """Those of a work-item, or of a subgroup if that multiplies as one."""
    teams: int
    """Each has a slice of the depth in every step, and their sums are added in the end."""
    stages: int
    """The steps that local memory holds."""
    by_subgroups: bool = False

    @property
    def items(self) -> int:
        owners = self.rows // self.own_rows * (self.columns // self.own_columns) * self.teams
        return owners * (SUBGROUP if self.by_subgroups else 1)

    @property
    def period(self) -> int:
        """The rows after which the same items have sums again."""
        return self.rows // self.own_rows * (8 if self.by_subgroups else 1)

    @property
    def pitch(self) -> int:
        """Of the sums in local memory. The extra ones spread the banks."""
        return self.columns + 4

    @property
    def stage_bytes(self) -> int:
        return (self.rows + self.columns) * self.teams * VECTORS * wide.BYTES

    def local_terms(self, term: DType) -> int:
        """Local memory holds the stages, and afterwards some rows of each team's sums."""
        sums = self.teams * self.period * self.pitch
        return max(self.stages * self.stage_bytes // term.itemsize, sums)

    def depth(self, term: DType) -> int:
        """The terms of a step."""
        return self.teams * VECTORS * wide.BYTES // term.itemsize


class Way(NamedTuple):
    """A tiling as tuning files have it."""

    tile: tuple[int, int]
    own: tuple[int, int]
    teams: int
    stages: int
    splits: int
    """The groups that share each tile's depth, and leave their sums in memory."""

    @staticmethod
    def of(x: Tiling, splits: int) -> "Way":
        return Way(x[:2], x[2:4], x.teams, x.stages, splits)

    def tiling(self, by_subgroups: bool) -> Tiling:
        return Tiling(*self.tile, *self.own, self.teams, self.stages, by_subgroups)


class Problem(NamedTuple):
    batch: int
    rows: int
    columns: int
    depth: int
    term: DType
    by_subgroups: bool
    is_even: bool
    """Whether both sides are whole vectors, and so likely to be read as such."""

    @property
    def is_small(self) -> bool:
        """Whether it takes no longer than its launch, so that one kernel can serve all sizes."""
        sums = self.batch * self.rows * self.columns
        return sums * self.depth <= _SMALL_PRODUCTS and self.depth <= _SMALL_DEPTH


class _Costs(NamedTuple):
    """For one compute unit. Only their proportions matter."""

    terms_per_ns: float
    reading: float
    """What reading a term from local memory costs, in products."""
    bytes_per_ns: float
    fetch_ns: float
    """The wait for memory, which the stages that are ahead share."""
    own_term_ns: float
    sums_per_ns: float


# An exhaustive search of 163 random products and layers on an H100 gave both the costs, by least
# squares, and the tilings: adding others to these gains under 1%. The last fits any device.
_COSTS = {
    False: _Costs(297, 2.3, 457, 0, 0.73, 30),
    True: _Costs(2640, 36, 134, 90, 0.12, 22),
}
_USUAL = {
    False: (
        Tiling(64, 128, 8, 8, 1, 4),
        Tiling(64, 64, 8, 8, 2, 3),
        Tiling(64, 64, 8, 4, 1, 2),
        Tiling(32, 32, 4, 4, 2, 4),
        Tiling(16, 32, 4, 4, 4, 4),
        Tiling(8, 64, 4, 4, 4, 2),
        Tiling(8, 32, 2, 4, 4, 4),
        Tiling(32, 32, 4, 4, 1, 2),
    ),
    True: (
        Tiling(128, 128, 64, 64, 1, 3, True),
        Tiling(64, 128, 32, 64, 1, 4, True),
        Tiling(128, 32, 32, 32, 1, 2, True),
        Tiling(64, 64, 32, 32, 1, 4, True),
        Tiling(64, 32, 32, 32, 2, 4, True),
        Tiling(32, 32, 16, 32, 2, 4, True),
        Tiling(16, 64, 16, 32, 2, 4, True),
        Tiling(8, 32, 8, 32, 4, 4, True),
        Tiling(64, 32, 16, 32, 1, 2, True),
    ),
}
_UNEVEN_FACTOR, _STEP_NS, _GROUP_NS, _ADDING_NS, _ADDED_PER_NS = 3.3, 60, 960, 9600, 11
_UNIT_BYTES, _UNIT_REGISTERS = 228 << 10, 64 << 10  # What the groups on a unit share.
_SMALL_PRODUCTS, _SMALL_DEPTH = 1 << 21, 320
_SPLITS = 1, 2, 4, 8, 16, 32
_LARGEST_NARROW = 64 * 64  # Fetched term by term, a larger tile runs out of registers.
_HOPELESS = 2.5  # Times the best estimate. No such way has measured best.


def choose(target: Target, problem: Problem) -> Way:
    tilings = _fitting(target, problem, _USUAL[problem.by_subgroups])
    if not tilings:
        raise Error("products need 64 work-items and 8 KB of local memory; use the cpu device")
    if problem.is_small:
        return Way.of(next(x for x in tilings if x.rows == x.columns == 32), 1)
    return min(_timed_ways(target, problem, tilings))[1]


def other_ways(target: Target, problem: Problem) -> Iterator[Way]:
    """Nothing is ranked until the first is asked for."""
    yield from _ranked_ways(target, problem)


@lru_cache(256)
def _ranked_ways(target: Target, problem: Problem) -> list[Way]:
    tilings = _fitting(target, problem, _every_tiling(problem.by_subgroups))
    ways = sorted(_timed_ways(target, problem, tilings))
    return [way for time, way in ways if time <= _HOPELESS * ways[0][0]]


def _every_tiling(by_subgroups: bool) -> Iterator[Tiling]:
    yield from _USUAL[by_subgroups]
    owns = [(2, 4), (4, 4), (8, 4), (8, 8)]
    if by_subgroups:
        owns = [(8, 32), (16, 32), (32, 32), (32, 64), (64, 64)]
    for rows, columns, own, teams in product((8, 16, 32, 64, 128), (32, 64, 128), owns, (1, 2, 4)):
        # Few sums for each item suit low tiles only, and many suit tall ones.
        heights = (8, 16) if own == owns[0] else range(8 if own == owns[1] else 64, 129)
        x = Tiling(rows, columns, *own, teams, 4, by_subgroups)
        if rows in heights and own[0] <= rows and own[1] <= columns <= 8 * rows and x.items >= 128:
            yield from (x, x._replace(stages=2)) if teams == 1 else [x]


def _fitting(target: Target, problem: Problem, tilings: Iterable[Tiling]) -> list[Tiling]:
    """Those that the device can run, with as many of their stages as it has use and room for."""
    most, room = 4 if "copy_to_local" in target.instructions else 2, target.local_bytes
    is_light = problem.is_even and problem.term.itemsize == 4
    cut = (x._replace(stages=max(min(x.stages, most, room // x.stage_bytes), 2)) for x in tilings)
    return [
        x
        for x in dict.fromkeys(cut)
        if x.items <= target.group_size
        and x.local_terms(problem.term) * problem.term.itemsize <= room
        and (is_light or x.rows * x.columns * x.teams <= _LARGEST_NARROW)
    ]


def _timed_ways(
    target: Target, problem: Problem, tilings: Iterable[Tiling]
) -> Iterator[tuple[float, Way]]:
    for tiling, splits in product(tilings, _SPLITS):
        if splits == 1 or splits * tiling.depth(problem.term) <= problem.depth:
            yield _time(target, problem, tiling, splits), Way.of(tiling, splits)


def _time(target: Target, problem: Problem, x: Tiling, splits: int) -> float:
    """Nanoseconds on the busiest unit. The groups that are on it together hide their waits."""
    costs, depth, sums = _COSTS[x.by_subgroups], x.depth(problem.term), x.rows * x.columns
    tiles = ceil_div(problem.rows, x.rows) * ceil_div(problem.columns, x.columns)
    groups = ceil_div(problem.batch * tiles * splits, target.units)
    own = sums * x.teams / x.items
    registers = min(1.4 * own + 56 if x.by_subgroups else 2 * own + 48, 255) * x.items
    together = min(_UNIT_BYTES // (x.stages * x.stage_bytes + 1024), _UNIT_REGISTERS // registers)
    waves = max(groups / max(together, 1), 1)

    reading = costs.reading * (1 / x.own_rows + 1 / x.own_columns)
    fetching = x.stage_bytes / costs.bytes_per_ns * (1 if problem.is_even else _UNEVEN_FACTOR)
    busy = sums * depth / costs.terms_per_ns * (1 + reading) + fetching
    waiting = costs.fetch_ns / (x.stages - 1) + own * depth / x.teams * costs.own_term_ns + _STEP_NS
    multiplying = ceil_div(problem.depth, depth * splits) * math.hypot(
        groups * busy, waves * waiting
    )
    finishing = groups * sums * (1 + x.teams) / costs.sums_per_ns + waves * _GROUP_NS
    parts = splits * problem.batch * problem.rows * problem.columns / target.units
    return float(multiplying + finishing + (splits > 1) * (_ADDING_NS + parts / _ADDED_PER_NS))

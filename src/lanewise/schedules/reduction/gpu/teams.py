"""How a GPU's work-items share rows that are reduced: each row has a team of them.

This sets the order of a sum, so it follows from the whole shape and never from alignment.
"""

import math
from typing import NamedTuple

from lanewise.lang import Target
from lanewise.schedules.axes import ceil_div, ceil_power_of_two
from lanewise.schedules.gpu import wide

_PIECES, _NARROW_PIECES = 4, 8  # Loads that an item has in flight: of 16 bytes, or of fewer.
_ACROSS_LANES = 4  # Each has totals of its own.
_SECTOR_BYTES, _RUN_BYTES = 32, 128  # The least that memory delivers, and what it does best.
_MOST_HELD, _MOST_HELD_PIECES = 128, 32  # Of a row, in an item's registers.
_ROOMY_BYTES = 32 << 10  # A GPU with no more local memory than this has few registers too.
_ROUNDS_PER_LAUNCH = 8  # Rounds of loads that take as long as another launch.
_GROUPS_PER_UNIT = 16  # Twice what a unit runs at once.


class Rows(NamedTuple):
    number: int
    length: int
    is_along: bool
    """Whether neighbours in memory are in one row, or else in neighbouring rows."""
    itemsize: int
    is_large: bool
    """Whether they get a kernel of their own, with vectors and with the team compiled in."""

    def is_narrow(self, lanes: int) -> bool:
        return self.is_large and lanes * self.itemsize < wide.BYTES


class Teams(NamedTuple):
    size: int
    lanes: int
    pieces: int
    """The vectors that an item reads in one round."""
    rounds: int
    groups: int
    is_held: bool = False
    """Whether there is one round, whose values stay in registers from pass to pass."""


def for_one_pass(target: Target, rows: Rows) -> Teams:
    lanes = _lanes(rows, may_have_tail=rows.number == 1)
    run = _RUN_BYTES if rows.is_large else _SECTOR_BYTES
    return _teams(target, rows, lanes, _size(target, rows, lanes, run))


def for_totals(target: Target, rows: Rows) -> Teams:
    """They are few and in cache, so only the number of rounds counts."""
    return _teams(target, rows, 1, _size(target, rows, 1, run=1))


def for_passes(target: Target, rows: Rows, passes: int) -> Teams | None:
    """None if the rows are so few and long that launches of their own serve the passes better."""
    lanes = _lanes(rows, may_have_tail=False)
    teams = _teams(target, rows, lanes, _size(target, rows, lanes, _SECTOR_BYTES))
    pieces = ceil_div(rows.length, teams.size * (lanes if rows.is_along else 1))
    most = _MOST_HELD if target.local_bytes > _ROOMY_BYTES else _MOST_HELD // 4
    if rows.is_large and pieces * lanes <= most and pieces <= _MOST_HELD_PIECES:
        return teams._replace(pieces=pieces, rounds=1, is_held=True)
    is_busy = 2 * teams.groups >= target.units
    return teams if is_busy or teams.rounds <= passes * _ROUNDS_PER_LAUNCH else None


def chunks_for(target: Target, teams: Teams) -> int:
    """Into how many parts to cut each row, so that all units have work until the end."""
    if teams.rounds <= _ROUNDS_PER_LAUNCH * (4 if teams.groups >= target.units else 1):
        return 1
    return int(min(ceil_div(_GROUPS_PER_UNIT * target.units, teams.groups), teams.rounds // 2))


def _lanes(rows: Rows, may_have_tail: bool) -> int:
    lanes = wide.BYTES // rows.itemsize if rows.is_large else 1
    if not rows.is_along:
        return math.gcd(lanes, _ACROSS_LANES, rows.number)
    return lanes if may_have_tail else math.gcd(lanes, rows.length)


def _pieces(rows: Rows, lanes: int) -> int:
    return _NARROW_PIECES if rows.is_narrow(lanes) else _PIECES


def _size(target: Target, rows: Rows, lanes: int, run: int) -> int:
    """A team for one round, as far as neighbouring items then read `run` bytes together."""
    vectors = max(rows.length // lanes if rows.is_along else rows.length, 1)
    size = ceil_power_of_two(ceil_div(vectors, _pieces(rows, lanes)))
    if rows.is_along:
        least = ceil_power_of_two(min(_SECTOR_BYTES // (lanes * rows.itemsize), vectors))
        return min(max(size, least), target.group_size)
    columns = rows.number // lanes
    width = ceil_power_of_two(min(ceil_div(run, lanes * rows.itemsize), columns))
    enough = ceil_power_of_two(
        ceil_div(_GROUPS_PER_UNIT * target.units * target.group_size, columns)
    )
    return min(size, max(target.group_size // width, 1), enough)


def _teams(target: Target, rows: Rows, lanes: int, size: int) -> Teams:
    along, across = (lanes, 1) if rows.is_along else (1, lanes)
    pieces, groups = _pieces(rows, lanes), ceil_div(rows.number * size, across * target.group_size)
    return Teams(size, lanes, pieces, ceil_div(rows.length, size * along * pieces), groups)

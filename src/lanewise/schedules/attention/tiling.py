"""How a GPU's group shares the queries and the keys of attention, and how that is chosen."""

import math
from typing import NamedTuple

from lanewise.core.dtypes import DType
from lanewise.core.shapes import Shape
from lanewise.lang import Target
from lanewise.schedules.axes import ceil_div, ceil_power_of_two

LANES = 4
"""Of the vectors in which rows move."""
_SHORTEST = 32
_MOST_LOCAL_BYTES = 48 << 10  # With more, too few groups would share a unit.
_BLOCKS_PER_CHAIN = 8  # Of keys, which take one group about as long as the launches of a chain.


class Tiling(NamedTuple):
    length: int
    """A power of two that holds a row of the queries, the keys or the values."""
    team: int
    own_keys: int
    teams: int
    own_queries: int

    @property
    def items(self) -> int:
        return self.team * self.teams

    @property
    def queries(self) -> int:
        return self.teams * self.own_queries

    @property
    def keys(self) -> int:
        return self.team * self.own_keys

    @property
    def pitch(self) -> int:
        """Neighbouring rows start in different banks."""
        return self.length + LANES

    @property
    def weights_pitch(self) -> int:
        return self.keys + LANES

    def fits(self, target: Target, dtype: DType) -> bool:
        room = (self.queries + self.keys) * self.pitch + self.queries * self.weights_pitch
        has_items = self.length // LANES <= self.items <= target.group_size
        return has_items and room * dtype.itemsize < min(target.local_bytes, _MOST_LOCAL_BYTES)


# The fields after `length`, from the most work for each load to the least; and how many groups
# for each unit it takes to pay. The last few are for long rows, or little local memory.
_TILINGS = {
    (8, 4, 16, 4): 4,
    (16, 4, 8, 4): 0.5,
    (16, 2, 8, 4): 1,
    (16, 4, 8, 2): 0,
    (16, 2, 8, 2): 0,
    (16, 2, 8, 1): 0,
    (16, 1, 4, 2): 0,
}


def choose(target: Target, dtype: DType, scores: Shape, length: int) -> Tiling | None:
    """For scores of that shape and rows of that length; or None, if a chain of kernels is better.

    It sets the order of the sums, so a window has the tiling of the whole.
    """
    *batch, queries, keys = scores
    length, heads = max(ceil_power_of_two(length), _SHORTEST), math.prod(batch)
    for fields, groups_per_unit in _TILINGS.items():
        tiling = Tiling(length, *fields)
        full_groups = heads * (queries // tiling.queries)
        if tiling.fits(target, dtype) and full_groups >= groups_per_unit * target.units:
            # A few groups would go through many keys alone, where a chain shares them out.
            is_idle = 2 * heads * ceil_div(queries, tiling.queries) < target.units
            return None if is_idle and keys > _BLOCKS_PER_CHAIN * tiling.keys else tiling
    return None

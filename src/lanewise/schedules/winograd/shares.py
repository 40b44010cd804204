"""How a CPU's threads share the tiles and the panels of a layer."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from lanewise.core.dtypes import f32
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.plan import Plan
from lanewise.schedules.winograd.stages import Stages

# A job transforms all its weights, which costs as much as multiplying three tiles by them.
# Beyond 32 tiles that matters no more, and their products crowd the caches.
_WEIGHT_TILES, _FEWEST_TILES, _MOST_TILES = 3, 12, 32
_FEW_PANELS = 4
# As long as so many products: making a value of a patch, fetching one from another core, a launch.
_PATCH_PRODUCTS, _FETCH_PRODUCTS, _LAUNCH_PRODUCTS = 12, 8, 100_000
# Of a task's patches and products, for the second-level cache. A band has other uses for most.
_TASK_BYTES, _BAND_TASK_BYTES = 800 << 10, 350 << 10


class TaskSize(NamedTuple):
    """No tile's result depends on this."""

    tiles: int
    panels: int
    transforms: bool
    """Whether it makes its own patches."""


def task_size(plan: Plan, stages: Stages) -> TaskSize:
    """Patches that cross from one core to another can cost more than making them twice, so there
    are only as many tasks for a block as the threads need.
    """
    tiles = math.prod(stages.grid)
    panels, budget, threads = stages.layer.panels.shape[0], _BAND_TASK_BYTES, 1
    if not plan.is_band:
        budget, threads = _TASK_BYTES, max(plan.threads, 2)
    room = _room(stages, budget)

    if threads > 2 and tiles < 2 * threads * max(room, 1):
        return min(_ways_to_share(stages, threads, room))[1]

    def count(height: int) -> int:
        """The blocks of at most so many tiles: as many for each thread, if none gets too few."""
        blocks: int = ceil_div(tiles, height)
        even: int = ceil_div(blocks, threads) * threads
        return even if tiles >= even * _FEWEST_TILES or blocks > threads else blocks

    # Patches that few panels use are not worth a trip through memory, even for larger blocks.
    enough = _FEWEST_TILES if panels <= _FEW_PANELS else _MOST_TILES // 2
    is_private = room >= min(ceil_div(tiles, count(_MOST_TILES)), enough)
    blocks = count(room if is_private else _MOST_TILES)
    parts = 1 if blocks >= 4 * threads else min(threads // math.gcd(blocks, threads), panels)
    widest = max(n for n in range(1, panels // parts + 1) if panels % n == 0)
    return TaskSize(ceil_div(tiles, blocks), widest if is_private else 1, is_private)


def _room(stages: Stages, budget: int) -> int:
    """The tiles whose patches and products fit in so many bytes."""
    values = stages.form.points * (stages.layer.size[-1] + stages.form.width)
    return min(int(budget // (values * f32.itemsize)), _MOST_TILES)


def other_task_sizes(stages: Stages, threads: int) -> Iterator[TaskSize]:
    tiles = math.prod(stages.grid)
    for _, size in sorted(_ways_to_share(stages, threads, _room(stages, _TASK_BYTES))):
        is_even = size.tiles == ceil_div(tiles, ceil_div(tiles, size.tiles))
        is_round = size.tiles <= _FEWEST_TILES or size.tiles % 4 == 0 or tiles < 8 * size.tiles
        if is_even and is_round:
            yield size


def _ways_to_share(stages: Stages, threads: int, room: int) -> Iterator[tuple[float, TaskSize]]:
    """Task sizes for few tiles and many threads, each after the time of the busiest thread.

    That is counted in products, for each point and input channel.
    """
    form, tiles, panels = stages.form, math.prod(stages.grid), stages.layer.panels.shape[0]
    launch = _LAUNCH_PRODUCTS / max(stages.layer.size[-1] * form.points, 1)
    beforehand = ceil_div(tiles, threads) * _PATCH_PRODUCTS + launch
    for height in range(1, min(tiles, _MOST_TILES) + 1):
        blocks, job = ceil_div(tiles, height), (height + _WEIGHT_TILES) * form.width
        each = ceil_div(blocks * panels, threads)
        yield beforehand + each * (job + height * _FETCH_PRODUCTS), TaskSize(height, 1, False)
        for wide in (n for n in range(1, panels + 1) if panels % n == 0 and height <= room):
            each = ceil_div(blocks * panels // wide, threads)
            yield each * (wide * job + height * _PATCH_PRODUCTS), TaskSize(height, wide, True)

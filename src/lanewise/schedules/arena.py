"""Places scratch buffers in one arena, so that those never alive together share memory."""

from collections.abc import Sequence

from lanewise.schedules.axes import round_up
from lanewise.schedules.operands import Buffer

_ALIGNMENT = 128  # A cache line on every processor, and OpenCL's widest type.


def arrange(uses: Sequence[Sequence[Buffer]]) -> tuple[dict[Buffer, int], int]:
    """Given the buffers of each launch, return their offsets and the arena's size."""
    last_use = {buffer: step for step, buffers in enumerate(uses) for buffer in buffers}
    offsets: dict[Buffer, int] = {}
    alive: list[Buffer] = []
    for step, buffers in enumerate(uses):
        alive = [buffer for buffer in alive if last_use[buffer] >= step]
        for buffer in buffers:
            if buffer not in offsets:
                offsets[buffer] = _first_gap(buffer, alive, offsets)
                alive.append(buffer)
    return offsets, max((at + max(b.nbytes, 1) for b, at in offsets.items()), default=0)


def _first_gap(buffer: Buffer, alive: Sequence[Buffer], offsets: dict[Buffer, int]) -> int:
    start = 0
    for other in sorted(alive, key=offsets.__getitem__):
        if start + buffer.nbytes <= offsets[other]:
            break
        start = max(start, round_up(offsets[other] + other.nbytes, _ALIGNMENT))
    return start

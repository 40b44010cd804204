"""The scatter on a GPU. A work-item copies a piece of a row, and takes that row's updates in order.

To find them, the updates of each row are first linked into a list, in whatever order they come.
"""

import math

from lanewise import lang
from lanewise.core.dtypes import i32, i64
from lanewise.lang import Formula, Value, Variable, convert, loop, select, when
from lanewise.lang.system import atomic_swap
from lanewise.schedules import loops
from lanewise.schedules.gpu import wide
from lanewise.schedules.gpu.places import LARGE
from lanewise.schedules.map import copy
from lanewise.schedules.operands import Ref, Scalar, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.units import shared_out, units

_END = -1
_AT_ONCE = 8  # Updates that one walk along a list picks out.
_MOST_COMPARISONS, _MOST_UNLISTED = 1 << 24, 128  # Looking through so few beats two launches.


def scatter_rows(
    plan: Plan, out: View, source: View, places: View, updates: View, combine: Formula
) -> None:
    (rows, width), count = out.shape, places.size
    is_few = count <= _MOST_UNLISTED and count * out.size <= _MOST_COMPARISONS
    is_listed = not is_few and 0 < count <= i32.highest and rows > 0
    lists = [plan.temporary((n * is_listed,), i32) for n in (rows, count)]
    copy(plan, lists[0], Scalar.of(_END, i32))
    plan.launch(_link, **shared_out(plan, lists[1].size, 0), lists=lists, places=places)
    lanes = math.gcd(width, wide.BYTES // out.dtype.itemsize) if out.size * 4 >= LARGE else 1
    if out.strides[1] != 1 or not all(wide.is_aligned(x, lanes) for x in (out, source, updates)):
        lanes = 1
    plan.launch(
        _update,
        combine,
        lanes,
        **shared_out(plan, out.size // lanes, 0),
        views=[out, source, places, updates],
        lists=lists,
        sizes=(width // lanes, count, math.isqrt(_AT_ONCE * count) if is_listed else -1),
    )


def _link(*, lists: list[Ref], places: Ref, share: list[Value]) -> None:
    heads, following = (x.pointer for x in lists)
    for i in units(share):
        with when((place := places.element(i)) >= 0):
            following[i] = atomic_swap(heads + place, convert(i, i32))


def _insert(ordered: list[Variable], x: Value) -> None:
    """Put `x` in its place, and drop the largest."""
    for place in ordered:
        place.value, x = lang.at_most(place.value, x), lang.at_least(place.value, x)


def _update(
    combine: Formula,
    lanes: int,
    *,
    views: list[Ref],
    lists: list[Ref],
    sizes: list[Value],
    share: list[Value],
) -> None:
    """A list is searched anew for every few updates. Beyond the `longest`, all places are read."""
    (out, source, places, updates), (pieces, count, longest) = views, sizes
    heads, following = (x.pointer for x in lists)
    for unit in units(share):
        row, piece = loops.unravel(unit, [0, pieces])
        result = Variable(wide.load(source.at(row), piece * lanes, lanes), lanes)

        def take(i: Value, result: Variable = result, at: Value = piece * lanes) -> None:
            result.value = combine(result.value, wide.load(updates.at(i), at, lanes))

        last, length = Variable(lang.constant(_END, i32)), Variable(0)
        with lang.forever():
            lang.leave(longest < 0)
            at, length.value = Variable(heads[row]), 0
            least = [Variable(lang.constant(i32.highest, i32)) for _ in range(_AT_ONCE)]
            with lang.forever():
                lang.leave((at.value == _END) | (length.value > longest))
                _insert(least, select(at.value > last.value, at.value, i32.highest))
                at.value, length.value = following[convert(at.value, i64)], length.value + 1
            lang.leave(length.value > longest)
            for found in least:
                with when(found.value != i32.highest):
                    take(convert(found.value, i64))
            last.value = least[-1].value
            lang.leave(last.value == i32.highest)
        for i in loop(select(length.value > longest, count, 0)):
            with when(places.element(i) == row):
                take(i)
        out.at(row, piece * lanes).pointer.store_aligned(result.value)

"""Hysteresis: marks the strong pixels, and the weak ones that a chain of weak ones joins to them.

A CPU floods each band of rows on its own, and then floods on from the seams between the bands.
A GPU joins touching weak pixels into trees, of which one stands for all that is strong. Either way
the number of launches is fixed, however long a chain is.
"""

import functools
from collections.abc import Iterator, Sequence
from operator import or_
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import i32, i64, u8
from lanewise.lang import Pointer, Value, Variable, convert, loop, select, when
from lanewise.lang.system import atomic_add, atomic_min
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.lanes import true_lanes, zeros
from lanewise.schedules.map import map_into, with_dense_rows
from lanewise.schedules.operands import Operand, Ref, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.units import shared_out, units

WEAK, STRONG = 1, 2
MOST_PIXELS = i32.highest
_EDGE = 255
_BAND = 64  # Rows.
_PIXELS_PER_NS = 4
_STRONG_TREE = -1


def hysteresis(plan: Plan, results: Sequence[View], operands: Sequence[Operand]) -> None:
    """From bytes of shape (N, H, W) that are 0, WEAK or STRONG, make ones that are 0 or 255."""
    [out], marks = results, with_dense_rows(plan, operands[0])
    if out.size:
        (_by_trees if plan.target.is_gpu else _by_flooding)(plan, out, marks)


def _by_flooding(plan: Plan, out: View, marks: View) -> None:
    (images, height, width), lanes = out.shape, plan.target.lanes(u8)
    # Zeros at both ends of each row spare the flood any test for the sides.
    pitch = lanes * (1 + ceil_div(width + 1, lanes))
    padded = plan.temporary((images * height * pitch + lanes,), u8)
    states = padded.restrided(out.shape, (height * pitch, pitch, 1), lanes)
    queues = plan.temporary((images, height, width + 1), i64)
    given: dict[str, Any] = {"states": states, "queues": queues, "size": (height, width)}
    bands, ns = images * ceil_div(height, _BAND), out.size / _PIXELS_PER_NS
    plan.launch(_flood_bands, **shared_out(plan, bands, ns), **given, marks=marks)
    plan.launch(_flood_seams, **shared_out(plan, images, ns / _BAND), **given)
    is_edge = lang.Formula.trace(lambda x: select(x == STRONG, lang.constant(_EDGE, u8), 0), [u8])
    map_into(plan, out, is_edge, [states])


class _Flood:
    """Makes weak pixels strong, within rows `top` to `bottom` of one image."""

    def __init__(self, states: Ref, queue: Pointer, top: Value, bottom: Value) -> None:
        self.states, self.pitch, self.queue = states.pointer, states.strides[0], queue
        self.first, self.end = top * self.pitch, bottom * self.pitch
        self.queued = Variable(0)

    def _rows(self, at: Value) -> list[Value]:
        """The places above, at and below `at`. Beyond the rows, it stands in for them itself."""
        above, below = at - self.pitch, at + self.pitch
        return [select(above < self.first, at, above), at, select(below < self.end, below, at)]

    def _visit(self, at: Value) -> None:
        # Every pixel is written to the queue, but only a weak one stays: no branch can go wrong.
        state, queued = self.states[at], self.queued.value
        self.queue[queued] = at
        self.states[at] = state + (state & WEAK)
        self.queued.value = queued + convert(state & WEAK, i64)

    def start_in(self, y: Value, width: Value) -> None:
        """Queue the weak pixels of a row that touch a strong one."""
        lanes, start = lang.current_target().lanes(u8), y * self.pitch
        rows = [self.states + at for at in self._rows(start)]
        for x in loop(0, width, lanes):
            around = (((row + x) + dx).load(lanes) for row in rows for dx in (-1, 0, 1))
            touches = functools.reduce(or_, around) >= STRONG
            for lane in true_lanes(touches & ((rows[1] + x).load(lanes) == WEAK), u8):
                self._visit(start + x + lane)

    def spread(self) -> None:
        done = Variable(0)
        with lang.forever():
            lang.leave(done.value == self.queued.value)
            above, own, below = self._rows(self.queue[done.value])
            for at in above - 1, above, above + 1, own - 1, own + 1, below - 1, below, below + 1:
                self._visit(at)
            done.value += 1


def _flood_bands(
    *, share: list[Value], states: Ref, queues: Ref, size: list[Value], marks: Ref
) -> None:
    (height, width), lanes = size, lang.current_target().lanes(u8)
    margin = zeros(u8, lanes)
    for unit in units(share):
        image, band = loops.unravel(unit, [0, ceil_div(height, _BAND)])
        top, bottom = band * _BAND, lang.at_most((band + 1) * _BAND, height)
        for y in loop(top, bottom):
            row = states.at(image, y)
            row.store(-lanes, margin)
            row.store(width & -lanes, margin)
            for x, count in loops.vectors(width, lanes):
                row.store(x, marks.at(image, y).load(x, lanes, count))
        flood = _Flood(states.at(image), queues.at(image, top).pointer, top, bottom)
        for y in loop(top, bottom):
            flood.start_in(y, width)
        flood.spread()


def _flood_seams(*, share: list[Value], states: Ref, queues: Ref, size: list[Value]) -> None:
    height, width = size
    for image in units(share):
        flood = _Flood(states.at(image), queues.at(image).pointer, lang.as_value(0), height)
        for seam in loop(_BAND, height, _BAND):
            for y in loop(seam - 1, seam + 1):
                flood.start_in(y, width)
        flood.spread()


def _by_trees(plan: Plan, out: View, marks: View) -> None:
    parents = plan.temporary(out.shape, i32)
    given = shared_out(plan, out.size, out.size)
    given.update(shape=out.shape, marks=marks, parents=parents)
    plan.launch(_plant_trees, **given)
    plan.launch(_join_trees, **given)
    plan.launch(_mark_strong_tree, **given, out=out)


def _parent(parents: Pointer, node: Value) -> Value:
    """Other work-items may be changing it, and OpenCL 1.2 has no atomic load."""
    return atomic_add(parents + convert(node, i64), 0)


def _root(parents: Pointer, start: Value) -> Value:
    """A parent is never after its child. Each pixel on the way gets its grandparent instead."""
    node = Variable(start)
    with lang.forever():
        lang.leave(node.value == _STRONG_TREE)
        parent = _parent(parents, node.value)
        lang.leave(parent == node.value)
        with when(parent != _STRONG_TREE):
            grandparent = _parent(parents, parent)
            with when(grandparent != parent):
                atomic_min(parents + convert(node.value, i64), grandparent)
        node.value = parent
    return node.value


def _join(parents: Pointer, one: Value, other: Value) -> None:
    a, b = Variable(one), Variable(other)
    with lang.forever():
        roots = _root(parents, a.value), _root(parents, b.value)
        early, late = lang.minimum(*roots), lang.maximum(*roots)
        lang.leave(early == late)
        # If `late` has just been given a parent by another work-item, that one must be joined too.
        a.value, b.value = early, atomic_min(parents + convert(late, i64), early)
        lang.leave(b.value == late)


def _around(y: Value, x: Value, size: Sequence[Value], count: int) -> Iterator[tuple[Value, Value]]:
    """Loop over the first `count` places of a 3x3 window, as far as they lie in the image."""
    for i in loop(count):
        v, u = y + i // 3 - 1, x + i % 3 - 1
        with when((v >= 0) & (v < size[0]) & (u >= 0) & (u < size[1])):
            yield v, u


def _weak_pixel(share: list[Value], shape: list[Value], marks: Ref) -> Iterator[list[Value]]:
    """The image, y and x of this work-item's pixel, if that is weak."""
    for unit in units(share):
        index = loops.unravel(unit, shape)
        with when(marks.element(*index) == WEAK):
            yield index


def _plant_trees(*, share: list[Value], shape: list[Value], marks: Ref, parents: Ref) -> None:
    for image, y, x in _weak_pixel(share, shape, marks):
        parent = Variable(convert(y * shape[2] + x, i32))
        for v, u in _around(y, x, shape[1:], 9):
            parent.value = select(marks.element(image, v, u) == STRONG, _STRONG_TREE, parent.value)
        parents.at(image, y).store(x, parent.value)


def _join_trees(*, share: list[Value], shape: list[Value], marks: Ref, parents: Ref) -> None:
    for image, y, x in _weak_pixel(share, shape, marks):
        for v, u in _around(y, x, shape[1:], 4):
            with when(marks.element(image, v, u) == WEAK):
                pair = (convert(at, i32) for at in (y * shape[2] + x, v * shape[2] + u))
                _join(parents.at(image).pointer, *pair)


def _mark_strong_tree(
    *, share: list[Value], shape: list[Value], marks: Ref, parents: Ref, out: Ref
) -> None:
    for unit in units(share):
        image, y, x = loops.unravel(unit, shape)
        mark = marks.element(image, y, x)
        is_edge = Variable(mark == STRONG)
        with when(mark == WEAK):
            root = _root(parents.at(image).pointer, convert(y * shape[2] + x, i32))
            is_edge.value = root == _STRONG_TREE
        out.at(image, y).store(x, select(is_edge.value, lang.constant(_EDGE, u8), 0))

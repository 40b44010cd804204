"""Lucas-Kanade on one level of a pyramid. A point is a CPU's unit of work, or a GPU's group.

Sampling is linear, so the mismatch at an estimate is a blend of sums at the four whole positions
around it. The window is read again only when the estimate moves into another pixel.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from lanewise import lang
from lanewise.core.dtypes import f32, i64
from lanewise.lang import Value, Variable
from lanewise.schedules import loops
from lanewise.schedules.map import with_dense_rows
from lanewise.schedules.operands import Operand, Ref, Uniform, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.units import shared_out, units
from lanewise.schedules.vision.track_windows import Frame, GroupWindow, VectorWindow, weighted

SCHARR_GAIN = 32
_NS_PER_ELEMENT = 1  # Of a window, for a few steps on one Zen 5 core.
_SWING = 0.01  # Two steps that cancel to within this many pixels straddle the answer.


class Window(NamedTuple):
    height: int
    width: int
    channels: int
    border: str


def track(
    plan: Plan,
    results: Sequence[View],
    operands: Sequence[Operand],
    window: Window,
    margins: tuple[int, int],
    iterations: int,
) -> None:
    """Fill improved (images, n, 2) estimates, and whether each point could be followed.

    The operands are two (images, height, width * channels) frames, the points, their estimates, and
    scalars: the level's scale, the border's value, the least eigenvalue, and the squared step that
    ends the search (none if negative). A point must keep the (x, y) `margins` from the edges.
    """
    a, b = (with_dense_rows(plan, frame) for frame in operands[:2])
    points, estimates, *rule = operands[2:]
    count = results[1].size
    split = shared_out(plan, count, count * math.prod(window[:3]) * _NS_PER_ELEMENT)
    if plan.target.is_gpu:
        split["tasks"] = count
    sizes = results[1].shape[1], a.shape[1], a.shape[2] // window.channels, iterations
    plan.launch(
        _track,
        window,
        **split,
        out=results,
        given=[a, b, points, estimates],
        rule=rule,
        sizes=sizes,
        margins=margins,
    )


def _sampling(x: Value, y: Value, window: Window) -> tuple[Value, Value, list[Value]]:
    """The top and left of a point's window, and the weights of its `CORNERS`."""
    column, row = lang.floor(x), lang.floor(y)
    right, down = x - column, y - row
    weights = [p * q for p in (1 - down, down) for q in (1 - right, right)]
    top, left = lang.convert(row, i64), lang.convert(column, i64)
    return top - window.height // 2, left - window.width // 2, weights


def _track(
    window: Window,
    *,
    out: list[Ref],
    given: list[Ref],
    rule: list[Uniform],
    sizes: list[Value],
    margins: list[Value],
    share: list[Value],
) -> None:
    scale, outside, least_eigenvalue, least_step = (x.value for x in rule)
    (count, height, width, iterations), is_gpu = sizes, lang.current_target().is_gpu
    sums = (GroupWindow if is_gpu else VectorWindow)(*window[:3])

    def is_inside(x: Value, y: Value, margins: Sequence[lang.Index]) -> Value:
        across, down = (
            (at >= lang.convert(lang.as_value(gap), f32)) & (at < lang.convert(n - 1 - gap, f32))
            for at, n, gap in zip((x, y), (width, height), margins)
        )
        return across & down

    def follow(a: Frame, b: Frame, point: list[Value], x: Variable, y: Variable) -> Value:
        """Move the estimate (x, y). A point that is lost takes no steps, but meets the barriers."""
        starts = is_inside(point[0], point[1], margins)
        safe_x, safe_y = (lang.select(starts, at, 0) for at in point)
        xx, xy, yy, *wanted = sums.describe(a, *_sampling(safe_x, safe_y, window))
        weakest = (xx + yy - lang.sqrt((xx - yy) * (xx - yy) + 4 * xy * xy)) / 2
        determinant = xx * yy - xy * xy
        is_found = Variable(starts & (weakest >= least_eigenvalue) & (determinant > 0))
        gain = SCHARR_GAIN / determinant
        left_to_do = Variable(lang.select(is_found.value, iterations, 0))
        before = [Variable(lang.constant(math.inf, f32)) for _ in range(2)]

        def step(weights: list[Value], products: list[Value]) -> None:
            ex = weighted(weights, products[:4]) - wanted[0]
            ey = weighted(weights, products[4:]) - wanted[1]
            dx, dy = (xy * ey - yy * ex) * gain, (xy * ex - xx * ey) * gain
            is_small = dx * dx + dy * dy <= least_step
            across, down = (lang.absolute(d + v.value) for d, v in zip((dx, dy), before))
            swing = lang.maximum(across, down)
            swings = (least_step >= 0) & ~is_small & (swing < _SWING)
            for at, last, move in zip((x, y), before, (dx, dy)):
                at.value += lang.select(swings, move / 2, move)
                last.value = move
            left_to_do.value = lang.select(is_small | swings, 0, left_to_do.value - 1)

        with lang.forever():
            is_found.value &= (left_to_do.value == 0) | is_inside(x.value, y.value, margins)
            lang.leave((left_to_do.value == 0) | ~is_found.value)
            column, row = lang.floor(x.value), lang.floor(y.value)
            products = sums.correlate(b, *_sampling(x.value, y.value, window)[:2])
            with lang.forever():
                step(_sampling(x.value, y.value, window)[2], products)
                has_moved = (lang.floor(x.value) != column) | (lang.floor(y.value) != row)
                lang.leave(has_moved | (left_to_do.value == 0))
        return is_found.value & is_inside(x.value, y.value, (-1, -1))

    for unit in [lang.task()] if is_gpu else units(share):
        image, index = loops.unravel(unit, [0, count])
        a, b = (Frame(x.at(image), height, width, *window[2:], outside) for x in given[:2])
        point, estimate = ([x.element(image, index, i) * scale for i in (0, 1)] for x in given[2:])
        moving = list(map(Variable, estimate))
        is_found = follow(a, b, point, *moving)
        with lang.when(lang.item() == 0):
            for i, at in enumerate(moving):
                out[0].at(image, index).store(i, at.value / scale)
            out[1].at(image).store(index, is_found)

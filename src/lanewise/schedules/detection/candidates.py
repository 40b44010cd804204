"""The boxes that suppression chooses among, as its kernels read and compare them."""

import math
from collections.abc import Sequence

from lanewise import lang
from lanewise.core.dtypes import i64
from lanewise.lang import Value
from lanewise.schedules import loops
from lanewise.schedules.operands import Ref, Uniform


def overlap_of(a: Sequence[Value], b: Sequence[Value], extra: Value) -> Value:
    """Intersection over union. A side is `extra` longer than the distance of its ends.

    A NaN corner makes its box's area NaN, so that the box overlaps nothing.
    """

    def area(box: Sequence[Value]) -> Value:
        width, height = (lang.at_least(0, box[i + 2] - box[i] + extra) for i in (0, 1))
        return width * height

    shared = area([*map(lang.at_least, a[:2], b[:2]), *map(lang.at_most, a[2:], b[2:])])
    union = area(a) + area(b) - shared
    if lang.current_target().is_gpu:  # Most boxes are apart, and dividing 0 takes a slow path.
        return lang.select(
            shared > 0, lang.at_least(lang.select(shared > 0, shared, 1) / union, 0), 0
        )
    return lang.at_least(shared / union, 0)  # NaN counts as 0.


def candidate(
    given: list[Ref], rule: list[Uniform], row: Value, image: Value, label: Value, place: Value
) -> tuple[list[Value], Value]:
    """A box and its score, which is NaN if the box is too small."""
    (boxes, scores, order, _), (_, extra, min_size, *_) = given, rule
    index = lang.convert(order.element(row, place), i64)
    box = [boxes.element(image, label, index, i) for i in range(4)]
    side = lang.at_most(box[2] - box[0], box[3] - box[1]) + extra.value
    return box, lang.select(side < min_size.value, math.nan, scores.element(image, label, index))


def class_of(given: list[Ref], sizes: list[Value], row: Value) -> tuple[Value, Value, Value]:
    """A row's image and label, and how many candidates it has."""
    (*_, counts), (classes, _, background) = given, sizes
    image, label = loops.unravel(row, [0, classes])
    return image, label, lang.select(label == background, 0, lang.convert(counts.element(row), i64))

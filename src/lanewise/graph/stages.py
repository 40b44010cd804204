"""The primitive for images whose pixels are computed from nearby pixels of others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import DType
from lanewise.core.shapes import Shape
from lanewise.graph.array import Array
from lanewise.graph.nodes import Node
from lanewise.graph.primitives import literal
from lanewise.lang import Formula, Value
from lanewise.schedules.pipeline.stages import Body, Formulas, Near, Read

Tap = Callable[..., Value]


@dataclass(eq=False, repr=False)
class Staged(Node):
    """One stage of a pipeline. It runs only once `pipelines` has put it in one."""

    body: Body
    reads: tuple[Read | None, ...]
    """For each operand. One with None is no image, but a scalar, a table or a list of numbers."""
    mixes: bool = False
    sampling: tuple[Any, ...] = ()
    """A function that gives the stage's `Sampling` at binding, and its arguments."""


def image_extents(shape: Shape) -> Shape:
    """The batch, height, width and channels of an image. One that it lacks counts as 1."""
    return (1,) * (len(shape) < 4) + shape + (1,) * (len(shape) == 2)


def looped(
    body: Body,
    dtype: DType,
    shape: Shape,
    images: Sequence[tuple[Array, Read | None]],
    others: Sequence[Array] = (),
    fill: Any = 0,
    sampling: tuple[Any, ...] = (),
    mixes: bool = False,
) -> Array:
    """A stage whose `body` reads by `Taps`, as far as each image's `Read` says.

    Its sources are the `images`, then the `others`, then the value `fill` of any constant border.
    """
    operands = [x for x, _ in images] + list(others)
    reads: list[Read | None] = []
    for i, (x, read) in enumerate(images):
        if read is None:  # It is not read, but keeps its place.
            operands[i] = literal(0, x.dtype)
        elif read.border == "constant":
            read = read._replace(fill=len(operands))
            operands.append(literal(fill, x.dtype))
        reads.append(read)
    reads += [None] * (len(operands) - len(reads))
    nodes = tuple(x.node for x in operands)
    return Array(Staged(shape, dtype, nodes, body, tuple(reads), mixes, sampling))


def stage(
    formula: Callable[..., Value | Sequence[Value]],
    images: Sequence[Array],
    shape: Shape,
    others: Sequence[Array] = (),
    border: str | Sequence[str] = "valid",
    fill: Any = 0,
    steps: Sequence[tuple[Any, Any]] | None = None,
) -> Array:
    """An image of `shape`, each element of which is `formula(*images, *others)`.

    It gets an image as a function `(dy=0, dx=0, channel=None)`, which reads that far from
    the pixel's own place, by default in the element's own channel. An image's place advances by its
    `steps` for rows and columns, which may be fractions. Of the `others`, a scalar comes as a
    value, and an array as a function from a flat index. `formula` gives one value, or one for
    each channel. The `border` may differ between images.
    """
    body, dtype = traced(formula, images, others)
    borders = [border] * len(images) if isinstance(border, str) else border
    reads: list[tuple[Array, Read | None]] = []
    for i, (x, step) in enumerate(zip(images, steps or [(1, 1)] * len(images))):
        if places := [place[1:3] for place in body.inputs if place[0] == i]:
            rows, columns = (Near(min(d), max(d), s) for d, s in zip(zip(*places), step))
            reads.append((x, Read(rows, columns, "valid" if places == [(0, 0)] else borders[i])))
        else:
            reads.append((x, None))
    names_channels = any(len(place) == 4 and place[3] is not None for place in body.inputs)
    mixes = names_channels or len(body.formulas) > 1
    return looped(body, dtype, shape, reads, others, fill, mixes=mixes)


def traced(
    formula: Callable[..., Value | Sequence[Value]],
    images: Sequence[Array | Node],
    others: Sequence[Array] = (),
) -> tuple[Formulas, DType]:
    """The body for `stage`, and its type. A first run of `formula` finds what it reads."""
    types = [x.dtype for x in (*images, *others)]

    def run(read: Callable[..., Value]) -> Sequence[Value]:
        def image(i: int) -> Tap:
            return lambda dy=0, dx=0, channel=None: read(i, dy, dx, channel)

        def other(i: int, x: Array) -> Tap | Value:
            return (lambda k: read(i, k)) if x.ndim else read(i)

        rest = (other(i, x) for i, x in enumerate(others, len(images)))
        result = formula(*map(image, range(len(images))), *rest)
        return [result] if isinstance(result, Value) else result

    found: dict[tuple[Any, ...], Value] = {}
    with lang.building("reads", None):
        results = run(lambda *at: found.setdefault(at, lang.parameter(types[at[0]])))
    places = tuple(found)

    def every(*inputs: Value) -> Sequence[Value]:
        given = dict(zip(places, inputs))
        return run(lambda *at: given[at])

    formulas = Formula.trace_several(every, [types[place[0]] for place in places])
    return Formulas(places, formulas), results[0].dtype

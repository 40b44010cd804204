"""Blocks: a depthwise layer and the convolutions around it run band by band, as one task each.

In mobile networks, what passes between these layers is several times larger than what enters and
leaves them. A band of it stays in the second-level cache.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby
from typing import Any, NamedTuple

from lanewise.core.shapes import Shape
from lanewise.core.window import Window
from lanewise.graph.contractions import Convolve
from lanewise.graph.nodes import Computed, Node, Step, in_order, replace_all, users_of
from lanewise.graph.stencils import Slide
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.choices import spelled
from lanewise.schedules.convolve import DIRECT, choose_algorithm
from lanewise.schedules.operands import View
from lanewise.schedules.plan import Mover, Plan
from lanewise.schedules.winograd import TILE_ROWS

# On Zen 5 this makes MobileNetV2 a quarter quicker at batch 8. At batch 1 it gains up to a tenth,
# mostly because the wide images no longer cross between cores.
_BAND_BYTES = 800 << 10
_SHORTEST_BAND = 4  # Rows. Shorter bands would compute too many twice.
_MOST_REDONE = 1.6  # A band's rows of the first layer, over those that are its own.

Layer = Convolve | Slide


class _Bands(NamedTuple):
    rows: int


@dataclass(eq=False, repr=False)
class Block(Computed):
    """Each layer is the only reader of the one before it. The last gives the result."""

    layers: Sequence[Layer]

    def hull(self, window: Window, shape: Shape) -> Window:
        return Window.covering(shape)

    def run(self, step: Step) -> None:
        known: dict[Node, Any] = dict(zip(self.operands, step.operands))
        banding = _Banding(self.layers, step, known)
        height, unit = banding.height(), banding.unit()
        # A layer may need memory of its own beside a band, and then shorter bands may still fit.
        heights = [ceil_div(height, n * unit) * unit for n in (1, 2) if height]
        if any(step.plan.repeat(banding.parts(rows)) for rows in heights):
            return
        for layer in self.layers:
            shape = step.sizes.of(layer.shape)
            out = step.out if layer is self.layers[-1] else step.plan.temporary(shape, layer.dtype)
            inputs = [known[x] for x in layer.inputs]
            layer.compute(step.plan, step.sizes, out, Window.covering(shape), inputs)
            known[layer] = out


class _Banding:
    """Cuts one run of a block into bands."""

    def __init__(self, layers: Sequence[Layer], step: Step, outside: dict[Node, Any]) -> None:
        self._layers, self._outside = layers, outside
        self._plan, self._sizes, self._out = step.plan, step.sizes, step.out
        self._tiles = {layer: self._tile_rows(layer) for layer in reversed(layers)}

    def _tile_rows(self, layer: Layer) -> int:
        """A band has whole tiles of Winograd's, as the image does, or bits would change."""
        if not isinstance(layer, Convolve):
            return 1
        given: list[Any] = [self._outside.get(x) for x in layer.operands]
        terms = layer.terms(self._plan, given)
        geometry, shape = self._sizes.of((layer.geometry, layer.shape))
        algorithm = choose_algorithm(self._plan, given[1], terms, geometry, shape)
        return 1 if algorithm is DIRECT else TILE_ROWS

    def height(self) -> int:
        """The result's rows in a band, or 0 if bands would not pay."""
        batch, rows = self._out.shape[:2]
        weights = [self._outside[x] for layer in self._layers for x in layer.operands[1:]]
        views = [x for x in weights if isinstance(x, View)]
        if self._plan.target.is_gpu or any(x.buffer.derived is None for x in views):
            return 0
        sizes = [
            math.prod(self._sizes.of(x.shape)[1:]) * x.dtype.itemsize for x in self._layers[:-1]
        ]
        threads = self._plan.threads
        rounds = ceil_div(ceil_div(sum(sizes), _BAND_BYTES) * batch, threads)
        height = ceil_div(rows, ceil_div(max(rounds, 1) * threads, batch))
        is_light = sum(x.nbytes for x in views) <= _BAND_BYTES
        # Bands that are short only so that each thread has one would redo too much of a layer.
        one, two = (len(self._rows(0, n)[1]) for n in (height, 2 * height))
        is_wasteful = threads > 2 and rounds <= 1 and one > _MOST_REDONE * (two - one)
        usual = _Bands(height if is_light and height >= _SHORTEST_BAND and not is_wasteful else 0)
        counts = (ceil_div(n * threads, batch) for n in (1, 2, 3, 4, 6, 8))
        others = map(_Bands, chain([0], (ceil_div(rows, n) for n in counts)))
        images = (self._sizes.of(x.shape) for x in (self._layers[0].operands[0], *self._layers))
        problem = f"bands of {self._out.dtype.name} {' to '.join(map(spelled, images))}"
        return self._plan.choose_split(problem, usual, others).rows

    def unit(self) -> int:
        """The least height at which each band starts at the same place in a tile."""
        unit = pace = 1
        for layer in reversed(self._layers):
            tile = self._tiles[layer]
            unit = math.lcm(unit, tile // math.gcd(tile, pace))
            pace *= layer.spans[0].stride if isinstance(layer, Slide) else layer.geometry.stride[0]
        return unit

    def _rows(self, first: int, end: int) -> list[range]:
        """For a band of the result, the rows that it needs of the image and of each layer."""
        rows = [range(first, end)]
        for layer in reversed(self._layers):
            tile = self._tiles[layer]
            rows[0] = range(rows[0].start // tile * tile, ceil_div(rows[0].stop, tile) * tile)
            rows.insert(0, layer.rows_read(self._sizes, rows[0]))
        return rows

    def parts(self, height: int) -> list[Any]:
        """Runs of bands that differ only in where they lie: those at the edges are their own."""
        batch, total = self._out.shape[:2]
        heights = [self._sizes.of(x.shape[1]) for x in (self._layers[0].operands[0], *self._layers)]
        bands = [self._rows(y, min(y + height, total)) for y in range(0, total, height)]

        def kind(rows: list[range]) -> Any:
            is_inside = all(x.start >= 0 and x.stop <= n for x, n in zip(rows, heights))
            return (is_inside and len(rows[-1]) == height) or rows

        parts = []
        for _, alike in groupby(bands, kind):
            rows, *later = alike
            paces = [b.start - a.start for a, b in zip(rows, later[0] if later else rows)]
            inside = [range(max(x.start, 0), min(x.stop, n)) for x, n in zip(rows, heights)]
            parts.append(((batch, 1 + len(later)), partial(self._band, inside, paces)))
        return parts

    def _band(self, rows: Sequence[range], paces: Sequence[int], plan: Plan, moving: Mover) -> None:
        def moved(x: Any, shape: Shape, pace: int) -> Any:
            if not isinstance(x, View) or (x.buffer.derived is not None and x.ndim == 1):
                return x
            x = x.broadcast(shape)
            return moving(x, [x.strides[0], x.strides[1] * pace])

        source = self._outside[self._layers[0].operands[0]]
        source = moved(source, source.shape, paces[0])
        for layer, own, pace in zip(self._layers, rows[1:], paces[1:]):
            shape = self._sizes.of(layer.shape)
            window = Window((0, 1), (own.start, own.stop), *Window.covering(shape[2:]))
            if layer is self._layers[-1]:
                out = moved(self._out, shape, pace).cropped(0, 0, 1).cropped(1, own.start, len(own))
            else:
                out = plan.temporary(window.shape, layer.dtype)
            extras = [moved(self._outside[x], shape, pace) for x in layer.extras]
            inputs = [source, *(self._outside[x] for x in layer.operands[1:]), *extras]
            layer.compute(plan, self._sizes, out, window, inputs)
            # The next layer crops to the same rows, so only those need to exist.
            source = out.restrided(shape, out.strides, -own.start * out.strides[1])


def blocked(outputs: Sequence[Node]) -> list[Node]:
    """Gather a fused graph's nodes into blocks, in place, and return its outputs."""
    order = in_order(outputs)
    users, taken, blocks = users_of(order), set[Node](), dict[Node, Node]()

    def feeds_only(node: Node, user: Node) -> bool:
        is_free = node not in outputs and node not in taken and not node.is_fixed
        return is_free and users[node] == [user] and user.operands[0] is node

    for node in order:
        if not _slides_over_images(node):
            continue
        before, after = node.operands[0], next(iter(users[node]), None)
        layers: list[Any] = [node]
        if _is_direct(before) and feeds_only(before, node):
            layers.insert(0, before)
        if _is_direct(after) and after is not None and feeds_only(node, after):
            layers.append(after)
        if len(layers) > 1:
            taken.update(layers)
            operands = tuple(dict.fromkeys(x for y in layers for x in y.inputs if x not in layers))
            blocks[layers[-1]] = Block(layers[-1].shape, layers[-1].dtype, operands, layers)
    return replace_all(blocks, order, outputs)


def _slides_over_images(node: Node) -> bool:
    if not isinstance(node, Slide) or node.fold.locates:
        return False
    return node.axis == 1 and len(node.spans) == 2 and len(node.shape) == 4


def _is_direct(node: Node | None) -> bool:
    return isinstance(node, Convolve) and node.geometry.groups == 1 and node.is_direct

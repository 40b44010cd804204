"""Gathers a pipeline's stages and operands at binding, adapts them to the target, and launches."""

from collections.abc import Hashable, Sequence
from typing import Any
from weakref import WeakValueDictionary

from lanewise.core.dtypes import DType, u8
from lanewise.core.shapes import Shape
from lanewise.lang import Formula
from lanewise.schedules import operands
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.map import copy, dense
from lanewise.schedules.operands import View
from lanewise.schedules.pipeline import rows, sampled, strips, tiles
from lanewise.schedules.pipeline.order import Order, ordered
from lanewise.schedules.pipeline.stages import (
    COLUMNS,
    MOST_MIXED,
    ROWS,
    Body,
    Formulas,
    Image,
    Operand,
    Read,
    Sampling,
    Source,
    Stage,
    Steps,
)
from lanewise.schedules.plan import Plan
from lanewise.schedules.work import estimate, task_count

_FARTHEST_STEP = 16  # Elements from pixel to pixel, of which a vector can still pick its own.
_BAND_PER_LEAD = 12  # A band computes its first rows' neighbours again, so it should be longer.
_MOST_INLINED = 150  # On a GPU, operations that may be repeated for each tap of a resampling.

_stages: WeakValueDictionary[Hashable, Stage] = WeakValueDictionary()


def _stage(*fields: Any) -> Stage:
    return _stages.setdefault(fields, Stage(*fields))


def _steps(view: View) -> Steps | None:
    """The strides in a row of NHWC images, if vectors can follow them."""
    width, channels = view.shape[2:]
    pixel, channel = view.strides[2] if width > 1 else channels, view.strides[3] * (channels > 1)
    if (pixel, channel) in (Steps.packed(channels), (0, 0)):
        return Steps(pixel, channel)
    if channels > MOST_MIXED or abs(pixel) > _FARTHEST_STEP or width == 1:
        return None
    return Steps(pixel, channel if abs(channel) <= 1 else None)


class Builder:
    """Images are NHWC views, all with the same number of images."""

    def __init__(self, plan: Plan, batch: int) -> None:
        self.plan, self.batch = plan, batch
        self._operands: list[Any] = []
        self._grids: list[Shape] = []
        self._samplings: dict[Stage, Sampling] = {}
        self._borders: dict[Source, Hashable] = {}
        self._stored: dict[Stage, Image] = {}

    def _grid(self, size: Shape) -> int:
        if size not in self._grids:
            self._grids.append(size)
        return self._grids.index(size)

    def _added(self, operand: Any) -> int:
        self._operands.append(operand)
        return len(self._operands) - 1

    def operand(self, x: operands.Operand) -> Operand:
        """A scalar, a table, or a list of numbers."""
        if isinstance(x, View) and x.ndim == 0:
            return Operand(self._added(x.restrided((1,), (0,))))
        return Operand(self._added(x), x.size if isinstance(x, View) else 0)

    def image(self, view: View) -> Image:
        if (steps := _steps(view)) is None:
            view = view if self.plan.target.is_gpu else dense(self.plan, view, view.shape)
            steps = Steps.packed(view.shape[3])
        # Strides of axes of one element would only make more kinds of kernel.
        view = view.restrided(
            view.shape, (*view.strides[:3], view.strides[3] * (view.shape[3] > 1))
        )
        return Image(
            self._added(view), view.dtype, self._grid(view.shape[1:3]), view.shape[3], steps
        )

    def stage(
        self,
        body: Body,
        sources: Sequence[Source],
        reads: Sequence[Read],
        shape: Shape,
        dtype: DType,
        mixes: bool,
        paces: tuple[Hashable, Hashable],
        sampling: Sampling | None,
    ) -> Stage:
        """`shape` is (H, W, C). `paces` are its own, and a new one for a source that it outruns."""
        sources, reads = list(sources), list(reads)
        if sampling is not None:
            sources.append(Operand(self._added(0)))  # Its tables depend on what it ends up reading.
            reads.append(Read())

        def made() -> Stage:
            fields = dtype, self._grid(shape[:2]), shape[2], mixes, paces[0]
            return _stage(body, tuple(sources), tuple(reads), *fields)

        stage, is_gpu = made(), self.plan.target.is_gpu
        is_too_large = is_gpu and self._is_too_large([stage])
        for i, (x, read) in enumerate(zip(sources, reads)):
            if is_gpu and isinstance(x, Stage):
                is_paced = read.keeps_pace(ROWS) and read.keeps_pace(COLUMNS)
                if is_too_large or (not is_paced and _inlined_cost(x) > _MOST_INLINED):
                    sources[i] = self._in_memory(x)
            elif not is_gpu and not isinstance(x, Operand) and self._needs_ring(stage, x, read):
                pace = paces[0] if read.keeps_pace(ROWS) else (paces[1], i)
                sources[i] = _copied(x, pace, mark=stage.border(read))
        stage = made()
        if sampling is not None:
            self._samplings[stage] = sampling
            self._operands[stage.tables] = self._tables(stage, sampling)
        return stage

    def _tables(self, stage: Stage, sampling: Sampling) -> sampled.Tables:
        if stage.is_sampled(ROWS) or not sampled.spans_pixels(self.plan.target, stage.channels):
            return sampled.by_pixel(self.plan, sampling)
        source, _ = next(stage.images())
        return sampled.by_element(self.plan, sampling, source, self._grids[source.grid][1])

    def _needs_ring(self, stage: Stage, source: Image | Stage, read: Read) -> bool:
        """Whether to copy a source. A ring has room for one border, and an image for none."""
        has_border = read.leaves(COLUMNS) or read.border == "constant"
        if isinstance(source, Stage):
            border = stage.border(read)
            return has_border and self._borders.setdefault(source, border) != border
        is_packed = source.steps == Steps.packed(source.channels)
        reaches = [read.along(axis) for axis in (ROWS, COLUMNS)]
        is_one_tap = all(x is not None and x.low == x.high for x in reaches)
        is_plain = read.is_pointwise or (is_one_tap and source.steps.pixel != 0)
        return has_border or not (is_packed or is_plain)

    def _is_too_large(self, outputs: Sequence[Stage]) -> bool:
        return tiles.local_bytes(ordered(tuple(outputs)), self.plan.target) > tiles.LOCAL_BYTES

    def _in_memory(self, stage: Stage) -> Image:
        if stage not in self._stored:
            size = self._grids[stage.grid]
            view = self.plan.temporary((self.batch, *size, stage.channels), stage.dtype)
            self.run([stage], [view], range(size[0]))
            self._stored[stage] = self.image(view)
        return self._stored[stage]

    def run(self, outputs: Sequence[Stage], outs: Sequence[View], wanted: range) -> None:
        """Compute the `wanted` rows of some stages of one grid. `outs` have just those rows."""
        if not self.plan.target.is_gpu:
            self._run_rows(outputs, outs, wanted)
            return
        is_uneven = len({max(x.channels, MOST_MIXED) for x in outputs}) > 1
        if len(outputs) > 1 and (is_uneven or self._is_too_large(outputs)):
            for stage, out in zip(outputs, outs):
                self.run([stage], [out], wanted)
            return
        order = ordered(tuple(outputs))
        counts = list(
            map(
                ceil_div, outs[0].shape[1:], tiles.tile_shape(self.plan.target, outputs[0].channels)
            )
        )
        self.plan.launch(
            tiles.by_tiles,
            order,
            tasks=self.batch * counts[0] * counts[1] * counts[2],
            ns=0,
            outs=[x.cropped(1, -wanted.start, 0) for x in outs],
            operands=self._operands,
            extents=self._grids,
            rows=(wanted.start, wanted.stop),
            counts=counts,
        )

    def _run_rows(self, outputs: Sequence[Stage], outs: Sequence[View], wanted: range) -> None:
        plan, widths = self.plan, [width for _, width in self._grids]
        stages: list[Stage] = []
        steps = []
        for stage, out in zip(outputs, outs):
            in_planes = out.strides[2] == 1 < out.shape[2] and 1 < stage.channels <= MOST_MIXED
            if (in_planes and not stage.mixes) or stage in stages:
                stage = _copied(stage, stage.pace, mixes=in_planes, mark=len(stages))
            stages.append(stage)
            steps.append(Steps(1, None) if in_planes else stage.steps)
        order = ordered(tuple(stages))
        if any(order.readers[x] for x in stages):  # Equal work has become one stage.
            stages = [_copied(x, x.pace, x.mixes, i) for i, x in enumerate(stages)]
            order = ordered(tuple(stages))
        targets = []
        for stage, out, step in zip(stages, outs, steps):
            pixels = strips.fewest_pixels(order.loop[stage], plan.target)
            is_ready = out.shape[2] >= pixels and (step.channel is None or _steps(out) == step)
            targets.append(out if is_ready else self._roomy(out, step, pixels * stage.channels))
        samplings = {x: self._samplings[x] for x in order.stages if x in self._samplings}
        tables = {x: self._operands[x.tables] for x in samplings}
        given = self._with_room(order, tables)
        cut = strips.cut(order, plan.target, widths, samplings)
        nbytes = cut.nbytes + strips.overrun(order, plan.target, tables)

        ns = estimate(0, [*outs, *(x for x in given if isinstance(x, View))])
        for stage in order.stages:
            height, width = self._grids[stage.grid]
            size = self.batch * height * width * stage.channels * stage.dtype.itemsize
            ns += estimate(size, [], stage.body.operations) / 4
        parts = self.batch * len(cut.columns)
        shortest = _BAND_PER_LEAD * (1 + max(x.lead for x in order.loops))
        shortest += max((x.taps for x in samplings.values()), default=0)
        bands = min(ceil_div(task_count(ns), parts), ceil_div(len(wanted), shortest))
        height = ceil_div(len(wanted), bands + (bands > 1 and bands * parts % 2))
        bands = ceil_div(len(wanted), height)
        arena = plan.temporary((bands * parts * nbytes * (nbytes > rows.STACK_BYTES),), u8)
        plan.launch(
            rows.by_rows,
            order,
            tuple(steps),
            tasks=bands * parts,
            ns=ns,
            outs=[_with_steps(x.cropped(1, -wanted.start, 0), s) for x, s in zip(targets, steps)],
            operands=given,
            extents=self._grids,
            columns=plan.constant(cut.columns),
            rings=cut.rings,
            scratch=(arena, nbytes),
            bands=(wanted.start, wanted.stop, height, bands),
            strips=len(cut.columns),
        )
        for target, out in zip(targets, outs):
            copy(plan, out, target)

    def _with_room(self, order: Order, tables: dict[Stage, sampled.Tables]) -> list[Any]:
        """The operands, with a copy of each image whose rows are too short for a vector."""
        given, target, needs = list(self._operands), self.plan.target, dict[Image, int]()
        for stage in order.stages:
            pixels = strips.fewest_pixels(order.loop[stage], target)
            for source, read in stage.images():
                if not isinstance(source, Image) or source.steps.pixel == 0:
                    continue
                if read.columns is not None:
                    need = read.columns.centre(pixels - 1) + read.columns.high + 1
                else:
                    elements = tables[stage].pieces * sampled.piece_for(target, source.dtype)
                    need = tables[stage].taps + ceil_div(elements, source.channels)
                needs[source] = max(needs.get(source, 0), need)
        for source, need in needs.items():
            if (view := given[source.position]).shape[2] < need:
                given[source.position] = self._roomy(
                    view,
                    source.steps,
                    need * _FARTHEST_STEP * max(source.channels // _FARTHEST_STEP + 1, 1),
                )
                copy(self.plan, given[source.position], view)
        return given

    def _roomy(self, like: View, steps: Steps, spare: int) -> View:
        """Scratch memory with the shape of `like`, and `spare` elements on both sides of a row."""
        batch, height, width, channels = like.shape
        planes = channels if steps.channel is None else 1
        pitch = max(abs(steps.pixel), channels) * width + 2 * (spare + channels)
        memory = self.plan.temporary((batch, height, planes, pitch), like.dtype)
        channel = pitch if steps.channel is None else steps.channel
        start = spare + channels + max(-steps.pixel, 0) * width
        return memory.restrided(like.shape, (*memory.strides[:2], steps.pixel, channel), start)


def _with_steps(view: View, steps: Steps) -> View:
    return view if steps.channel is None else view.restrided(view.shape, (*view.strides[:3], 1))


def _copied(
    source: Image | Stage, pace: Hashable, mixes: bool = False, mark: Hashable = None
) -> Stage:
    """A stage that repeats `source`. Those with another `mark` are other stages."""
    body = Formulas.pointwise(Formula.identity(source.dtype))
    fields = body, (source,), (Read(),), source.dtype, source.grid, source.channels, mixes, pace
    return _stages.setdefault((fields, mark), Stage(*fields))


def _inlined_cost(stage: Stage) -> int:
    """The operations in computing one element with no help from its neighbours."""
    cost = stage.body.operations
    for source, read in stage.images():
        if isinstance(source, Stage):
            rows, columns = (
                2 if x is None else x.high + 1 - x.low for x in (read.rows, read.columns)
            )
            cost += rows * columns * _inlined_cost(source)
    return cost

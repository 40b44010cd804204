"""Gathers a pipeline's stages and operands at binding, adapts them to the target, and launches."""

from collections.abc import Hashable, Sequence
from typing import Any

from lanewise.core.dtypes import DType
from lanewise.core.shapes import Shape
from lanewise.schedules.map import dense
from lanewise.schedules.operands import Scalar, View
from lanewise.schedules.pipeline import bands, blocks, sampled, tiles
from lanewise.schedules.pipeline.order import ordered
from lanewise.schedules.pipeline.stages import (
    COLUMNS,
    MOST_MIXED,
    ROWS,
    Body,
    Image,
    Operand,
    Read,
    Sampling,
    Source,
    Stage,
    Steps,
    copied,
    steps_of,
    unique_stage,
)
from lanewise.schedules.plan import Plan

_MOST_INLINED = 150  # On a GPU, operations that may be repeated for each tap of a resampling.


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

    def operand(self, x: View | Scalar) -> Operand:
        """A scalar, a table, or a list of numbers."""
        if isinstance(x, View) and x.ndim == 0:
            return Operand(self._added(x.restrided((1,), (0,))))
        return Operand(self._added(x), x.size if isinstance(x, View) else 0)

    def image(self, view: View) -> Image:
        if (steps := steps_of(view)) is None:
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
            return unique_stage(body, tuple(sources), tuple(reads), *fields)

        stage, is_gpu = made(), self.plan.target.is_gpu
        is_too_large = is_gpu and self._is_too_large([stage])
        for i, (x, read) in enumerate(zip(sources, reads)):
            if is_gpu and isinstance(x, Stage):
                is_paced = read.keeps_pace(ROWS) and read.keeps_pace(COLUMNS)
                if is_too_large or (not is_paced and _inlined_cost(x) > _MOST_INLINED):
                    sources[i] = self._in_memory(x)
            elif not is_gpu and not isinstance(x, Operand) and self._needs_ring(stage, x, read):
                pace = paces[0] if read.keeps_pace(ROWS) else (paces[1], i)
                sources[i] = copied(x, pace, mark=stage.border(read))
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
        return not tiles.fits(ordered(tuple(outputs)), self.plan.target)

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
            bands.launch(
                self.plan, outputs, outs, wanted, self._operands, self._grids, self._samplings
            )
            return
        is_uneven = len({max(x.channels, MOST_MIXED) for x in outputs}) > 1
        if len(outputs) > 1 and (is_uneven or self._is_too_large(outputs)):
            for stage, out in zip(outputs, outs):
                self.run([stage], [out], wanted)
            return
        outs = [x.cropped(1, -wanted.start, len(wanted)) for x in outs]
        work = self.plan, ordered(tuple(outputs)), outs, self._operands, self._grids
        if rest := blocks.launch(*work, [(wanted.start, wanted.stop), (0, outs[0].shape[2])]):
            tiles.launch(*work, rest)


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

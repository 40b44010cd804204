"""The three launches of a layer: patches to points, their products, and those to pixels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from lanewise.core.dtypes import f32
from lanewise.lang import Formula
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.operands import Operand, View
from lanewise.schedules.plan import Mover, Plan
from lanewise.schedules.winograd import kernels
from lanewise.schedules.winograd.kernels import Form, Layer
from lanewise.schedules.work import PRODUCTS_PER_NS, estimate, task_count


@dataclass(frozen=True)
class Stages:
    """Adds the launches of a layer. Each does a job: its first tile and column, and how many."""

    form: Form
    layer: Layer
    given: Layer
    """The layer as it came, by which a tile that is not finite is computed again."""
    out: View
    epilogue: Formula
    extras: Sequence[Operand]

    @property
    def grid(self) -> tuple[int, int, int]:
        """Images, and the rows and columns of tiles in each."""
        (images, height, width, _), (down, across, _) = self.out.shape, self.form
        return images, ceil_div(height, down.outputs), ceil_div(width, across.outputs)

    def inside(self, moving: Mover) -> "Stages":
        """The same, for use in the body of `Plan.repeat`."""

        def fixed(x: Any) -> Any:
            return moving(x, (0, 0)) if isinstance(x, View) else x

        layer, given = (Layer(*map(fixed, x)) for x in (self.layer, self.given))
        extras = list(map(fixed, self.extras))
        return replace(self, layer=layer, given=given, out=fixed(self.out), extras=extras)

    def wide(self, plan: Plan, tiles: int, channels: int, block: int) -> View:
        shape = max(ceil_div(channels, block), 1), tiles, self.form.points, block
        return plan.temporary(shape, f32)

    def patches(self, plan: Plan, job: View, wide: View) -> None:
        tasks, share, ns = _shared(plan, wide)
        passed = {"layer": self.layer, "grid": self.grid, "wide": wide, "job": job, "share": share}
        plan.launch(kernels.transform_patches, self.form, tasks=tasks, ns=ns, **passed)

    def multiply(self, plan: Plan, job: View, patches: View, products: View) -> None:
        channels = self.layer.size[-1]
        plan.launch(
            kernels.multiply,
            self.form,
            tasks=1,
            ns=products.size * channels / PRODUCTS_PER_NS,
            panels=self.layer.panels,
            channels=channels,
            patches=patches,
            products=products,
            job=job,
        )

    def finish(self, plan: Plan, job: View, wide: View) -> None:
        tasks, share, ns = _shared(plan, wide)
        passed = {"layer": self.given, "grid": self.grid, "wide": wide, "job": job, "share": share}
        passed |= {"out": self.out, "extras": self.extras, "size": self.out.shape[1:3]}
        kernel = kernels.transform_products
        plan.launch(kernel, self.form, self.epilogue, tasks=tasks, ns=ns, **passed)


def _shared(plan: Plan, wide: View) -> tuple[int, int, float]:
    """The tasks of a transform, the tiles of each, and their time."""
    ns, tiles = estimate(wide.size, [wide, wide], 8), wide.shape[1]
    share = 1 if plan.target.is_gpu else max(ceil_div(tiles, task_count(ns)), 1)
    return ceil_div(tiles, share), share, ns

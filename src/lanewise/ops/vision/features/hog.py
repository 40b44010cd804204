"""Histograms of oriented gradients (HOG)."""

from functools import cache
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import f32
from lanewise.core.errors import as_integer, invalid, require_choice
from lanewise.core.shapes import Shape
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import (
    custom,
    elementwise,
    indexed,
    literal,
    permuted,
    reshaped,
    windows,
)
from lanewise.lang import Formula, Value
from lanewise.ops.checks import as_flag, as_real, as_sizes
from lanewise.ops.vision import polar
from lanewise.ops.vision.filters.gradients import derivative
from lanewise.ops.vision.images import WHITE, extents, require_image
from lanewise.ops.vision.pixels import magnitude, phase
from lanewise.ops.vision.windows import Window
from lanewise.schedules.vision.hog import block_norms, cell_histograms, strongest

_MOST_BINS = 180


@operator(acl="HOGGradient", types="uint8, uint16, float32")
def hog_gradient(
    image: Array, *, signed: bool = False, border: str = "replicate", value: Any = None
) -> tuple[Array, Array]:
    """Return the `magnitude` and the `phase` of each pixel's `derivative`.

    Each pixel takes the channel with the longest gradient, so the results have one channel.

    >>> magnitudes, phases = lw.hog_gradient(np.uint8([[0, 3], [4, 7]]))
    >>> magnitudes.tolist(), phases.tolist()
    ([[5, 5], [5, 5]], [[53, 53], [53, 53]])
    """
    dx, dy = _plane_gradients(image, border, value)
    images, channels, height, width = dx.shape
    planes = [indexed(x, (slice(None), c)) for x in (dx, dy) for c in range(channels)]
    shape = (images, height, width, 1) if image.ndim == 4 else (height, width)

    def chosen(axis: int) -> Array:
        def part(*values: Value) -> Value:
            return strongest(values[: len(values) // 2], values[len(values) // 2 :])[axis]

        return reshaped(elementwise(part, *planes), shape)

    gradient = chosen(0), chosen(1)
    return magnitude(*gradient), phase(*gradient, signed=signed)


@operator(acl="HOGDescriptor", types="uint8, uint16, float32")
def hog(
    image: Array,
    *,
    cell: Any = 8,
    block: Any = 16,
    block_stride: Any = 8,
    bins: int = 9,
    norm: str = "l2_hys",
    clip: float = 0.2,
    signed: bool = False,
    border: str = "replicate",
    value: Any = None,
    rounded: bool = False,
) -> Array:
    """Return the float32 descriptor (blocks_y, blocks_x, n) of an image, or of each of a batch.

    Sizes are in pixels, each one number or (rows, columns), and all multiples of `cell`. Only whole
    blocks count. The n values of one are its cells' histograms, in raster order.

    A pixel's gradient is that of `hog_gradient`, with white as 255, and whole numbers only with
    ACL's `rounded`. Its magnitude is shared linearly between the two nearest of `bins` that cover
    half a turn, or a whole one if `signed`. Bin k has its centre at k - 1/2 bins' widths.

    A block v is divided by sqrt(S) + 0.1 n, where S is sum(v) for the `norm` "l1", and sum(v * v)
    for "l2". "l2_hys" then limits the latter to `clip`, and divides by sqrt(S) + 0.001.

    >>> ramp = np.arange(0, 160, 10, dtype=np.uint8) * np.ones((8, 1), np.uint8)
    >>> (lw.hog(ramp, block=8, bins=4) * 100).round().tolist()
    [[[70.0, 70.0, 0.0, 0.0], [70.0, 70.0, 0.0, 0.0]]]
    """
    describer = Describer(image, border, value, rounded)
    blocks = describer.blocks(cell, block, block_stride, bins, norm, clip, signed)
    return blocks if image.ndim == 4 else reshaped(blocks, blocks.shape[1:])


def _plane_gradients(image: Array, border: str, value: Any) -> list[Array]:
    """dx and dy as (images, channels, height, width), so that a vector holds one channel."""
    require_image("image", image, tuple(WHITE))
    Window.on(image, (3, 3), border, value)  # So that an error names the shape that was given.
    images, height, width, channels = extents(image)
    if channels == 0:
        raise invalid("image", f"has shape {image.shape}", "at least one channel")
    planes = permuted(reshaped(image, (images, height, width, channels)), (0, 3, 1, 2))
    batch = reshaped(planes, (images * channels, height, width, 1))
    gradients = derivative(batch, border=border, value=value)
    return [reshaped(x, (images, channels, *x.shape[1:3])) for x in gradients]


class Describer:
    """Makes descriptors of one image. They share its gradients, and each stage that is equal."""

    def __init__(self, image: Array, border: str, value: Any, rounded: bool) -> None:
        self._gradients = _plane_gradients(image, border, value)
        self._gain, self._rounded = 255 / WHITE[image.dtype], as_flag("rounded", rounded)
        self._cells, self._blocks = cache(self._new_cells), cache(self._new_blocks)

    def blocks(
        self, cell: Any, block: Any, stride: Any, bins: int, norm: str, clip: float, signed: bool
    ) -> Array:
        """The descriptors of the batch, for the arguments of `hog`."""
        cell = as_sizes("cell", cell, 2)
        require_choice("norm", norm, ("l1", "l2", "l2_hys"))
        if as_integer("bins", bins, 1) > _MOST_BINS:
            raise invalid("bins", f"is {bins}", f"at most {_MOST_BINS}")
        if not as_real("clip", clip) > 0:
            raise invalid("clip", f"is {clip!r}", "a positive number")
        sides, steps = _in_cells("block", block, cell), _in_cells("block_stride", stride, cell)
        histogram = cell, int(bins), as_flag("signed", signed)
        return self._blocks(histogram, sides, steps, norm, float(clip))

    def _new_cells(self, cell: Shape, bins: int, signed: bool) -> Array:
        def vote(dx: Value, dy: Value) -> Value:
            length = polar.l2_norm(lang.convert(dx, f32), lang.convert(dy, f32)) * self._gain
            return lang.rint(length) if self._rounded else length

        def place(dx: Value, dy: Value) -> Value:
            if not self._rounded:
                return polar.angle(dx, dy, bins if signed else 2 * bins, signed) + 0.5
            steps = lang.convert(polar.phase_byte(dx, dy, signed), f32)
            # ACL takes the last of its 256 steps for a whole turn.
            return steps * (bins / (255 if signed else 180)) + 0.5

        dx = self._gradients[0]
        formulas = [Formula.trace(body, [dx.dtype] * 2) for body in (vote, place)]
        shape = dx.shape[0], dx.shape[2] // cell[0], dx.shape[3] // cell[1], bins
        return custom(cell_histograms, self._gradients, [(shape, f32)], cell, *formulas)[0]

    def _new_blocks(
        self, histogram: tuple[Shape, int, bool], sides: Shape, steps: Shape, norm: str, clip: float
    ) -> Array:
        cells = self._cells(*histogram)
        images, height, width, bins = cells.shape
        rows, columns = (
            max((n - side) // step + 1, 0) for n, side, step in zip((height, width), sides, steps)
        )
        bands = windows(
            reshaped(cells, (images, height, width * bins)), 1, rows, steps[0], sides[0]
        )
        blocks = windows(bands, 2, columns, steps[1] * bins, sides[1] * bins)
        shape = images, rows, columns, sides[0] * sides[1] * bins
        return custom(block_norms, [blocks, literal(clip, f32)], [(shape, f32)], norm)[0]


def _in_cells(argument: str, size: Any, cell: Shape) -> Shape:
    pixels = as_sizes(argument, size, 2)
    if any(n % unit for n, unit in zip(pixels, cell)):
        raise invalid(argument, f"is {size!r}", f"a multiple of `cell`, which is {cell}")
    return tuple(n // unit for n, unit in zip(pixels, cell))

"""Conversion between colour formats."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from lanewise.core.errors import require_choice
from lanewise.graph.array import Array
from lanewise.graph.operator import Operator, operator
from lanewise.graph.stages import Tap, stage
from lanewise.lang import Value
from lanewise.ops.vision import color_formats as formats
from lanewise.ops.vision.color_formats import Picture, Plane
from lanewise.ops.vision.color_matrices import RANGES, STANDARDS, Affine, evaluate, matrix, white
from lanewise.ops.vision.images import ROUNDINGS

TYPES = "uint8, uint16, float32"


class _OnPlanes(Operator):
    """Its `image` is a tuple of planes, or one array, which counts as a tuple of one."""

    def _simple(self, name: str, item: Any) -> Any:
        if name == "image" and not isinstance(item, tuple | list):
            return (item,)
        return super()._simple(name, item)


def _computed(plane: Plane, picture: Picture, rows: dict[str, Affine], rounding: str) -> Array:
    """One plane as one stage, which reads each of the picture's components where it lies."""
    letters = list(dict.fromkeys(c for letter in plane.cell for c in rows[letter].weights))
    sources = [picture.components[c] for c in letters]

    def formula(*taps: Tap) -> list[Value]:
        def element(i: int) -> Value:
            samples: dict[str, Sequence[Value]] = {}
            for letter, x, tap in zip(letters, sources, taps):
                places = dict.fromkeys((r // x.rows, c // x.columns) for r, c in plane.pixels(i))
                samples[letter] = [tap(*place, x.channel) for place in places]
            return evaluate(rows[plane.cell[i]], samples, picture.dtype, rounding)

        return [element(i) for i in range(len(plane.cell))]

    steps = [(Fraction(plane.rows, x.rows), Fraction(plane.columns, x.columns)) for x in sources]
    shape = picture.size.shape(len(plane.cell), plane.rows, plane.columns)
    cells = stage(formula, [x.image for x in sources], shape, steps=steps)
    return formats.with_shape(cells, picture.size.stored(plane))


@operator(acl="ColorConvert", types=TYPES, kind=_OnPlanes)
def convert_color(
    image: Sequence[Array],
    source: str,
    target: str,
    *,
    standard: str = "bt709",
    range: str = "full",
    rounding: str = "nearest",
    planes: bool = False,
) -> Array | tuple[Array, ...]:
    """Convert an image from the format `source` to `target`.

    >>> lw.convert_color(np.uint8([[50, 100], [150, 200], [128, 138]]), "nv12", "rgb")[0]
    array([[ 66,  45,  50],
           [116,  95, 100]], dtype=uint8)
    """
    given, wanted = formats.as_format("source", source), formats.as_format("target", target)
    require_choice("standard", standard, STANDARDS)
    require_choice("range", range, RANGES)
    require_choice("rounding", rounding, ROUNDINGS)
    picture = formats.read(image, given)
    picture.size.require_whole_blocks("image", wanted)
    rows = matrix(picture.model, picture.dtype, standard, range)
    opaque = Affine({}, Fraction(white(picture.dtype)))
    rows["a"] = Affine.of("a") if "a" in picture.components else opaque
    results = tuple(_computed(plane, picture, rows, rounding) for plane in wanted.planes)
    return results if planes else formats.stacked(results, picture.size)

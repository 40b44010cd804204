"""Where each colour format keeps its components, and the way between its planes and its arrays."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from lanewise.core.dtypes import DType, f32, u8, u16
from lanewise.core.errors import invalid, require_choice
from lanewise.core.shapes import Shape
from lanewise.graph.array import Array
from lanewise.graph.primitives import concatenated, indexed, reshaped
from lanewise.ops.vision.images import extents, require_image

COLOR_TYPES = (u8, u16, f32)


class Plane(NamedTuple):
    """An image with one cell for each block of `rows` by `columns` pixels."""

    cell: str
    """A letter for the component in each element. One that comes twice is for each pixel."""
    rows: int = 1
    columns: int = 1

    def span(self, letter: str) -> int:
        """The number of columns that share an element of a component."""
        return self.columns // self.cell.count(letter)

    def columns_of(self, element: int) -> range:
        """Those of a block for which an element of its cell stands."""
        letter = self.cell[element]
        first = self.cell[:element].count(letter)
        return range(first, first + self.span(letter))

    @property
    def cell_width(self) -> int:
        """The columns that a cell takes in the caller's array: YUYV is (H, W, 2)."""
        return max(map(self.cell.count, self.cell))


class Format(NamedTuple):
    name: str
    model: str
    """The letters of its components, in their usual order and without alpha. Grey is "l"."""
    planes: tuple[Plane, ...]

    @property
    def components(self) -> str:
        """The letters in the order that channels are numbered in."""
        return self.planes[0].cell if self.model == "rgb" else self.model

    def plane_of(self, letter: str) -> Plane:
        """The plane that a component would be by itself."""
        plane = next(x for x in self.planes if letter in x.cell)
        return Plane(letter, plane.rows, plane.span(letter))

    @property
    def block(self) -> tuple[int, int]:
        """The rows and columns of pixels that share their chroma."""
        return self.planes[-1].rows, self.planes[-1].columns

    def __str__(self) -> str:
        return repr(self.name)


_ALL = [
    *(Format(name, "rgb", (Plane(name),)) for name in ("rgb", "bgr", "rgba", "bgra")),
    Format("gray", "l", (Plane("l"),)),
    Format("hsv", "hsv", (Plane("hsv"),)),
    Format("yuv", "yuv", (Plane("yuv"),)),
    Format("yuv444", "yuv", (Plane("y"), Plane("u"), Plane("v"))),
    Format("nv12", "yuv", (Plane("y"), Plane("uv", 2, 2))),
    Format("nv21", "yuv", (Plane("y"), Plane("vu", 2, 2))),
    Format("iyuv", "yuv", (Plane("y"), Plane("u", 2, 2), Plane("v", 2, 2))),
    *(Format(name, "yuv", (Plane(name, 1, 2),)) for name in ("yuyv", "uyvy")),
]
FORMATS = {x.name: x for x in _ALL}
FORMATS |= {"grey": FORMATS["gray"], "i420": FORMATS["iyuv"]}


def as_format(argument: str, name: Any) -> Format:
    require_choice(argument, name, FORMATS)
    return FORMATS[name]


class Size(NamedTuple):
    """That of a picture in pixels. `batch` is (N,) or empty."""

    batch: Shape
    height: int
    width: int

    @staticmethod
    def of(image: Array) -> "Size":
        return Size(image.shape[: image.ndim == 4], *extents(image)[1:3])

    def shape(self, channels: int, rows: int = 1, columns: int = 1) -> Shape:
        """That of an image with a pixel for each block. One channel has an axis only in a batch."""
        last = (channels,) if channels > 1 or self.batch else ()
        return (*self.batch, self.height // rows, self.width // columns, *last)

    def stored(self, plane: Plane) -> Shape:
        """The shape of a plane as the caller holds it."""
        wide = plane.cell_width
        return self.shape(len(plane.cell) // wide, plane.rows, plane.columns // wide)

    def require_whole_blocks(self, argument: str, format: Format) -> None:
        rows, columns = format.block
        if self.height % rows != 0 or self.width % columns != 0:
            expected = f"an even {'height and ' * (rows > 1)}width, for {format}"
            raise invalid(argument, f"has {self.height} rows of {self.width} pixels", expected)


class Component(NamedTuple):
    """One channel of an image, which has a pixel for each block of `rows` by `columns`."""

    image: Array
    channel: int
    rows: int = 1
    columns: int = 1


class Picture(NamedTuple):
    """The components of a colour image by their letters, wherever they lie."""

    size: Size
    model: str
    components: dict[str, Component]

    @property
    def dtype(self) -> DType:
        return self.components[self.model[0]].image.dtype


def with_shape(x: Array, shape: Shape) -> Array:
    return x if x.shape == shape else reshaped(x, shape)


def require_planes(argument: str, planes: Sequence[Array], shapes: Sequence[Shape]) -> None:
    """Check that `planes` have one type, and `shapes` but for an axis of one channel."""
    for i, (x, shape) in enumerate(zip(planes, shapes)):
        name = f"{argument}[{i}]" if len(planes) > 1 else argument
        require_image(name, x, (planes[0].dtype,))
        if x.shape not in (shape, (*shape, 1)[:3]):
            raise invalid(name, f"has shape {x.shape}", str(shape))


def read(arrays: Sequence[Array], format: Format) -> Picture:
    """The picture in one array, or in one for each plane. Nothing is copied."""
    if len(arrays) not in (1, len(format.planes)):
        expected = "one array" + f" or {len(format.planes)} planes" * (len(format.planes) > 1)
        raise invalid("image", f"has {len(arrays)} planes", f"{expected}, for {format}")
    require_image("image", arrays[0], COLOR_TYPES)
    if len(arrays) < len(format.planes):
        arrays = _unstacked(arrays[0], format)
    size = Size.of(arrays[0])
    size.require_whole_blocks("image", format)
    require_planes("image", arrays, [size.stored(plane) for plane in format.planes])
    components = {}
    for x, plane in zip(arrays, format.planes):
        for letter in plane.cell:
            block = plane.rows, plane.span(letter)
            cells = with_shape(x, size.shape(len(plane.cell) // plane.cell.count(letter), *block))
            components[letter] = Component(cells, plane.cell.index(letter), *block)
    return Picture(size, format.model, components)


def gathered(channels: Sequence[Array], format: Format) -> Picture:
    """The picture that has an array for each of its components."""
    if len(channels) != len(format.components):
        expected = f"{len(format.components)}, for {format}"
        raise invalid("channels", f"has {len(channels)} arrays", expected)
    require_image("channels[0]", channels[0], COLOR_TYPES)
    size, planes = Size.of(channels[0]), list(map(format.plane_of, format.components))
    size.require_whole_blocks("channels[0]", format)
    require_planes("channels", channels, list(map(size.stored, planes)))
    components = {p.cell: Component(x, 0, p.rows, p.columns) for x, p in zip(channels, planes)}
    return Picture(size, format.model, components)


def _unstacked(frame: Array, format: Format) -> list[Array]:
    """The planes that follow each other in a frame: 3 rows for each 1 of pixels, or each 2."""
    batch, rows, width = Size.of(frame)
    if rows % 3 != 0 or extents(frame)[3] != 1:
        expected = f"({'3 * H' if format.block == (1, 1) else 'H * 3 / 2'}, W) or a tuple of planes"
        raise invalid("image", f"has shape {frame.shape}", f"{expected}, for {format}")
    size = Size(batch, rows // 3 * format.block[0], width)
    size.require_whole_blocks("image", format)

    def part(x: Array, first: int, end: int) -> Array:
        return indexed(x, (*[slice(None)] * len(batch), slice(first, end)))

    luma, chroma = part(frame, 0, size.height), part(frame, size.height, rows)
    cell, *block = format.planes[1]
    tall = size._replace(height=size.height * (len(format.planes) - 1))
    chroma, height = with_shape(chroma, tall.shape(len(cell), *block)), size.height // block[0]
    if len(format.planes) == 2:
        return [luma, chroma]
    return [luma, part(chroma, 0, height), part(chroma, height, 2 * height)]


def stacked(planes: Sequence[Array], format: Format, size: Size) -> Array:
    """The planes one after the other, in rows as long as the first one's."""
    luma, *chroma = planes
    if not chroma:
        return luma
    axis, rest = len(size.batch), size._replace(height=size.height * 2 // math.prod(format.block))
    whole = concatenated(chroma, axis) if len(chroma) > 1 else chroma[0]
    return concatenated([luma, with_shape(whole, rest.shape(1))], axis)

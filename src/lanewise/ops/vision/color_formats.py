"""Where each colour format keeps its components, and the way between its planes and its arrays."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from lanewise.core.dtypes import f32, u8, u16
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

    def pixels(self, element: int) -> list[tuple[int, int]]:
        """Those of a block for which an element stands."""
        if self.cell.count(self.cell[element]) > 1:
            return [(0, self.cell[:element].count(self.cell[element]))]
        return [(y, x) for y in range(self.rows) for x in range(self.columns)]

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
        return self.model + "a" * ("a" in self.planes[0].cell)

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
        """That of an image with a pixel for each block. Only a batch has an axis for one channel."""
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
    def dtype(self) -> Any:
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
    for x, (cell, rows, columns) in zip(arrays, format.planes):
        for letter in dict.fromkeys(cell):
            count = cell.count(letter)
            shape = size.shape(len(cell) // count, rows, columns // count)
            components[letter] = Component(
                with_shape(x, shape), cell.index(letter), rows, columns // count
            )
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


def stacked(planes: Sequence[Array], size: Size) -> Array:
    """The planes one after the other, in rows as long as the first one's."""
    luma, *chroma = planes
    if not chroma:
        return luma
    axis, is_halved = len(size.batch), chroma[0].shape != luma.shape or len(chroma) == 1
    rest = size._replace(height=size.height // 2 if is_halved else size.height * 2)
    whole = concatenated(chroma, axis) if len(chroma) > 1 else chroma[0]
    return concatenated([luma, with_shape(whole, rest.shape(1))], axis)

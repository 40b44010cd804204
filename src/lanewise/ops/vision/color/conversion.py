"""Conversion between colour formats, and between an image and its channels.

Each plane of a result is one stage. It reads the source's components where `formats` finds
them, and computes its own by a row of `matrices`, or by `hsv`.
"""

from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import u8, u16
from lanewise.core.errors import as_integer, invalid, require_choice
from lanewise.graph.array import Array
from lanewise.graph.operator import Operator, operator
from lanewise.graph.stages import Tap, stage
from lanewise.lang import Value
from lanewise.ops.checks import require_rounding
from lanewise.ops.vision.color import formats, hsv
from lanewise.ops.vision.color.formats import FORMATS, Format, Picture, Plane, as_format
from lanewise.ops.vision.color.matrices import (
    RANGES,
    STANDARDS,
    Affine,
    Samples,
    evaluate,
    matrix,
    white,
)
from lanewise.ops.vision.images import extents, require_image

TYPES = "uint8, uint16, float32"
_USUAL = {1: "gray", 3: "rgb", 4: "rgba"}

Planes = Array | tuple[Array, ...]


class _OnPlanes(Operator):
    """Its `image` is a tuple of planes, or one array, which counts as a tuple of one."""

    def _apply(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        bound = self._bound(args, kwargs)
        if not isinstance(bound.arguments["image"], tuple | list):
            bound.arguments["image"] = (bound.arguments["image"],)
        return super()._apply(bound.args, bound.kwargs)


def _plane(
    plane: Plane, picture: Picture, letters: Iterable[str], rule: Callable[[str, Samples], Value]
) -> Array:
    """Each element is `rule` of its letter, and of the components `letters` at its pixels."""
    sources = {letter: picture.components[letter] for letter in letters}

    def element(i: int, taps: Sequence[Tap]) -> Value:
        samples = {}
        for (letter, x), tap in zip(sources.items(), taps):
            down = sorted({row // x.rows for row in range(plane.rows)})
            across = sorted({column // x.columns for column in plane.columns_of(i)})
            samples[letter] = [[tap(dy, dx, x.channel) for dx in across] for dy in down]
        return rule(plane.cell[i], samples)

    cells = stage(
        lambda *taps: [element(i, taps) for i in range(len(plane.cell))],
        [x.image for x in sources.values()],
        picture.size.shape(len(plane.cell), plane.rows, plane.columns),
        steps=[
            (Fraction(plane.rows, x.rows), Fraction(plane.columns, x.columns))
            for x in sources.values()
        ],
    )
    return formats.with_shape(cells, picture.size.stored(plane))


def _by_matrix(
    plane: Plane, picture: Picture, rows: dict[str, Affine], rounding: str = "nearest"
) -> Array:
    """Components that the picture has are copied, and any alpha that it lacks is opaque."""
    opaque = Affine({}, Fraction(white(picture.dtype)))
    rows = rows | {"a": opaque} | {letter: Affine.of(letter) for letter in picture.components}
    read = dict.fromkeys(source for letter in plane.cell for source in rows[letter].weights)
    return _plane(plane, picture, read, lambda c, x: evaluate(rows[c], x, picture.dtype, rounding))


def _by_hue(plane: Plane, picture: Picture, rounding: str) -> Array:
    """HSV from RGB, or the other way."""
    formula = hsv.to_rgb if picture.model == "hsv" else hsv.from_rgb

    def rule(letter: str, samples: Samples) -> Value:
        if letter == "a":
            return lang.constant(white(picture.dtype), picture.dtype)
        first, second, third = (block[0][0] for block in samples.values())
        return formula(letter, first, second, third, rounding)

    return _plane(plane, picture, picture.model, rule)


def _converted(
    picture: Picture, target: Format, standard: str, range: str, rounding: str
) -> list[Array]:
    models = {picture.model, target.model}
    if len(models) == 1:
        return [_by_matrix(plane, picture, {}, rounding) for plane in target.planes]
    if "hsv" not in models:
        rows = matrix(picture.model, picture.dtype, standard, range)
        return [_by_matrix(plane, picture, rows, rounding) for plane in target.planes]
    if "rgb" in models:
        return [_by_hue(target.planes[0], picture, rounding)]
    rgb = _converted(picture, FORMATS["rgb"], standard, range, rounding)
    return _converted(formats.read(rgb, FORMATS["rgb"]), target, standard, range, rounding)


def _format_or_usual(format: str | None, argument: str, channels: int) -> Format:
    format = _USUAL.get(int(channels)) if format is None else format
    if format is None:
        raise invalid(argument, f"has {channels} channels", "1, 3 or 4, unless `format` is given")
    return as_format("format", format)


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
) -> Planes:
    """Convert an image from the format `source` to `target`. Each may be any of these:

    - "rgb", "bgr", "hsv" and "yuv" are (H, W, 3); "rgba" and "bgra" (H, W, 4); "gray" (H, W).
    - "yuyv" and "uyvy" are (H, W, 2). Two pixels side by side share U and V.
    - "nv12" and "nv21" are a plane of Y, and (H / 2, W / 2, 2) of UV or of VU.
    - "iyuv" or "i420" is a plane of Y, and (H / 2, W / 2) each of U and V.
    - "yuv444" is three whole planes.

    Planes come as a tuple, or one after the other in an array of width W: (H * 3 / 2, W), or
    (3 * H, W) for "yuv444". The result is such an array, or a tuple if `planes` is true. In a
    batch, every array has four axes.

    Grey is L = Kr R + (1 - Kr - Kb) G + Kb B, where (Kr, Kb) is (.2126, .0722) for the `standard`
    "bt709" and (.299, .114) for "bt601". On bytes in the `range` "full", Y = L,
    U = 128 + (B - L) / (2 - 2 Kb) and V = 128 + (R - L) / (2 - 2 Kr). "limited", which most video
    has, puts Y in 16..235 and U and V in 16..240; uint16 has 256 times those. Floats are white at
    1, have U and V around 0.5, and are not clamped.

    Shared chroma is the mean of its pixels', and is repeated on the way back. New alpha is opaque.
    Hue is 0..179 in uint8 and degrees in float32. HSV has no uint16, and goes to or from grey and
    YUV by way of RGB pixels. `rounding="toward_zero"` gives ACL's result.

    >>> frame = np.uint8([[50, 100], [150, 200], [128, 138]])
    >>> lw.convert_color(frame, "nv12", "rgb")[0]
    array([[ 66,  45,  50],
           [116,  95, 100]], dtype=uint8)
    """
    given, wanted = as_format("source", source), as_format("target", target)
    require_choice("standard", standard, STANDARDS)
    require_choice("range", range, RANGES)
    require_rounding(rounding)
    picture = formats.read(image, given)
    picture.size.require_whole_blocks("image", wanted)
    if picture.dtype is u16 and "hsv" in (source, target):
        raise invalid("image", f"has type {u16}", f"{u8} or float32, for 'hsv'")
    results = _converted(picture, wanted, standard, range, rounding)
    return tuple(results) if planes else formats.stacked(results, wanted, picture.size)


@operator(acl="ChannelExtract", types=TYPES, kind=_OnPlanes)
def extract_channel(image: Sequence[Array], channel: int | str, format: str | None = None) -> Array:
    """Copy one channel of an image in a format of `convert_color`, by default RGB, RGBA or grey.

    `channel` is a letter or an index. Indices follow the format's name, or Y, U, V for all YUV.
    Shared chroma keeps its smaller size.

    >>> lw.extract_channel(np.uint8([[[1, 2, 3], [4, 5, 6]]]), "g")
    array([[2, 5]], dtype=uint8)
    >>> lw.extract_channel(np.uint8([[[1, 2], [3, 4]]]), "v", "yuyv")
    array([[4]], dtype=uint8)
    """
    if not image:
        raise invalid("image", "has no planes", "an array, or a tuple of planes")
    require_image("image", image[0], formats.COLOR_TYPES)
    given = _format_or_usual(format, "image", extents(image[0])[3])
    letters = list(given.components)
    if not isinstance(channel, str):
        if as_integer("channel", channel, 0) >= len(letters):
            raise invalid("channel", f"is {channel}", f"under {len(letters)}, for {given}")
        channel = letters[channel]
    require_choice("channel", channel, letters)
    return _by_matrix(given.plane_of(channel), formats.read(image, given), {})


@operator(acl="ChannelCombine", types=TYPES)
def combine_channels(
    channels: Sequence[Array], format: str | None = None, *, planes: bool = False
) -> Planes:
    """Make an image of the channels that `extract_channel` gives, in the order of their numbers.

    The `format` and `planes` are as in `convert_color`. By default it is RGB, RGBA or grey.

    >>> lw.combine_channels([np.uint8([[1, 4]]), np.uint8([[2, 5]]), np.uint8([[3, 6]])])
    array([[[1, 2, 3],
            [4, 5, 6]]], dtype=uint8)
    """
    wanted = _format_or_usual(format, "channels", len(channels))
    picture = formats.gathered(channels, wanted)
    results = [_by_matrix(plane, picture, {}) for plane in wanted.planes]
    return tuple(results) if planes else formats.stacked(results, wanted, picture.size)

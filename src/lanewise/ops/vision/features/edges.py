"""Canny's edge detector."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import f32, i16, i32, u8, u16
from lanewise.core.errors import as_integer, invalid, require_choice
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import custom, elementwise, reshaped
from lanewise.graph.stages import Tap, stage
from lanewise.lang import Value, convert, select
from lanewise.ops.checks import as_non_negative
from lanewise.ops.quantized import converted
from lanewise.ops.vision.filters.gradients import sobel
from lanewise.ops.vision.images import MOST_CHANNELS, TYPES, as_level, extents, require_image
from lanewise.ops.vision.polar import l2_norm
from lanewise.ops.vision.windows import Window
from lanewise.schedules.vision.hysteresis import MOST_PIXELS, STRONG, WEAK, hysteresis

_TANGENT = 27146  # Of 22.5 degrees, in units of 2**-16.

Norm = Callable[[Value, Value], Value]


@operator(acl="CannyEdge", types=TYPES)
def canny(
    image: Array,
    lower: float,
    upper: float,
    *,
    size: int = 3,
    norm: str = "l1",
    border: str = "replicate",
    value: Any = None,
    rule: str = "opencv",
) -> Array:
    """Return uint8 edges, one pixel wide: 255 on them and 0 elsewhere. Nothing is blurred first.

    The magnitude of the unscaled `sobel` gradient of `size` 3, 5 or 7 is |dx| + |dy|, or with
    `norm="l2"` its length. A ridge is a pixel whose magnitude exceeds `lower` and that of both
    neighbours along the gradient. Edges are the ridges above `upper`, and all that a chain of
    touching ridges joins to those. Of several channels, each pixel takes the steepest: (H, W, C)
    gives (H, W), and a batch (N, H, W, 1).

    Where two pixels tie across a level or upright edge, the first is a ridge. With `rule="acl"`
    neither is, the border applies to magnitudes too, and those of integers are whole numbers.

    >>> lw.canny(np.uint8([[0, 0, 90, 90]] * 2), 50, 150)
    array([[  0, 255,   0,   0],
           [  0, 255,   0,   0]], dtype=uint8)
    """
    require_image("image", image)
    require_choice("norm", norm, ("l1", "l2"))
    require_choice("rule", rule, ("opencv", "acl"))
    if as_integer("size", size) not in (3, 5, 7):
        raise invalid("size", f"is {size}", "3, 5 or 7")
    bounds = [as_non_negative("lower", lower), as_non_negative("upper", upper)]
    if bounds[0] > bounds[1]:
        raise invalid("lower", f"is {lower}", f"no more than upper, which is {upper}")
    _, height, width, channels = extents(image)
    if not 1 <= channels <= MOST_CHANNELS or height * width > MOST_PIXELS:
        expected = f"1 to {MOST_CHANNELS} channels of at most {MOST_PIXELS} pixels"
        raise invalid("image", f"has shape {image.shape}", expected)
    fill = Window.on(image, (size + 2, size + 2), border, value).fill

    measure: Norm = _sum_of_sizes
    if norm == "l2" and rule == "acl" and image.dtype.is_integer:
        measure = _whole_length
    elif norm == "l2":
        measure, bounds = _square, [x * x for x in bounds]
        fill *= fill
    gradients = [_gradient(plane, size, border, value) for plane in _planes(image)]
    dx, dy, magnitude = _steepest(gradients, measure)

    is_acl = rule == "acl"
    keeps_border = is_acl or border == "valid"
    window = Window(3, 3, border, fill) if keeps_border else Window(3, 3, "constant", 0)
    levels = [as_level(x, magnitude.dtype) for x in bounds]
    marks = window.apply(partial(_mark, is_acl), magnitude, dx, dy, others=levels)
    planes = extents(marks)[:3]
    [edges] = custom(hysteresis, [reshaped(marks, planes)], [(planes, u8)])
    return reshaped(edges, marks.shape)


def _planes(image: Array) -> list[Array]:
    if image.ndim == 2:
        return [image]
    shape = image.shape[:2] if image.ndim == 3 else (*image.shape[:3], 1)

    def plane(channel: int) -> Array:
        return stage(lambda pixel: pixel(channel=channel), [image], shape)

    return [plane(channel) for channel in range(image.shape[-1])]


def _gradient(plane: Array, size: int, border: str, value: Any) -> Sequence[Array]:
    """As int16 where that is exact, and otherwise as float32."""
    both = sobel(plane, size, border=border, value=value)
    return [x if x.dtype is i16 else converted(x, f32) for x in both]


def _sum_of_sizes(dx: Value, dy: Value) -> Value:
    return lang.absolute(dx) + lang.absolute(dy)


def _square(dx: Value, dy: Value) -> Value:
    x, y = (convert(d, i32) if d.dtype is i16 else d for d in (dx, dy))
    return x * x + y * y


def _whole_length(dx: Value, dy: Value) -> Value:
    return l2_norm(dx, dy) if dx.dtype is i16 else lang.rint(l2_norm(dx, dy))


def _steepest(gradients: Sequence[Sequence[Array]], measure: Norm) -> list[Array]:
    """The dx, dy and magnitude of the first gradient that no other exceeds."""
    best, *others = ([dx, dy, elementwise(measure, dx, dy)] for dx, dy in gradients)
    for other in others:
        best = [
            elementwise(lambda p, q, m, n: select(n > m, q, p), *pair, best[2], other[2])
            for pair in zip(best, other)
        ]
    return best


def _mark(is_strict: bool, magnitude: Tap, dx: Tap, dy: Tap, lower: Value, upper: Value) -> Value:
    """0, or for a ridge WEAK or STRONG."""
    across, down, own = lang.absolute(dx()), lang.absolute(dy()), magnitude()
    if across.dtype is u16:
        shallow = lang.multiply_high(across, _TANGENT)
        signs_differ = (dx() ^ dy()) < 0
    else:
        shallow = across * (_TANGENT / 2**16)
        signs_differ = (dx() < 0) ^ (dy() < 0)
    # The tangent of 67.5 degrees is 2 more than that of 22.5.
    is_level, is_upright = down <= shallow, down > shallow + across + across

    def neighbour(side: int) -> Value:
        slanted = select(signs_differ, magnitude(side, -side), magnitude(side, side))
        return select(is_level, magnitude(0, side), select(is_upright, magnitude(side, 0), slanted))

    before, after = neighbour(-1), neighbour(1)
    beats_after = own > after
    if not is_strict:
        beats_after |= (own == after) & (is_level | is_upright)
    kind = select(own > upper, lang.constant(STRONG, u8), WEAK)
    return select((own > lower) & (own > before) & beats_after, kind, 0)

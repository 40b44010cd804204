"""Linear filters whose taps the caller gives."""

from typing import Any

from lanewise import lang
from lanewise.core.dtypes import as_dtype, f32, i32, i64
from lanewise.core.errors import invalid, require_choice
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import elementwise, literal
from lanewise.lang import convert
from lanewise.ops.checks import as_real, require_plain, require_rank
from lanewise.ops.quantized import converted
from lanewise.ops.statistics import summed
from lanewise.ops.vision.images import PIXEL_TYPES, ROUNDINGS, TYPES, extents, require_image
from lanewise.ops.vision.masks import looped_over, offsets_in
from lanewise.ops.vision.windows import Window
from lanewise.schedules.correlation import EXACT_IN_FLOATS, Correlation


@operator(
    acl="Convolution3x3, Convolution5x5, Convolution7x7, Convolution9x9, ConvolutionRectangle",
    types=TYPES,
)
def filter2d(
    image: Array,
    taps: Array,
    *,
    divisor: Any = 1,
    dtype: Any = None,
    border: str = "replicate",
    value: Any = None,
    rounding: str = "nearest",
) -> Array:
    """Return sum(taps[i, j] * image[y + i - rows // 2, x + j - columns // 2]) / divisor.

    The `taps` have odd sides and are not mirrored. New ones of the same shape and type compile
    nothing. The result saturates to `dtype`, which is the image's by default, and halves go to
    even. It is exact if the image, the taps, a whole `divisor` and the result are integers, and
    sums fit in int64. Any other is computed in float32.

    >>> lw.filter2d(np.uint8([[0, 10, 40, 40]]), [[-1, 0, 1]], divisor=2, dtype="int16")
    array([[ 5, 20, 15,  0]], dtype=int16)
    """
    require_image("image", image)
    require_rank("taps", taps, 2)
    require_plain("taps", taps)
    require_choice("rounding", rounding, ROUNDINGS)
    rows, columns = map(int, taps.shape)
    if rows * columns % 2 == 0:
        raise invalid("taps", f"has shape {taps.shape}", "odd sides")
    if not 2**-63 < as_real("divisor", divisor) < 2**63:
        raise invalid("divisor", f"is {divisor!r}", "a positive number below 2**63")
    wanted = image.dtype if dtype is None else as_dtype(dtype)
    if wanted not in (*PIXEL_TYPES, i32):
        raise invalid("dtype", f"is {wanted}", f"one of {TYPES}, int32")
    window = Window.on(image, (rows, columns), border, value)
    is_whole = divisor % 1 == 0 and not any(x.is_float for x in (image.dtype, taps.dtype, wanted))
    if is_whole:
        others = [converted(taps, f32), literal(int(divisor), i64), _is_small(image, taps), taps]
    else:
        others = [converted(taps, f32), literal(float(divisor), f32)]
    is_grey = extents(image)[3] == 1
    body = Correlation(*offsets_in(window), wanted, rounding, is_whole, divisor != 1, is_grey)
    return looped_over(window, body, wanted, converted(image, f32), *others)


def _is_small(image: Array, taps: Array) -> Array:
    """Whether no sum of pixels can be too large for float32."""
    gain = summed(elementwise(lambda x: lang.absolute(convert(x, f32)), taps), (0, 1))
    return elementwise(lambda x: convert(x < EXACT_IN_FLOATS >> image.dtype.bits, i32), gain)

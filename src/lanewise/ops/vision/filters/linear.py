"""Linear filters whose taps the caller gives."""

from dataclasses import replace
from typing import Any

import numpy as np

from lanewise import lang
from lanewise.core.border import BorderSize
from lanewise.core.dtypes import as_dtype, f32, i32, i64
from lanewise.core.errors import invalid
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import elementwise, literal
from lanewise.lang import convert
from lanewise.ops.checks import as_real, require_plain, require_rank, require_rounding
from lanewise.ops.quantized import converted
from lanewise.ops.reductions.along import summed
from lanewise.ops.vision.filters.large_windows import scheduled_over
from lanewise.ops.vision.filters.masks import looped_over, offsets_in
from lanewise.ops.vision.images import PIXEL_TYPES, TYPES, extents, require_image
from lanewise.ops.vision.windows import Window
from lanewise.schedules.vision.correlation.body import Correlation
from lanewise.schedules.vision.correlation.correlate import correlate

# Transforms cost about as much as three rows of taps, and this many more.
_TRANSFORM_TAPS = 100


def _reach(taps: Any, **_: Any) -> BorderSize:
    rows, columns = taps.shape if hasattr(taps, "shape") else np.shape(taps)
    return BorderSize(rows // 2, columns // 2)


@operator(
    acl="Convolution3x3, Convolution5x5, Convolution7x7, Convolution9x9, ConvolutionRectangle",
    types=TYPES,
    border=_reach,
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

    The `taps` have odd sides and are not mirrored. Other taps of that shape and type compile
    nothing. The result saturates to `dtype`, which is the image's by default, and halves go to
    even. It is exact if the image, the taps, a whole `divisor` and the result are integers, and
    sums fit in int64. Otherwise it is computed in float32. From about 13x13 taps on, a CPU uses
    Fourier transforms, in which a pixel 10**9 times as large as others disturbs distant results.

    >>> lw.filter2d(np.uint8([[0, 10, 40, 40]]), [[-1, 0, 1]], divisor=2, dtype="int16")
    array([[ 5, 20, 15,  0]], dtype=int16)
    """
    require_image("image", image)
    require_rank("taps", taps, 2)
    require_plain("taps", taps)
    require_rounding(rounding)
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
        others = [converted(taps, f32), literal(int(divisor), i64), _largest_sum(image, taps), taps]
    else:
        others = [converted(taps, f32), literal(float(divisor), f32)]
    is_grey = extents(image)[3] == 1
    body = Correlation(*offsets_in(window), wanted, rounding, is_whole, divisor != 1, is_grey)
    if (rows - 3) * columns > _TRANSFORM_TAPS:
        body = replace(body, rows=range(rows), columns=range(columns))
        return scheduled_over(window, correlate, body, wanted, [image, *others])
    return looped_over(window, body, wanted, converted(image, f32), *others)


def _largest_sum(image: Array, taps: Array) -> Array:
    gain = summed(elementwise(lambda x: lang.absolute(convert(x, f32)), taps), (0, 1))
    return elementwise(lambda x: x * 2**image.dtype.bits, gain)

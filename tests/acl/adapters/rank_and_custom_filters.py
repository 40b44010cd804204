import numpy as np

import lanewise as lw
from acl.adapters.filters import border
from acl.registry import adapts


@adapts("erode", "dilate")
def extreme(case, x):
    return getattr(lw, case.op)(x, **border(case))


@adapts("median3x3")
def median(case, x):
    return lw.median_blur(x, **border(case))


@adapts("non_linear_filter")
def non_linear(case, x):
    function, mask = case.params["function"].lower(), case.params["mask"]
    return lw.rank_filter(x, function, mask=mask, **border(case))


@adapts("custom_convolution")
def custom(case, x):
    taps = np.int16(case.params["matrix"])
    divisor = case.params["scale"] or max(1, abs(int(taps.sum())))
    options = {"dtype": case.out.dtype, "rounding": "toward_zero", **border(case)}
    return lw.filter2d(x, lw.asarray(taps, x.device), divisor=divisor, **options)

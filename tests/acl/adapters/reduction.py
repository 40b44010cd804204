from functools import partial

import lanewise as lw
from acl.registry import adapts


@adapts("reduction")
def reduction(case, x):
    typed = {"dtype": case.out.dtype, "quantization": case.out.quantization}
    operator = {
        "SUM": partial(lw.sum, overflow="wrap", **typed),
        "SUM_SQUARE": partial(lw.sum_squares, overflow="wrap", **typed),
        "PROD": partial(lw.prod, overflow="wrap", **typed),
        "MEAN_SUM": partial(lw.mean, rounding="toward_zero", **typed),
        "MIN": lw.min,
        "MAX": lw.max,
        "ARG_IDX_MIN": partial(lw.argmin, dtype=case.out.dtype),
        "ARG_IDX_MAX": partial(lw.argmax, dtype=case.out.dtype),
    }[case.params["reduction"]]
    return operator(x, case.params["axis"], keepdims=case.params["keep_dims"])


@adapts("reduce_mean")
def reduce_mean(case, x):
    return lw.mean(x, case.params["axes"], keepdims=case.params["keep_dims"])

import lanewise as lw
from acl.layers import require_plain, stride_and_padding
from acl.registry import adapts, lacking, operator


@adapts("pooling")
def pooling(case, x):
    params, kind = case.params, case.params["pool_type"]
    size = params["pool_size"]["height"], params["pool_size"]["width"]
    options = stride_and_padding(params) | {"ceil_mode": params["rounding"] == "CEIL"}
    if case.out.quantization != x.quantization:
        lacking("requantization in pooling")
    if kind == "MAX":
        return lw.max_pool2d(x, size, **options)
    pool = operator({"AVG": "avg_pool2d", "L2": "l2_pool2d"}[kind])
    require_plain(x, pool.__name__)
    return pool(x, size, exclude_padding=params["exclude_padding"], **options)

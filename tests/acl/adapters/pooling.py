import lanewise as lw
from acl.adapters.layers import activated, stride_and_padding
from acl.registry import adapts


@adapts("pooling")
def pooling(case, x):
    params = case.params
    size = params["pool_size"]["height"], params["pool_size"]["width"]
    options = stride_and_padding(params) | {
        "ceil_mode": params["rounding"] == "CEIL",
        "quantization": case.out.quantization,
    }
    if params["pool_type"] == "MAX":
        return lw.max_pool2d(x, size, **options)
    pool = {"AVG": lw.avg_pool2d, "L2": lw.l2_pool2d}[params["pool_type"]]
    return pool(x, size, exclude_padding=params["exclude_padding"], **options)


@adapts("depthwise_convolution")
def depthwise_convolution(case, x, weights, bias=None):
    dilation = case.params["dilation"]["y"], case.params["dilation"]["x"]
    options = stride_and_padding(case.params) | {"quantization": case.out.quantization}
    y = lw.depthwise_conv2d(x, weights, bias, dilation=dilation, **options)
    return activated(y, case.params)

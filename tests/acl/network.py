import lanewise as lw
from acl.registry import adapts, lacking, operator


def require_plain(x, name):
    if x.quantization is not None:
        lacking(f"quantized {name}")


def activated(y, params):
    """Apply the activation that ACL fuses into a layer. Its `a` is the upper bound."""
    if "activation" not in params:
        return y
    function, a, b = (params["activation"][key] for key in ("function", "a", "b"))
    if function == "RELU":
        return lw.relu(y)
    return operator("clip")(y, {"BOUNDED_RELU": 0.0, "LU_BOUNDED_RELU": b}[function], a)


def stride_and_padding(params):
    stride, pad = params["stride"], params["pad"]
    return {
        "stride": (stride["y"], stride["x"]),
        "padding": ((pad["top"], pad["bottom"]), (pad["left"], pad["right"])),
    }


@adapts("convolution")
def convolution(case, x, weights, bias=None):
    require_plain(x, "conv2d")
    dilation = case.params["dilation"]["y"], case.params["dilation"]["x"]
    y = lw.conv2d(x, weights, bias, dilation=dilation, **stride_and_padding(case.params))
    return activated(y, case.params)


@adapts("fully_connected")
def fully_connected(case, x, weights, bias=None):
    require_plain(x, "linear")
    rows = x.reshape(len(x), -1) if x.ndim == 4 else x
    return activated(lw.linear(rows, weights, bias), case.params)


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


@adapts("softmax")
def softmax(case, x):
    require_plain(x, "softmax")
    return lw.softmax(x, case.params["axis"], beta=case.params["beta"])


@adapts("batch_normalization")
def batch_normalization(case, x, mean, var, gamma=None, beta=None):
    y = lw.batch_norm(x, mean, var, gamma, beta, epsilon=case.params["epsilon"])
    return activated(y, case.params)

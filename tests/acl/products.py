import lanewise as lw
from acl.layers import activated, require_plain, stride_and_padding
from acl.registry import adapts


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

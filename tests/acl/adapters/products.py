import lanewise as lw
from acl.adapters.elementwise import OUTPUT_STAGES
from acl.adapters.layers import activated, stride_and_padding
from acl.registry import adapts


@adapts("convolution")
def convolution(case, x, weights, bias=None):
    dilation = case.params["dilation"]["y"], case.params["dilation"]["x"]
    options = stride_and_padding(case.params) | {"quantization": case.out.quantization}
    return activated(lw.conv2d(x, weights, bias, dilation=dilation, **options), case.params)


@adapts("deconvolution")
def deconvolution(case, x, weights, bias=None):
    options = stride_and_padding(case.params) | {"quantization": case.out.quantization}
    return lw.conv_transpose2d(x, weights, bias, **options)


@adapts("fully_connected")
def fully_connected(case, x, weights, bias=None):
    rows = x.reshape(len(x), -1) if x.ndim == 4 else x
    y = lw.linear(rows, weights, bias, quantization=case.out.quantization)
    return activated(y, case.params)


@adapts("gemm")
def gemm(case, a, b, c=None):
    return lw.gemm(a, b, c, alpha=case.params["alpha"], beta=case.params["beta"])


@adapts("gemmlowp")
def gemmlowp(case, a, b, bias=None):
    """ACL's offsets are added, so they are negated zero points."""
    sides = zip((a, b), (case.params["a_offset"], case.params["b_offset"]))
    sums = lw.quantized_matmul(*(lw.Tensor(x, lw.Quantization(1, -n)) for x, n in sides), bias)
    if "output_stage" not in case.params:
        return sums
    stage = dict(case.params["output_stage"])
    return lw.requantize(sums, rule=OUTPUT_STAGES[stage.pop("type")], dtype=case.out.dtype, **stage)

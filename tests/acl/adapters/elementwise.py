import lanewise as lw
from acl.registry import adapts

RENAMED = {"max": "maximum", "min": "minimum", "neg": "negative", "absolute_difference": "absdiff"}
OUTPUT_STAGES = {"QUANTIZE_DOWN": "integer", "QUANTIZE_DOWN_FIXEDPOINT": "fixed_point"}


def output(case):
    """The arguments that describe the result."""
    options = {"dtype": case.out.dtype, "quantization": case.out.quantization}
    if "convert_policy" in case.params:
        options["overflow"] = case.params["convert_policy"].lower()
    return options


@adapts("add", "subtract", "max", "min", "divide", "power", "prelu", "absolute_difference")
@adapts("rsqrt", "exp", "neg", "log", "abs", "round", "sin", "floor")
def arithmetic(case, **inputs):
    operands = [inputs[name] for name in sorted(inputs)]
    return getattr(lw, RENAMED.get(case.op, case.op))(*operands, **output(case))


@adapts("multiply")
def multiply(case, a, b):
    rounding = "toward_zero" if case.params["rounding_policy"] == "TO_ZERO" else "nearest"
    return lw.multiply(a, b, scale=case.params["scale"], rounding=rounding, **output(case))


@adapts("bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_not")
def bitwise(case, **inputs):
    return getattr(lw, case.op)(**inputs)


@adapts("compare")
def compare(case, a, b):
    holds = getattr(lw, case.params["comparison"].lower())(a, b)
    return lw.multiply(lw.cast(holds, "uint8"), 255)  # ACL's true is 255.


@adapts("activation")
def activation(case, x):
    function, a, b = (case.params["activation"][key] for key in ("function", "a", "b"))
    return lw.activation(x, function.lower(), a=a, b=b, **output(case))


@adapts("cast", "depth_convert")
def cast(case, x):
    options = output(case)
    label = options.pop("quantization")  # ACL converts stored values, whatever they stand for.
    if "shift" in case.params:
        options["shift"] = case.params["shift"]
    return lw.Tensor(getattr(lw, case.op)(x, **options), label)


@adapts("quantize")
def quantize(case, x):
    return lw.quantize(x, **output(case))


@adapts("dequantize")
def dequantize(case, x):
    return lw.dequantize(x, case.out.dtype)


@adapts("gemmlowp_output_stage")
def output_stage(case, x, bias=None):
    stage = dict(case.params["output_stage"])
    return lw.requantize(x, bias, rule=OUTPUT_STAGES[stage.pop("type")], **stage, **output(case))

"""What the adapters of network layers share."""

import lanewise as lw
from acl.registry import lacking, operator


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

import numpy as np

import lanewise as lw
from acl.adapters.resizing import METHODS
from acl.registry import adapts


def options(params):
    return {
        "method": METHODS[params["interpolation"]],
        "border": "constant" if params["border_mode"] == "CONSTANT" else "replicate",
        "value": params.get("constant_value"),
        "rounding": "toward_zero",
    }


@adapts("warp_affine", "warp_perspective")
def warp(case, x):
    matrix = lw.asarray(np.float32(case.params["matrix"]), x.device)
    return getattr(lw, case.op)(x, output_to_input=matrix, **options(case.params))


@adapts("remap")
def remap(case, x, map_x, map_y):
    return lw.remap(x, map_x, map_y, **options(case.params))

import pytest

import lanewise as lw
from acl.registry import adapts

METHODS = {"NEAREST_NEIGHBOR": "nearest", "BILINEAR": "bilinear", "AREA": "area"}


@adapts("scale")
def scale(case, x):
    params = case.params
    shape = params["output_size"]["height"], params["output_size"]["width"]
    method, grid = METHODS[params["interpolation"]], params["sampling_policy"].lower()
    if method == "area":
        rows, columns = x.shape[1:3] if x.ndim == 4 else x.shape[:2]
        if shape[0] < rows or shape[1] < columns:
            pytest.xfail("ACL's AREA is the plain mean of more pixels than an output covers")
        method = "nearest"  # What ACL does when it enlarges.
    return lw.resize(
        x,
        shape=shape,
        method=method,
        grid="corners" if params["align_corners"] else {"center": "centers"}.get(grid, grid),
        border="constant" if params["border_mode"] == "CONSTANT" else "replicate",
        value=params.get("constant_value"),
        rounding="toward_zero" if x.quantization is None else "nearest",
        quantization=case.out.quantization,
    )

import lanewise as lw
from acl.registry import adapts


def border(case):
    """Where ACL leaves a margin undefined, any border that keeps the size will do."""
    mode, value = case.params["border_mode"], case.params.get("constant_value")
    return {"border": "constant", "value": value} if mode == "CONSTANT" else {}


@adapts("box3x3")
def box(case, x):
    return lw.box_blur(x, rounding="toward_zero", **border(case))


@adapts("gaussian3x3", "gaussian5x5")
def gaussian(case, x):
    return lw.gaussian_blur(x, int(case.op[-1]), rounding="toward_zero", **border(case))


@adapts("sobel3x3", "sobel5x5", "sobel7x7", "scharr3x3", "derivative")
def gradient(case, x):
    name = case.op.rstrip("357x")
    sizes = [int(case.op[-1])] if name == "sobel" else []
    both = dict(zip(["gx", "gy"], getattr(lw, name)(x, *sizes, **border(case))))
    return {name: both[name] for name in case.outputs}


def _levels(images):
    return {f"level{i}": image for i, image in enumerate(images)}


def _as_acl(case):
    return {"grid": "acl", "rounding": "toward_zero", **border(case)}


@adapts("gaussian_pyramid")
def gaussian_pyramid(case, x):
    return _levels(lw.gaussian_pyramid(x, case.params["num_levels"], **_as_acl(case)))


@adapts("laplacian_pyramid")
def laplacian_pyramid(case, x):
    details, low = lw.laplacian_pyramid(x, case.params["num_levels"], **_as_acl(case))
    return _levels(details) | {"out": lw.cast(low, case.out.dtype)}


@adapts("laplacian_reconstruct")
def laplacian_reconstruct(case, x, **levels):
    details = [levels[f"level{i}"] for i in range(len(levels))]
    return lw.laplacian_reconstruct(details, x, grid="acl", dtype=case.out.dtype)

import lanewise as lw
from acl.registry import adapts


def _border(params):
    if params["border_mode"] == "CONSTANT":
        return {"border": "constant", "value": params["constant_value"]}
    return {"border": "replicate"}  # Under UNDEFINED too: an image that shrank would be shifted.


@adapts("optical_flow")
def optical_flow(case, a, b, points, estimates=None):
    params, border = case.params, _border(case.params)
    options = {"grid": "acl", "rounding": "toward_zero"} | border
    if params["border_mode"] == "UNDEFINED":
        border = {"border": "valid"}
    positions, tracked = lw.optical_flow_lk(
        *(lw.gaussian_pyramid(frame, params["num_levels"], **options) for frame in (a, b)),
        points,
        estimates=estimates if params["use_initial_estimate"] else None,
        window=params["window_size"],
        epsilon=params["epsilon"] ** 0.5,  # ACL compares it with the square of a step.
        iterations=params["num_iterations"],
        termination=params["termination"].removeprefix("TERM_CRITERIA_").lower(),
        whole_window=True,
        rounded=True,
        **border,
    )
    return {
        "points": lw.where(lw.reshape(tracked, (-1, 1)), positions, 0),
        "tracked": lw.cast(tracked, "uint8"),
    }


@adapts("hog_descriptor")
def hog_descriptor(case, x):
    params = case.params

    def size(name):
        return params[name]["height"], params[name]["width"]

    return lw.hog(
        x,
        cell=size("cell_size"),
        block=size("block_size"),
        block_stride=size("block_stride"),
        bins=params["num_bins"],
        norm={"L1_NORM": "l1", "L2_NORM": "l2", "L2HYS_NORM": "l2_hys"}[params["normalization"]],
        clip=params["l2_hyst_threshold"],
        signed=params["phase_type"] == "SIGNED",
        rounded=True,
        **_border(params),
    )

import lanewise as lw
from acl.adapters.filters import border
from acl.registry import adapts


def _border(case):
    return {"border": "valid"} if case.params["border_mode"] == "UNDEFINED" else border(case)


@adapts("non_maxima_suppression3x3")
def non_max_suppression(case, x):
    return lw.non_max_suppression3x3(x, **_border(case))


@adapts("harris_corners")
def harris_corners(case, x):
    names = "threshold", "min_distance", "sensitivity", "gradient_size", "block_size"
    found = lw.harris_corners(x, **{name: case.params[name] for name in names}, **_border(case))
    return dict(zip(["points", "strength"], found))


@adapts("fast_corners")
def fast_corners(case, x):
    suppress = case.params["nonmax_suppression"]
    points, strengths = lw.fast_corners(x, case.params["threshold"], suppress=suppress)
    # ACL measures strengths only to suppress by them, and otherwise reports 1.
    return {"points": points, "strength": strengths if suppress else lw.clip(strengths, 1, 1)}


@adapts("canny_edge")
def canny(case, x):
    params = case.params
    return lw.canny(
        x,
        params["lower_threshold"],
        params["upper_threshold"],
        size=params["gradient_size"],
        norm=params["norm"].removesuffix("NORM").lower(),
        rule="acl",
        **_border(case),
    )

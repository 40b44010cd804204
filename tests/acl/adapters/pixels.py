import numpy as np

import lanewise as lw
from acl.registry import adapts


@adapts("threshold")
def threshold(case, x):
    p = case.params
    upper = p["upper"] if p["type"] == "RANGE" else None
    values = {name: p[name] for name in ("true_value", "false_value")}
    return lw.threshold(x, p["threshold"], upper=upper, **values)


@adapts("accumulate", "accumulate_squared")
def accumulate(case, x, accumulator):
    return getattr(lw, case.op)(x, accumulator, **case.params)


@adapts("accumulate_weighted")
def accumulate_weighted(case, x, accumulator):
    return lw.accumulate_weighted(x, accumulator, case.params["alpha"], rounding="toward_zero")


@adapts("magnitude")
def magnitude(case, gx, gy):
    return lw.magnitude(gx, gy, {"L1NORM": "l1", "L2NORM": "l2"}[case.params["magnitude_type"]])


@adapts("phase")
def phase(case, gx, gy):
    return lw.phase(gx, gy, signed=case.params["phase_type"] == "SIGNED")


@adapts("table_lookup")
def table_lookup(case, x, lut):
    return lw.lut(x, lut, offset=case.params.get("lut_offset", 0))


@adapts("histogram")
def histogram(case, x):
    p = case.params
    return lw.histogram(x, p["num_bins"], (p["offset"], p["offset"] + p["range"]))


@adapts("equalize_histogram", "integral_image")
def whole_image(case, x):
    return getattr(lw, case.op)(x)


@adapts("mean_stddev")
def mean_stddev(case, x):
    return _as_recorded(case, dict(zip(("mean", "stddev"), lw.mean_std(x))))


@adapts("min_max_location")
def min_max_location(case, x):
    found = lw.min_max_loc(x, locations="all")._asdict()
    points = {name: found.pop(name) for name in ("min_loc", "max_loc")}
    for end in "min", "max":
        found[f"{end}_count"] = lw.asarray(np.array(len(points[f"{end}_loc"])), x.device)
    return points | _as_recorded(case, found)


def _as_recorded(case, numbers):
    """Single numbers, in the types and shapes that ACL gives them."""
    infos = case.outputs
    return {n: lw.cast(x, infos[n].dtype).reshape(infos[n].shape) for n, x in numbers.items()}

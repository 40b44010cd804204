"""Decides whether results match a recorded case, by the rules in the cases' README."""

import numpy as np


def passing(got, want, tolerance):
    """Which elements are close enough."""
    got, want = np.asarray(got, np.float64), np.asarray(want, np.float64)
    with np.errstate(invalid="ignore"):
        gap = np.abs(got - want)
        if modulus := tolerance.get("modulus"):
            gap = np.minimum(gap % modulus, -gap % modulus)
        near = (gap <= tolerance["abs"]) | (gap <= tolerance["rel"] * np.abs(want))
    return (near & np.isfinite(want)) | (got == want) | (np.isnan(got) & np.isnan(want))


def defined_parts(got, want, region=None, mask=None):
    """The elements to compare. `got` may be the whole array, or the valid region alone."""
    assert got.dtype == want.dtype
    if region is not None:
        y, x = region["y"], region["x"]
        part = np.s_[y : y + region["height"], x : x + region["width"]]
        got, want = got[part] if got.shape == want.shape else got, want[part]
        mask = None if mask is None else mask[part]
    assert got.shape == want.shape
    return (got, want) if mask is None else (got[mask], want[mask])


def assert_elements_match(got, want, tolerance):
    wrong = ~passing(got, want, tolerance)
    assert wrong.sum() <= tolerance.get("mismatch_fraction", 0) * wrong.size, (
        f"{wrong.sum()} of {wrong.size} differ: {got[wrong][:8]} for {want[wrong][:8]}"
    )


def assert_keypoints_match(got, want, tolerance):
    """Each side has "points" and "strength", in any order."""
    found, recorded = (
        dict(zip(map(tuple, side["points"].tolist()), side["strength"], strict=True))
        for side in (got, want)
    )
    assert len(found) == len(got["points"]), "a point is listed twice"
    shared = found.keys() & recorded.keys()
    unmatched = found.keys() ^ recorded.keys()
    unmatched |= {at for at in shared if not passing(found[at], recorded[at], tolerance)}
    assert len(unmatched) <= tolerance["unmatched_fraction"] * len(recorded), sorted(unmatched)

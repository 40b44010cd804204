"""Canny's edges, and Harris's and FAST's corners."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import lanewise as lw
from references.images import WHITE, extended, gradients, windows


def flooded(weak, strong):
    edges, waiting = np.zeros(weak.shape, np.uint8), list(map(tuple, np.argwhere(strong)))
    unreached = set(map(tuple, np.argwhere(weak & ~strong).tolist()))
    while waiting:
        y, x = waiting.pop()
        edges[y, x] = 255
        touching = {(y + dy, x + dx) for dy in (-1, 0, 1) for dx in (-1, 0, 1)} & unreached
        unreached -= touching
        waiting += touching
    return edges


def canny(image, lower, upper, size=3, norm="l1", border="replicate", value=0, rule="opencv"):
    dx, dy = gradients(np.atleast_3d(image), size, border, value)
    lengths = abs(dx) + abs(dy) if norm == "l1" else np.sqrt(dx * dx + dy * dy)
    lengths = np.rint(lengths) if rule == "acl" else lengths
    steepest = lengths.argmax(-1, keepdims=True)
    dx, dy, lengths = (np.take_along_axis(x, steepest, -1)[..., 0] for x in (dx, dy, lengths))
    sectors = np.rint(np.arctan2(dy, dx) / (np.pi / 4)).astype(int) % 4
    is_bordered = rule == "acl" or border == "valid"
    lengths = extended(lengths, 1, *((border, value) if is_bordered else ("constant", 0)))
    sectors, own = sectors[1:-1, 1:-1] if border == "valid" else sectors, lengths[1:-1, 1:-1]
    ridges = np.zeros(own.shape, bool)
    for sector, step in enumerate(np.array([(0, 1), (1, 1), (1, 0), (1, -1)])):
        before, after = (np.roll(lengths, s, (0, 1))[1:-1, 1:-1] for s in (step, -step))
        may_tie = rule == "opencv" and 0 in step
        ridges |= (sectors == sector) & (own > before) & (own >= after if may_tie else own > after)
    return flooded(ridges & (own > lower), ridges & (own > upper))


RING = [(-3, 0), (-3, 1), (-2, 2), (-1, 3), (0, 3), (1, 3), (2, 2), (3, 1)]
RING += [(-dy, -dx) for dy, dx in RING]


def peaks(image, border="replicate", value=0):
    cells = windows(image, 3, border, value)
    cells = cells.reshape(*cells.shape[:-2], 9)
    own = cells[..., 4:5]
    is_peak = (own >= cells[..., :4]).all(-1) & (own > cells[..., 5:]).all(-1)
    return np.where(is_peak, own[..., 0], np.zeros((), image.dtype))


def response(image, gradient_size=3, block_size=3, border="replicate", value=0, sensitivity=0.04):
    """And the square of the trace, to which rounding errors are in proportion."""
    unit = WHITE[image.dtype.name] * block_size * 2 ** (gradient_size - 1)
    dx, dy = (
        windows(d, block_size, border, value) / unit
        for d in gradients(image, gradient_size, border, value)
    )
    xx, xy, yy = (x.sum((-2, -1)) for x in (dx * dx, dx * dy, dy * dy))
    return xx * yy - xy * xy - sensitivity * (xx + yy) ** 2, (xx + yy) ** 2


def listed(marks, margin):
    return (np.argwhere(marks)[:, ::-1] + margin).astype(np.int32), marks[marks != 0]


def harris(image, threshold, min_distance=0, border="replicate"):
    """From our own response, since its last bits decide the order."""
    marks = peaks(lw.harris_response(image, border=border), border)
    return strongest(marks, threshold, min_distance, 3 * (border == "valid"))


def strongest(marks, threshold, min_distance, margin):
    points, strengths = listed(marks * (marks > threshold), margin)
    kept = []
    for i in np.argsort(-strengths, kind="stable"):
        if (np.hypot(*(points[kept] - points[i]).T) >= min_distance).all():
            kept.append(i)
    return points[kept], strengths[kept]


def fast(image, threshold, suppress):
    if min(image.shape) < 7 + 2 * suppress:
        return np.empty((0, 2), np.int32), np.empty(0, image.dtype)
    is_float = image.dtype.kind == "f"
    cells = sliding_window_view(image if is_float else image.astype(np.int64), (7, 7))
    gaps = np.stack([cells[..., 3 + dy, 3 + dx] - cells[..., 3, 3] for dy, dx in RING])
    arcs = [np.roll(sign * gaps, i, 0)[:9].min(0) for i in range(16) for sign in (1, -1)]
    contrast = np.max(arcs, 0)
    marks = np.where(contrast > threshold, contrast, 0).astype(image.dtype)
    points, strengths = listed(peaks(marks, "valid") if suppress else marks, 3 + suppress)
    return points, strengths - (not is_float)

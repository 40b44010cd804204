"""Parts of images whose places come from data: regions of interest, and crops."""

import numpy as np
from references.boxes import WILD, bin_weights
from support import NUMBERS, is_float, random_quantization

import lanewise as lw
from fuzzing.cases import Case, draws
from fuzzing.layers import (
    FLOAT_TYPES,
    QUANTIZED_TYPES,
    channels_last,
    layout_of,
    operand,
    perhaps,
    perhaps_empty,
    real,
    rounded_from,
    roundoff,
    sprinkled,
)

FAR = 1e6  # Beyond this, float32 does not tell pixels apart: a result need only be plausible.


def _shape(draw):
    return draw.extent(1, 3), *draw.shape(2, size=500), *perhaps_empty(draw, [draw.extent(1, 70)])


def _maxima(image, corners, size, inclusive):
    for axis, (low, high) in enumerate(corners):
        start, end, length = (int(v + np.copysign(0.5, v)) for v in (low, high, high - low))
        length = max(end - start + 1 if inclusive else length, 1)
        edges = np.arange(size[axis] + 1) * length / size[axis] + start
        stops = np.ceil(edges[1:]) if inclusive else np.floor(edges[1:])
        spans = np.stack([np.floor(edges[:-1]), stops], 1).clip(0).astype(int)
        lines = image.swapaxes(0, axis)
        image = np.stack([lines[a:b].max(0, initial=-np.inf) for a, b in spans], axis)
    return np.where(image == -np.inf, 0, image), 0


def _means(image, corners, size, samples, aligned, error):
    """A sample may move by `error`, which next to the map's edge decides whether it counts."""
    if aligned and not samples and (corners[:, 1] <= corners[:, 0]).any():
        return 0, 0
    weights, loose = [], []
    for span, bins, extent in zip(corners, size, image.shape):
        moves = np.array([0, -1, 1]) * 2.0 ** np.ceil(np.log2(error * (1 + np.abs(span).max())))
        exact, *near = (bin_weights(*span + d, bins, extent, samples, aligned) for d in moves)
        weights.append(exact)
        loose.append(exact * (1 + 8 * error) + np.abs(near - exact).sum(0))

    def pooled(rows, columns, x):
        return columns @ np.tensordot(rows, x, 1)

    return pooled(*weights, image), pooled(*loose, abs(image)) - pooled(*weights, abs(image))


@draws("roi_pool", "roi_align")
def regions(draw, name):
    dtype, (layout, arranged) = draw.choice(*FLOAT_TYPES, *QUANTIZED_TYPES), layout_of(draw)
    shape, count, scale = _shape(draw), draw.extent(0, 12), draw.choice(1.0, 0.25)
    x, size = operand(draw, arranged(shape), dtype), (draw.extent(1, 7), draw.extent(1, 7))
    eighths = draw.rng.uniform(-0.3, 1.3, (count, 4)) * (shape[2:0:-1] * 2) * 8 // scale
    rois = np.column_stack([draw.rng.integers(-1, shape[0] + 1, count), eighths])
    numbers = rois / [1, 8, 8, 8, 8]
    if draw.choice(False, False, True):
        rois = lw.Tensor(rois.astype("int16"), lw.Quantization(0.125))
    else:
        rois = numbers = sprinkled(draw, numbers.astype("float32"), WILD)
    options, quantization = {"layout": layout, "spatial_scale": scale}, None
    if not is_float(dtype):
        options["quantization"] = perhaps(draw, random_quantization(draw.rng, dtype))
        quantization = options["quantization"] or x.quantization
    if name == "roi_pool":
        how, pooled = {"inclusive": draw.flag()}, _maxima
        rule = how.values()
    else:
        how, pooled = {"sampling_ratio": draw.choice(0, 0, 1, 3), "aligned": draw.flag()}, _means
        rule = *how.values(), 4 * roundoff(dtype)
    maps, want = channels_last(real(x), layout), np.zeros((count, *size, shape[3]))
    bound = want + 1.01 * np.abs(maps).max(initial=0)
    for i, (image, *corners) in enumerate(real(numbers)):
        if (np.abs(corners) < FAR).all():
            image = maps[int(np.nan_to_num(image).clip(0, shape[0] - 1))]
            want[i], bound[i] = pooled(
                image, np.reshape(corners, (2, 2)).T[::-1] * scale, size, *rule
            )
    verify = rounded_from(arranged(want), arranged(bound), dtype, quantization)
    return Case(getattr(lw, name), (x, rois, size), options | how, verify)


def _pixels(draw, shape):
    dtype = draw.choice(*NUMBERS, "uint8", "float32")
    return (
        operand(draw, shape, "uint8")
        if draw.choice(False, False, True)
        else draw.array(shape, dtype)
    )


def _taken(image, axis, first, last, steps, value):
    """The pixels that lie `steps` from `first` towards `last`, and `value` beyond it or outside."""
    at = first + (steps if last >= first else -steps)
    inside = (at >= 0) & (at < image.shape[axis]) & (steps <= abs(last - first))
    return np.where(np.expand_dims(inside, (1 - axis, 2)), image.take(at, axis, mode="clip"), value)


@draws("crop")
def crop(draw, name):
    shape, is_batched, value = _shape(draw), draw.flag(), draw.choice(0, -2.5)
    x, batch = _pixels(draw, shape[1 - is_batched :]), int(draw.rng.integers(shape[0]) * is_batched)
    corners = np.int64(draw.rng.uniform(-0.3, 1.3, (2, 2)) * np.add(shape[1:3], 3))
    corners += draw.rng.choice([0] * 8 + [2**40, -(2**31)])
    want = real(x)[batch] if is_batched else real(x)
    for axis, (first, last) in enumerate(corners.T):
        want = _taken(want, axis, first, last, np.arange(abs(last - first) + 1), value)
    options = {"batch": batch, "value": value}
    return Case(lw.crop, (x, *corners.tolist()), options, rounded_from(want, 0, "float32"))


@draws("crop_and_resize")
def crop_and_resize(draw, name):
    shape, count, method = _shape(draw), draw.extent(0, 9), draw.choice("nearest", "bilinear")
    x, size, value = _pixels(draw, shape), draw.shape(2, size=300), draw.choice(0, -2.5)
    last = np.subtract(shape[1:3] * 2, 1)
    edges = np.rint(draw.rng.uniform(-0.3, 1.3, (count, 4)) * last)
    boxes = (edges + draw.rng.uniform(-0.4, 0.4, edges.shape)) / np.maximum(last, 1)
    boxes = sprinkled(draw, boxes.astype(draw.choice("float32", "float64")), WILD)
    indices = draw.array(count, draw.choice("int32", "int64", "uint64", "uint8"), extreme=True)
    indices[::2] = draw.rng.integers(shape[0], size=count)[::2]
    images, want = real(x), np.zeros((count, *size, shape[3]))
    largest = max(np.abs(images).max(initial=0), abs(value))
    bound = want + 1.01 * largest
    for i in np.flatnonzero((np.abs(boxes) < FAR).all(1)):
        image = images[min(max(int(indices[i]), 0), shape[0] - 1)]
        ends = np.int64(np.rint(boxes[i] * last)).reshape(2, 2).T
        for axis, (span, length) in enumerate(zip(ends, size)):
            steps, rest = np.divmod(np.arange(length) * (np.ptp(span) + 1), length)
            near, far = (_taken(image, axis, *span, steps + k, value) for k in (0, 1))
            share = np.expand_dims(rest / length, (1 - axis, 2)) * (method == "bilinear")
            image = near + (far - near) * share
        want[i] = image
        bound[i] = (
            (method == "bilinear") * 4 * roundoff("float32") * largest * (np.ptp(ends, 1).sum() + 4)
        )
    options = {"shape": size, "method": method, "value": value}
    verify = rounded_from(want, bound, "float32")
    return Case(lw.crop_and_resize, (x, boxes, indices), options, verify)

"""The layers of networks. Images are NHWC."""

import numpy as np
from support import exact


def convolved(x, weights, stride, padding, dilation=(1, 1, 1)):
    """Over any number of axes, one tap at a time."""
    x, weights = np.pad(x.astype(np.float64), [(0, 0), *padding, (0, 0)]), np.float64(weights)
    taps, total = weights.shape[1:-1], 0
    for tap in np.ndindex(taps):
        spans = zip(tap, x.shape[1:], taps, stride, dilation)
        cuts = [slice(i * gap, n - (size - 1 - i) * gap, step) for i, n, size, step, gap in spans]
        total = total + x[:, *cuts] @ weights[:, *tap].T
    return total


def conv2d(x, weights, stride=(1, 1), padding=((0, 0), (0, 0)), dilation=(1, 1)):
    return convolved(x, weights, stride, padding, dilation)


def pool2d(x, kind, size, stride, padding, ceil_mode=False):
    """`kind` is "max", "mean", or "padded mean", in which the padding counts."""

    def spans(extent, size, stride, pads):
        last = extent + pads[1] - size + (stride - 1 if ceil_mode else 0)
        starts = [at for at in range(-pads[0], last + 1, stride) if at < extent]
        return [(at, min(at + size, extent + pads[1])) for at in starts]

    rows, columns = map(spans, x.shape[1:3], size, stride, padding)
    out = np.empty((len(x), len(rows), len(columns), x.shape[3]))
    for i, (top, bottom) in enumerate(rows):
        for j, (left, right) in enumerate(columns):
            cells = x[:, max(top, 0) : bottom, max(left, 0) : right].astype(np.float64)
            if kind == "padded mean":
                out[:, i, j] = cells.sum((1, 2)) / ((bottom - top) * (right - left))
            else:
                out[:, i, j] = getattr(cells, kind)((1, 2))
    return out


def batch_norm(x, mean, variance, gamma=1, beta=0, epsilon=1e-5):
    return (np.float64(x) - mean) / np.sqrt(np.float64(variance) + epsilon) * gamma + beta


def softmax(x, axis=-1):
    with np.errstate(invalid="ignore"):
        powers = np.exp(np.float64(x) - np.max(x, axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def log_softmax(x, axis=-1):
    x = x - x.max(axis, keepdims=True)
    return x - np.log(np.exp(x).sum(axis, keepdims=True))


def scatter_taps(x, weights, stride, padding, extra):
    (n, height, width, _), (outputs, rows, columns, _) = x.shape, weights.shape
    sides = [(height - 1) * stride[0] + 1, (width - 1) * stride[1] + 1]
    out = np.zeros((n, sides[0] + rows - 1 + extra[0], sides[1] + columns - 1 + extra[1], outputs))
    for i, j in np.ndindex(rows, columns):
        out[:, i : i + sides[0] : stride[0], j : j + sides[1] : stride[1]] += x @ weights[:, i, j].T
    (top, bottom), (left, right) = padding
    return out[:, top : out.shape[1] - bottom, left : out.shape[2] - right]


def centred(x):
    q = x.quantization
    shape = [-1 if axis == q.axis else 1 for axis in range(x.ndim)]
    return x.numpy().astype(np.int64) - np.reshape(q.zero_point, shape)


def attended(q, k, v, mask=None, scale=None, causal=False):
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    scores = exact(q) @ exact(k).mT * scale
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
    if causal:
        scores = np.where(np.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True, initial=-1e300))
    return weights @ exact(v) / np.maximum(weights.sum(-1, keepdims=True), 1)

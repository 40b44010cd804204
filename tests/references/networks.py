"""Network layers in float64, written as plainly as NumPy allows. Images are NHWC."""

import numpy as np


def conv2d(x, weights, stride=(1, 1), padding=((0, 0), (0, 0)), dilation=(1, 1)):
    x, weights = np.pad(x.astype(np.float64), [(0, 0), *padding, (0, 0)]), np.float64(weights)
    _, height, width, _ = weights.shape
    rows = x.shape[1] - (height - 1) * dilation[0]
    columns = x.shape[2] - (width - 1) * dilation[1]
    return sum(
        x[:, i * dilation[0] :, j * dilation[1] :][:, : rows : stride[0], : columns : stride[1]]
        @ weights[:, i, j].T
        for i in range(height)
        for j in range(width)
    )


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

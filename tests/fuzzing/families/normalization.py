"""Normalizations, softmax and attention."""

import numpy as np
from references import networks
from references.networks import attended, log_softmax
from support import is_float, random_quantization

import lanewise as lw
from fuzzing.cases import Case, draws
from fuzzing.layers import (
    FLOAT_TYPES,
    QUANTIZED_TYPES,
    channels_last,
    layer_case,
    layout_of,
    operand,
    perhaps,
    perhaps_empty,
    real,
    rounded_from,
    roundoff,
    sprinkled,
)
from fuzzing.verifiers import each_of


def _signal(draw, shape, dtype):
    """Of any size, and at times with a mean that dwarfs the spread."""
    size, mean = draw.rng.choice([1, 1, 1e-3, 300]), draw.rng.choice([0, 0, 100])
    return sprinkled(
        draw, np.asarray((draw.rng.standard_normal(shape) + mean) * size).astype(dtype)
    )


def _affine(draw, shape, dtype):
    """gamma and beta as arguments, and their real values."""
    given = [perhaps(draw, draw.array(shape, draw.choice(dtype, "float32"))) for _ in "gb"]
    return given, *(default if x is None else real(x) for x, default in zip(given, (1, 0)))


def _image(draw, groups=1):
    """A layout, its arranging function, and a channels-last shape."""
    rank = draw.choice(1, 2, 2, 2, 3)
    *rest, channels = perhaps_empty(draw, draw.shape(rank + 2, size=8000 // groups))
    return *layout_of(draw, rank), (*rest, channels * groups)


def _standardized(x, axes, small, is_centred=True):
    """The values, and the sizes to which their errors are proportional."""

    def mean(v):
        return v.sum(axes, keepdims=True) / np.prod([x.shape[axis] for axis in axes])

    centred = x - mean(x) if is_centred else x
    root = np.sqrt(mean(centred**2) + small)
    return centred / root, (np.abs(x) + is_centred * mean(np.abs(x))) / root


def _rescaled(values, size, gamma, beta, dtype, arranged=np.asarray):
    bound = 16 * roundoff(dtype) * (np.nan_to_num(size) * np.abs(gamma) + np.abs(beta))
    return rounded_from(arranged(values * gamma + beta), arranged(bound), dtype)


@draws("layer_norm", "rms_norm")
def trailing_norms(draw, name):
    dtype, rank = draw.choice(*FLOAT_TYPES), draw.choice(1, 2, 2, 3, 4)
    axis, small = draw.choice(-1, -1, *range(rank)), draw.choice(1e-5, 0.1)
    x = _signal(draw, perhaps_empty(draw, draw.shape(rank)), dtype)
    given, gamma, beta = _affine(draw, x.shape[draw.choice(axis, axis, -1, rank) :], dtype)
    parts = _standardized(real(x), tuple(range(axis % rank, rank)), small, name == "layer_norm")
    options = {"axis": axis, "epsilon": small}
    return layer_case(draw, name, [x], given, options, _rescaled(*parts, gamma, beta, dtype))


@draws("instance_norm", "group_norm")
def plane_norms(draw, name):
    dtype, groups = draw.choice(*FLOAT_TYPES), draw.choice(1, 2, 3, 32)
    layout, arranged, shape = _image(draw, groups)
    x, is_grouped = _signal(draw, shape, dtype), name == "group_norm"
    given, gamma, beta = _affine(draw, draw.choice(shape[-1:], shape[-1:], ()), dtype)
    split = (groups, shape[-1] // groups) if is_grouped else (shape[-1], 1)
    grouped = real(x).reshape(shape[0], np.prod(shape[1:-1]), *split)
    parts = (v.reshape(shape) for v in _standardized(grouped, (1, 3), 1e-5))
    verify = _rescaled(*parts, gamma, beta, dtype, arranged)
    given = [groups] * is_grouped + given
    return layer_case(draw, name, [arranged(x)], given, {"layout": layout}, verify)


@draws("l2_normalize")
def l2_normalize(draw, name):
    dtype, rank, small = draw.choice(*FLOAT_TYPES), draw.choice(1, 2, 3, 5), draw.choice(1e-12, 0.5)
    x, axis = (
        _signal(draw, perhaps_empty(draw, draw.shape(rank)), dtype),
        draw.choice(*range(-1, rank)),
    )
    want = real(x) / np.sqrt(np.maximum((real(x) ** 2).sum(axis, keepdims=True), small))
    verify = _rescaled(want, np.abs(want), 1, 0, dtype)
    return Case(lw.l2_normalize, (x, axis), {"epsilon": small}, verify)


def _statistics(draw, channels, dtype):
    return draw.array(channels, dtype), draw.rng.uniform(0.01, 9, channels).astype(dtype)


@draws("batch_norm")
def batch_norm(draw, name):
    dtype, (layout, arranged, shape) = draw.choice(*FLOAT_TYPES), _image(draw)
    x, statistics = _signal(draw, shape, dtype), _statistics(draw, shape[-1], dtype)
    given, gamma, beta = _affine(draw, shape[-1:], dtype)
    values = networks.batch_norm(real(x), *map(real, statistics), epsilon=0.01)
    options = draw.choice({"layout": layout}, {"axis": layout.index("C")}) | {"epsilon": 0.01}
    verify = _rescaled(values, np.abs(values), gamma, beta, dtype, arranged)
    return layer_case(draw, name, [arranged(x)], [*statistics, *given], options, verify)


@draws("fuse_batch_norm")
def fuse_batch_norm(draw, name):
    dtype, rank, axis = draw.choice(*FLOAT_TYPES), draw.choice(1, 2, 3, 4), draw.choice(0, -1)
    weights = _signal(draw, perhaps_empty(draw, draw.shape(rank)), dtype)
    channels = weights.shape[axis]
    bias, (mean, variance) = (
        perhaps(draw, draw.array(channels, dtype)),
        _statistics(draw, channels, dtype),
    )
    given, gamma, beta = _affine(draw, (channels,), dtype)
    factor = gamma / np.sqrt(real(variance) + 1e-5)
    scaled = (real(weights).swapaxes(axis, -1) * factor).swapaxes(axis, -1)
    shift = (0 if bias is None else real(bias)) - real(mean)
    verify = each_of(
        _rescaled(scaled, np.abs(scaled), 1, 0, dtype),
        _rescaled(shift, np.abs(shift), factor, beta, dtype),
    )
    return layer_case(draw, name, [weights], [bias, mean, variance, *given], {"axis": axis}, verify)


@draws("normalize_channels")
def normalize_channels(draw, name):
    dtype, (layout, arranged, shape) = draw.choice(*FLOAT_TYPES, *QUANTIZED_TYPES), _image(draw)
    x, options, quantization = operand(draw, arranged(shape), dtype), {"layout": layout}, None
    mean, std = _statistics(draw, shape[-1], dtype if is_float(dtype) else "float32")
    if not is_float(dtype) and draw.flag():
        x, dtype = x.numpy(), "float32"
    elif not is_float(dtype):
        mean, quantization = operand(draw, shape[-1:], dtype), random_quantization(draw.rng, dtype)
        options["quantization"] = quantization
    values = channels_last(real(sprinkled(draw, x)), layout)
    bound = 4 * roundoff(dtype) * (np.abs(values) + np.abs(real(mean))) / real(std)
    want = (values - real(mean)) / real(std)
    verify = rounded_from(arranged(want), arranged(bound), dtype, quantization)
    return layer_case(draw, name, [x], [mean, std], options, verify)


@draws("local_response_norm")
def local_response_norm(draw, name):
    dtype, (layout, arranged) = draw.choice(*FLOAT_TYPES), layout_of(draw)
    mode, axes = draw.choice(("cross_map", [3]), ("in_map_1d", [2]), ("in_map_2d", [1, 2]))
    size, is_scaled, beta = draw.choice(1, 2, 3, 5), draw.flag(), draw.choice(0.5, 0.75, 1.0)
    x = _signal(draw, perhaps_empty(draw, draw.shape(4)), dtype)
    energy = real(x) ** 2
    for axis in axes:
        widths = [((size - 1) // 2, size // 2) if i == axis else (0, 0) for i in range(4)]
        taps = np.add.outer(np.arange(x.shape[axis]), np.arange(size))
        energy = np.pad(energy, widths).take(taps, axis).sum(axis + 1) / (size if is_scaled else 1)
    base = 2 + 0.3 * energy
    want = real(x) / base**beta
    verify = _rescaled(want, np.abs(want) * (1 + np.log(base) / 4), 1, 0, dtype, arranged)
    options = {"alpha": 0.3, "beta": beta, "kappa": 2, "mode": mode, "is_scaled": is_scaled}
    return Case(lw.local_response_norm, (arranged(x), size), options | {"layout": layout}, verify)


@draws("softmax", "log_softmax")
def softmax(draw, name):
    dtype, rank = draw.choice(*FLOAT_TYPES, *QUANTIZED_TYPES), draw.choice(1, 2, 2, 3, 4)
    axis, beta = draw.choice(-1, *range(-1, rank)), draw.choice(1.0, 1.0, 2.5, -1.0, 0.125)
    shape, options, quantization = perhaps_empty(draw, draw.shape(rank)), {"beta": beta}, None
    x = _signal(draw, shape, dtype) if is_float(dtype) else operand(draw, shape, dtype)
    if is_float(dtype) and abs(beta) >= 1 and draw.rng.random() < 0.2:
        x = draw.array(shape, dtype, extreme=True)
    values = (
        beta * (real(x) - (np.max if beta > 0 else np.min)(real(x), axis, keepdims=True))
        if x.size
        else real(x)
    )
    logs = log_softmax(values, axis) if x.size else values
    error = roundoff(dtype) * (16 + 4 * np.abs(logs))
    if not is_float(dtype):  # Its real values are rounded to float32.
        error += 2 * roundoff(dtype) * abs(beta) * np.abs(real(x)).max(initial=0)
        quantization = options["quantization"] = lw.Quantization(
            (1 if name == "softmax" else 20) / 2 ** (8 * x.dtype.itemsize),
            np.iinfo(dtype).min + 3 if name == "softmax" else np.iinfo(dtype).max - 3,
        )
        if draw.choice(False, False, True):
            dtype, quantization, options = "float32", None, {"beta": beta, "dtype": "float32"}
    want, bound = (
        (np.exp(logs), np.nan_to_num(np.exp(logs) * error)) if name == "softmax" else (logs, error)
    )
    return Case(
        getattr(lw, name), (x, axis), options, rounded_from(want, bound, dtype, quantization)
    )


@draws("attention")
def attention(draw, name):
    dtype, rank, causal = draw.choice(*FLOAT_TYPES), draw.choice(0, 1, 2, 2), draw.flag()
    batch = draw.rng.integers(1, 4, rank)
    queries, keys = draw.shape(2, size=5000)
    depth, width = (draw.extent(1, 600 if draw.rng.random() < 0.1 else 140) for _ in "dw")
    queries, keys, width = perhaps_empty(draw, (queries, keys, width))

    def shaped(*tail):
        return *(int(n) if draw.choice(True, True, True, False) else 1 for n in batch), *tail

    tails = (queries, depth), (keys, depth), (keys, width)
    q, k, v = (draw.array(shaped(*tail), dtype) for tail in tails)
    whole = *np.broadcast_shapes(*(x.shape[:-2] for x in (q, k, v))), queries, keys
    shape = [n if draw.choice(True, True, False) else 1 for n in whole][draw.choice(0, 0, 1) :]
    seen = draw.rng.random(shape) < draw.rng.choice([0.05, 0.5, 0.95])
    mask = draw.choice(None, seen, np.where(seen, draw.array(shape, dtype), -np.inf).astype(dtype))
    scale = draw.choice(None, None, -0.3, 4.0)
    gain = depth**-0.5 if scale is None else abs(scale)
    reach = gain * (np.abs(real(q)) @ np.abs(real(k)).mT).max(-1, keepdims=True, initial=0)
    added = real(mask) if mask is not None and mask.dtype != bool else mask
    want, size = (attended(q, k, x, added, scale, causal) for x in (v, np.abs(v)))
    verify = rounded_from(want, roundoff(dtype) * (32 + 4 * reach) * size, dtype)
    return Case(lw.attention, (q, k, v, mask), {"scale": scale, "causal": causal}, verify)

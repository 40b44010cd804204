import math
from functools import partial

import numpy as np
from references.features import peaks
from references.filters import correlated, filtered, pascal, ranked

import lanewise as lw
from fuzzing.cases import Case, draws, perhaps_constant
from fuzzing.images import ROUNDINGS, ULP, each_image, image_under
from fuzzing.verifiers import close_to, each_of, rounded_pixels, same_as

SIDES = 1, 3, 3, 3, 5, 5, 7, 11, 13, 17, 33


def window_of(draw, sides=SIDES):
    rows, columns = draw.choice(*sides), draw.choice(*sides)
    return rows, draw.choice(rows, columns)


def separably(image, down, across, border):
    """The exact sums, and how far float32 may stray from them."""
    exact = each_image(correlated, np.float64(image), down, across, **border)
    sizes = np.abs(np.float64(image)), np.abs(down), np.abs(across), border["border"]
    scale = each_image(correlated, *sizes, abs(border["value"]))
    return exact, (len(down) + len(across) + 2) * ULP * scale


def bell(size, sigma):
    if sigma is None and size <= 5:
        return np.divide(pascal(size), 2 ** (size - 1))
    curve = np.exp(-0.5 * ((np.arange(size) - size // 2) / (sigma or 0.15 * size + 0.35)) ** 2)
    return curve / curve.sum()


@draws("box_blur")
def box_blur(draw, name):
    size, rounding = window_of(draw), draw.choice(*ROUNDINGS)
    image, border = image_under(draw, size)
    sums, error = separably(image, *map(np.ones, size), border)
    slack = error / math.prod(size) * (image.dtype.kind == "f")
    verify = rounded_pixels(sums / math.prod(size), slack, image.dtype, rounding)
    return Case(lw.box_blur, (image, size), {"rounding": rounding, **border}, verify)


@draws("gaussian_blur")
def gaussian_blur(draw, name):
    size, rounding = window_of(draw), draw.choice(*ROUNDINGS)
    image, border = image_under(draw, size)
    given = draw.choice("size", "sigma", "both")
    sigma = None if given == "size" else [(n - 1 or 2) / 6 - 0.01 for n in size]
    if given == "both" or 1 in size:  # A float's infinity must not meet a weight that underflows.
        least = max(size) / 12 if image.dtype.kind == "f" else 0.05
        given, sigma = "both", draw.rng.uniform(least, 9, 2).tolist()
    exact, slack = separably(image, *map(bell, size, sigma or [None] * 2), border)
    if sigma is None and max(size) <= 5:
        slack *= image.dtype.kind == "f"
    elif image.dtype == np.uint8 and rounding == "nearest":
        slack = 1 / 7
    options = {"sigma": sigma, "rounding": rounding, **border}
    verify = rounded_pixels(exact, slack, image.dtype, rounding)
    return Case(lw.gaussian_blur, (image, None if given == "sigma" else size), options, verify)


@draws("sobel", "scharr", "derivative")
def gradient(draw, name):
    size = draw.choice(3, 3, 5, 7, 9, 15) if name == "sobel" else 3
    across = {"sobel": pascal(size), "scharr": [3, 10, 3], "derivative": [0, 1, 0]}[name]
    along = np.convolve([-1, 0, 1], pascal(size - 2))
    image, border = image_under(draw, (size, size))
    is_float, wanted = image.dtype.kind == "f", draw.choice(None, None, "float32", "int64")
    wanted = None if is_float else wanted

    def verify(taps, got):
        exact, error = separably(image, *taps, border)
        assert got.dtype == wanted if wanted else got.dtype.kind == "if"[is_float]
        close_to(exact, error * (got.dtype.kind == "f"), got.dtype)(got)

    dx, dy = partial(verify, (across, along)), partial(verify, (along, across))
    verifiers = {"both": each_of(dx, dy), "x": dx, "y": dy}
    options = {"direction": draw.choice(*verifiers), "dtype": wanted, **border}
    args = (image, size)[: 1 + (name == "sobel")]
    return Case(getattr(lw, name), args, options, verifiers[options["direction"]])


@draws("filter2d")
def filter2d(draw, name):
    size, rounding = window_of(draw, SIDES[:-1]), draw.choice(*ROUNDINGS)
    image, border = image_under(draw, size, channels=(1, 2, 3, 4, 7), size=1200)
    taps = draw.array(size, draw.choice("int8", "uint8", "int16", "int64", "float32", "float64"))
    if taps.dtype.kind != "f":  # Float64 holds the reference's sums of up to 28 bits a tap.
        taps >>= draw.rng.integers(max(taps.itemsize * 8 - 28, 0), taps.itemsize * 8).item()
    gain = int(np.abs(np.float64(taps)).sum()) + 1
    divisor = draw.choice(1, 2, 1.5, gain + 1, gain + 1)
    wanted = draw.choice(None, None, "uint8", "uint16", "int16", "int32", "float32")
    dtype, real = np.dtype(wanted or image.dtype), np.float64(image)
    exact = each_image(filtered, real, taps, **border) / divisor
    sizes = abs(real), abs(np.float64(taps)), border["border"], abs(border["value"])
    slack = (taps.size + 4) * ULP / 2 * each_image(filtered, *sizes) / divisor
    if divisor % 1 == 0 and "f" not in image.dtype.kind + taps.dtype.kind + dtype.kind:
        slack = 0
    elif taps.size > 100:  # Fourier transforms spread a trace of distant pixels.
        slack += 1e-12 * gain * abs(real[np.isfinite(real)]).max(initial=1)
    options = {"divisor": divisor, "dtype": wanted, "rounding": rounding, **border}
    verify = rounded_pixels(exact, slack, dtype, rounding)
    return perhaps_constant(draw, Case(lw.filter2d, (image, taps), options, verify))


@draws("erode", "dilate", "median_blur", "rank_filter")
def rank_filter(draw, name):
    functions = {"erode": "min", "dilate": "max", "median_blur": "median"}
    function = functions.get(name) or draw.choice(*functions.values())
    size, mask = window_of(draw, SIDES[:-1]), draw.choice("box", "box", "cross", "disk", "any")
    y, x = (np.indices(size).T - np.floor_divide(size, 2)).T
    scattered = np.reshape([draw.flag() for _ in y.flat], size)
    scattered.flat[draw.choice(*range(y.size))] = True
    cells = {
        "box": np.ones(size),
        "cross": y * x == 0,
        "disk": (y / size[0]) ** 2 + (x / size[1]) ** 2 <= 0.25,
        "any": scattered,
    }[mask]
    image, border = image_under(draw, size, size=1200)
    want = each_image(ranked, image, cells, function, **border)
    args = (image, function)[: 1 + (name == "rank_filter")]
    options = {"size": size, "mask": cells.tolist() if mask == "any" else mask, **border}
    return Case(getattr(lw, name), args, options, same_as(want))


@draws("non_max_suppression3x3")
def suppression(draw, name):
    image, border = image_under(draw, (3, 3))
    want = each_image(peaks, image, **border)
    return Case(lw.non_max_suppression3x3, (image,), border, same_as(want))

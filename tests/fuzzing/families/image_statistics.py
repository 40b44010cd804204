import numpy as np
from references import statistics
from references.statistics import each_channel
from support import assert_same

import lanewise as lw
from fuzzing.cases import Case, draws
from fuzzing.images import PIXELS, ULP, image_shape, pixels
from fuzzing.verifiers import close_to, each_of, same_as

SUMS = {
    "uint8": ["uint32", "int32", "uint64", "int64", "float64"],
    "uint16": ["uint64", "uint32", "int64", "float64"],
    "int16": ["int64", "int32", "float64"],
    "float32": ["float64"],
}


def any_image(draw, types=PIXELS, ranks=(2, 3, 4)):
    return pixels(draw, image_shape(draw, ranks=ranks, size=12000), draw.choice(*types))


@draws("histogram")
def histogram(draw, name):
    image = any_image(draw)
    bins = draw.choice(256, 256, 2 ** draw.extent(0, 16), draw.extent(1, 5000))
    if image.dtype.kind == "f":  # With few bits, pixels are binned exactly.
        image, bins = np.round(image * 64) / 64, min(bins, 5000)
        whole, low = (0, 1), int(draw.rng.integers(-3, 2))
        part = low, low + 2.0 ** draw.rng.integers(-2, 4)
    else:
        whole = np.iinfo(image.dtype).min, np.iinfo(image.dtype).max + 1
        low = int(draw.rng.integers(whole[0] - 300, whole[1]))
        part = low, low + draw.extent(1, 1 << 16)
    ends = draw.choice(None, part)
    want = statistics.counted(image, bins, *(ends or whole))
    return Case(lw.histogram, (image, bins, ends), {}, same_as(want))


@draws("equalize_histogram")
def equalize_histogram(draw, name):
    image = any_image(draw, ("uint8", "uint8", "uint16"))
    return Case(lw.equalize_histogram, (image,), {}, same_as(statistics.equalized(image)))


@draws("integral_image")
def integral_image(draw, name):
    image = any_image(draw)
    dtype = draw.choice(None, *SUMS[image.dtype.name])
    want = statistics.integrated(image, dtype or SUMS[image.dtype.name][0])
    bound = 1e-13 * statistics.integrated(abs(np.float64(image)), float) * (image.dtype.kind == "f")
    return Case(lw.integral_image, (image,), {"dtype": dtype}, close_to(want, bound, want.dtype))


@draws("mean_std")
def mean_std(draw, name):
    image = any_image(draw)
    mean, deviation = (each_channel(f, np.float64(image)) for f in (np.mean, np.std))
    verifiers = (close_to(x, 2 * ULP * abs(x) + 1e-12, "float32") for x in (mean, deviation))
    return Case(lw.mean_std, (image,), {}, each_of(*verifiers))


@draws("min_max_loc")
def min_max_loc(draw, name):
    locations = draw.choice("first", "first", "all")
    image = any_image(draw, ranks=(2,) if locations == "all" else (2, 3, 4))

    def verify(got):
        if locations == "first":
            return statistics.check_extremes(got, image)
        for value, points, want in zip(got[:2], got[2:], (image.min(), image.max())):
            assert_same(value, want)
            assert_same(points, statistics.all_points(image, want))
        return None

    return Case(lw.min_max_loc, (image,), {"locations": locations}, verify)

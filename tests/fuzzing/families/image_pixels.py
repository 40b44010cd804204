import numpy as np
from references import color
from references.pixels import looked_up, turns
from support import extremes

import lanewise as lw
from fuzzing.cases import Case, draws, perhaps_constant
from fuzzing.images import LEVELS, PIXELS, ROUNDINGS, ULP, image_shape, pixels, sometimes_empty
from fuzzing.verifiers import assert_rounded, close_to, each_of, rounded_pixels, same_as

ACCUMULATORS = {
    "uint8": ["uint8", "uint16", "int16", "int32", "float32", "float64"],
    "uint16": ["uint16", "int32", "float32", "float64"],
    "int16": ["int16", "int32", "float32", "float64"],
    "float32": ["float32", "float64"],
}


def any_image(draw, dtype):
    shape = image_shape(draw, (1, 2, 3, 4, 7))
    return sometimes_empty(draw, draw.array(shape, dtype, extreme=True))


@draws("threshold")
def threshold(draw, name):
    dtype = draw.choice(*PIXELS, "int32")
    image, (yes, no) = any_image(draw, dtype), draw.array((2,), dtype).tolist()
    near = draw.array((4,), dtype) + np.array([0, 0, 0.5, -0.5])
    near = np.float32(near) if dtype == "float32" else near
    ends = [*near, *near, *np.nan_to_num(extremes(dtype)), -np.inf, np.inf, 2.0**40, -(2.0**40)]
    low, high = np.sort(draw.rng.choice(np.float64(ends), 2)).tolist()
    options = {"upper": draw.choice(None, high), "true_value": draw.choice(None, yes)}
    x, white = np.float64(image), 1 if dtype == "float32" else np.iinfo(dtype).max
    passed = x > low if options["upper"] is None else (low <= x) & (x <= high)
    want = np.where(passed, white if options["true_value"] is None else yes, no).astype(dtype)
    return Case(lw.threshold, (image, low), options | {"false_value": no}, same_as(want))


@draws("accumulate", "accumulate_squared", "accumulate_weighted")
def accumulation(draw, name):
    dtype = draw.choice(*PIXELS)
    image = sometimes_empty(draw, pixels(draw, image_shape(draw), dtype))
    wide = draw.choice(*(x for x in ACCUMULATORS[dtype] if x != "int32" or "weighted" not in name))
    total, is_float = draw.array(image.shape, wide, extreme="int" in wide), "float" in wide
    x, args, options = np.float64(image), (), {}
    kept, added = np.float64(total), x
    if name == "accumulate_squared":
        args = (draw.choice(*range(16)),)
        added = x * x / 2 ** args[0] if is_float else x * x // 2 ** args[0]
    elif name == "accumulate_weighted":
        alpha = float(np.float32(draw.rng.choice([0, 1, 0.5, *draw.rng.random(3)])))
        image[~np.isfinite(image)], options = 0, {"rounding": draw.choice(*ROUNDINGS)}
        args, kept, added = (alpha,), (1 - alpha) * kept, alpha * np.float64(image)
    ulp = 2.0**-52 if wide == "float64" else ULP * (is_float or bool(options))
    slack = 2 * ulp * (abs(np.float64(total)) + abs(added) + abs(np.float64(image)))
    verify = rounded_pixels(kept + added, slack, wide, *options.values())
    return Case(getattr(lw, name), (image, total, *args), options, verify)


def gradients(draw):
    """Of every size from the smallest to the largest."""
    dtype = draw.choice("int16", "int32", "float32")
    dx = any_image(draw, dtype)
    pair = dx, draw.array(dx.shape, dtype, extreme=True)
    if dtype == "float32":
        return pair
    shift = draw.rng.integers(0, np.iinfo(dtype).bits, dx.shape, dtype)
    return tuple(x >> shift for x in pair)


@draws("magnitude")
def magnitude(draw, name):
    (dx, dy), norm = gradients(draw), draw.choice("l1", "l2")
    if dx.dtype.kind == "f":  # The formula squares in float32.
        dx, dy = (np.where(abs(x) < 1e18, x, x * np.inf) for x in (dx, dy))
    x, y = np.float64(dx), np.float64(dy)
    exact = abs(x) + abs(y) if norm == "l1" else np.sqrt(x * x + y * y)
    slack = 3 * ULP * exact + 1e-18 if dx.dtype.kind == "f" else 1e-15 * exact
    return Case(lw.magnitude, (dx, dy, norm), {}, rounded_pixels(exact, slack, dx.dtype))


@draws("phase")
def phase(draw, name):
    (dx, dy), signed = gradients(draw), draw.flag()
    degrees = draw.flag() and dx.dtype.kind == "f"
    if dx.dtype.kind == "f":  # A GPU may flush subnormals.
        dx, dy = (np.where(abs(x) < 1e-37, x * 0, x) for x in (dx, dy))
        turn = 360 if degrees else 2 * np.pi
        verify = close_to(turn * turns(dx, dy, signed), turn * 1.6e-7, "float32")
    else:
        want = (256 if signed else 360) * turns(dx, dy, signed)

        def verify(got):
            assert_rounded(got, want - 256 * (want - got > 255), 1e-3, "uint8")

    return Case(lw.phase, (dx, dy), {"signed": signed, "degrees": degrees}, verify)


@draws("lut")
def lut(draw, name):
    image = any_image(draw, draw.choice("uint8", "uint8", "uint16", "int16"))
    info = np.iinfo(image.dtype)
    entries = draw.choice(2**info.bits, 2**info.bits, draw.extent(1, 400))
    columns = image.shape[2:][-1:] if draw.flag() and image.shape[-1] <= 4 else ()
    entry = draw.choice("uint8", "uint8", "int8", "int16", "float16", "float32", "int64")
    table = draw.array((entries, *columns), entry, extreme=True)
    offset = draw.choice(None, None, int(draw.rng.choice([0, 44, -9, 300, 65535, -65535])))
    want = looked_up(image, table, -info.min if offset is None else offset)
    return perhaps_constant(draw, Case(lw.lut, (image, table), {"offset": offset}, same_as(want)))


def pictures(draw, formats, dtype):
    """The channels of each picture in the first format, and how to join their arrays."""
    is_batch, step = draw.flag(), 1 + any(x in color.BLOCKS for x in formats)
    size = [n * step for n in draw.shape(2, size=2500 // step**2)]
    count = draw.extent(1, 3) if is_batch else 1

    def joined(arrays):
        return np.stack([np.atleast_3d(x) for x in arrays]) if is_batch else arrays[0]

    return [color.random_channels(draw.rng, formats[0], *size, dtype) for _ in range(count)], joined


def frame_of(channels, joined, format, planes):
    if planes:
        return tuple(map(joined, zip(*(color.as_planes(x, format) for x in channels))))
    return joined([color.as_array(x, format) for x in channels])


@draws("convert_color")
def convert_color(draw, name):
    source, target = draw.choice(*color.FORMATS), draw.choice(*color.FORMATS)
    dtype = draw.choice(*LEVELS)
    if "hsv" in (source, target):  # Other pairs round twice, by way of RGB.
        other = draw.choice(*color.RGB)
        source, target = (x if x == "hsv" else other for x in (source, target))
        dtype = dtype.replace("16", "8")
    matrix = {"standard": draw.choice("bt709", "bt601"), "range": draw.choice("full", "limited")}
    channels, joined = pictures(draw, (source, target), dtype)
    options = {"rounding": draw.choice(*ROUNDINGS), "planes": draw.flag(), **matrix}
    shape = frame_of([color.reference(x, source, target) for x in channels], joined, target, False)
    bound = 4e-6 if dtype == "float32" else 0.55 if options["rounding"] == "nearest" else 1.55

    def verify(got):
        planes = [x.reshape(len(channels), -1) for x in (got if options["planes"] else [got])]
        assert options["planes"] or got.shape == shape.shape
        single = shape.shape[-3:] if shape.ndim == 4 else shape.shape
        for frame, picture in zip(np.concatenate(planes, 1), channels):
            frame = frame.reshape(single[:2] if single[2:] == (1,) else single)
            assert color.errors(frame, picture, source, target, **matrix).max() <= bound

    has_planes = source in ("nv12", "nv21", "iyuv", "yuv444") and draw.flag()
    frame = frame_of(channels, joined, source, has_planes)
    return Case(lw.convert_color, (frame, source, target), options, verify)


@draws("extract_channel", "combine_channels")
def channels_of(draw, name):
    format, planes = draw.choice(*color.FORMATS), draw.flag()
    dtype = draw.choice(*LEVELS[: 2 if format == "hsv" else None])
    channels, joined = pictures(draw, [format], dtype)
    frame, alone = frame_of(channels, joined, format, planes), list(map(joined, zip(*channels)))
    if name == "extract_channel":
        number = draw.choice(*range(len(alone)))
        return Case(lw.extract_channel, (frame, number, format), {}, same_as(alone[number]))
    verify = each_of(*map(same_as, frame)) if planes else same_as(frame)
    return Case(lw.combine_channels, (alone, format), {"planes": planes}, verify)

"""Colour formats, and the conversions between them."""

import numpy as np

from references.images import WHITE

RGB = ["rgb", "bgr", "rgba", "bgra"]
BLOCKS = {"nv12": (2, 2), "nv21": (2, 2), "iyuv": (2, 2), "yuyv": (1, 2), "uyvy": (1, 2)}
FORMATS = [*RGB, "gray", "hsv", "yuv", "yuv444", *BLOCKS]


def noise(rng, shape, dtype="uint8"):
    """It has plenty of black and white, where results saturate."""
    return (np.clip(rng.uniform(-0.1, 1.1, shape), 0, 1) * WHITE[dtype]).astype(dtype)


def random_channels(rng, format, height, width, dtype="uint8"):
    rows, columns = BLOCKS.get(format, (1, 1))
    count = 1 if format == "gray" else 3 + (format in ("rgba", "bgra"))
    sizes = [(height, width)] + [(height // rows, width // columns)] * (count - 1)
    channels = [noise(rng, size, dtype) for size in sizes]
    if format == "hsv" and dtype == "float32":
        channels[0] = channels[0] * 1000 - 400
    return channels


def as_planes(channels, format):
    if format in ("gray", "yuv444", "iyuv"):
        return tuple(channels)
    y, u, v = channels[:3]
    if format in ("nv12", "nv21"):
        return y, np.dstack([u, v] if format == "nv12" else [v, u])
    if format in ("yuyv", "uyvy"):
        chroma = np.dstack([u, v]).reshape(y.shape)
        return (np.dstack([y, chroma] if format == "yuyv" else [chroma, y]),)
    return (np.dstack(channels),)


def as_array(channels, format):
    first, *rest = planes = as_planes(channels, format)
    return np.concatenate(planes, None).reshape(-1, first.shape[1]) if rest else first


def hsv_of(r, g, b, white):
    value = np.max([r, g, b], 0)
    spread = value - np.min([r, g, b], 0)
    safe = np.where(spread, spread, 1)
    sixths = np.select(
        [value == r, value == g], [(g - b) / safe, 2 + (b - r) / safe], 4 + (r - g) / safe
    )
    hue = sixths % 6 * (60 if white == 1 else 30)
    return [hue, white * spread / np.where(value, value, 1), value]


def rgb_of(hue, saturation, v, white):
    sector, part = np.divmod(hue / (60 if white == 1 else 30) % 6, 1)
    p, q, t = (v * (1 - saturation / white * share) for share in (1, part, 1 - part))
    table = (v, q, p, p, t, v), (t, v, v, q, p, p), (p, p, t, v, v, q)
    return [np.choose(sector.astype(int), row) for row in table]


def reference(channels, source, target, standard="bt709", range="full"):
    """The target's channels in float64, not rounded."""
    dtype = channels[0].dtype.name
    white, code = WHITE[dtype], {"uint8": 1, "uint16": 256, "float32": 1 / 255}[dtype]
    kr, kb = {"bt709": (0.2126, 0.0722), "bt601": (0.299, 0.114)}[standard]
    middle = 0.5 if white == 1 else 128 * code
    black, luma, chroma = (
        (0, white, white) if range == "full" else np.multiply((16, 219, 224), code)
    )
    x = [c.astype(float) for c in channels]
    x[1:] = [np.kron(c, np.ones(BLOCKS.get(source, (1, 1)))) for c in x[1:]]
    if source == target == "hsv":
        return x
    named = {"a": np.full_like(x[0], white)}
    if source in RGB:
        named |= dict(zip(source, x))
        r, g, b = (named[c] for c in "rgb")
    elif source in ("gray", "hsv"):
        r, g, b = x * 3 if source == "gray" else rgb_of(*x, white)
    else:
        gray = (x[0] - black) * white / luma
        b, r = (gray + (c - middle) * white / chroma * (2 - 2 * k) for c, k in zip(x[1:], (kb, kr)))
        g = (gray - kr * r - kb * b) / (1 - kr - kb)
    gray = kr * r + (1 - kr - kb) * g + kb * b
    if target in RGB:
        return [(named | {"r": r, "g": g, "b": b})[c] for c in target]
    if target in ("gray", "hsv"):
        return [gray] if target == "gray" else hsv_of(r, g, b, white)
    rows, columns = BLOCKS.get(target, (1, 1))
    blocks = len(r) // rows, rows, r.shape[1] // columns, columns
    u, v = (middle + (c - gray) / (2 - 2 * k) * chroma / white for c, k in ((b, kb), (r, kr)))
    return [black + gray * luma / white, *(c.reshape(blocks).mean((1, 3)) for c in (u, v))]


def errors(got, channels, source, target, **options):
    want = as_array(reference(channels, source, target, **options), target)
    assert (got.shape, got.dtype) == (want.shape, channels[0].dtype)
    gaps = np.abs(got - (want if got.dtype.kind == "f" else want.clip(0, WHITE[got.dtype.name])))
    if target == "hsv":
        turn = 180 if got.dtype == np.uint8 else 360
        assert source == "hsv" or np.all((got[..., 0] >= 0) & (got[..., 0] < turn))
        gaps[..., 0] = np.minimum(gaps[..., 0], abs(turn - gaps[..., 0]))
        gaps[..., 0] /= 1 if got.dtype == np.uint8 else turn  # In turns, to be like the others.
    return gaps

import itertools

import numpy as np
import pytest
from support import crossing, guarded, padded, reversed_, strided, transposed

import lanewise as lw

WHITE = {"uint8": 255, "uint16": 65535, "float32": 1}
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


def check(run, channels, source, target, layout=np.copy, **options):
    got = run(lw.convert_color, layout(as_array(channels, source)), source, target, **options)
    bound = {"uint8": 0.55, "uint16": 0.55, "float32": 2e-6}[got.dtype.name]
    assert errors(got, channels, source, target, **options).max(initial=0) <= bound


PAIRS = [
    *zip(FORMATS[6:], itertools.cycle(RGB)),
    *zip(itertools.cycle(RGB[::-1]), FORMATS),
    ("gray", "rgba"),
    ("gray", "nv12"),
    ("hsv", "bgra"),
    ("nv21", "gray"),
    ("nv12", "yuyv"),
    ("uyvy", "iyuv"),
    ("iyuv", "yuv444"),
    ("yuv", "nv21"),
]


@pytest.mark.parametrize("pair", crossing(PAIRS, ("nv12", "rgba")), ids="-".join)
def test_formats(run, rng, pair):
    options = {"standard": rng.choice(["bt709", "bt601"]), "range": rng.choice(["full", "limited"])}
    options = {name: str(choice) for name, choice in options.items()}
    step = 2 if set(pair) & set(BLOCKS) else 1
    for height, width in (step, step), (6, 64 - step), (2, 64), (10, 128 + step):
        check(run, random_channels(rng, pair[0], height, width), *pair, **options)


def test_every_pair_has_the_right_shape(rng):
    arrays = {x: as_array(random_channels(rng, x, 6, 4), x) for x in FORMATS}
    for source, target in itertools.product(FORMATS, FORMATS):
        info = lw.convert_color.validate(
            lw.TensorInfo(arrays[source].shape, np.uint8), source, target
        )
        assert info.shape == arrays[target].shape


@pytest.mark.parametrize(
    ("source", "target", "dtype", "range"),
    [
        ("rgb", "gray", "uint16", "full"),
        ("nv12", "bgra", "uint16", "limited"),
        ("rgb", "yuyv", "uint16", "full"),
        ("iyuv", "rgba", "float32", "limited"),
        ("bgr", "nv12", "float32", "full"),
        ("bgr", "hsv", "float32", "full"),
        ("hsv", "rgb", "float32", "full"),
    ],
)
def test_types(run, rng, source, target, dtype, range):
    for size in (2, 2), (6, 70):
        check(run, random_channels(rng, source, *size, dtype), source, target, range=range)


@pytest.mark.parametrize(
    "pair", [("nv12", "rgb"), ("rgb", "yuv"), ("hsv", "rgb"), ("rgb", "hsv")], ids="-".join
)
def test_bytes_are_nearly_always_the_nearest(run, rng, pair):
    channels = random_channels(rng, pair[0], 256, 256)
    got = run(lw.convert_color, as_array(channels, pair[0]), *pair, range="limited")
    gaps = errors(got, channels, *pair, range="limited")
    assert np.mean(gaps > 0.5 + 1e-9) <= (0 if pair[1] == "hsv" else 0.01)


def test_greys_stay_as_they_are(run):
    grey = np.arange(256, dtype=np.uint8).reshape(2, 128)
    rgb, middle = np.dstack([grey] * 3), np.full_like(grey, 128)
    for rounding in "nearest", "toward_zero":
        yuv = run(lw.convert_color, rgb, "rgb", "yuv", rounding=rounding)
        np.testing.assert_array_equal(yuv, np.dstack([grey, middle, middle]))
        back = run(lw.convert_color, yuv, "yuv", "rgb", rounding=rounding)
        np.testing.assert_array_equal(back, rgb)


@pytest.mark.parametrize("pair", [("nv12", "hsv"), ("hsv", "uyvy")], ids="-".join)
def test_hsv_goes_through_rgb(run, rng, pair):
    image = as_array(random_channels(rng, pair[0], 6, 70), pair[0])
    want = run(lw.convert_color, run(lw.convert_color, image, pair[0], "rgb"), "rgb", pair[1])
    np.testing.assert_array_equal(run(lw.convert_color, image, *pair), want)


def test_toward_zero_reduces_chroma_in_two_steps(run, rng):
    y, *chroma = channels = random_channels(rng, "yuv", 6, 70)
    pairs = [(c[:, ::2].astype(int) + c[:, 1::2] + 1) // 2 for c in chroma]
    want = as_array([y, *((c[::2] + c[1::2]) // 2 for c in pairs)], "nv12")
    got = run(lw.convert_color, as_array(channels, "yuv"), "yuv", "nv12", rounding="toward_zero")
    np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("pair", [("iyuv", "rgb"), ("yuyv", "nv12"), ("bgr", "hsv")], ids="-".join)
def test_layouts(rng, pair):
    def call(operator, *args):
        return operator(*args)

    ends = [lambda x: guarded(x, "start"), lambda x: guarded(x, "end")]
    for layout, width in itertools.product(
        [*ends, padded, strided, reversed_, transposed], (2, 66)
    ):
        check(call, random_channels(rng, pair[0], 6, width), *pair, layout)


@pytest.mark.parametrize("pair", [("nv12", "iyuv"), ("iyuv", "yuyv")], ids="-".join)
def test_planes_and_batches(run, rng, pair):
    pictures = [random_channels(rng, pair[0], 6, 70) for _ in range(2)]
    frames = [as_array(x, pair[0]) for x in pictures]
    want = np.stack([np.atleast_3d(run(lw.convert_color, x, *pair)) for x in frames])
    np.testing.assert_array_equal(run(lw.convert_color, np.stack(frames)[..., None], *pair), want)
    planes = run(lw.convert_color, as_planes(pictures[0], pair[0]), *pair, planes=True)
    wanted = as_planes(reference(pictures[0], *pair), pair[1])
    for got, plane in zip(planes, wanted, strict=True):
        np.testing.assert_array_equal(got, np.rint(plane))


def test_empty_images(run):
    for shape, result in ((0, 4), (0, 4, 3)), ((3, 0), (2, 0, 3)), ((0, 3, 2, 1), (0, 2, 2, 3)):
        rgb = run(lw.convert_color, np.zeros(shape, np.uint8), "i420", "rgb")
        assert (rgb.shape, run(lw.convert_color, rgb, "rgb", "nv12").shape) == (result, shape)


def test_fuses_with_its_neighbours(run, rng):
    def edges(frame):
        rgb = lw.convert_color(frame, "nv12", "rgb")
        return lw.sobel(lw.convert_color(rgb, "rgb", "grey"), direction="x")

    frame = noise(rng, (15, 70))
    np.testing.assert_array_equal(run(lw.compile(edges), frame), run(edges, frame))


@pytest.mark.parametrize("format", crossing(["gray", "bgra", "nv21", "iyuv", "uyvy"], "uyvy"))
def test_channels(run, rng, format):
    for size in (2, 2), (6, 130):
        channels = random_channels(rng, format, *size)
        image = run(lw.combine_channels, channels, format)
        np.testing.assert_array_equal(image, as_array(channels, format))
        for i, channel in enumerate(channels):
            np.testing.assert_array_equal(run(lw.extract_channel, image, i, format), channel)


def test_channels_of_floats_keep_their_bits(run, rng):
    image = rng.choice(np.float32([np.nan, -0.0, np.inf, 1e-42, 3]), (3, 19, 3))
    channels = [run(lw.extract_channel, image, letter) for letter in "rgb"]
    assert run(lw.combine_channels, channels).tobytes() == image.tobytes()


def zeros(*shape, dtype="uint8"):
    return np.zeros(shape, dtype)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("convert_color", (zeros(2, 2, 3), "rgb", "lab"), "`target` is 'lab'"),
        ("convert_color", (zeros(2, 2, 4), "rgb", "gray"), r"expected \(2, 2, 3\)"),
        ("convert_color", (zeros(3, 2, 3), "rgb", "nv12"), "even height and width"),
        ("convert_color", (zeros(3, 5), "nv12", "rgb"), "even height and width"),
        ("convert_color", (zeros(1, 3, 2), "yuyv", "rgb"), "an even width"),
        ("convert_color", (zeros(4, 4), "nv12", "rgb"), r"H \* 3 / 2"),
        ("convert_color", ((zeros(4, 4), zeros(2, 2)), "nv12", "rgb"), r"`image\[1\]` has shape"),
        ("convert_color", ((zeros(4, 4), zeros(2, 2)), "iyuv", "rgb"), "3 planes"),
        ("convert_color", (zeros(2, 2, 3, dtype="uint16"), "rgb", "hsv"), "uint8 or float32"),
        ("convert_color", (zeros(2, 2, 3, dtype="int32"), "rgb", "bgr"), "has type int32"),
        ("extract_channel", (zeros(2, 2, 3), "a"), "`channel` is 'a'"),
        ("extract_channel", (zeros(2, 2, 3), 3), "under 3"),
        ("extract_channel", (zeros(2, 2, 2), 0), "unless `format`"),
        ("extract_channel", ((), 0), "no planes"),
        ("combine_channels", ([zeros(2, 2)] * 3, "rgba"), "expected 4"),
        ("combine_channels", ([zeros(2, 2)] * 3, "nv12"), r"expected \(1, 1\)"),
        ("combine_channels", ([zeros(2, 2)] * 2 + [zeros(2, 2, dtype="uint16")],), "type uint16"),
    ],
)
def test_bad_input(name, arguments, message):
    with pytest.raises(lw.ValidationError, match=message):
        getattr(lw, name)(*arguments)

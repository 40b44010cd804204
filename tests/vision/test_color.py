import itertools

import numpy as np
import pytest
from references.color import (
    BLOCKS,
    FORMATS,
    RGB,
    as_array,
    as_planes,
    errors,
    noise,
    random_channels,
    reference,
)
from support import crossing, guarded, padded, reversed_, strided, transposed

import lanewise as lw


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

"""A GPU's forms for large images, made to run on small ones. The CPU's schedules share no loop."""

from functools import partial

import numpy as np
import pytest
from support import assert_same, crossing, random_array, random_quantized

import lanewise as lw
from lanewise.schedules.pipeline import blocks
from lanewise.schedules.stencil import gpu as stencil
from lanewise.schedules.vision import channel_rows
from lanewise.schedules.vision.correlation import direct
from lanewise.schedules.warp import warp

pytestmark = pytest.mark.opencl

TAPS = np.arange(-20, 43, dtype="int16").reshape(7, 9)
TURN = [[0.875, 0.25, -3], [-0.25, 0.875, 4]]
WEIGHTS = np.arange(-36, 36, dtype="float32").reshape(3, 3, 8)


@pytest.fixture(autouse=True)
def _all_are_large(opencl, monkeypatch):
    for module, name in (
        (blocks, "_LARGE"),
        *((x, "LARGE") for x in (stencil, channel_rows, warp, direct)),
    ):
        monkeypatch.setattr(module, name, 0)
    for module in blocks, stencil:
        monkeypatch.setattr(module, "_FULL", 0)


def assert_as_on_the_cpu(function, x):
    compiled = lw.compile(lambda x: function(x))
    got, want = compiled(lw.asarray(x, "opencl")), compiled(x)
    for a, b in zip(*(r if isinstance(r, tuple) else [r] for r in (got, want)), strict=True):
        assert_same(a.numpy(), np.asarray(b))


def deep(x):
    for border in "reflect", "constant", "replicate", "symmetric":
        x = lw.box_blur(x, border=border)
    return x


# A function, and the shape of its bytes.
PIPELINES = {
    "sobel": (lambda x: lw.sobel(lw.gaussian_blur(x, border="reflect")), (45, 80)),
    "colours": (partial(lw.erode, border="constant", value=7), (2, 37, 48, 3)),
    "odd width": (partial(lw.box_blur, size=5, border="valid"), (41, 83)),
    "frame by tiles": (deep, (61, 96)),
    "halved": (lambda x: lw.gaussian_pyramid(x, 2)[1], (90, 160)),
    "doubled": (lambda x: lw.convert_color(x, "nv12", "rgb"), (36, 48)),
    "resized": (lambda x: lw.resize(lw.dilate(x), shape=(29, 52)), (45, 80, 3)),
    "planes": (lambda x: lw.box_blur(x.reshape(3, 40, 64).transpose(1, 2, 0)), (120, 64)),
    "loops": (partial(lw.filter2d, taps=TAPS, divisor=600), (45, 80)),
    "warp": (partial(lw.warp_affine, output_to_input=TURN, method="bilinear"), (2, 45, 80, 3)),
    "many channels": (lambda x: lw.resize(lw.erode(x), shape=(29, 27)), (2, 15, 18, 12)),
    "many with a frame": (lw.box_blur, (37, 51, 16)),
    "many taps": (partial(lw.filter2d, taps=np.tile(TAPS, (3, 1)), divisor=1800), (37, 20, 3)),
    "table": (lambda x: lw.take(np.arange(256.0), lw.erode(x)), (45, 80)),
}


@pytest.mark.parametrize("name", crossing(PIPELINES, "sobel", "colours"))
def test_pipelines(rng, name):
    function, shape = PIPELINES[name]
    assert_as_on_the_cpu(function, random_array(rng, shape, "uint8"))


def test_a_crop_in_windows(rng):
    image = random_array(rng, (70, 96), "uint8")
    crop, want = lw.asarray(image, "opencl")[1:, 4:], lw.box_blur(image[1:, 4:])
    kernel = lw.box_blur.configure(crop.info, device="opencl")
    out = lw.asarray(np.zeros_like(want), "opencl")
    for part in kernel.window.split(2):
        kernel(crop, out=out, window=part)
    assert_same(out.numpy(), want)


LAYERS = {
    "depthwise": (lambda x: lw.depthwise_conv2d(x, WEIGHTS, WEIGHTS[0, 0], padding=1), "float32"),
    "maximum": (partial(lw.max_pool2d, size=3, stride=2, padding=1), "float16"),
    "indices": (partial(lw.max_pool2d, size=2, padding=1, return_indices=True), "int8"),
    "planes": (partial(lw.max_pool2d, size=3, stride=1, padding=1, layout="NCHW"), "uint8"),
    "tall": (partial(lw.max_pool2d, size=(9, 3), stride=1, padding=1), "int16"),
}


@pytest.mark.parametrize("name", crossing(LAYERS, "depthwise", "maximum"))
def test_layers(rng, name):
    function, dtype = LAYERS[name]
    assert_as_on_the_cpu(function, rng.integers(0, 100, (2, 13, 11, 8)).astype(dtype))


def test_a_quantized_mean_whose_cells_differ_by_pixel(rng):
    x = random_quantized(rng, (1, 9, 11, 16))
    mean = lw.compile(partial(lw.avg_pool2d, size=3, stride=1, padding=1, exclude_padding=True))
    assert_same(mean(lw.asarray(x, "opencl")).numpy(), mean(x).numpy())


@pytest.mark.cross_section
def test_histograms_and_tables_by_vectors(rng):
    assert_as_on_the_cpu(lw.equalize_histogram, rng.integers(9, 200, (2, 96, 128, 3), "uint8"))

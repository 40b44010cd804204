import numpy as np
import pytest
from support import assert_same, assert_within, random_array

import lanewise as lw


@lw.pointwise
def mix(a, b, share=0.5, *, curve):
    return lw.take(
        curve, (a.astype("float32") * share + b.astype("float32") * (1 - share)).astype("int32")
    )


@lw.stencil
def laplacian(image):
    near = [image[dy, dx].astype("int16") for dy, dx in [(-1, 0), (1, 0), (0, -1), (0, 1)]]
    return sum(near) - 4 * image[0, 0].astype("int16")


@lw.stencil
def relief(colour, height, *, weights):
    slope = sum(weights[i] * height[0, i - 2] for i in range(3))
    return tuple(colour[0, 0, c] * lw.exp(-abs(slope)) for c in (-1, 0))


def shifted(padded, dy, dx, reach=1):
    return padded[reach + dy : len(padded) - reach + dy, reach + dx : padded.shape[1] - reach + dx]


@pytest.mark.cross_section
def test_a_pointwise_kernel_broadcasts_and_reads_tables(run, rng):
    a, b, curve = (random_array(rng, shape, "uint8") for shape in [(5, 70), (70,), (256,)])
    assert_same(run(mix, a, b, 0.25, curve=curve), curve[(a * 0.25 + b * 0.75).astype(int)])


@pytest.mark.cross_section
@pytest.mark.parametrize(
    ("border", "mode"), [("reflect", "reflect"), ("constant", "constant"), ("valid", None)]
)
def test_a_stencil_kernel(run, rng, border, mode):
    for size in (3, 3), (40, 131):
        image = random_array(rng, (*size, 3), "uint8")
        x = (np.pad(image, [(1, 1), (1, 1), (0, 0)], mode) if mode else image).astype("i2")
        near = shifted(x, -1, 0) + shifted(x, 1, 0) + shifted(x, 0, -1) + shifted(x, 0, 1)
        assert_same(run(laplacian, image, border=border), near - 4 * shifted(x, 0, 0))


def test_channels_by_name_and_several_images(run, rng):
    colour, height, weights = (random_array(rng, x, "float32") for x in [(9, 70, 3), (9, 70), (3,)])
    padded = np.pad(height.astype(float), 2, "edge")
    slope = sum(weights[i] * shifted(padded, 0, i - 2, 2) for i in range(3))
    want = colour[..., [2, 0]] * np.exp(-abs(slope))[..., None]
    assert_within(run(relief, colour, height, weights=weights), want, 1e-5 * abs(colour).max())


def test_they_fuse_with_operators(run, rng, compiled):
    curve, image = np.arange(256, dtype=np.uint8)[::-1], random_array(rng, (40, 131), "uint8")

    def function(x):
        return laplacian(mix(lw.gaussian_blur(x), x, curve=curve), border="reflect")

    got = run(lw.compile(function), image)
    assert len(compiled) == 1
    assert_same(got, run(function, image))


def test_a_new_number_compiles_nothing(run, compiled):
    scaled, image = lw.stencil(lambda x, gain: x[0, 1] * gain), np.ones((3, 70), np.float32)
    assert [run(scaled, image, gain)[0, 0] for gain in (2, 3)] == [2, 3]
    assert len(compiled) == 1


def test_a_channel_may_be_a_number(run):
    opaque = lw.stencil(lambda x: (x[0, 1], 255))
    assert run(opaque, np.uint8([[1, 2]])).tolist() == [[[2, 255], [2, 255]]]


def test_integers_saturate_and_never_trap():
    kernel = lw.pointwise(lambda a, b: a // b + a)
    assert kernel(np.uint8([200, 7]), np.uint8([1, 0])).tolist() == [255, 7]


IMAGE = np.zeros((4, 5, 3), np.uint8)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x[0], "dy, dx"),
        (lambda x: x[0.5, 0], "an integer"),
        (lambda x: x[0, 0, 3], "3 channels"),
        (lambda x: x[-(10**7), 0], "offsets up to 1023"),
        (lambda x: (x[0, 0, 0], 256), "0 to 255"),
        (lambda x: 7, "a value made of its elements"),
        (lambda x: x[0, 0] if x[0, 1] else x[0, 2], "lw.where"),
        (lambda x: lw.stack([x[0, 0], x[0, 1]]), "elementwise operators"),
        (lambda x: (x[0, 0], x[0, 1]), "as many as the result has"),
        (lambda x: (x[0, 0, 0], x[0, 0, 1] > 0), "of one type"),
        (lambda x, border: x[0, 0], "`border`"),
    ],
)
def test_mistakes_are_named(function, message):
    with pytest.raises(lw.Error, match=message):
        lw.stencil(function)(IMAGE)

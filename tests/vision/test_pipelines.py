"""A compiled chain of image operators gives what the separate calls give, from one kernel."""

from functools import partial

import numpy as np
import pytest
from fuzzing.checking import check
from support import assert_same, crossing, random_array

import lanewise as lw
from lanewise.schedules.plan import Plan

MEAN = np.float32([120, 110, 100])


def edges(image):
    return lw.magnitude(*lw.sobel(lw.gaussian_blur(image, 3, border="reflect")), norm="l1")


def unsharp(image):
    wide, blurred = lw.cast(image, "int16"), lw.gaussian_blur(image, 5, border="constant", value=9)
    return lw.cast(lw.subtract(lw.multiply(wide, 2), blurred), "uint8")


def outlines(image):
    return lw.threshold(lw.subtract(lw.dilate(image), lw.erode(image, border="constant")), 30)


def network_input(image):
    small = lw.letterbox(lw.convert_color(image, "rgb", "bgr"), shape=(48, 80), value=114)
    return lw.transpose(lw.divide(lw.subtract(small, MEAN), 58), (2, 0, 1))[None]


def channels(image):
    blurred = lw.box_blur(image)
    red, blue = lw.box_blur(blurred[..., 0], 5), blurred[..., 2]
    masked = lw.where(lw.greater(red, blue)[..., None], lw.stack([blue, red, red], axis=-1), image)
    return lw.sobel(masked[1:, 2:], border="symmetric")


def two_paces(image):
    small = lw.gaussian_pyramid(lw.gaussian_blur(image, 5), 2, border="reflect")[1]
    return lw.absdiff(lw.resize(lw.box_blur(small), shape=image.shape[:2], method="bicubic"), image)


def with_a_reduction(image):
    blurred = lw.box_blur(image)
    return lw.dilate(lw.subtract(lw.max(blurred), blurred)), blurred, lw.erode(blurred)


FUSED = [edges, unsharp, outlines, network_input, channels, two_paces]


def assert_as_separate_calls(run, function, compiled, image):
    got, want = (run(f, image) for f in (compiled, function))
    for a, b in zip(*(x if isinstance(x, tuple) else [x] for x in (got, want)), strict=True):
        assert_same(a, b)


@pytest.mark.parametrize("function", crossing([*FUSED, with_a_reduction], edges, network_input))
def test_same_result_as_separate_calls(run, rng, function):
    compiled = lw.compile(function)
    for size in (2, 3), (3, 64), (41, 67), (150, 1300):
        assert_as_separate_calls(run, function, compiled, random_array(rng, (*size, 3), "uint8"))


@pytest.mark.parametrize("function", FUSED)
def test_one_kernel_and_no_intermediate(function, monkeypatch):
    plans, link = [], Plan.link
    monkeypatch.setattr(
        Plan, "link", lambda plan, **options: plans.append(plan) or link(plan, **options)
    )
    lw.compile(function).configure(lw.TensorInfo((480, 640, 3), "uint8"))
    launches, arena_bytes = plans[-1].placed()
    assert len(launches) == 1
    assert arena_bytes <= 1


@pytest.mark.parametrize("structure", range(1, 9))
def test_random_chains(device, structure):
    for number in range(3):
        check("image_pipeline", structure, number, [device])


def test_a_frame_to_a_network_input(run, rng):
    def function(frame):
        rgb = lw.convert_color(frame, "nv12", "rgb")
        return lw.subtract(lw.resize(rgb, shape=(30, 70)), MEAN)

    compiled = lw.compile(function)
    for height, width in (2, 2), (20, 66), (300, 2600):
        frame = random_array(rng, (height * 3 // 2, width), "uint8")
        assert_as_separate_calls(run, function, compiled, frame)


def test_rings_too_large_for_a_stack(rng):
    image = random_array(rng, (3000, 40, 4), "float32")
    function = partial(lw.resize, shape=(2, 40), method="area")
    got = lw.compile(lambda x: function(lw.box_blur(x)))(image)
    assert_same(got, function(lw.box_blur(image)))


@pytest.mark.parametrize("border", ["reflect", "symmetric"])
def test_a_one_sided_stencil_folds_back_to_rows_above(run, rng, border):
    below = lw.stencil(lambda x: x[5, 0])

    def function(x):
        return lw.resize(below(lw.box_blur(x), border=border), shape=(20, 70), method="nearest")

    compiled = lw.compile(function)
    for height in 4, 8, 21, 33, 89:
        assert_as_separate_calls(run, function, compiled, random_array(rng, (height, 70), "uint8"))


def test_new_sizes_compile_nothing(run, rng, compiled):
    function = lw.compile(network_input)
    for size in rng.integers(90, 300, (20, 2)):
        run(function, np.zeros((*size, 3), np.uint8))
    assert len(compiled) == 1

"""concatenate and stack, and the copies that they and reshapes save."""

import numpy as np
import pytest
from support import (
    BY_SIZE,
    assert_quantized,
    assert_same,
    crossing,
    dequantize,
    random_array,
    random_quantization,
    random_quantized,
    random_shape,
    views_on,
)

import lanewise as lw
from lanewise.schedules.plan import Plan


@pytest.mark.cross_section
def test_random_shapes(run, rng):
    for _ in range(60):
        shape = random_shape(rng, rng.integers(1, 5), 6)
        axis = int(rng.integers(len(shape)))
        shapes = [(*shape[:axis], n, *shape[axis + 1 :]) for n in rng.integers(0, 20, 3)]
        parts = [random_array(rng, s, "int16") for s in shapes[: rng.integers(1, 4)]]
        for along in (axis, None):
            assert_same(run(lw.concatenate, parts, along), np.concatenate(parts, along))
        alike = [random_array(rng, shape[1:], "int16") for _ in parts]
        assert_same(run(lw.stack, alike, -1 - axis), np.stack(alike, -1 - axis))


@pytest.mark.parametrize("rows", [2, 16, 37])
def test_threads_take_bands_of_rows(rng, set_threads, rows):
    set_threads(2)
    a, b = (random_array(rng, (rows, n, 9), "int16") for n in (700, 4))
    assert_same(lw.concatenate([a, b[::-1], b], 1), np.concatenate([a, b[::-1], b], 1))
    with_one_in_place = lw.compile(lambda a, b: lw.concatenate([a, b & 3, a], 1))
    assert_same(with_one_in_place(a, b), np.concatenate([a, b & 3, a], 1))


def test_layouts_and_promotion(device, rng):
    a, b = random_array(rng, (5, 37), "int16"), random_array(rng, (5, 37), "float32")
    for x, y in zip(views_on(device, a), views_on(device, b)[::-1]):
        assert_same(lw.concatenate([x, y, x], 1).numpy(), np.concatenate([a, b, a], 1))


@pytest.mark.parametrize("dtype", crossing(BY_SIZE))
def test_planes_become_pixels(run, rng, dtype):
    planes = [random_array(rng, (41, 67), dtype) for _ in range(3)]
    image = np.stack(planes, -1)
    assert_same(run(lw.stack, planes, -1), image)
    for parts in [image, planes[0][..., None]], [image[..., ::-1], image]:
        assert_same(run(lw.concatenate, parts, 2), np.concatenate(parts, 2))


def test_requantizes_only_what_differs(run, rng):
    a, b = random_quantized(rng, (3, 40)), random_quantized(rng, (3, 21), "int8")
    real = np.concatenate([dequantize(a), dequantize(b)], 1)
    got = run(lw.concatenate, [a, b], 1)
    assert_quantized(got, real, a.quantization)
    assert_same(got.numpy()[:, :40], a.numpy())
    wanted = random_quantization(rng, "uint8", 61, 1)
    assert_quantized(run(lw.concatenate, [a, b], 1, quantization=wanted), real, wanted)


def test_scales_along_the_axis_are_joined(run, rng):
    parts = [random_quantized(rng, (n, 5), axis=0) for n in (2, 3)]
    want = np.concatenate(list(map(dequantize, parts)))
    assert_same(dequantize(run(lw.concatenate, parts)), want)


def test_windows_and_overlap(rng):
    x = random_array(rng, (6, 40), "int16")
    parts = [x[:, 25:], x[:, :25]]
    want, out = np.concatenate(parts, 1), np.zeros_like(x)
    kernel = lw.concatenate.configure([lw.Tensor(part).info for part in parts], 1)
    for window in kernel.window.split(4, axis=1):
        kernel(parts, out=out, window=window)
    assert_same(out, want)
    assert_same(lw.concatenate(parts, 1, out=x), want)


@pytest.mark.parametrize(
    ("body", "launches"),
    [
        (lambda m, x: (x + x).reshape(-1), 1),
        (lambda m, x: x.T.reshape(-1), 1),
        (lambda m, x: m.concatenate([x + x, -x], 1).reshape(-1), 2),
        (lambda m, x: -m.concatenate([m.concatenate([x + x, -x]), x]), 4),
        (lambda m, x: m.concatenate([-x] * 2), 2),
    ],
)
def test_results_are_written_in_their_final_place(run, rng, monkeypatch, body, launches):
    x, seen, launch = random_array(rng, (20, 33), "float32"), [], Plan.launch
    monkeypatch.setattr(Plan, "launch", lambda *a, **k: seen.append(launch(*a, **k)))
    assert_same(run(lw.compile(lambda x: body(lw, x)), x), body(np, x))
    assert len(seen) == launches


def test_errors(rng):
    x, q = np.zeros((2, 3), "uint8"), random_quantized(rng, (2, 3))
    for join in (lw.concatenate, lw.stack):
        for arrays in ([], [x, x.T], [x, x[0]], [x, q]):
            with pytest.raises(lw.ValidationError, match="`arrays`"):
                join(arrays)


def test_every_kind_of_kernel_writes_into_a_part(rng):
    x, weights = (random_array(rng, s, "float32") for s in [(2, 9, 9, 16), (24, 3, 3, 16)])
    branches = [
        lambda x: lw.conv2d(x, weights, padding=1),
        lambda x: lw.max_pool2d(x, 3, stride=1, padding=1),
        lambda x: lw.linear(x, weights[:, 0, 0]),
        lambda x: lw.pad(x, ((0, 0), (0, 0), (0, 0), (1, 2))),
        lambda x: lw.scatter_nd(x, np.int32([[1]]), x[:1]),
        lw.softmax,
    ]
    joined = lw.compile(lambda x: lw.concatenate([branch(x) for branch in branches], 3))
    want = np.concatenate([lw.compile(branch)(x) for branch in branches], 3)
    assert_same(joined(x), want)

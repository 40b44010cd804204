"""Normalization by statistics of the array itself."""

import numpy as np
import pytest
from support import (
    EDGES,
    FLOATS,
    assert_same,
    assert_within,
    crossing,
    epsilon,
    exact,
    random_array,
    views_on,
)

import lanewise as lw


def standardized(x, axes, small=1e-5):
    x = exact(x)
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + small)


def assert_close(got, want, dtype="float32"):
    assert got.dtype == dtype
    work = "float64" if dtype == "float64" else "float32"
    assert_within(
        got, want, epsilon(dtype) * np.abs(want) + 16 * epsilon(work) * (np.abs(want) + 1)
    )


def in_layout(x, layout):
    return x if layout == "NHWC" else np.moveaxis(x, -1, 1).copy()


@pytest.mark.parametrize("dtype", crossing(FLOATS, "float32"))
def test_layer_norm(run, device, rng, dtype):
    for n in [*EDGES[3:], 1025, 50_001] if device == "cpu" else [65, 50_001]:
        x, gamma, beta = (random_array(rng, shape, dtype) for shape in [(19, n), n, n])
        want = standardized(x, -1) * exact(gamma) + exact(beta)
        assert_close(run(lw.layer_norm, x, gamma, beta), want, dtype)


@pytest.mark.parametrize("axis", [0, 1])
def test_layer_norm_over_several_axes(run, rng, axis):
    x, gamma = random_array(rng, (40, 7, 33), "float32"), random_array(rng, (7, 1), "float32")
    want = standardized(x, tuple(range(axis, 3)), 0.5) * gamma
    assert_close(run(lw.layer_norm, x, gamma, axis=axis, epsilon=0.5), want)


@pytest.mark.parametrize("name", ["layer_norm", "instance_norm", "group_norm"])
def test_a_large_mean_does_not_swamp_the_variance(run, name):
    signs = np.resize(np.float32([1, -1]), (1, 64, 1))
    options = {"layer_norm": {"axis": 1}, "group_norm": {"groups": 1}}.get(name, {})
    assert_same(run(getattr(lw, name), 100_000 + signs, epsilon=0, **options), signs)


def test_special_rows(run):
    x = np.float16([[7, 7], [6e4, -6e4], [1, np.nan], [1, np.inf]])
    assert_same(run(lw.layer_norm, x), np.float16([[0, 0], [1, -1], [np.nan] * 2, [np.nan] * 2]))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_rms_norm(run, rng, dtype):
    for n in 2, 17, 768, 3001:
        x, gamma = random_array(rng, (3, 9, n), dtype), random_array(rng, n, dtype)
        want = exact(x) / np.sqrt(np.mean(exact(x) ** 2, -1, keepdims=True) + 1e-5) * exact(gamma)
        assert_close(run(lw.rms_norm, x, gamma), want, dtype)


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_instance_and_group_norm(run, rng, layout, dtype):
    for shape, groups in ((2, 5, 7, 6), 3), ((3, 40, 41, 34), 2), ((2, 30, 8), 4):
        x = random_array(rng, shape, dtype)
        gamma, beta = random_array(rng, (2, shape[-1]), dtype)
        for function, count in (lw.instance_norm, shape[-1]), (lw.group_norm, groups):
            want = standardized(x.reshape(len(x), -1, count, shape[-1] // count), (1, 3))
            want = want.reshape(shape) * exact(gamma) + exact(beta)
            given = [count] * (function is lw.group_norm)
            got = run(function, in_layout(x, layout), *given, gamma, beta, layout=layout)
            assert_close(got, in_layout(want, layout), dtype)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_l2_normalize(run, rng, axis):
    x = random_array(rng, (3, 50, 37), "float32")
    x[0] *= 1e-3
    want = x / np.sqrt(np.maximum(np.sum(exact(x) ** 2, axis, keepdims=True), 0.01))
    np.testing.assert_allclose(run(lw.l2_normalize, x, axis, epsilon=0.01), want, rtol=5e-7)


@pytest.mark.parametrize(
    ("mode", "axes", "size", "layout"),
    [
        ("cross_map", [3], 5, "NHWC"),
        ("cross_map", [3], 4, "NCHW"),
        ("cross_map", [3], 21, "NHWC"),
        ("in_map_1d", [2], 3, "NCHW"),
        ("in_map_2d", [1, 2], 3, "NHWC"),
        ("in_map_2d", [1, 2], 1, "NCHW"),
    ],
)
def test_local_response_norm(run, rng, mode, axes, size, layout):
    x = random_array(rng, (2, 5, 19, 18), "float32")
    widths = [((size - 1) // 2, size // 2) if axis in axes else (0, 0) for axis in range(4)]
    squares = np.pad(exact(x) ** 2, widths)
    cells = np.lib.stride_tricks.sliding_window_view(squares, [size] * len(axes), axes)
    for is_scaled, join in (True, np.mean), (False, np.sum):
        want = x / (2 + 0.3 * join(cells.reshape(*x.shape, -1), -1)) ** 0.75
        options = {"alpha": 0.3, "beta": 0.75, "kappa": 2, "mode": mode, "is_scaled": is_scaled}
        got = run(lw.local_response_norm, in_layout(x, layout), size, layout=layout, **options)
        np.testing.assert_allclose(got, in_layout(want, layout), rtol=1e-6)


def test_layouts(device, rng):
    x = random_array(rng, (5, 70), "float32")
    for view in views_on(device, x):
        assert_close(lw.layer_norm(view).numpy(), standardized(x, -1))


@pytest.mark.parametrize("shape", [(0, 3, 4), (3, 0, 4), (3, 4, 0)])
def test_nothing(run, shape):
    x = np.zeros(shape, "float32")
    for name in "layer_norm", "rms_norm", "instance_norm", "l2_normalize", "local_response_norm":
        assert_same(run(getattr(lw, name), x), x)
    assert_same(run(lw.group_norm, x, 2), x)


def test_a_new_size_or_epsilon_compiles_nothing(run, rng, compiled):
    run(lw.layer_norm, random_array(rng, (4, 50), "float32"))
    compiled.clear()
    run(lw.layer_norm, random_array(rng, (300, 2000), "float32"), epsilon=0.1)
    assert compiled == []


@pytest.mark.parametrize(
    ("name", "argument", "bad"),
    [
        ("layer_norm", "x", np.zeros(3, "i4")),
        ("layer_norm", "gamma", np.zeros(5, "f4")),
        ("rms_norm", "axis", 4),
        ("instance_norm", "beta", np.zeros(3, "f4")),
        ("instance_norm", "layout", "HWC"),
        ("group_norm", "groups", 3),
        ("l2_normalize", "epsilon", None),
        ("local_response_norm", "mode", "across"),
        ("local_response_norm", "size", 0),
    ],
)
def test_bad_arguments(name, argument, bad):
    with pytest.raises(lw.ValidationError, match=f"`{argument}`"):
        getattr(lw, name)(**{"x": np.zeros((1, 3, 3, 4), "f4"), argument: bad})

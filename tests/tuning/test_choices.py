"""Whatever a schedule offers gives the right result, and a window the same bits."""

import numpy as np
import pytest
from references import networks
from support import random_array, relative_error

import lanewise as lw
from lanewise.graph import binding
from lanewise.schedules.choices import written
from lanewise.schedules.plan import Plan


@pytest.fixture
def at_random(monkeypatch, rng):
    """Returns a function that draws new picks, and returns the dict in which they will appear."""
    picks = {}

    def choose(label, problem, default, others):
        offered = {written(x): x for x in [default, *others]}
        return offered[picks.setdefault(problem, list(offered)[rng.integers(len(offered))])]

    monkeypatch.setattr(binding, "tuned_plan", lambda backend: Plan(backend, choose))
    return lambda: picks.clear() or picks


def draws(device):
    return range(6 if device == "cpu" else 2)


def in_windows(kernel, *arrays):
    out = lw.asarray(np.zeros(kernel.output.shape, kernel.output.dtype), kernel.device)
    for part in kernel.window.split(3):
        kernel(*(lw.asarray(x, kernel.device) for x in arrays), out=out, window=part)
    return out.numpy()


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
def test_products(at_random, device, rng, dtype):
    for _ in draws(device):
        picks, (m, n, k) = at_random(), rng.integers([5, 70, 40], [150, 200, 700]).tolist()
        a = random_array(rng, (m, k), "uint8").astype(dtype)
        b = random_array(rng, (k, n), "uint8").astype(dtype)
        infos = [lw.TensorInfo(x.shape, dtype) for x in (a, b)]
        kernel = lw.matmul.configure(*infos, device=device)
        got, expected = kernel(a, b), a.astype(float) @ b
        assert relative_error(got, expected) <= 1e-6 * (dtype == "float32"), picks
        np.testing.assert_array_equal(in_windows(kernel, a, b), got, str(picks))
        assert any(problem.startswith("packing of") for problem in picks)


@pytest.mark.parametrize(("taps", "stride"), [(3, 1), (3, 2), (5, 2)])
def test_convolutions(at_random, device, rng, taps, stride):
    weights = rng.normal(size=(40, taps, taps, 12)).astype("float32")
    for _ in draws(device)[:4]:
        picks, shape = at_random(), (2, *rng.integers(9, 40, 2).tolist(), 12)
        x, options = rng.normal(size=shape).astype("float32"), {"stride": stride, "padding": 1}
        kernel = lw.conv2d.configure(
            lw.TensorInfo(shape, x.dtype), weights, **options, device=device
        )
        expected = networks.conv2d(x, weights, stride=(stride, stride), padding=[(1, 1)] * 2)
        assert relative_error(kernel(x), expected) < 1e-5, picks
        np.testing.assert_array_equal(in_windows(kernel, x), kernel(x), str(picks))


def test_no_split_among_threads_changes_a_bit(at_random, set_threads, rng):
    shapes = (48, 3, 3, 8), (3, 3, 48), (16, 1, 1, 48)
    first, filters, last = (rng.normal(size=shape).astype("float32") for shape in shapes)
    x = rng.normal(size=(1, 61, 45, 8)).astype("float32")

    @lw.compile
    def block(x):
        wide = lw.conv2d(x, first, stride=2, padding=1)
        return lw.conv2d(lw.depthwise_conv2d(wide, filters, padding=1), last)

    picks, results = at_random(), []
    for threads in range(1, 8):
        set_threads(threads)
        results.append(block(x).tobytes())
    assert len(set(results)) == 1, picks
    assert sum(problem.startswith("bands of") for problem in picks) == 7


@pytest.mark.opencl
def test_work_groups(at_random, opencl, rng):
    x = rng.integers(-99, 99, (1, 211, 157, 24)).astype("float32")
    pooled = np.lib.stride_tricks.sliding_window_view(x, (2, 2), (1, 2)).max((-1, -2))
    for _ in draws(opencl):
        picks, info = at_random(), lw.TensorInfo(x.shape, x.dtype)
        np.testing.assert_array_equal(lw.relu.configure(info, device=opencl)(x), np.maximum(x, 0))
        pool = lw.max_pool2d.configure(info, size=2, stride=1, device=opencl)
        np.testing.assert_array_equal(pool(x), pooled)
        assert len(picks) == 2

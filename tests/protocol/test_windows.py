"""`window=` writes just that part, with the bits that the whole call gives."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import assert_same, crossing, random_array
from support.calls import CALLS

import lanewise as lw


def random_window(rng, shape):
    starts = [rng.integers(n) for n in shape]
    stops = [a + 1 if rng.random() < 0.3 else rng.integers(a, n) + 1 for a, n in zip(starts, shape)]
    return lw.Window(*zip(starts, stops))


@pytest.mark.parametrize("name", crossing(CALLS, "map"))
def test_a_window_is_a_part_of_the_whole(device, rng, name):
    call = CALLS[name]
    kernel = call.operator.configure(*call.infos(), device=device, **call.options)
    arrays = [lw.asarray(x, device) for x in call.arrays(rng)]
    whole = kernel(*arrays).numpy()
    assert kernel.is_parallelisable
    assert kernel.window == lw.Window.covering(whole.shape)
    windows = [random_window(rng, whole.shape) for _ in range(12 if device == "cpu" else 2)]
    for window in [*windows, lw.Window(*kernel.window.bounds[:-1], (1, 3))]:
        want = np.full_like(whole, 7)
        out = lw.asarray(want.copy(), device)
        assert kernel(*arrays, out=out, window=window) is out
        want[window.slices] = whole[window.slices]
        assert_same(out.numpy(), want)


@pytest.mark.parametrize("name", CALLS)
def test_the_callers_threads_share_a_split(rng, name):
    call = CALLS[name]
    arrays = call.arrays(rng)
    want = call(*arrays)
    for axis in [None, *range(want.ndim)]:
        out, parts = np.full_like(want, 7), lw.Window.covering(want.shape).split(5, axis)
        with ThreadPoolExecutor(3) as pool:
            for job in [pool.submit(call, *arrays, out=out, window=part) for part in parts]:
                job.result()
        assert_same(out, want)


@pytest.mark.parametrize("border", ["constant", "replicate", "reflect"])
def test_fill_border_by_parts(rng, border):
    x = random_array(rng, (20, 40), "uint8")
    want = lw.fill_border(x.copy(), 3, border=border)
    kernel = lw.fill_border.configure(lw.Tensor(x).info, 3, border=border)
    for rows in kernel.window.split(11, 0):
        for part in rows.split(17, 1):
            kernel(x, out=x, window=part)
    assert_same(x, want)


def test_a_full_reduction_takes_only_its_whole_window():
    x = np.ones((4, 4), "float32")
    kernel = lw.sum.configure(lw.Tensor(x).info)
    assert not kernel.is_parallelisable
    assert kernel(x, out=np.zeros((), "float32"), window=kernel.window) == 16


def test_a_part_of_a_program_of_several_kernels_is_refused():
    x, squared_twice = np.ones((4, 4), "float32"), lw.compile(lambda x: (y := x @ x) @ y)
    with pytest.raises(lw.ValidationError, match="not parallelisable"):
        squared_twice(x, out=x, window=lw.Window((0, 2), (0, 4)))


@pytest.mark.parametrize(
    "window",
    [lw.Window((0, 5)), lw.Window((-1, 2)), lw.Window((0, 4, 2)), lw.Window(), (0, 2), slice(2)],
    ids=str,
)
def test_a_bad_window_is_refused(window):
    out = np.zeros(4)
    with pytest.raises(lw.ValidationError, match=r"`window` .*expected a sub-window"):
        lw.add(out, 1, out=out, window=window)
    assert not out.any()


def test_a_window_needs_out():
    with pytest.raises(lw.ValidationError, match=r"`window` .*`out`"):
        lw.add(np.zeros(4), 1, window=lw.Window((0, 2)))

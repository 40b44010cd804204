"""Scaled dot-product attention."""

import numpy as np
import pytest
from references.networks import attended
from support import (
    FLOATS,
    assert_same,
    crossing,
    epsilon,
    exact,
    guarded,
    random_array,
    run_python,
    views_on,
)

import lanewise as lw


def inputs(rng, queries, keys, dtype="float32", batches=((2, 3),) * 3):
    tails = (queries, 20), (keys, 20), (keys, 9)
    return [random_array(rng, (*batch, *tail), dtype) for batch, tail in zip(batches, tails)]


def assert_close(got, want, dtype="float32"):
    assert (got.shape, got.dtype) == (want.shape, np.dtype(dtype))
    work = "float64" if dtype == "float64" else "float32"
    np.testing.assert_allclose(exact(got), want, rtol=epsilon(dtype), atol=30 * epsilon(work))


@pytest.mark.parametrize("dtype", crossing(FLOATS, "float32"))
def test_attention(run, rng, dtype):
    for queries, keys in (17, 33), (5, 2), (130, 301):
        arrays = inputs(rng, queries, keys, dtype)
        assert_close(run(lw.attention, *arrays), attended(*arrays), dtype)


@pytest.mark.parametrize(
    ("queries", "keys"), [(1, 70), (2, 900), (70, 1), (61, 9000), (140, 40_000)]
)
@pytest.mark.parametrize("copies", [1, 60], ids=["one kernel", "too wide for it"])
def test_few_and_many_keys(rng, queries, keys, copies):
    q, k, v = inputs(rng, queries, keys, batches=[(2,), (2,), ()])
    mask = rng.random((queries, keys)) < 0.8
    got = lw.attention(q, k, np.tile(v, copies), mask, scale=0.3)
    assert_close(got, np.tile(attended(q, k, v, mask, 0.3), copies))


@pytest.mark.parametrize("side", ["start", "end"])
def test_tails_stay_within_the_arrays(rng, side):
    for queries, keys, depth, width in rng.integers(1, [70, 300, 40, 5], (25, 4)).tolist():
        shapes = (queries, depth), (keys, depth), (keys, 8 * width), (queries, keys)
        arrays = [guarded(random_array(rng, shape, "float32"), side) for shape in shapes]
        out = guarded(np.zeros((queries, 8 * width), "float32"), side)
        assert_close(lw.attention(*arrays, out=out), attended(*arrays))


def test_a_peak_may_come_after_many_hidden_keys(rng):
    arrays = inputs(rng, 20, 700)
    mask = np.linspace(-300, 0, 700, dtype="float32")
    mask[:300] = -np.inf
    assert_close(lw.attention(*arrays, mask), attended(*arrays, mask))


def test_threads_and_windows_change_nothing(rng, set_threads):
    arrays = [*inputs(rng, 150, 250), rng.random((3, 150, 1)) < 0.9]
    set_threads(1)
    want = lw.attention(*arrays, scale=0.3)
    assert_close(want, attended(*arrays, 0.3))
    set_threads(3)
    assert_same(lw.attention(*arrays, scale=0.3), want)
    kernel = lw.attention.configure(*(lw.Tensor(x).info for x in arrays), scale=0.3)
    for axis in range(4):
        got = np.zeros_like(want)
        for part in kernel.window.split(2, axis):
            kernel(*arrays, out=got, window=part)
        assert_same(got, want)


@pytest.mark.parametrize("device", ["opencl"], indirect=True)
def test_a_gpu_gives_the_same_bits_in_a_window(device, rng):
    arrays = [random_array(rng, (2, n, 24), "float32") for n in (150, 170, 170)]
    placed = [lw.asarray(x, device) for x in arrays]
    kernel = lw.attention.configure(*(x.info for x in placed), causal=True, device=device)
    want, got = kernel(*placed).numpy(), lw.asarray(np.zeros_like(arrays[0]), device)
    assert_close(want, attended(*arrays, causal=True))
    for part in kernel.window.split(7, 1):
        kernel(*placed, out=got, window=part)
    assert_same(got.numpy(), want)


@pytest.mark.parametrize("depth", [8, 70, 600], ids=["short", "long", "too long for one kernel"])
def test_sides_of_different_types(run, rng, depth):
    shapes = [((9, depth), "float32"), ((41, depth), "float16"), ((41, 12), "float16")]
    arrays = [random_array(rng, *pair) for pair in shapes]
    assert_close(run(lw.attention, *arrays), attended(*arrays))


def test_rows_too_long_for_one_kernel_skip_hidden_keys_too(rng):
    q, k, v = inputs(rng, 301, 290, batches=[()] * 3)
    mask = rng.random((301, 290)) < 0.7
    got = lw.attention(q, k, np.tile(v, 60), mask, causal=True)
    assert_close(got, np.tile(attended(q, k, v, mask, causal=True), 60))


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
def test_a_new_length_compiles_nothing(rng, compiled):
    for length in 16, 2, 33, 300:
        compiled.clear()
        x = random_array(rng, (3, length, 32), "float32")
        lw.attention(x, x, x, np.ones(length, bool))
        assert length == 16 or not compiled


@pytest.mark.parametrize(
    "batches", [((), (), ()), ((2, 3), (2, 1), (2, 1)), ((3,), (), (2, 1))], ids=str
)
def test_batches_and_heads_broadcast(run, rng, batches):
    arrays = inputs(rng, 150, 250, batches=batches)
    assert_close(run(lw.attention, *arrays), attended(*arrays))


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("is_additive", [False, True])
def test_masks(run, rng, is_additive, causal):
    arrays = inputs(rng, 150, 250)
    for shape in (2, 1, 1, 250), (150, 250):
        mask = rng.random(shape) < 0.7
        mask[1] = False
        if is_additive:
            mask = np.where(mask, random_array(rng, shape, "float32"), np.float32(-np.inf))
        got = run(lw.attention, *arrays, mask, causal=causal)
        assert_close(got, attended(*arrays, mask, causal=causal))
        assert not (got[1] if len(shape) == 4 else got[:, :, 1]).any()


@pytest.mark.parametrize(("queries", "keys"), [(301, 301), (290, 100), (257, 400), (300, 1)])
def test_long_causal_sequences(run, rng, queries, keys):
    arrays = inputs(rng, queries, keys)
    for mask in None, rng.random(keys) < 0.7, rng.random((3, queries, keys)) < 0.7:
        got = run(lw.attention, *arrays, mask, causal=True)
        assert_close(got, attended(*arrays, mask, causal=True))


def test_large_scores_and_nan(run):
    q, k, v = np.float32([[1e4], [-1e4], [np.nan]]), np.float32([[1], [2]]), np.float32([[3], [5]])
    assert_same(run(lw.attention, q, k, v), np.float32([[5], [3], [np.nan]]))


@pytest.mark.parametrize(("queries", "keys"), [(0, 4), (4, 0)])
def test_nothing(run, rng, queries, keys):
    got = run(lw.attention, *inputs(rng, queries, keys))
    assert_same(got, np.zeros((2, 3, queries, 9), "float32"))


def test_layouts(device, rng):
    arrays = inputs(rng, 7, 19)
    for views in zip(*(views_on(device, x) for x in arrays)):
        assert_close(lw.attention(*views).numpy(), attended(*arrays))


def test_the_scores_are_never_all_in_memory():
    pytest.importorskip("resource")
    code = """
        import resource, sys
        q, k = np.ones((1000, 2), "f4"), np.ones((100_000, 2), "f4")
        lw.attention(q[:9], k[:9], k[:9])
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        assert np.allclose(lw.attention(q, k, k), 1)
        assert np.allclose(lw.attention.configure(lw.Tensor(q).info, k, k)(q), 1)
        grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
        print(grown if sys.platform == "darwin" else 1024 * grown)
    """
    assert int(run_python(code)) < 200e6  # Half of what they take.


@pytest.mark.parametrize(
    ("argument", "bad"),
    [
        ("q", np.zeros(20, "f4")),
        ("k", np.zeros((5, 21), "f4")),
        ("k", np.zeros((4, 5, 20), "f4")),
        ("v", np.zeros((6, 9), "f4")),
        ("v", np.zeros((5, 9), "i4")),
        ("mask", np.zeros((5, 4), bool)),
        ("mask", np.zeros((4, 5), "i4")),
        ("scale", "1"),
    ],
)
def test_bad_arguments(rng, argument, bad):
    with pytest.raises(lw.ValidationError, match=f"`{argument}`"):
        lw.attention(**dict(zip("qkv", inputs(rng, 4, 5))) | {argument: bad})

import numpy as np
import pytest
from support import (
    EDGES,
    FLOATS,
    INTEGERS,
    assert_quantized,
    assert_same,
    broadcast,
    crossing,
    dequantize,
    exact,
    extremes,
    random_array,
    random_quantization,
    random_quantized,
    random_shape,
    saturate,
    views_on,
    wrap,
)

import lanewise as lw


def reference(a, b):
    return np.asarray(exact(a) - exact(b), object) ** 2


@pytest.mark.parametrize("dtype", crossing(INTEGERS, "uint8"))
@pytest.mark.parametrize(("overflow", "narrow"), [("saturate", saturate), ("wrap", wrap)])
def test_integers(run, rng, dtype, overflow, narrow):
    root = int(np.sqrt(np.iinfo(dtype).max))
    special = np.concatenate([extremes(dtype), np.array([root - 1, root, root + 1], dtype)])
    pairs = [tuple(grid.ravel() for grid in np.meshgrid(special, special))]
    for n in EDGES:
        a = random_array(rng, n, dtype, extreme=True)
        pairs.append((a, saturate(exact(a) + rng.integers(-2 * root, 2 * root, n).tolist(), dtype)))
    for a, b in pairs:
        got = run(lw.squared_difference, a, b, overflow=overflow)
        assert_same(got, narrow(reference(a, b), dtype))


@pytest.mark.parametrize("dtype", crossing(FLOATS, "float32"))
def test_floats(run, rng, dtype):
    work = "float64" if dtype == "float64" else "float32"
    for n in [*EDGES, 300_001]:
        a, b = (random_array(rng, n, dtype, extreme=True) for _ in range(2))
        with np.errstate(all="ignore"):
            want = np.square(a.astype(work) - b.astype(work)).astype(dtype)
        assert_same(run(lw.squared_difference, a, b), want)


def test_widening(run):
    a, b = np.uint8([0, 255, 10, 181]), np.uint8([255, 0, 30, 0])
    got = run(lw.squared_difference, a, b, dtype="int16")
    assert_same(got, np.int16([32767, 32767, 400, 32761]))
    assert_same(run(lw.squared_difference, a, np.int8([-128] * 4))[:2], np.int16([16384, 32767]))


def test_python_numbers_take_the_arrays_type(run):
    assert_same(run(lw.squared_difference, np.uint8([1, 200]), 4), np.uint8([9, 255]))
    assert_same(run(lw.squared_difference, 0.5, np.float32([1, 2])), np.float32([0.25, 2.25]))


@pytest.mark.cross_section
def test_both_sides_broadcast(run):
    got = run(lw.squared_difference, np.int32([[10], [20]]), np.int32([[1, 2, 3]]))
    assert_same(got, np.int32([[9, 8, 7], [19, 18, 17]]) ** 2)


def test_random_broadcasts(run, rng):
    for _ in range(60):
        shape = random_shape(rng, rng.integers(6), 7)
        masked = (np.where(rng.random(len(shape)) < 0.3, 1, shape).astype(int) for _ in range(2))
        a, b = (random_array(rng, tuple(s[rng.integers(2) :]), "int16") >> 8 for s in masked)
        a, b = np.asarray(a), np.asarray(b)
        assert_same(run(lw.squared_difference, a, b), saturate(reference(a, b), "int16"))


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1, 1)])
def test_degenerate_shapes(run, shape):
    got = run(lw.squared_difference, np.full(shape, 5, "int16"), np.full(shape, 2, "int16"))
    assert_same(got, np.full(shape, 9, "int16"))


def test_layouts(device, rng):
    for shape in [(3, 5, 37), (130, 301)]:
        a, b = (random_array(rng, shape, "float32") for _ in range(2))
        for x, y in zip(views_on(device, a), views_on(device, b)):
            assert_same(lw.squared_difference(x, b).numpy(), np.square(a - b))
            assert_same(lw.squared_difference(x, y).numpy(), np.square(a - b))
        for repeated in (broadcast(a, 0), broadcast(a, -1)):
            assert_same(lw.squared_difference(repeated, y).numpy(), np.square(repeated - b))


def test_arrays_larger_than_the_cache(rng):
    a, b = (rng.random(9_000_003, "float32") for _ in range(2))
    want, room = np.square(a - b), np.zeros(a.size + 2, "float32")
    assert np.array_equal(lw.squared_difference(a, b, out=room[1:-1]), want)
    assert room[0] == room[-1] == 0


@pytest.mark.parametrize("dtype", crossing(["uint8", "int8", "int16"], "uint8"))
def test_each_tensor_has_its_own_quantization(run, rng, dtype):
    for n in EDGES:
        a, b = (random_quantized(rng, (3, n), dtype) for _ in range(2))
        if dtype == "int16":
            a, b = (lw.Tensor(x, lw.Quantization(x.quantization.scale / 256)) for x in (a, b))
        quantization = random_quantization(rng, dtype)
        got = run(lw.squared_difference, a, b, quantization=quantization)
        assert got.dtype == dtype
        assert_quantized(got, (dequantize(a) - dequantize(b)) ** 2, quantization, slack=1e-2)


@pytest.mark.parametrize("axis", [0, 1])
def test_per_channel(run, rng, axis):
    a, b = random_quantized(rng, (5, 37), axis=axis), random_quantized(rng, (37,))
    real, quantization = (dequantize(a) - dequantize(b)) ** 2, random_quantization(rng, "u1", 5, 0)
    got = run(lw.squared_difference, a, b, quantization=quantization)
    assert_quantized(got, real, quantization)
    got = run(lw.squared_difference, a, b, dtype="float32")
    np.testing.assert_allclose(np.sqrt(got), np.sqrt(real), rtol=0, atol=4e-6)


def test_validation():
    u8, s16 = lw.TensorInfo((13, 27), "uint8"), lw.TensorInfo((13, 27), "int16")
    assert lw.squared_difference.validate(u8, u8, dtype="int16") == s16
    with pytest.raises(lw.ValidationError, match="`dtype` is uint8; expected int16"):
        lw.squared_difference.validate(u8, s16, dtype="uint8")
    with pytest.raises(lw.ValidationError, match=r"`b` has shape \(13, 26\)"):
        lw.squared_difference.validate(u8, lw.TensorInfo((13, 26), "uint8"))
    quantized = lw.TensorInfo((4,), "uint8", lw.Quantization(0.5))
    with pytest.raises(lw.ValidationError, match="`quantization` is None"):
        lw.squared_difference.validate(quantized, quantized)

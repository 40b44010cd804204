"""The kernels that a GPU has for large arrays, here given small ones."""

import numpy as np
import pytest
from references import networks

import lanewise as lw
from lanewise.schedules.gpu import dividing, places
from lanewise.schedules.plan import Plan

pytestmark = pytest.mark.opencl


@pytest.fixture(autouse=True)
def _all_is_large(opencl, monkeypatch):
    monkeypatch.setattr(places, "LARGE", 64)


@pytest.fixture
def launches(monkeypatch):
    """Those of every plan that is linked."""
    found, original = [], Plan.link
    monkeypatch.setattr(
        Plan,
        "link",
        lambda plan, **given: found.extend(plan.placed()[0]) or original(plan, **given),
    )
    return found


def run(body, *arrays):
    """A new function has bound nothing for the usual limits."""
    return lw.compile(body)(*(lw.asarray(x, "opencl") for x in arrays)).numpy()


def numbers(rng, shape, dtype):
    return rng.integers(0, 100, shape).astype(dtype)


MAPS = {
    "tail": (lambda a, b: a + b, "uint8", (9001,), (9001,)),
    "columns": (lambda a, b: a + b, "float16", (70, 72), (70, 1)),
    "odd rows": (lambda a, b: a - b, "float32", (41, 37, 3), (3,)),
    "two rows": (lambda a, b: a[:, 1:-2] + b, "uint8", (50, 80), (77,)),
    "slices": (lambda a, b: a[:, 1:65] + b[:, 8:72], "int16", (50, 80), (50, 80)),
    "steps": (lambda a, b: a[::-1, ::2].astype("float64") * b, "int8", (50, 80), (40,)),
}


@pytest.mark.parametrize("name", MAPS)
def test_maps(rng, name):
    body, dtype, *shapes = MAPS[name]
    arrays = [numbers(rng, shape, dtype) for shape in shapes]
    np.testing.assert_array_equal(run(body, *arrays), body(*arrays))


def test_a_map_too_long_to_divide(rng, monkeypatch):
    monkeypatch.setattr(dividing, "LIMIT", 1000)
    a, b = numbers(rng, (41, 37, 3), "float32"), numbers(rng, 3, "float32")
    np.testing.assert_array_equal(run(lambda p, q: p - q, a, b), a - b)


@pytest.mark.parametrize(("width", "axis"), [(24, 0), (7, 0), (24, 1)])
def test_gathers(rng, width, axis):
    table, indices = numbers(rng, (30, width), "float32"), rng.integers(0, 24, 50)
    result = run(lambda x, i: lw.take(x, i, axis=axis), table, indices)
    np.testing.assert_array_equal(result, table.take(indices, axis))


@pytest.mark.parametrize(
    ("name", "dtype", "shape", "axis"),
    [
        ("sum", "uint8", (700_003,), None),
        ("sum", "float32", (9000, 24), 0),
        ("sum", "int16", (3, 49, 40), 1),
        ("argmax", "uint8", (37, 208), 1),
        ("argmin", "float32", (3000, 12), 0),
        ("max", "float64", (5, 30, 7), (0, 2)),
        ("argmin", "int16", (4, 30, 7), 1),
    ],
)
def test_reductions(rng, name, dtype, shape, axis):
    x = numbers(rng, shape, dtype)
    result = run(lambda v: getattr(lw, name)(v, axis), x)
    np.testing.assert_array_equal(result, getattr(np, name)(x, axis))


@pytest.mark.parametrize(
    ("shape", "axis"),
    [((9, 200), 1), ((70, 21), 1), ((40, 20_000), 1), ((3, 50, 8), 1), ((7, 2, 124), 0)],
)
def test_softmax_is_one_launch(rng, launches, shape, axis):
    x = rng.normal(0, 3, shape).astype("float32")
    np.testing.assert_allclose(
        run(lambda v: lw.softmax(v, axis), x), networks.softmax(x, axis), rtol=1e-5
    )
    assert len(launches) == 1


def test_layer_norm_has_the_same_bits_unaligned(rng):
    x, gamma = rng.normal(5, 1, (20, 104)).astype("float32"), rng.random(96, "float32")
    shifted = run(lambda v, g: lw.layer_norm(v[:, 1:97], g), x, gamma)
    np.testing.assert_array_equal(
        shifted, run(lambda v, g: lw.layer_norm(v, g), x[:, 1:97].copy(), gamma)
    )
    centred = x[:, 1:97] - x[:, 1:97].mean(1, "float64", keepdims=True)
    expected = centred / np.sqrt(centred.var(1, keepdims=True) + 1e-5) * gamma
    np.testing.assert_allclose(shifted, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [
        ("uint8", (2, 144, 272)),
        ("uint8", (2, 70, 134)),
        ("float16", (1, 200, 72)),
        ("float32", (3, 65, 131)),
        ("float64", (1, 34, 70)),
        ("uint8", (2, 1040, 3)),
        ("float32", (2, 3, 1030)),
        ("int16", (70, 9, 12)),
    ],
)
def test_transposes(rng, dtype, shape):
    x = numbers(rng, shape, dtype)
    np.testing.assert_array_equal(run(lambda v: lw.transpose(v, (0, 2, 1)), x), x.mT)


@pytest.mark.parametrize(
    ("dtype", "channels", "mode"),
    [("uint8", 3, "reflect"), ("float32", 1, "constant"), ("float16", 8, "constant")],
)
def test_pads(rng, dtype, channels, mode):
    x, widths = numbers(rng, (2, 9, 31, channels), dtype), ((0, 0), (1, 2), (3, 1), (0, 0))
    np.testing.assert_array_equal(
        run(lambda v: lw.pad(v, widths, mode), x), np.pad(x, widths, mode)
    )


@pytest.mark.parametrize("widths", [(8, 40, 16), (5, 1, 30)])
def test_concatenation_is_one_launch(rng, launches, widths):
    parts = [numbers(rng, (90, width), "float32") for width in widths]
    result = run(lambda *v: lw.concatenate(v, axis=1), *parts)
    np.testing.assert_array_equal(result, np.concatenate(parts, 1))
    assert len(launches) == 1


def test_anchors_are_one_launch(launches):
    anchors = lw.asarray(np.float32([[0, 0, 1, 1]]), "opencl")
    assert lw.compute_anchors(anchors, (2, 3)).numpy()[-1].tolist() == [2, 1, 3, 2]
    assert len(launches) == 1


def test_a_broadcast_cast_takes_no_launch(rng, launches):
    a, b = numbers(rng, (9, 16), "float16"), numbers(rng, (9, 1), "float16")
    np.testing.assert_array_equal(run(lambda p, q: p - q, a, b), a - b)
    assert len(launches) == 1


def test_a_split_is_one_launch(rng, launches):
    x = numbers(rng, (30, 48), "int16")
    parts = lw.compile(lambda v: lw.split(v, 3, axis=1))(lw.asarray(x, "opencl"))
    np.testing.assert_array_equal([part.numpy() for part in parts], np.split(x, 3, 1))
    assert len(launches) == 1

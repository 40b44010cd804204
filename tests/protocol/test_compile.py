"""lw.compile: tracing, symbolic extents, static arguments and constants."""

from collections import namedtuple

import numpy as np
import pytest
from support import assert_same, random_array

import lanewise as lw


def counted(body):
    """The compiled function, and a list that grows with each trace."""
    traces = []
    return lw.compile(lambda *args: traces.append(None) or body(*args)), traces


SHAPE_ARITHMETIC = {
    "halves": lambda x: x[: x.shape[0] // 2] + x[-(x.shape[0] // 2) :],
    "flattened": lambda x: (x + 1).reshape(x.shape[0] * x.shape[1]),
    "inferred": lambda x: x.T.reshape(-1, 1, x.shape[0]),
    "as a number": lambda x: x * x.shape[1] - x.size,
    "last row": lambda x: x[x.shape[0] - 1, ::-2],
}


@pytest.mark.parametrize("name", SHAPE_ARITHMETIC)
def test_one_trace_serves_every_size(run, rng, name):
    function, traces = counted(SHAPE_ARITHMETIC[name])
    for shape in [(6, 5), (9, 4), (40, 33), (7, 7)]:
        x = rng.integers(0, 99, shape, "int32")
        assert_same(run(function, x), SHAPE_ARITHMETIC[name](x))
    assert len(traces) == 1


def test_symbolic_padding(run):
    function = lw.compile(lambda x: lw.pad(x, (0, -x.shape[0] % 8), "edge"))
    for n in range(1, 20):
        assert_same(run(function, np.arange(n)), np.pad(np.arange(n), (0, -n % 8), "edge"))


def test_branching_on_a_shape_traces_each_side_once():
    function, traces = counted(lambda x: x + 1 if x.shape[0] > 4 else x - 1)
    for n in (2, 7, 3, 9, 4, 5):
        assert_same(function(np.zeros(n)), np.full(n, 1.0 if n > 4 else -1.0))
    assert len(traces) == 2


def test_a_loop_over_rows_follows_their_number():
    function = lw.compile(lambda x: sum(row for row in x))
    for n in (2, 3, 2):
        assert_same(function(np.ones((n, 4))), np.full(4, float(n)))


def test_a_trace_is_not_reused_when_broadcasting_changes():
    function = lw.compile(lambda a, b: a - b)
    for m, n in [(3, 3), (1, 3), (3, 1), (1, 1), (4, 4), (0, 1), (1, 5)]:
        a, b = np.arange(m) * 10, np.arange(n)
        assert_same(function(a, b), a - b)
    with pytest.raises(lw.ValidationError, match="broadcasts"):
        function(np.arange(2), np.arange(3))


def test_static_arguments():
    function, traces = counted(lambda x, mode, axes: getattr(lw, mode)(x, axes))
    x = np.arange(6).reshape(2, 3)
    for mode, axes in [("sum", 0), ("max", 0), ("sum", (0, 1)), ("sum", 0)] * 2:
        assert_same(function(x, mode, axes), getattr(np, mode)(x, axes))
    assert len(traces) == 3


def test_static_arguments_that_are_equal_but_differ_in_type():
    function = lw.compile(lambda x, value: x + len(repr(value)))
    for value in [1, True, 1.0, 0.0, -0.0, (1,), [1], (True,), "1", None] * 2:
        assert function(np.zeros(1), value) == len(repr(value))


def test_structures_in_and_out(device):
    Pair = namedtuple("Pair", "low high")

    @lw.compile
    def function(batch, *, shift):
        x, y = batch["pair"]
        return {"pair": Pair(x - shift, y + shift), "rest": [x.shape, None, "text"]}

    for n in (3, 4):
        x = lw.asarray(np.zeros(n), device)
        got = function({"pair": (x, x)}, shift=np.ones(n))
        assert got["rest"] == [(n,), None, "text"]
        assert_same(got["pair"].low.numpy(), -np.ones(n))
        assert_same(got["pair"].high.numpy(), np.ones(n))


def test_every_output_is_the_callers_to_keep():
    captured = np.ones(3)
    function = lw.compile(lambda x: (x, x[:], y := x + 1, y, captured))
    for _ in range(2):
        x = np.zeros(3)
        outputs = function(x)
        for output, value in zip(outputs, [0, 0, 1, 1, 1], strict=True):
            assert_same(output, np.full(3, float(value)))
            output[:] = 9
        assert not x.any()


def test_captured_arrays_are_copied_once():
    captured = np.float32([1, 2])
    function = lw.compile(lambda x: x + captured)
    function(np.zeros(2, "float32"))
    captured[:] = 0
    for shape in [(2,), (3, 2)]:  # Another rank is another trace.
        assert_same(
            function(np.zeros(shape, "float32")), np.broadcast_to(np.float32([1, 2]), shape)
        )


def test_an_array_changed_between_two_uses():
    @lw.compile
    def function(x):
        offset = np.ones(2)
        x = x + offset
        offset *= 10
        return x + offset

    assert_same(function(np.zeros(2)), np.full(2, 11.0))


@pytest.mark.parametrize(
    "body",
    [
        lambda x: x if lw.sum(x) else -x,
        lambda x: x if x[0] > 0 else -x,
        lambda x: float(x[0]),
        lambda x: np.asarray(x),
        lambda x: x.__setitem__(0, 1),
    ],
)
def test_reading_data_while_tracing_raises(body):
    with pytest.raises(lw.Error, match="not known while a function is compiled"):
        lw.compile(body)(np.ones(3))


def test_a_traced_value_cannot_outlive_its_trace():
    kept = []
    lw.compile(lambda x: kept.append(x) or x)(np.ones(3))
    with pytest.raises(lw.Error, match="outside the function"):
        lw.relu(kept[0])
    with pytest.raises(lw.Error, match="outside the function"):
        lw.compile(lambda y: y + kept[0])(np.zeros(3))


def test_an_exception_leaves_nothing_behind():
    function = lw.compile(lambda x, n: x + 1 // n)
    with pytest.raises(ZeroDivisionError):
        function(np.zeros(2), 0)
    assert_same(function(np.zeros(2), 1), np.ones(2))


def test_compiled_functions_nest_and_serve_as_methods():
    inner = lw.compile(lambda x: x + x)

    class Layer:
        def __init__(self, shift):
            self.shift = shift

        @lw.compile
        def apply(self, x):
            return inner(x) + self.shift

    assert [Layer(shift).apply(np.ones(1)).item() for shift in (1, 5)] == [3, 7]


def test_validate_and_configure(device, rng):
    function = lw.compile(lambda x, axis: (lw.max(x, axis), x.astype("float32")))
    x = random_array(rng, (4, 5), "int16")
    infos = lw.TensorInfo((4,), "int16"), lw.TensorInfo((4, 5), "float32")
    assert function.validate(lw.Tensor(x).info, 1) == infos
    peaks, floats = function.configure(lw.Tensor(x).info, 1, device=device)(x)
    assert_same(peaks, x.max(1))
    assert_same(floats, x.astype("float32"))
    with pytest.raises(lw.ValidationError, match="`out` was given"):
        function(x, 1, out=peaks)


def test_fill_border_changes_a_traced_value_from_then_on(run):
    def body(x):
        y = lw.add(x, 1)
        before = lw.add(y, 0)
        lw.fill_border(y, 1, border="constant")
        return before, y

    x = np.ones((4, 5), "int16")
    for got, want in zip(run(lw.compile(body), x), body(x), strict=True):
        assert_same(got, want)


def test_a_long_chain():
    @lw.compile
    def function(x):
        for _ in range(1200):
            x = x[::-1]
        return x + 1

    assert_same(function(np.arange(5)), np.arange(1, 6))

"""`out=`, also where it shares memory with an input."""

import numpy as np
import pytest
from support import assert_same, byte_swapped, random_array, random_quantized, views_on
from support.calls import EVERY_CALL

import lanewise as lw


@pytest.mark.parametrize("name", EVERY_CALL)
def test_any_layout_gets_the_same_bits(device, rng, name):
    call = EVERY_CALL[name]
    arrays = [lw.asarray(x, device) for x in call.arrays(rng)]
    want = call(*arrays).numpy()
    for out in views_on(device, np.ones_like(want)):
        assert call(*arrays, out=out) is out
        assert_same(out.numpy(), want)


@pytest.mark.parametrize("name", EVERY_CALL)
def test_nothing_around_a_crop_is_written(rng, name):
    call = EVERY_CALL[name]
    arrays = call.arrays(rng)
    want = call(*arrays)
    room = np.full([n + 2 for n in want.shape], 7, want.dtype)
    call(*arrays, out=room[(*[slice(1, -1)] * want.ndim, ...)])
    assert_same(room, np.pad(want, 1, constant_values=7) if want.ndim else want)


OVERLAPS = {
    "in place": lambda op, x: op.add(x, x, out=x),
    "shifted up": lambda op, x: op.add(x[:-1], x[1:], out=x[1:]),
    "shifted down": lambda op, x: op.add(x[:, 1:], 1, out=x[:, :-1]),
    "reversed": lambda op, x: op.subtract(x[::-1, ::-1], x, out=x),
    "turned": lambda op, x: op.subtract(x.T, x, out=x),
    "broadcast row": lambda op, x: op.subtract(x, x[0], out=x),
    "interleaved": lambda op, x: op.add(x[:, ::2], 1, out=x[:, 1::2]),
    "two views": lambda op, x: op.add(x[:], x[:], out=x[:]),
    "sum": lambda op, x: op.sum(x, 0, out=x[3]),
    "matmul": lambda op, x: op.matmul(x, x, out=x),
}


@pytest.mark.parametrize("name", OVERLAPS)
def test_inputs_are_read_before_they_are_overwritten(device, rng, name):
    for _ in range(2):  # The second call takes the shortcut.
        want = rng.integers(1, 9, (200, 200)).astype("float32")
        x = lw.asarray(want.copy(), device)
        OVERLAPS[name](lw, x)
        OVERLAPS[name](np, want)
        assert_same(x.numpy(), want)


@pytest.mark.cross_section
def test_moves_onto_their_own_input(device, rng):
    want = random_array(rng, (70, 70), "float32")
    x = lw.asarray(want.copy(), device)
    assert_same(lw.matrix_transpose(x, out=x).numpy(), want.T)
    lw.pad(x[:-2, :-2], 1, "edge", out=x)
    assert_same(x.numpy(), np.pad(want.T[:-2, :-2], 1, "edge"))


def test_fused_functions_in_place(device, rng):
    functions = [lambda x: x + x[::-1], lambda x: x - lw.max(x, 0), lambda x: (x + 1)[::-1] + x]
    for function in [*functions, lw.softmax]:
        x = lw.asarray(random_array(rng, (70, 90), "float32"), device)
        want = lw.compile(function)(x).numpy()
        assert_same(lw.compile(function)(x, out=x).numpy(), want)


def test_a_wider_output_over_its_input():
    room = np.zeros(1000, "int32")
    x = room.view("int16")[:1000]
    x[:] = np.arange(1000)
    assert_same(lw.add(x, 1, dtype="int32", out=room), np.arange(1, 1001, dtype="int32"))


def test_a_quantized_out_gives_the_quantization(rng):
    a, b, out = (random_quantized(rng, (40,)) for _ in range(3))
    want = lw.squared_difference(a, b, quantization=out.quantization)
    assert_same(lw.squared_difference(a, b, out=out), want)


@pytest.mark.cross_section
def test_host_arrays_mix_with_device_tensors(device):
    x, out = np.arange(5, dtype="float32"), np.zeros(5, "float32")
    assert lw.add(lw.asarray(x, device), x, out=out) is out
    assert_same(out, 2 * x)
    assert_same(lw.add(x, x, out=lw.asarray(x + 1, device)).numpy(), 2 * x)


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "out",
    [
        np.ones((3, 2), "float32"),
        np.ones((1, 2, 3), "float32"),
        np.ones((2, 3), "float64"),
        read_only(np.ones((2, 3), "float32")),
        byte_swapped(np.ones((2, 3), "float32")),
        np.lib.stride_tricks.as_strided(np.ones(3, "float32"), (2, 3), (0, 4)),
        [[1.0] * 3] * 2,
    ],
    ids=["shape", "rank", "type", "read-only", "byte-swapped", "repeating", "list"],
)
def test_a_bad_out_is_refused_untouched(out):
    with pytest.raises(lw.ValidationError, match=r"^add: `out` .+; expected .+"):
        lw.add(np.zeros((2, 3), "float32"), 5, out=out)
    assert np.all(np.asarray(out) == 1)

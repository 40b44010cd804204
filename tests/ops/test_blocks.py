"""Operators that move blocks of pixels to channels or to the batch, and back."""

import numpy as np
import pytest
from references.movement import LAYOUTS, phases
from support import assert_same, dequantize, random_array, random_quantized, views_on

import lanewise as lw

# The batch, the blocks down and across, the channels, and the sides of a block.
SIZES = [(1, 1, 1, 1, 1, 1), (2, 3, 5, 3, 2, 3), (0, 2, 2, 2, 3, 2), (2, 21, 37, 3, 2, 2)]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("n", "h", "w", "c", "p", "q"), SIZES)
def test_against_slices(run, rng, layout, n, h, w, c, p, q):
    def check(operator, x, want, *args, **kwargs):
        got = run(operator, x.transpose(LAYOUTS[layout]).copy(), *args, layout=layout, **kwargs)
        assert_same(got, want.transpose(LAYOUTS[layout]))

    x = random_array(rng, (n, h * p, w * p, c), "int16")
    deep = np.concatenate(phases(x, p, p), axis=3)
    check(lw.space_to_depth, x, deep, p)
    check(lw.reorg, x, deep, p)
    check(lw.depth_to_space, deep, x, p)
    check(lw.depth_to_space, np.stack(phases(x, p, p), 4).reshape(deep.shape), x, p, mode="CRD")
    order = [group * c * p + k for k in range(c * p) for group in range(p)]
    check(lw.channel_shuffle, deep, deep[..., order], p)

    x, margins = random_array(rng, (n, h * p - 1, w * q, c), "int16"), ((1, 0), (1, q - 1))
    batch = np.concatenate(phases(np.pad(x, [(0, 0), *margins, (0, 0)]), p, q))
    check(lw.space_to_batch, x, batch, (p, q), margins)
    check(lw.batch_to_space, batch, x, (p, q), margins)


def test_layouts(device, rng):
    x = random_array(rng, (2, 4, 6, 5), "int16")
    for view in views_on(device, x):
        assert_same(lw.space_to_depth(view, 2).numpy(), np.concatenate(phases(x, 2, 2), 3))


def test_quantized_padding_is_a_real_zero(run, rng):
    x = random_quantized(rng, (1, 2, 4, 3))
    real = np.pad(dequantize(x), [(0, 0), (1, 1), (1, 1), (0, 0)])
    assert_same(dequantize(run(lw.space_to_batch, x, 2, 1)), np.concatenate(phases(real, 2, 2)))


def test_errors():
    x = np.zeros((4, 4, 6, 6), "int16")
    for argument, call in [
        ("block_size", lambda: lw.space_to_depth(x, 4)),
        ("block_size", lambda: lw.depth_to_space(x, 2)),
        ("stride", lambda: lw.reorg(x, 0)),
        ("groups", lambda: lw.channel_shuffle(x, 4)),
        ("x", lambda: lw.space_to_batch(x[0], 2)),
        ("crops", lambda: lw.batch_to_space(x, 2, 5)),
    ]:
        with pytest.raises(lw.ValidationError, match=f"`{argument}`"):
            call()

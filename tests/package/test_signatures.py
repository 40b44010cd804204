"""What `help` shows. `.ci/check-package` checks what type checkers see in the wheel."""

import functools
import inspect

import numpy as np
import pytest

import lanewise as lw


def test_a_signature_has_the_options_of_every_call():
    shown = "(x, axis=None, *, keepdims=False, out=None, window=None, device=None)"
    assert str(inspect.signature(lw.max)) == shown
    assert "out" not in inspect.signature(lw.top_k).parameters


@pytest.mark.parametrize("wrap", [lw.compile, lw.pointwise])
def test_a_wrapped_operator_still_takes_out(wrap):
    x, out = np.float32([-1, 2]), np.zeros(2, np.float32)
    assert wrap(functools.partial(lw.abs))(x, out=out) is out
    assert out.tolist() == [1, 2]

"""What is dropped gives its memory back at once. The collector counts objects, not their bytes."""

import gc

import numpy as np
import pytest
from support.shared_data import shared_file

import lanewise as lw
from lanewise.graph.nodes import Constant
from lanewise.schedules.operands import Buffer

WEIGHTS, X = np.ones((131, 300), "float32"), np.ones((67, 300), "float32")


def compiled():
    lw.compile(lambda x: lw.linear(x, WEIGHTS))(X)


def configured():
    lw.linear.configure(lw.TensorInfo(X.shape, X.dtype), WEIGHTS)(X)


def loaded():
    model = lw.load(shared_file("models/mobilenet_v1_0.25_128_quant.tflite"))
    model.run({name: np.zeros(x.shape, x.dtype) for name, x in model.inputs.items()})


@pytest.mark.parametrize("use", [compiled, configured, loaded])
def test_weights_do_not_wait_for_the_collector(use):
    use()  # Imports and compilers leave cycles of their own.
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        use()
        gc.collect()
        kinds = {type(x) for x in gc.garbage}
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
    assert not kinds & {Constant, Buffer}


def test_a_call_method_keeps_its_function_alive():
    call = lw.compile(lambda x: x + 1).__call__
    for _ in range(2):  # The second takes the shortcut.
        np.testing.assert_array_equal(call(X), X + 1)

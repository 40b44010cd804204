"""Published networks, checked without another runtime, so that every target can run them."""

from dataclasses import replace

import numpy as np
import pytest
from support import relative_error
from support.shared_data import pixels, shared_file

from lanewise import formats
from lanewise.formats.model import Model


def logits_and_answer(name, photo):
    """A softmax hides small differences, so its input is made an output too."""
    network = formats.read(shared_file(f"models/{name}.tflite"))
    [softmax] = [step for step in network.steps if step.title.startswith("SOFTMAX")]
    model = Model(replace(network, outputs={softmax.inputs[0]: None, **network.outputs}))
    return model.run(dict.fromkeys(model.inputs, pixels(photo, model))).values()


@pytest.mark.parametrize(
    ("name", "photo", "label"),
    [("mobilenet_v1_0.25_128_quant", "chelsea", 286), ("vww_96_int8", "astronaut", 1)],
)
def test_a_quantized_network(name, photo, label, ledger):
    logits, answer = logits_and_answer(name, photo)
    assert logits.argmax() == answer.argmax() == label
    ledger.note(logits)
    ledger.note(answer)


def test_a_float_network():
    _, answer = logits_and_answer("vww_96_float", "astronaut")
    from_litert = np.array([[0.13055658, 0.86944336]])
    assert relative_error(answer, from_litert) < 1e-4

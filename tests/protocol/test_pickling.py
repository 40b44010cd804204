"""What users call and hold can be sent to other processes, and copied."""

import copy
import pickle
import shutil
import textwrap

import cloudpickle
import numpy as np
import pytest
from support import assert_same, operators, run_python
from support.shared_data import shared_file

import lanewise as lw
from lanewise.backends.cpu.targets import runnable_targets
from lanewise.graph.operator import operator

X = np.arange(12, dtype="float32").reshape(3, 4)
MODEL = "models/mobilenet_v1_0.25_128_quant.tflite"


def sent(item, by=pickle):
    return pickle.loads(by.dumps(item))


@lw.compile
def doubled(x):
    return x + x


@lw.pointwise
def gained(x, gain=2):
    return x * gain


class Layer:
    def __init__(self, weights):
        self.weights = weights

    @lw.compile
    def forward(self, x):
        return lw.linear(x, self.weights)


def test_what_a_module_declares_travels_by_name():
    for function in *operators().values(), doubled, gained, Layer.forward:
        assert sent(function) is sent(function, cloudpickle) is copy.deepcopy(function) is function
    assert_same(sent(Layer(X).forward)(X), X @ X.T)


def test_closures_and_local_operators_travel_by_value():
    def rise(image):
        return image[0, 1] - image[0, -1]

    for function in [
        lw.compile(lambda x: lw.linear(x, X)),
        lw.pointwise(lambda x, gain=2: x * gain),
        lw.stencil(rise),
        operator()(lambda x: x + x),
    ]:
        want = function(X)
        for other in sent(function, cloudpickle), copy.deepcopy(function):
            assert type(other) is type(function)
            assert_same(other(X), want)


def test_a_function_keeps_its_precision():
    product = lw.compile(lw.matmul, precision="bf16")
    assert sent(product)._rewrite.args == ("cpu", "bf16")


def test_a_kernel_keeps_its_device_and_the_constants_that_it_was_given(device):
    weights = X.copy()
    kernel = lw.linear.configure(lw.TensorInfo(X.shape, X.dtype), weights, device=device)
    weights[:] = 0
    for other in sent(kernel), copy.deepcopy(kernel):
        assert (other.device, other.output) == (device, kernel.output)
        assert_same(other(X), X @ X.T)


@pytest.mark.cross_section
def test_a_tensor_keeps_its_device_and_quantization(device):
    whole = lw.Tensor(X.astype("int8"), lw.Quantization([1, 2, 3], axis=0))
    view = lw.asarray(whole, device)[1:, ::-2]
    for other in sent(view), copy.deepcopy(view):
        assert (other.device, other.info) == (device, view.info)
        assert_same(other.numpy(), view.numpy())
        assert not np.shares_memory(other.numpy(), whole.numpy())


@pytest.mark.parametrize("name", [MODEL, "models/version-RFB-320.onnx"])
def test_a_model_keeps_its_weights_device_and_precision(device, name):
    model = lw.load(shared_file(name), device, precision="f16")
    for other in sent(model), copy.deepcopy(model):
        assert (other.device, other.inputs, other.outputs) == (device, model.inputs, model.outputs)
        assert other.segments[0][1]._rewrite.args == (device, "f16")
        assert other._network.constants.keys() == model._network.constants.keys()


SCRIPT = """
    import multiprocessing, os, pickle, sys
    import cloudpickle
    import numpy as np
    import lanewise as lw
    from lanewise.backends.cpu.targets import host_target

    @lw.compile
    def power(x, n=3):
        return x if n == 1 else x * power(x, n - 1)

    @lw.pointwise
    def above(x, level=2):
        return lw.maximum(x, level)

    def elsewhere(function, argument):
        return host_target().name, function is power, function(argument)

    if __name__ == "__main__":
        _, path, target, by_value = sys.argv
        model, x = lw.load(path), np.arange(5)
        os.remove(path)
        kernel = power.configure(lw.TensorInfo(x.shape, x.dtype), 2)
        pixels = np.random.default_rng(0).integers(0, 256, model.inputs["input"].shape, "uint8")
        calls = [(power, x), (above, x), (kernel, x), (model.run, {"input": pixels})]
        unused = pickle.dumps(calls)
        wanted = [(target, f is power, f(argument)) for f, argument in calls]
        assert len(pickle.dumps(calls)) == len(unused)  # No machine code has joined them.
        os.environ["LANEWISE_TARGET"] = target
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            np.testing.assert_equal(pool.starmap(elsewhere, calls), wanted)
        with open(by_value, "wb") as file:
            cloudpickle.dump([power, above, kernel], file)
"""


def test_a_script_sends_its_functions_and_a_model_to_another_processor(tmp_path):
    script, by_value = tmp_path / "script.py", tmp_path / "functions.pickle"
    script.write_text(textwrap.dedent(SCRIPT))
    model = shutil.copy(shared_file(MODEL), tmp_path)
    command = [str(x) for x in (script, model, runnable_targets()[0], by_value)]
    code = f"""
        import pickle, subprocess, sys
        subprocess.run([sys.executable, *{command}], check=True)
        with open({str(by_value)!r}, "rb") as file:  # This process lacks the script.
            print([int(f(np.arange(5)).sum()) for f in pickle.load(file)])
    """
    assert run_python(code) == "[100, 13, 30]"

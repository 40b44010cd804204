"""ONNX's own cases. Each one passes, or needs something that is refused at load."""

import re
import warnings
from functools import cache

import numpy as np
import onnx
import pytest
from onnx.backend.test.loader import load_model_tests
from onnx.reference import ReferenceEvaluator

import lanewise as lw
from lanewise import onnx_backend
from lanewise.formats.onnx import from_proto, registry

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # The cases compute their own outputs, overflows included.
    CASES = {case.name: case for case in load_model_tests(kind="node")}

CLAIMED = registry.converters().keys()
CROSS_SECTION = {"Atan", "Einsum", "GatherND", "NonZero", "Pad", "ReduceLogSumExp", "ScatterND"}
FLOOR = 1900

# All that we refuse of the operators that we claim, in the types that we have.
EXCEPTIONS = {
    "Dropout with training_mode other than a constant False": "training takes random numbers",
    "Scan of opset 8": "opset 9 replaced it, and dropped its batch of sequences",
}


@cache
def lacking(name):
    return from_proto(CASES[name].model).unsupported


def as_array(x):
    return onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x


def expected(case, inputs, outputs):
    """The outputs that a case records, unless its graph cannot be held to them."""

    def by_reference(model, arrays):
        return ReferenceEvaluator(model).run(None, dict(zip(names, arrays)))

    names = [x.name for x in case.model.graph.input]
    if case.name == "test_attention_4d_causal_fp16_expanded":
        # The record rounds to float16 inside Softmax too, which puts it further from the truth.
        whole = CASES[case.name.removesuffix("_expanded")].model
        return [y.astype("f2") for y in by_reference(whole, [x.astype("f8") for x in inputs])]
    if case.name in ("test_dft_inverse", "test_dft_inverse_opset19"):
        # The record has the noise of NumPy's float32 transform where the result is 0.
        exact = np.fft.ifft(inputs[0].astype("f8") @ [1, 1j], axis=1)
        return [np.stack([exact.real, exact.imag], -1).astype("f4")]
    return map(as_array, outputs)


def check(case, device):
    prepared = onnx_backend.prepare(case.model, device)
    for inputs, outputs in case.data_sets:
        results = prepared.run([as_array(x) for x in inputs])
        for got, want in zip(results, expected(case, inputs, outputs), strict=True):
            assert (got.shape, got.dtype) == (want.shape, want.dtype)
            if want.dtype.kind in "biu":
                np.testing.assert_array_equal(got, want)
            else:
                # As in ONNX's own runner, bfloat16 may be two of its steps away.
                rtol = max(case.rtol, 2**-6) if want.dtype.name == "bfloat16" else case.rtol
                np.testing.assert_allclose(got.astype("f8"), want.astype("f8"), rtol, case.atol)


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    if not lacking(name):
        check(CASES[name], "cpu")
        return
    assert not onnx_backend.is_compatible(CASES[name].model)
    with pytest.raises(lw.Error, match="needs what Lanewise lacks"):
        onnx_backend.prepare(CASES[name].model)


def cases_by_operator():
    found = {}
    for name, case in CASES.items():
        if len(nodes := case.model.graph.node) == 1 and nodes[0].op_type in CLAIMED:
            found.setdefault(nodes[0].op_type, []).append(name)
    return [
        pytest.param(names, id=op, marks=[pytest.mark.cross_section] * (op in CROSS_SECTION))
        for op, names in found.items()
    ]


@pytest.mark.opencl
@pytest.mark.parametrize("names", cases_by_operator())
def test_an_operator_on_opencl(names, opencl):
    check(CASES[next(name for name in names if not lacking(name))], opencl)


def is_claimed(reason):
    """Whether a refusal is neither of a type that we lack nor of a whole operator."""
    return reason.split()[0] in CLAIMED and not re.search("the type |values of the kind", reason)


def test_what_is_claimed_is_not_refused():
    """Cases that need more than we claim may be refused for any reason."""
    claimed = [name for name in CASES if all(map(is_claimed, lacking(name)))]
    assert {reason for name in claimed for reason in lacking(name)} == EXCEPTIONS.keys()


def test_enough_cases_run():
    assert sum(not lacking(name) for name in CASES) >= FLOOR

"""ONNX's own cases. Each one passes, or needs something that is refused at load."""

import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.loader import load_model_tests

import lanewise as lw
from lanewise import onnx_backend

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # The cases compute their own outputs, overflows included.
    CASES = {case.name: case for case in load_model_tests(kind="node")}


def as_array(x):
    return onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x


@pytest.mark.parametrize("name", CASES)
def test_case(name, device):
    case = CASES[name]
    if not onnx_backend.is_compatible(case.model):
        with pytest.raises(lw.Error, match="needs what Lanewise lacks"):
            onnx_backend.prepare(case.model, device)
        pytest.skip("refused")
    prepared = onnx_backend.prepare(case.model, device)
    for inputs, outputs in case.data_sets:
        results = prepared.run([as_array(x) for x in inputs])
        for got, want in zip(results, map(as_array, outputs), strict=True):
            assert (got.shape, got.dtype) == (want.shape, want.dtype)
            if want.dtype.kind in "biu":
                np.testing.assert_array_equal(got, want)
            else:
                # As in ONNX's own runner, bfloat16 may be two of its steps away.
                rtol = max(case.rtol, 2**-6) if want.dtype.name == "bfloat16" else case.rtol
                np.testing.assert_allclose(got.astype("f8"), want.astype("f8"), rtol, case.atol)

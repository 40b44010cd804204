"""TensorInfo, with the element types and the Quantization that it holds."""

import pickle

import numpy as np
import pytest
from support import ALL_TYPES

import lanewise as lw
from lanewise.core.dtypes import as_dtype, promote


@pytest.mark.parametrize("dtype", ALL_TYPES)
@pytest.mark.parametrize("shape", [(), (2, 0), (3, 4, 5)])
def test_describes_an_array(shape, dtype):
    array, info = np.zeros(shape, dtype), lw.TensorInfo(list(shape), dtype)
    for name in ("shape", "dtype", "ndim", "size", "nbytes"):
        assert getattr(info, name) == getattr(array, name)
    assert {info} == {lw.Tensor(array).info} == {pickle.loads(pickle.dumps(info))}


@pytest.mark.parametrize("shape", [3, (-1,), (1.0,), "ab"])
def test_bad_shape(shape):
    with pytest.raises(lw.ValidationError, match="`shape`"):
        lw.TensorInfo(shape, "uint8")


@pytest.mark.parametrize("dtype", ["complex64", "U3", object, None, "nonsense", "datetime64[s]"])
def test_bad_type(dtype):
    with pytest.raises(lw.ValidationError, match=r"`dtype`.*float32"):
        lw.TensorInfo((1,), dtype)


def test_promotion_is_numpys():
    native = [name for name in ALL_TYPES if name != "bfloat16"]
    for a in native:
        for b in native:
            assert promote(as_dtype(a), as_dtype(b)) == np.promote_types(a, b)
    others = {"int8": "bfloat16", "float16": "float32", "int16": "float32", "int64": "float64"}
    for other, common in others.items():
        assert promote(as_dtype("bfloat16"), as_dtype(other)) == common


def test_quantizations_compare_by_value():
    assert {lw.Quantization(0.5)} == {lw.Quantization(np.float32(0.5), np.uint8(0))}
    assert {lw.Quantization([1, 2], 3, axis=0)} == {lw.Quantization(np.array([1.0, 2]), (3, 3), 0)}
    assert lw.Quantization(0.5, 1) != lw.Quantization(0.5, 2)
    assert lw.Quantization([1, 2], axis=0) != lw.Quantization([1, 2], axis=1)


def test_a_quantization_does_not_follow_the_array_it_was_made_from():
    scales = np.array([1.0, 2.0])
    quantization = lw.Quantization(scales, axis=0)
    scales[:] = 9
    assert (quantization.scale, quantization.zero_point) == ((1, 2), (0, 0))


@pytest.mark.parametrize(
    ("arguments", "culprit"),
    [
        *[((scale,), "scale") for scale in (0, -1, np.nan, np.inf, 1e-50, 1e50, "1", None, [1, 2])],
        ((1, 0, 0), "scale"),
        (([1, 0], 0, 0), "scale"),
        (([1, [2, 3]], 0, 0), "scale"),
        ((1, 0.5), "zero_point"),
        (([1, 2], [1, 2, 3], 0), "zero_point"),
        (([1, 2], 0, 0.5), "axis"),
    ],
)
def test_bad_quantization(arguments, culprit):
    with pytest.raises(lw.ValidationError, match=f"`{culprit}`"):
        lw.Quantization(*arguments)


@pytest.mark.parametrize(
    ("dtype", "quantization"),
    [
        ("float32", lw.Quantization(1)),
        ("int64", lw.Quantization(1)),
        ("uint8", lw.Quantization(1, -1)),
        ("int8", lw.Quantization([1, 1], [0, 128], axis=0)),
        ("int8", lw.Quantization([1, 1], axis=1)),
        ("int8", lw.Quantization([1, 1], axis=2)),
        ("int8", (1.0, 0)),
    ],
)
def test_a_quantization_must_fit(dtype, quantization):
    with pytest.raises(lw.ValidationError, match="`quantization`"):
        lw.TensorInfo((2, 3), dtype, quantization)


def test_a_negative_quantized_axis_is_resolved():
    info = lw.TensorInfo((2, 3), "int8", lw.Quantization([1, 2, 3], axis=-1))
    assert info.quantization == lw.Quantization([1, 2, 3], axis=1)


def test_a_free_dimension_describes_but_does_not_configure():
    info = lw.TensorInfo((None, 3), "uint8")
    assert info.shape == (None, 3)
    for use in lw.copy.validate, lw.copy.configure, lambda x: x.nbytes:
        with pytest.raises(lw.ValidationError, match="free dimension"):
            use(info)

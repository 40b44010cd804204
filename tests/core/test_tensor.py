import numpy as np
import pytest
from support import (
    ALL_TYPES,
    assert_same,
    dequantize,
    random_array,
    random_index,
    random_quantized,
    random_shape,
    variants,
)

import lanewise as lw

pytestmark = pytest.mark.cross_section


@pytest.mark.parametrize("dtype", ALL_TYPES)
def test_round_trip(device, rng, dtype):
    for shape in [(), (0, 3), (5,), (3, 4, 5)]:
        array = random_array(rng, shape, dtype, extreme=True)
        for given in variants(array):
            tensor = lw.asarray(given, device)
            assert (tensor.device, tensor.shape, tensor.dtype) == (device, shape, array.dtype)
            assert (tensor.ndim, tensor.size) == (array.ndim, array.size)
            assert_same(tensor.numpy(), array)
            assert_same(np.asarray(tensor), array)


def test_asarray_keeps_the_device_and_the_quantization(device, rng):
    original = random_quantized(rng, (2, 3), axis=1)
    tensor = lw.asarray(original, device)
    assert lw.asarray(tensor) is lw.asarray(tensor, device) is tensor
    assert lw.asarray(tensor, "cpu").info == lw.Tensor(tensor).info == original.info
    assert lw.Tensor(tensor, lw.Quantization(2)).quantization == lw.Quantization(2)


def test_views_of_views(device, rng):
    for _ in range(200):
        array = random_array(rng, random_shape(rng, rng.integers(1, 5), 6), "int16")
        tensor = lw.asarray(array, device)
        for _ in range(2):
            index = random_index(rng, array.shape)
            array, tensor = np.asarray(array[index]), tensor[index]
            axes = rng.permutation(array.ndim).tolist()
            array, tensor = array.transpose(axes), tensor.transpose(axes)
            assert_same(tensor.numpy(), array)


def test_a_view_shares_memory(device):
    tensor = lw.asarray(np.zeros((2, 3), "int32"), device)
    lw.add(tensor[1, 2], 7, out=tensor.T[2, 1])
    assert tensor.numpy().tolist() == [[0, 0, 0], [0, 0, 7]]


def test_a_repeated_view_has_its_own_tensors_values(device, rng):
    for axis in None, None, 1, 1:
        tensor = lw.asarray(random_quantized(rng, (4, 6), axis=axis), device)
        assert_same(dequantize(tensor[1:, ::2].T), dequantize(tensor)[1:, ::2].T)


def test_indices_that_look_alike_are_told_apart(device):
    class Cursor:
        def __index__(self):
            return row

    tensor, cursor = lw.asarray(np.arange(3), device), Cursor()
    for row in range(3):
        assert tensor[cursor].numpy() == tensor[row].numpy() == row
    for index in True, 1.0:
        with pytest.raises(lw.ValidationError):
            tensor[index]


def test_reshape_gives_a_view_or_refuses(device):
    array = np.arange(24).reshape(2, 3, 4)
    tensor = lw.asarray(array, device)
    assert_same(tensor.reshape(6, -1).numpy(), array.reshape(6, 4))
    assert_same(tensor[..., ::2].reshape((12,)).numpy(), array[..., ::2].ravel())
    with pytest.raises(lw.ValidationError, match=r"lw\.reshape"):
        tensor.T.reshape(24)


def test_views_keep_per_channel_values(device, rng):
    for _ in range(200):
        shape = random_shape(rng, 3, 5)
        tensor = lw.asarray(random_quantized(rng, shape, axis=rng.integers(3)), device)
        real, index, axes = dequantize(tensor), random_index(rng, shape), tuple(rng.permutation(3))
        assert_same(dequantize(tensor[index]), real[index])
        assert_same(dequantize(tensor.transpose(axes)), real.transpose(axes))
        assert_same(dequantize(tensor.reshape(1, *shape)), real[None])


def test_reshape_cannot_merge_the_quantized_axis(rng):
    with pytest.raises(lw.ValidationError, match="quantized axis"):
        random_quantized(rng, (2, 3), axis=1).reshape(6)


@pytest.mark.parametrize(
    "index", [2, -3, (0, 0, 0), (..., ...), 0.5, [0, 1], np.s_[::0], True, np.array([0, 1])]
)
def test_bad_index(device, index):
    with pytest.raises(lw.ValidationError, match="`index`"):
        lw.asarray(np.zeros((2, 3)), device)[index]


def test_iteration_and_truth(device):
    tensor = lw.asarray(np.array([[0], [2]]), device)
    assert len(tensor) == 2
    assert [bool(row) for row in tensor] == [False, True]
    with pytest.raises(TypeError):
        len(tensor[0, 0])


def test_host_memory_is_shared():
    array = np.arange(12.0).reshape(3, 4)[::-1, ::2]
    tensor = lw.Tensor(array)
    for alias in (tensor.numpy(), np.asarray(tensor, copy=False), np.from_dlpack(tensor)):
        assert np.shares_memory(alias, array)
        assert_same(alias, array)
    assert not np.shares_memory(np.array(tensor), array)
    assert_same(np.asarray(tensor, "int8"), array.astype("int8"))


@pytest.mark.opencl
def test_device_memory_is_not_shared(opencl):
    array = np.zeros(3)
    tensor = lw.asarray(array, opencl)
    array[:] = 1
    tensor.numpy()[:] = 2
    assert tensor.numpy().tolist() == [0, 0, 0]
    with pytest.raises(lw.Error, match="DLPack"):
        tensor.__dlpack__()
    with pytest.raises(lw.ValidationError, match="`copy`"):
        np.asarray(tensor, copy=False)


class Foreign:
    """An array of another library, which speaks DLPack alone."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_dlpack_comes_in_without_a_copy():
    array = np.arange(6, dtype="float32").reshape(2, 3)
    assert np.shares_memory(lw.Tensor(Foreign(array.T)).numpy(), array)
    assert_same(lw.matrix_transpose(Foreign(array)), array.T)


@pytest.mark.parametrize(
    "data", [np.zeros(2, complex), np.ma.masked_array([1, 2], [0, 1]), [[1], [2, 3]], "text", None]
)
def test_bad_data(data):
    with pytest.raises(lw.ValidationError, match="`data`"):
        lw.Tensor(data)


def test_bad_device():
    with pytest.raises(lw.ValidationError, match="`device` is 'cuda'; expected one of 'cpu'"):
        lw.asarray(np.zeros(1), "cuda")

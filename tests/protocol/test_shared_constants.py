"""Small constants of equal bytes share their memory, and what has been derived from it."""

import numpy as np

import lanewise as lw


def test_equal_bytes_of_another_type_are_packed_anew():
    x = lw.Tensor(np.ones((3, 16), "uint8"), lw.Quantization(1.0, 0))
    stored = np.full((16, 8), 200, "uint8")
    unsigned = lw.Tensor(stored, lw.Quantization(1.0, 128))
    signed = lw.Tensor(stored.view("int8"), lw.Quantization(1.0, 0))
    both = lw.compile(lambda x: (lw.quantized_matmul(x, unsigned), lw.quantized_matmul(x, signed)))
    for got, weight in zip(both(x), (200 - 128, 200 - 256), strict=True):
        assert np.all(np.asarray(got) == 16 * weight)

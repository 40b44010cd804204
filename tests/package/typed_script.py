"""A user's script, for mypy to check against the wheel. Each ignored error must be reported."""

from typing import Any, assert_type

import numpy as np
from PIL import Image

import lanewise as lw

Array = np.ndarray[Any, np.dtype[Any]]
x = np.zeros((4, 4), np.uint8)
q = lw.Quantization(0.1, 0)
tensor, info = lw.Tensor(x, q), lw.TensorInfo((4, 4), "uint8")

assert_type(lw.__version__, str)
assert_type(lw.add(x, 1, overflow="wrap", out=x), Array)
assert_type(lw.concatenate([x, x]), Array)
assert_type(lw.top_k(x, 2), tuple[Array, Array])
assert_type(lw.add(tensor, x, quantization=q), lw.Tensor)
assert_type(lw.concatenate([tensor, tensor]), lw.Tensor)
assert_type(lw.quantize(x, q), lw.Tensor)
assert_type(lw.full((2, 2), 1, device="opencl"), lw.Tensor)
assert_type(lw.sum.validate(info, axis=0), lw.TensorInfo)
assert_type(lw.matmul.configure(info, x, device="cpu"), lw.Kernel)
dx, dy = lw.sobel(Image.new("L", (4, 4)))
lw.min_max_loc(x).max.item()
lw.harris_corners(x, 0.1)[0].tolist()
lw.magnitude(lw.sobel(x, direction="x"), dy)

lw.sum(x, axes=0)  # type: ignore[call-overload]
lw.sum(x, keepdims="yes")  # type: ignore[call-overload]
lw.add(x)  # type: ignore[call-overload]
lw.top_k(x, 2, out=x)  # type: ignore[call-overload]
lw.sum.validate(info, axes=0)  # type: ignore[call-arg]
lw.sum.configure(info, axes=0)  # type: ignore[call-arg]
lw.summ(x)  # type: ignore[attr-defined]


@lw.compile
def brighter(image: Array, gain: int = 2) -> Array:
    return lw.multiply(image, gain) + 1


@lw.compile(precision="bf16")
def square(a: Array) -> Array:
    return lw.matmul(a, a)


assert_type(brighter(x, gain=3), Array)
assert_type(brighter(x, out=x), Array)
assert_type(square(a=x), Array)
assert_type(brighter.configure(info), lw.Kernel)
brighter(x, gane=3)  # type: ignore[call-overload]
square(x, x)  # type: ignore[call-overload]

"""Fast vision and neural-network operators for NumPy, generated in Python for CPUs and GPUs."""

from lanewise.backends import synchronize
from lanewise.backends.cpu.threads import get_num_threads, set_num_threads
from lanewise.core.border import BorderSize
from lanewise.core.errors import Error, ValidationError
from lanewise.core.info import TensorInfo
from lanewise.core.quantization import Quantization
from lanewise.core.tensor import Tensor
from lanewise.core.window import Window
from lanewise.graph.kernel import Kernel
from lanewise.ops.activation import relu
from lanewise.ops.arithmetic import add, squared_difference, subtract
from lanewise.ops.borders import fill_border, pad
from lanewise.ops.convolution import conv2d
from lanewise.ops.devices import asarray
from lanewise.ops.matrix import linear, matmul
from lanewise.ops.movement import matrix_transpose, reshape, strided_slice, transpose
from lanewise.ops.normalization import batch_norm, softmax
from lanewise.ops.pooling import avg_pool2d, max_pool2d
from lanewise.ops.reduction import argmax, argmin, max, mean, min, prod, sum, sum_squares
from lanewise.passes import compile

__all__ = [
    "BorderSize",
    "Error",
    "Kernel",
    "Quantization",
    "Tensor",
    "TensorInfo",
    "ValidationError",
    "Window",
    "add",
    "argmax",
    "argmin",
    "asarray",
    "avg_pool2d",
    "batch_norm",
    "compile",
    "conv2d",
    "fill_border",
    "get_num_threads",
    "linear",
    "matmul",
    "matrix_transpose",
    "max",
    "max_pool2d",
    "mean",
    "min",
    "pad",
    "prod",
    "relu",
    "reshape",
    "set_num_threads",
    "softmax",
    "squared_difference",
    "strided_slice",
    "subtract",
    "sum",
    "sum_squares",
    "synchronize",
    "transpose",
]

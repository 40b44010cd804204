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
from lanewise.ops.activation import (
    activation,
    elu,
    gelu,
    hard_swish,
    leaky_relu,
    prelu,
    relu,
    sigmoid,
    silu,
    softplus,
)
from lanewise.ops.arithmetic import absdiff, add, squared_difference, subtract
from lanewise.ops.attention import attention
from lanewise.ops.batch_norm import batch_norm, fuse_batch_norm, normalize_channels
from lanewise.ops.bitwise import (
    bitwise_and,
    bitwise_left_shift,
    bitwise_not,
    bitwise_or,
    bitwise_right_shift,
    bitwise_xor,
    logical_and,
    logical_not,
    logical_or,
)
from lanewise.ops.blocks import (
    batch_to_space,
    channel_shuffle,
    depth_to_space,
    reorg,
    space_to_batch,
    space_to_depth,
)
from lanewise.ops.borders import fill_border, pad
from lanewise.ops.boxes import bbox_transform, compute_anchors, prior_box, yolo
from lanewise.ops.comparison import equal, greater, greater_equal, less, less_equal, not_equal
from lanewise.ops.conversion import cast, depth_convert, dequantize, quantize
from lanewise.ops.convolution import conv1d, conv2d, conv3d
from lanewise.ops.creation import arange, full
from lanewise.ops.cropping import crop, crop_and_resize
from lanewise.ops.cumulative import cumsum
from lanewise.ops.depthwise import depthwise_conv2d
from lanewise.ops.detection import (
    box_nms_limit,
    detection_output,
    detection_postprocess,
    generate_proposals,
    nms,
)
from lanewise.ops.devices import asarray
from lanewise.ops.division import divide, floor_divide, power, remainder
from lanewise.ops.elementary import cos, erf, exp, log, rsqrt, sin, sqrt, tanh
from lanewise.ops.fourier import fft, fft2, ifft, ifft2
from lanewise.ops.gathering import scatter_nd, take
from lanewise.ops.joining import concatenate, stack
from lanewise.ops.local_response import local_response_norm
from lanewise.ops.locally_connected import locally_connected2d
from lanewise.ops.matrix import gemm, linear, matmul, quantized_matmul
from lanewise.ops.movement import (
    broadcast_to,
    copy,
    expand_dims,
    flatten,
    matrix_transpose,
    reshape,
    squeeze,
    tile,
    transpose,
)
from lanewise.ops.multiplication import add_mul_add, complex_multiply, multiply
from lanewise.ops.normalization import group_norm, instance_norm, l2_normalize, layer_norm, rms_norm
from lanewise.ops.pooling import (
    avg_pool2d,
    avg_pool3d,
    l2_pool2d,
    l2_pool3d,
    max_pool2d,
    max_pool3d,
)
from lanewise.ops.quantized_recurrent import qlstm_cell, quantized_lstm_cell
from lanewise.ops.ranking import in_top_k, top_k
from lanewise.ops.recurrent import lstm_cell, rnn_cell
from lanewise.ops.reduction import argmax, argmin, max, mean, min, prod, sum, sum_squares
from lanewise.ops.regions import roi_align, roi_pool
from lanewise.ops.requantization import requantize
from lanewise.ops.resizing import resize, upsample
from lanewise.ops.selection import clip, maximum, minimum, where
from lanewise.ops.slicing import flip, slice, split, strided_slice, unstack
from lanewise.ops.softmax import log_softmax, softmax
from lanewise.ops.transposed_convolution import conv_transpose2d
from lanewise.ops.unary import abs, ceil, floor, negative, round
from lanewise.ops.unpooling import max_unpool2d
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
    "abs",
    "absdiff",
    "activation",
    "add",
    "add_mul_add",
    "arange",
    "argmax",
    "argmin",
    "asarray",
    "attention",
    "avg_pool2d",
    "avg_pool3d",
    "batch_norm",
    "batch_to_space",
    "bbox_transform",
    "bitwise_and",
    "bitwise_left_shift",
    "bitwise_not",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "box_nms_limit",
    "broadcast_to",
    "cast",
    "ceil",
    "channel_shuffle",
    "clip",
    "compile",
    "complex_multiply",
    "compute_anchors",
    "concatenate",
    "conv1d",
    "conv2d",
    "conv3d",
    "conv_transpose2d",
    "copy",
    "cos",
    "crop",
    "crop_and_resize",
    "cumsum",
    "depth_convert",
    "depth_to_space",
    "depthwise_conv2d",
    "dequantize",
    "detection_output",
    "detection_postprocess",
    "divide",
    "elu",
    "equal",
    "erf",
    "exp",
    "expand_dims",
    "fft",
    "fft2",
    "fill_border",
    "flatten",
    "flip",
    "floor",
    "floor_divide",
    "full",
    "fuse_batch_norm",
    "gelu",
    "gemm",
    "generate_proposals",
    "get_num_threads",
    "greater",
    "greater_equal",
    "group_norm",
    "hard_swish",
    "ifft",
    "ifft2",
    "in_top_k",
    "instance_norm",
    "l2_normalize",
    "l2_pool2d",
    "l2_pool3d",
    "layer_norm",
    "leaky_relu",
    "less",
    "less_equal",
    "linear",
    "local_response_norm",
    "locally_connected2d",
    "log",
    "log_softmax",
    "logical_and",
    "logical_not",
    "logical_or",
    "lstm_cell",
    "matmul",
    "matrix_transpose",
    "max",
    "max_pool2d",
    "max_pool3d",
    "max_unpool2d",
    "maximum",
    "mean",
    "min",
    "minimum",
    "multiply",
    "negative",
    "nms",
    "normalize_channels",
    "not_equal",
    "pad",
    "power",
    "prelu",
    "prior_box",
    "prod",
    "qlstm_cell",
    "quantize",
    "quantized_lstm_cell",
    "quantized_matmul",
    "relu",
    "remainder",
    "reorg",
    "requantize",
    "reshape",
    "resize",
    "rms_norm",
    "rnn_cell",
    "roi_align",
    "roi_pool",
    "round",
    "rsqrt",
    "scatter_nd",
    "set_num_threads",
    "sigmoid",
    "silu",
    "sin",
    "slice",
    "softmax",
    "softplus",
    "space_to_batch",
    "space_to_depth",
    "split",
    "sqrt",
    "squared_difference",
    "squeeze",
    "stack",
    "strided_slice",
    "subtract",
    "sum",
    "sum_squares",
    "synchronize",
    "take",
    "tanh",
    "tile",
    "top_k",
    "transpose",
    "unstack",
    "upsample",
    "where",
    "yolo",
]

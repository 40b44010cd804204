# The public names. `__init__.py` reads this list, and imports each when it is first used.

from .backends import synchronize
from .backends.cpu.threads import get_num_threads, set_num_threads
from .core.border import BorderSize
from .core.errors import Error, ValidationError
from .core.info import TensorInfo
from .core.quantization import Quantization
from .core.tensor import Tensor
from .core.window import Window
from .exporter import export
from .formats import load
from .formats.model import Model
from .graph.kernel import Kernel
from .ops.activation import (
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
from .ops.arithmetic import absdiff, add, squared_difference, subtract
from .ops.attention import attention
from .ops.batch_norm import batch_norm, fuse_batch_norm, normalize_channels
from .ops.bitwise import (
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
from .ops.blocks import (
    batch_to_space,
    channel_shuffle,
    depth_to_space,
    reorg,
    space_to_batch,
    space_to_depth,
)
from .ops.borders import fill_border, pad
from .ops.boxes import bbox_transform, compute_anchors, prior_box, yolo
from .ops.comparison import equal, greater, greater_equal, less, less_equal, not_equal
from .ops.conversion import cast, depth_convert, dequantize, quantize
from .ops.convolution import conv1d, conv2d, conv3d
from .ops.creation import arange, full
from .ops.cropping import crop, crop_and_resize
from .ops.cumulative import cumsum
from .ops.depthwise import depthwise_conv2d
from .ops.detection import (
    box_nms_limit,
    detection_output,
    detection_postprocess,
    generate_proposals,
    nms,
)
from .ops.devices import asarray
from .ops.division import divide, floor_divide, power, remainder
from .ops.elementary import cos, erf, exp, expm1, log, log1p, rsqrt, sin, sqrt, tanh
from .ops.fourier import fft, fft2, ifft, ifft2
from .ops.gathering import gather_nd, scatter_nd, take, take_along_axis
from .ops.joining import concatenate, stack
from .ops.local_response import local_response_norm
from .ops.locally_connected import locally_connected2d
from .ops.matrix import gemm, linear, matmul, quantized_matmul
from .ops.movement import (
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
from .ops.multiplication import add_mul_add, complex_multiply, multiply
from .ops.normalization import group_norm, instance_norm, l2_normalize, layer_norm, rms_norm
from .ops.pooling import (
    avg_pool2d,
    avg_pool3d,
    l2_pool2d,
    l2_pool3d,
    max_pool2d,
    max_pool3d,
)
from .ops.quantized_recurrent import qlstm_cell, quantized_lstm_cell
from .ops.ranking import in_top_k, top_k
from .ops.recurrent import lstm_cell, rnn_cell
from .ops.reduction import argmax, argmin, max, mean, min, prod, sum, sum_squares
from .ops.regions import roi_align, roi_pool
from .ops.requantization import requantize
from .ops.resizing import letterbox, resize, upsample
from .ops.selection import clip, maximum, minimum, where
from .ops.slicing import flip, slice, split, strided_slice, unstack
from .ops.softmax import log_softmax, softmax
from .ops.transposed_convolution import conv_transpose2d
from .ops.trigonometry import acos, acosh, asin, asinh, atan, atanh, cosh, sinh, tan
from .ops.unary import abs, ceil, floor, negative, round, sign
from .ops.unpooling import max_unpool2d
from .ops.user_kernels import pointwise, stencil
from .ops.vision.blurring import box_blur, gaussian_blur
from .ops.vision.color import combine_channels, convert_color, extract_channel
from .ops.vision.corners import (
    fast_corners,
    harris_corners,
    harris_response,
    non_max_suppression3x3,
)
from .ops.vision.edges import canny
from .ops.vision.filtering import filter2d
from .ops.vision.flow import optical_flow_lk
from .ops.vision.gradients import derivative, scharr, sobel
from .ops.vision.histograms import equalize_histogram, histogram
from .ops.vision.hog import hog, hog_gradient
from .ops.vision.hog_detection import HogModel, hog_detect, hog_detect_multi
from .ops.vision.median import median_blur, rank_filter
from .ops.vision.morphology import dilate, erode
from .ops.vision.pixels import (
    accumulate,
    accumulate_squared,
    accumulate_weighted,
    magnitude,
    phase,
    threshold,
)
from .ops.vision.pyramids import gaussian_pyramid, laplacian_pyramid, laplacian_reconstruct
from .ops.vision.statistics import integral_image, mean_std, min_max_loc
from .ops.vision.tables import lut
from .ops.vision.warping import remap, warp_affine, warp_perspective
from .passes import compile
from .tuning.tuner import tune

__version__: str

__all__ = [
    "BorderSize",
    "Error",
    "HogModel",
    "Kernel",
    "Model",
    "Quantization",
    "Tensor",
    "TensorInfo",
    "ValidationError",
    "Window",
    "abs",
    "absdiff",
    "accumulate",
    "accumulate_squared",
    "accumulate_weighted",
    "acos",
    "acosh",
    "activation",
    "add",
    "add_mul_add",
    "arange",
    "argmax",
    "argmin",
    "asarray",
    "asin",
    "asinh",
    "atan",
    "atanh",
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
    "box_blur",
    "box_nms_limit",
    "broadcast_to",
    "canny",
    "cast",
    "ceil",
    "channel_shuffle",
    "clip",
    "combine_channels",
    "compile",
    "complex_multiply",
    "compute_anchors",
    "concatenate",
    "conv1d",
    "conv2d",
    "conv3d",
    "conv_transpose2d",
    "convert_color",
    "copy",
    "cos",
    "cosh",
    "crop",
    "crop_and_resize",
    "cumsum",
    "depth_convert",
    "depth_to_space",
    "depthwise_conv2d",
    "dequantize",
    "derivative",
    "detection_output",
    "detection_postprocess",
    "dilate",
    "divide",
    "elu",
    "equal",
    "equalize_histogram",
    "erf",
    "erode",
    "exp",
    "expand_dims",
    "expm1",
    "export",
    "extract_channel",
    "fast_corners",
    "fft",
    "fft2",
    "fill_border",
    "filter2d",
    "flatten",
    "flip",
    "floor",
    "floor_divide",
    "full",
    "fuse_batch_norm",
    "gather_nd",
    "gaussian_blur",
    "gaussian_pyramid",
    "gelu",
    "gemm",
    "generate_proposals",
    "get_num_threads",
    "greater",
    "greater_equal",
    "group_norm",
    "hard_swish",
    "harris_corners",
    "harris_response",
    "histogram",
    "hog",
    "hog_detect",
    "hog_detect_multi",
    "hog_gradient",
    "ifft",
    "ifft2",
    "in_top_k",
    "instance_norm",
    "integral_image",
    "l2_normalize",
    "l2_pool2d",
    "l2_pool3d",
    "laplacian_pyramid",
    "laplacian_reconstruct",
    "layer_norm",
    "leaky_relu",
    "less",
    "less_equal",
    "letterbox",
    "linear",
    "load",
    "local_response_norm",
    "locally_connected2d",
    "log",
    "log1p",
    "log_softmax",
    "logical_and",
    "logical_not",
    "logical_or",
    "lstm_cell",
    "lut",
    "magnitude",
    "matmul",
    "matrix_transpose",
    "max",
    "max_pool2d",
    "max_pool3d",
    "max_unpool2d",
    "maximum",
    "mean",
    "mean_std",
    "median_blur",
    "min",
    "min_max_loc",
    "minimum",
    "multiply",
    "negative",
    "nms",
    "non_max_suppression3x3",
    "normalize_channels",
    "not_equal",
    "optical_flow_lk",
    "pad",
    "phase",
    "pointwise",
    "power",
    "prelu",
    "prior_box",
    "prod",
    "qlstm_cell",
    "quantize",
    "quantized_lstm_cell",
    "quantized_matmul",
    "rank_filter",
    "relu",
    "remainder",
    "remap",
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
    "scharr",
    "set_num_threads",
    "sigmoid",
    "sign",
    "silu",
    "sin",
    "sinh",
    "slice",
    "sobel",
    "softmax",
    "softplus",
    "space_to_batch",
    "space_to_depth",
    "split",
    "sqrt",
    "squared_difference",
    "squeeze",
    "stack",
    "stencil",
    "strided_slice",
    "subtract",
    "sum",
    "sum_squares",
    "synchronize",
    "take",
    "take_along_axis",
    "tan",
    "tanh",
    "threshold",
    "tile",
    "top_k",
    "transpose",
    "tune",
    "unstack",
    "upsample",
    "warp_affine",
    "warp_perspective",
    "where",
    "yolo",
]

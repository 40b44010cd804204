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
from .ops.attention import attention
from .ops.detection.boxes import bbox_transform, compute_anchors, prior_box, yolo
from .ops.detection.heads import detection_output, detection_postprocess, generate_proposals
from .ops.detection.regions import roi_align, roi_pool
from .ops.detection.suppression import box_nms_limit, nms
from .ops.devices import asarray
from .ops.elementwise.activation import (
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
from .ops.elementwise.arithmetic import absdiff, add, squared_difference, subtract
from .ops.elementwise.bitwise import (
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
from .ops.elementwise.comparison import equal, greater, greater_equal, less, less_equal, not_equal
from .ops.elementwise.conversion import cast, depth_convert, dequantize, quantize
from .ops.elementwise.division import divide, floor_divide, power, remainder
from .ops.elementwise.elementary import cos, erf, exp, expm1, log, log1p, rsqrt, sin, sqrt, tanh
from .ops.elementwise.multiplication import add_mul_add, complex_multiply, multiply
from .ops.elementwise.requantization import requantize
from .ops.elementwise.selection import clip, maximum, minimum, where
from .ops.elementwise.trigonometry import acos, acosh, asin, asinh, atan, atanh, cosh, sinh, tan
from .ops.elementwise.unary import abs, ceil, floor, negative, round, sign
from .ops.fourier import fft, fft2, ifft, ifft2
from .ops.movement.blocks import (
    batch_to_space,
    channel_shuffle,
    depth_to_space,
    reorg,
    space_to_batch,
    space_to_depth,
)
from .ops.movement.borders import fill_border, pad
from .ops.movement.creation import arange, full
from .ops.movement.gathering import gather_nd, scatter_nd, take, take_along_axis
from .ops.movement.joining import concatenate, stack
from .ops.movement.shaping import (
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
from .ops.movement.slicing import flip, slice, split, strided_slice, unstack
from .ops.normalization.batch_norm import batch_norm, fuse_batch_norm, normalize_channels
from .ops.normalization.local_response import local_response_norm
from .ops.normalization.norms import group_norm, instance_norm, l2_normalize, layer_norm, rms_norm
from .ops.normalization.softmax import log_softmax, softmax
from .ops.pooling.pooling import (
    avg_pool2d,
    avg_pool3d,
    l2_pool2d,
    l2_pool3d,
    max_pool2d,
    max_pool3d,
)
from .ops.pooling.unpooling import max_unpool2d
from .ops.products.convolution import conv1d, conv2d, conv3d
from .ops.products.depthwise import depthwise_conv2d
from .ops.products.locally_connected import locally_connected2d
from .ops.products.matrix import gemm, linear, matmul, quantized_matmul
from .ops.products.transposed_convolution import conv_transpose2d
from .ops.recurrent.cells import lstm_cell, rnn_cell
from .ops.recurrent.quantized_cells import qlstm_cell, quantized_lstm_cell
from .ops.reductions.cumulative import cumsum
from .ops.reductions.extremes import argmax, argmin, max, min
from .ops.reductions.ranking import in_top_k, top_k
from .ops.reductions.totals import mean, prod, sum, sum_squares
from .ops.user_kernels import pointwise, stencil
from .ops.vision.color.conversion import combine_channels, convert_color, extract_channel
from .ops.vision.features.corners import (
    fast_corners,
    harris_corners,
    harris_response,
    non_max_suppression3x3,
)
from .ops.vision.features.edges import canny
from .ops.vision.features.flow import optical_flow_lk
from .ops.vision.features.hog import hog, hog_gradient
from .ops.vision.features.hog_detection import HogModel, hog_detect, hog_detect_multi
from .ops.vision.filters.blurring import box_blur, gaussian_blur
from .ops.vision.filters.gradients import derivative, scharr, sobel
from .ops.vision.filters.linear import filter2d
from .ops.vision.filters.median import median_blur, rank_filter
from .ops.vision.filters.morphology import dilate, erode
from .ops.vision.geometry.cropping import crop, crop_and_resize
from .ops.vision.geometry.pyramids import gaussian_pyramid, laplacian_pyramid, laplacian_reconstruct
from .ops.vision.geometry.resizing import letterbox, resize, upsample
from .ops.vision.geometry.warping import remap, warp_affine, warp_perspective
from .ops.vision.histograms import equalize_histogram, histogram
from .ops.vision.pixels import (
    accumulate,
    accumulate_squared,
    accumulate_weighted,
    magnitude,
    phase,
    threshold,
)
from .ops.vision.statistics import integral_image, mean_std, min_max_loc
from .ops.vision.tables import lut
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

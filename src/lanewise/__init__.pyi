# The public names. `__init__.py` reads this list, and imports each when it is first used.
# In a stub, `name as name` is what makes an import public to every editor.

from .backends import synchronize as synchronize
from .backends.cpu.threads import (
    get_num_threads as get_num_threads,
    set_num_threads as set_num_threads,
)
from .core.border import BorderSize as BorderSize
from .core.errors import Error as Error, ValidationError as ValidationError
from .core.info import TensorInfo as TensorInfo
from .core.quantization import Quantization as Quantization
from .core.tensor import Tensor as Tensor
from .core.window import Window as Window
from .exporter import export as export
from .formats import load as load
from .formats.model import Model as Model
from .graph.kernel import Kernel as Kernel
from .ops.attention import attention as attention
from .ops.detection.boxes import (
    bbox_transform as bbox_transform,
    compute_anchors as compute_anchors,
    prior_box as prior_box,
    yolo as yolo,
)
from .ops.detection.heads import (
    detection_output as detection_output,
    detection_postprocess as detection_postprocess,
    generate_proposals as generate_proposals,
)
from .ops.detection.regions import roi_align as roi_align, roi_pool as roi_pool
from .ops.detection.suppression import box_nms_limit as box_nms_limit, nms as nms
from .ops.devices import asarray as asarray
from .ops.elementwise.activation import (
    activation as activation,
    elu as elu,
    gelu as gelu,
    hard_swish as hard_swish,
    leaky_relu as leaky_relu,
    prelu as prelu,
    relu as relu,
    sigmoid as sigmoid,
    silu as silu,
    softplus as softplus,
)
from .ops.elementwise.arithmetic import (
    absdiff as absdiff,
    add as add,
    squared_difference as squared_difference,
    subtract as subtract,
)
from .ops.elementwise.bitwise import (
    bitwise_and as bitwise_and,
    bitwise_left_shift as bitwise_left_shift,
    bitwise_not as bitwise_not,
    bitwise_or as bitwise_or,
    bitwise_right_shift as bitwise_right_shift,
    bitwise_xor as bitwise_xor,
    logical_and as logical_and,
    logical_not as logical_not,
    logical_or as logical_or,
)
from .ops.elementwise.comparison import (
    equal as equal,
    greater as greater,
    greater_equal as greater_equal,
    less as less,
    less_equal as less_equal,
    not_equal as not_equal,
)
from .ops.elementwise.conversion import (
    cast as cast,
    depth_convert as depth_convert,
    dequantize as dequantize,
    quantize as quantize,
)
from .ops.elementwise.division import (
    divide as divide,
    floor_divide as floor_divide,
    power as power,
    remainder as remainder,
)
from .ops.elementwise.elementary import (
    cos as cos,
    erf as erf,
    exp as exp,
    expm1 as expm1,
    log as log,
    log1p as log1p,
    rsqrt as rsqrt,
    sin as sin,
    sqrt as sqrt,
    tanh as tanh,
)
from .ops.elementwise.multiplication import (
    add_mul_add as add_mul_add,
    complex_multiply as complex_multiply,
    multiply as multiply,
)
from .ops.elementwise.requantization import requantize as requantize
from .ops.elementwise.selection import (
    clip as clip,
    maximum as maximum,
    minimum as minimum,
    where as where,
)
from .ops.elementwise.trigonometry import (
    acos as acos,
    acosh as acosh,
    asin as asin,
    asinh as asinh,
    atan as atan,
    atanh as atanh,
    cosh as cosh,
    sinh as sinh,
    tan as tan,
)
from .ops.elementwise.unary import (
    abs as abs,
    ceil as ceil,
    floor as floor,
    negative as negative,
    round as round,
    sign as sign,
)
from .ops.fourier import fft as fft, fft2 as fft2, ifft as ifft, ifft2 as ifft2
from .ops.movement.blocks import (
    batch_to_space as batch_to_space,
    channel_shuffle as channel_shuffle,
    depth_to_space as depth_to_space,
    reorg as reorg,
    space_to_batch as space_to_batch,
    space_to_depth as space_to_depth,
)
from .ops.movement.borders import fill_border as fill_border, pad as pad
from .ops.movement.creation import arange as arange, full as full
from .ops.movement.gathering import (
    gather_nd as gather_nd,
    scatter_nd as scatter_nd,
    take as take,
    take_along_axis as take_along_axis,
)
from .ops.movement.joining import concatenate as concatenate, stack as stack
from .ops.movement.shaping import (
    broadcast_to as broadcast_to,
    copy as copy,
    expand_dims as expand_dims,
    flatten as flatten,
    matrix_transpose as matrix_transpose,
    reshape as reshape,
    squeeze as squeeze,
    tile as tile,
    transpose as transpose,
)
from .ops.movement.slicing import (
    flip as flip,
    slice as slice,
    split as split,
    strided_slice as strided_slice,
    unstack as unstack,
)
from .ops.normalization.batch_norm import (
    batch_norm as batch_norm,
    fuse_batch_norm as fuse_batch_norm,
    normalize_channels as normalize_channels,
)
from .ops.normalization.local_response import local_response_norm as local_response_norm
from .ops.normalization.norms import (
    group_norm as group_norm,
    instance_norm as instance_norm,
    l2_normalize as l2_normalize,
    layer_norm as layer_norm,
    rms_norm as rms_norm,
)
from .ops.normalization.softmax import log_softmax as log_softmax, softmax as softmax
from .ops.pooling.pooling import (
    avg_pool2d as avg_pool2d,
    avg_pool3d as avg_pool3d,
    l2_pool2d as l2_pool2d,
    l2_pool3d as l2_pool3d,
    max_pool2d as max_pool2d,
    max_pool3d as max_pool3d,
)
from .ops.pooling.unpooling import max_unpool2d as max_unpool2d
from .ops.products.convolution import conv1d as conv1d, conv2d as conv2d, conv3d as conv3d
from .ops.products.depthwise import depthwise_conv2d as depthwise_conv2d
from .ops.products.locally_connected import locally_connected2d as locally_connected2d
from .ops.products.matrix import (
    gemm as gemm,
    linear as linear,
    matmul as matmul,
    quantized_matmul as quantized_matmul,
)
from .ops.products.transposed_convolution import conv_transpose2d as conv_transpose2d
from .ops.recurrent.cells import lstm_cell as lstm_cell, rnn_cell as rnn_cell
from .ops.recurrent.quantized_cells import (
    qlstm_cell as qlstm_cell,
    quantized_lstm_cell as quantized_lstm_cell,
)
from .ops.reductions.cumulative import cumsum as cumsum
from .ops.reductions.extremes import argmax as argmax, argmin as argmin, max as max, min as min
from .ops.reductions.ranking import in_top_k as in_top_k, top_k as top_k
from .ops.reductions.totals import (
    mean as mean,
    prod as prod,
    sum as sum,
    sum_squares as sum_squares,
)
from .ops.user_kernels import pointwise as pointwise, stencil as stencil
from .ops.vision.color.conversion import (
    combine_channels as combine_channels,
    convert_color as convert_color,
    extract_channel as extract_channel,
)
from .ops.vision.features.corners import (
    fast_corners as fast_corners,
    harris_corners as harris_corners,
    harris_response as harris_response,
    non_max_suppression3x3 as non_max_suppression3x3,
)
from .ops.vision.features.edges import canny as canny
from .ops.vision.features.flow import optical_flow_lk as optical_flow_lk
from .ops.vision.features.hog import hog as hog, hog_gradient as hog_gradient
from .ops.vision.features.hog_detection import (
    HogModel as HogModel,
    hog_detect as hog_detect,
    hog_detect_multi as hog_detect_multi,
)
from .ops.vision.filters.blurring import box_blur as box_blur, gaussian_blur as gaussian_blur
from .ops.vision.filters.gradients import derivative as derivative, scharr as scharr, sobel as sobel
from .ops.vision.filters.linear import filter2d as filter2d
from .ops.vision.filters.median import median_blur as median_blur, rank_filter as rank_filter
from .ops.vision.filters.morphology import dilate as dilate, erode as erode
from .ops.vision.geometry.cropping import crop as crop, crop_and_resize as crop_and_resize
from .ops.vision.geometry.pyramids import (
    gaussian_pyramid as gaussian_pyramid,
    laplacian_pyramid as laplacian_pyramid,
    laplacian_reconstruct as laplacian_reconstruct,
)
from .ops.vision.geometry.resizing import (
    letterbox as letterbox,
    resize as resize,
    upsample as upsample,
)
from .ops.vision.geometry.warping import (
    remap as remap,
    warp_affine as warp_affine,
    warp_perspective as warp_perspective,
)
from .ops.vision.histograms import equalize_histogram as equalize_histogram, histogram as histogram
from .ops.vision.pixels import (
    accumulate as accumulate,
    accumulate_squared as accumulate_squared,
    accumulate_weighted as accumulate_weighted,
    magnitude as magnitude,
    phase as phase,
    threshold as threshold,
)
from .ops.vision.statistics import (
    integral_image as integral_image,
    mean_std as mean_std,
    min_max_loc as min_max_loc,
)
from .ops.vision.tables import lut as lut
from .passes import compile as compile
from .tuning.tuner import tune as tune

__version__: str

"""A small call from each family of operators, and for each form that a GPU's schedules take.

Extents are odd, so that every kernel has a tail to get wrong.
"""

from functools import partial

import numpy as np

import lanewise as lw
from lanewise.formats.limits import tallying
from lanewise.formats.onnx.operators.recurrent import gru
from support import random_array, random_quantized

_rng = np.random.default_rng(7)
_STEPS = lw.Quantization(0.3, 120)
_TURN = [[0.9, 0.2, -3], [-0.2, 0.9, 4]]


def real(*shape, dtype="float32"):
    return random_array(_rng, shape, dtype)


def pixels(*shape):
    return random_array(_rng, shape, "uint8")


def quantized(*shape):
    return random_quantized(_rng, shape)


def indices(stop, *shape):
    return _rng.integers(0, stop, shape, "int32")


def boxes(count):
    corners = _rng.uniform(0, 9, (count, 2))
    return np.hstack([corners, corners + _rng.uniform(1, 6, (count, 2))]).astype("float32")


def call(operator, *arrays, **options):
    return partial(operator, **options), arrays


@lw.compile
def _edges(image):
    return lw.magnitude(*lw.sobel(lw.gaussian_blur(image, size=3), size=3), norm="l1")


@lw.compile
@tallying()
def _gru(x, weights, recurrent):
    return gru(x, weights, recurrent)


def _with_constants(operator, *constants, **options):
    return lw.compile(lambda x: lw.relu(operator(x, *constants, **options)))


_FRAME = pixels(20, 24)
_REGIONS = np.hstack([np.zeros((3, 1), "float32"), boxes(3)])

CALLS = {
    "map": call(lw.add, real(1031), real(1031)),
    "map in place": call(lambda x: lw.add(y := lw.copy(x), x, out=y), real(47)),
    "broadcast map": call(lw.squared_difference, real(13, 1), real(3, 13, 20)),
    "map of views": call(lambda x: lw.add(x[1:, 1:], x[:-1, :0:-1]), pixels(9, 45)),
    "quantized map": call(lw.add, quantized(523), quantized(523), quantization=_STEPS),
    "half map": call(lw.gelu, real(301, dtype="float16")),
    "transpose": call(lw.matrix_transpose, real(2, 37, 45)),
    "byte transpose": call(lw.matrix_transpose, pixels(68, 72)),
    "planes": call(lw.transpose, pixels(13, 21, 3), axes=(2, 0, 1)),
    "pad": call(lw.pad, real(11, 17), pad_width=(2, 5), mode="reflect"),
    "fill_border": call(lambda x: lw.fill_border(lw.copy(x), 2), pixels(11, 17)),
    "concatenate": call(lambda *x: lw.concatenate(x, axis=1), real(7, 5), real(7, 12)),
    "depth_to_space": call(lw.depth_to_space, real(1, 5, 7, 8), block_size=2),
    "take": call(lw.take, real(19, 12), indices(19, 23), axis=0),
    "scatter_nd": call(lw.scatter_nd, real(19, 5), indices(19, 23, 1), real(23, 5)),
    "full sum": call(lw.sum, real(20_003)),
    "sum along": call(lw.sum, real(3, 1101), axis=1),
    "sum across": call(lw.sum, real(301, 13), axis=0),
    "short sums": call(lw.mean, real(301, 5), axis=1),
    "argmax": call(lw.argmax, pixels(5, 301), axis=1),
    "cumsum": call(lw.cumsum, indices(99, 2, 1101), axis=1),
    "top_k": call(lw.top_k, real(2, 301), k=5),
    "softmax": call(lw.softmax, real(5, 301)),
    "short softmax": call(lw.softmax, real(37, 10)),
    "layer_norm": call(lw.layer_norm, real(5, 132), real(132), real(132)),
    "instance_norm": call(lw.instance_norm, real(2, 7, 9, 5)),
    "local_response_norm": call(lw.local_response_norm, real(1, 3, 5, 11), size=3),
    "matmul": call(lw.matmul, real(2, 19, 37), real(2, 37, 21)),
    "aligned matmul": call(lw.matmul, real(68, 32), real(32, 72)),
    "sliced matmul": call(lambda a, b: lw.matmul(a, b[::-1, 1:]), real(5, 328), real(328, 8)),
    "deep matmul": call(lw.matmul, real(5, 1100), real(1100, 7)),
    "half matmul": call(lw.matmul, real(19, 24, dtype="float16"), real(24, 16, dtype="float16")),
    "byte matmul": call(lw.quantized_matmul, quantized(19, 37), quantized(37, 21)),
    "one row": call(_with_constants(lw.linear, real(21, 132), real(21)), real(1, 132)),
    "conv2d": call(_with_constants(lw.conv2d, real(9, 3, 3, 8), padding=1), real(1, 7, 9, 8)),
    "first conv2d": call(lw.conv2d, real(1, 11, 13, 3), real(5, 3, 3, 3), stride=2, padding=1),
    "conv_transpose2d": call(lw.conv_transpose2d, real(1, 4, 5, 4), real(3, 3, 3, 4), stride=2),
    "depthwise": call(lw.depthwise_conv2d, real(1, 9, 11, 8), real(3, 3, 8), padding=1),
    "max_pool2d": call(lw.max_pool2d, real(1, 9, 11, 5), size=3, stride=2, padding=1),
    "avg_pool2d": call(lw.avg_pool2d, quantized(1, 9, 11, 16), size=2),
    "max_unpool2d": call(lw.max_unpool2d, real(1, 3, 5, 3), indices(70, 1, 3, 5, 3)),
    "listed scatter_nd": call(lw.scatter_nd, real(19, 5), indices(19, 140, 1), real(140, 5)),
    "attention": call(lw.attention, *(real(1, 2, 19, 16) for _ in "qkv"), causal=True),
    "rnn_cell": call(lw.rnn_cell, real(2, 9), real(2, 5), real(5, 9), real(5, 5), real(5)),
    "gru": call(_gru, real(3, 1, 4), real(1, 15, 4), real(1, 15, 5)),
    "fft": call(lw.fft, real(3, 60, 2)),
    "double fft": call(lw.fft, real(1, 320, 2, dtype="float64")),
    "prime fft": call(lw.fft, real(67, 3, 2), axis=0),
    "roi_align": call(lw.roi_align, real(1, 15, 17, 3), _REGIONS, size=2),
    "bbox_transform": call(lw.bbox_transform, boxes(9), real(9, 8), image_shape=(20, 20)),
    "nms": call(lw.nms, boxes(70), real(70), iou_threshold=0.4),
    "nms by bits": call(lw.nms, boxes(270), real(270), iou_threshold=0.4),
    "blur": call(lw.gaussian_blur, pixels(19, 45, 3), size=5, border="reflect"),
    "median": call(lw.median_blur, pixels(19, 45), size=3),
    "erode": call(lw.erode, pixels(19, 48)),
    "fused edges": call(_edges, pixels(19, 45)),
    "resize": call(lw.resize, pixels(19, 45), shape=(11, 53), method="bilinear"),
    "crop_and_resize": call(
        lw.crop_and_resize, real(1, 9, 11, 5), boxes(3) / 15, indices(1, 3), shape=(3, 4)
    ),
    "convert_color": call(lw.convert_color, pixels(10, 22, 3), source="rgb", target="nv12"),
    "warp_affine": call(lw.warp_affine, pixels(19, 45), output_to_input=_TURN, method="bilinear"),
    "equalize_histogram": call(lw.equalize_histogram, pixels(19, 45)),
    "integral_image": call(lw.integral_image, pixels(19, 45)),
    "min_max_loc": call(lw.min_max_loc, pixels(19, 45)),
    "canny": call(lw.canny, pixels(19, 45), lower=200, upper=600),
    "fast_corners": call(lw.fast_corners, pixels(19, 45), threshold=40),
    "harris_corners": call(lw.harris_corners, pixels(15, 21), threshold=1e-5, min_distance=3),
    "gaussian_pyramid": call(lw.gaussian_pyramid, pixels(19, 45), levels=2),
    "hog": call(lw.hog, pixels(24, 32)),
    "hog_detect": call(lw.hog_detect, real(5, 6, 36), real(2, 3, 36)),
    "optical_flow_lk": call(
        lw.optical_flow_lk, _FRAME, _FRAME, boxes(2)[:, 2:], window=5, levels=1
    ),
    "filter2d": call(lw.filter2d, pixels(11, 21), indices(9, 3, 5), divisor=64),
    "mean_std": call(lw.mean_std, pixels(19, 45, 3)),
}

# These are run as if they were large, and most are aligned for the widest accesses.
LARGE_CALLS = {
    "wide map": call(lw.add, pixels(4099), pixels(4099)),
    "wide map in place": call(lambda x: lw.add(y := lw.copy(x), x, out=y), real(1031)),
    "wide map with a row": call(lw.squared_difference, real(23, 45), real(45)),
    "wide transpose": call(lw.matrix_transpose, pixels(80, 48)),
    "wide planes": call(lw.transpose, pixels(12, 20, 3), axes=(2, 0, 1)),
    "wide pad": call(lw.pad, pixels(11, 48), pad_width=(2, 5)),
    "wide uneven pad": call(lw.pad, pixels(11, 45), pad_width=1),
    "wide broadcast_to": call(lw.broadcast_to, pixels(1, 3), shape=(101, 3)),
    "wide byte argmin": call(lw.argmin, pixels(5003)),
    "wide concatenate": call(lambda *x: lw.concatenate(x, axis=1), real(9, 8), real(9, 12)),
    "wide scatter_nd": call(lw.scatter_nd, real(19, 8), indices(19, 23, 1), real(23, 8)),
    "fft of one length": call(lw.ifft, real(1, 360, 3, 2), axis=1),
    "wide sum": call(lw.sum, pixels(20_016)),
    "wide sum across": call(lw.sum, real(101, 24), axis=0),
    "wide argmin": call(lw.argmin, real(3, 1100), axis=1),
    "wide cumsum": call(lw.cumsum, indices(99, 2, 1104), axis=1),
    "wide softmax": call(lw.softmax, real(5, 304, dtype="float16")),
    "wide depthwise": call(lw.depthwise_conv2d, real(1, 7, 13, 16), real(3, 3, 16), padding=1),
    "wide max_pool2d": call(lw.max_pool2d, pixels(1, 9, 11, 16), size=3, stride=2, padding=1),
    "wide blur": call(lw.gaussian_blur, pixels(21, 64), size=3),
    "wide resize": call(lw.resize, pixels(21, 48), shape=(14, 32), method="bilinear"),
    "wide histogram": call(lw.histogram, pixels(21, 48)),
}

"""Image operators as a user of PyTorch writes them for a GPU.

They get PyTorch's own layout untimed: planes of shape (1, C, H, W), which they also return.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from lanewise.bench.case import Peer, Prepared, gpu_peer

_LUMA_GAIN = 255 / 219
# From Y, Cb and Cr to R, G and B, by BT.601 in limited range.
TO_RGB = np.array(
    [[_LUMA_GAIN, 0, 1.596027], [_LUMA_GAIN, -0.391762, -0.812968], [_LUMA_GAIN, 2.017232, 0]]
)
YUV_ZEROS = np.array([16, 128, 128])


def image_peer(route: str, function: Callable[..., Any], *options: Any, chain: bool = True) -> Peer:
    """`function(torch, planes, *other_inputs, *options)`. Arrays in `options` become tensors."""

    def prepare(torch: Any, image: Any, *others: Any) -> Callable[[], Any]:
        placed = [constant(torch, x, image) if isinstance(x, np.ndarray) else x for x in options]
        return partial(function, torch, as_planes(image), *others, *placed)

    return gpu_peer(route, Prepared(prepare), chain, as_image)


def constant(torch: Any, x: Any, beside: Any) -> Any:
    return torch.from_numpy(np.array(x, np.float32)).to(beside.device)


def as_planes(image: Any) -> Any:
    return image.view(1, *image.shape[:2], -1).permute(0, 3, 1, 2).contiguous()


def as_image(planes: Any) -> Any:
    if isinstance(planes, tuple | list):
        return tuple(map(as_image, planes))
    return planes[0].permute(1, 2, 0).squeeze(2) if planes.ndim == 4 else planes


def rounded(x: Any, dtype: Any, top: int | None = None) -> Any:
    """From float32, which it overwrites. With `top` it saturates."""
    if dtype.is_floating_point:
        return x
    return (x.clamp_(0, top) if top else x).add_(0.5).to(dtype)


def padded(torch: Any, x: Any, side: int) -> Any:
    return torch.nn.functional.pad(x, [side // 2] * 4, "replicate")


def shifted(torch: Any, x: Any, side: int) -> list[Any]:
    """A view for each cell of a window, row by row."""
    (height, width), wide = x.shape[2:], padded(torch, x, side)
    return [wide[..., i : i + height, j : j + width] for i in range(side) for j in range(side)]


def filters(taps: Any, channels: int = 1) -> Any:
    """The weights that apply one or several matrices of taps to each plane."""
    return np.tile(np.reshape(taps, (-1, 1, *np.shape(taps)[-2:])), (channels, 1, 1, 1))


def correlated(torch: Any, x: Any, *passes: Any, stride: int = 1) -> Any:
    """In float32, by one square of `filters`, or by a row and then a column of them."""
    y = padded(torch, x.float(), passes[0].shape[3])
    for weights in passes:
        y = torch.nn.functional.conv2d(y, weights, None, stride, 0, 1, x.shape[1])
    return y


def blurred(torch: Any, x: Any, *passes: Any, stride: int = 1) -> Any:
    return rounded(correlated(torch, x, *passes, stride=stride), x.dtype)


def binomial(side: int) -> Any:
    row = np.polynomial.polynomial.polypow([0.5, 0.5], side - 1)
    return np.outer(row, row)


def gradient_filters(smoothing: Any, difference: Any, channels: int = 1) -> Any:
    return filters([np.outer(smoothing, difference), np.outer(difference, smoothing)], channels)


SOBEL = gradient_filters([1, 2, 1], [-1, 0, 1])


def harris(torch: Any, x: Any, block: int, sobel: Any) -> Any:
    """`sobel` is from `harris_filters`."""
    gradient = correlated(torch, x, sobel)
    products = torch.cat([gradient.square(), gradient[:, :1] * gradient[:, 1:]], 1)
    xx, yy, xy = torch.nn.functional.avg_pool2d(padded(torch, products, block), block, 1).split(
        1, 1
    )
    trace = xx + yy
    return (xx * yy).addcmul_(xy, xy, value=-1).addcmul_(trace, trace, value=-0.04)


def harris_filters(white: int) -> Any:
    return SOBEL / (4 * white)


def extreme(torch: Any, x: Any, side: int, is_max: bool) -> Any:
    """Of a square, in the image's own type: along its rows, and then its columns."""
    y = padded(torch, x, side)
    for axis in 3, 2:
        windows = y.unfold(axis, side, 1)
        y = windows.amax(4) if is_max else windows.amin(4)
    return y


def pooled_extreme(torch: Any, x: Any, side: int, is_max: bool) -> Any:
    y = x.half() if x.dtype == torch.uint8 else x.float()
    y = torch.nn.functional.max_pool2d(y if is_max else -y, side, 1, side // 2)
    return (y if is_max else y.neg_()).to(x.dtype)


def resized(torch: Any, x: Any, shape: tuple[int, int], method: str) -> Any:
    if method == "nearest":
        return torch.nn.functional.interpolate(x, shape, mode="nearest-exact")
    y = torch.nn.functional.interpolate(x.float(), shape, mode=method)
    return rounded(y, x.dtype, 255 if method == "bicubic" else None)


def area_peer(size: tuple[int, ...], shape: tuple[int, int]) -> Peer:
    """Pooling has the true weights only for a whole ratio. Other ratios take two products."""

    def pooled(torch: Any, x: Any) -> Any:
        window = size[0] // shape[0], size[1] // shape[1]
        return rounded(torch.nn.functional.avg_pool2d(x.float(), window), x.dtype)

    if size[0] % shape[0] == size[1] % shape[1] == 0:
        return image_peer("avg_pool2d", pooled)

    def weights(old: int, new: int) -> Any:
        covered = np.clip(np.arange(new + 1)[:, None] * old / new - np.arange(old), 0, 1)
        return np.diff(covered, axis=0) * new / old

    def prepare(torch: Any, image: Any) -> Callable[[], Any]:
        rows, columns = (constant(torch, weights(*pair), image) for pair in zip(size, shape))
        x = as_planes(image)
        return lambda: rounded(rows @ (x.float() @ columns.T), x.dtype)

    return gpu_peer("matmul", Prepared(prepare), as_ours=as_image)


def resizing_peer(size: tuple[int, ...], shape: tuple[int, int], method: str) -> Peer:
    if method == "area":
        return area_peer(size, shape)
    return image_peer("interpolate", resized, shape, method, chain=method != "nearest")


def mixed(planes: Any, matrix: Any, offsets: Any) -> Any:
    """`matrix @ planes + offsets` at each pixel. cuBLAS is slower for so few terms."""
    first, *others = zip(matrix.T[..., None, None], planes)
    total = offsets[..., None].addcmul(*first)
    for column, plane in others:
        total.addcmul_(column, plane)
    return total


def from_yuv(luma: Any, chroma: Any, matrix: Any, offsets: Any) -> Any:
    """Planes of bytes. `chroma` has two smaller planes, and the rest is from `yuv_constants`."""
    (height, width), (rows, columns) = luma.shape, chroma.shape[1:]
    colour = mixed(chroma, matrix, offsets)[:, :, None, :, None]
    rgb = colour.add(luma.view(rows, height // rows, columns, -1), alpha=_LUMA_GAIN)
    return rgb.clamp_(0, 255).byte().reshape(1, -1, height, width)


def yuv_constants() -> tuple[Any, Any]:
    return TO_RGB[:, 1:], 0.5 - (TO_RGB @ YUV_ZEROS)[:, None]


def interleaved_yuv(frame: Any) -> tuple[Any, Any]:
    """Views of the luma and chroma of NV12, which came as one plane."""
    luma, chroma = frame[0, 0].split(frame.shape[2] * 2 // 3)
    return luma, chroma.view(len(chroma), -1, 2).permute(2, 0, 1)


def absolute_difference(torch: Any, a: Any, b: Any) -> Any:
    return (a - b).abs_() if a.dtype.is_signed else torch.maximum(a, b).sub_(torch.minimum(a, b))

"""The pipelines in PyTorch, for a GPU, by each route that might be its fastest."""

from functools import partial
from typing import Any

from lanewise.bench.case import Peer
from lanewise.bench.peers import torch_images as images
from lanewise.bench.peers.torch_images import binomial, correlated, filters, image_peer, padded
from lanewise.bench.suites.pipelines.in_lanewise import DEVIATION, MEAN, SIDE


def _edges(torch: Any, x: Any, bell: Any, sobel: Any) -> Any:
    blurred = correlated(torch, x, bell).add_(0.5).floor_()
    return correlated(torch, blurred, sobel).abs_().sum(1, True).short()


def _edges_by_slices(torch: Any, x: Any) -> Any:
    def smoothed(y: Any, axis: int) -> Any:
        before, middle, after = (y.narrow(axis, i, y.shape[axis] - 2) for i in range(3))
        return (before + after).add_(middle, alpha=2)

    sums = smoothed(smoothed(padded(torch, x, 3).short(), 3), 2)
    y = padded(torch, sums.add_(8).bitwise_right_shift_(4), 3)
    dx, dy = smoothed(y[..., 2:] - y[..., :-2], 2), smoothed(y[:, :, 2:] - y[:, :, :-2], 3)
    return dx.abs_().add_(dy.abs_())


def _unsharp(torch: Any, x: Any, taps: Any) -> Any:
    return images.rounded(correlated(torch, x, taps), x.dtype, 255)


def _network_input(
    torch: Any, frame: Any, matrix: Any, offsets: Any, scale: Any, shift: Any
) -> Any:
    rgb = images.from_yuv(*images.interleaved_yuv(frame), matrix, offsets)
    small = torch.nn.functional.interpolate(rgb.float(), (SIDE, SIDE), mode="bilinear")
    return torch.addcmul(shift, small, scale)


def _outlines(extreme: Any, torch: Any, x: Any) -> Any:
    is_edge = extreme(torch, x, 3, True).sub_(extreme(torch, x, 3, False)) > 30
    return is_edge.view(torch.uint8) * 255


def _sharpening() -> Any:
    taps = -binomial(5) / 2
    taps[2, 2] += 1.5
    return filters(taps, 3)


_NORMALIZING = (1 / DEVIATION)[:, None, None], (-MEAN / DEVIATION)[:, None, None]

PEERS: dict[str, list[Peer]] = {
    "edges": [
        image_peer("conv2d", _edges, filters(binomial(3)), images.SOBEL),
        image_peer("slices", _edges_by_slices),
    ],
    "unsharp": [image_peer("conv2d", _unsharp, _sharpening())],
    "harris": [image_peer("conv2d, avg_pool2d", images.harris, 3, images.harris_filters(255))],
    "network_input": [
        image_peer("interpolate", _network_input, *images.yuv_constants(), *_NORMALIZING)._replace(
            as_ours=None
        )
    ],
    "outlines": [
        image_peer("max_pool2d", partial(_outlines, images.pooled_extreme)),
        image_peer("unfold", partial(_outlines, images.extreme)),
    ],
}

"""Conversions of colour in PyTorch, for a GPU. Like `torch_images`, they work on planes."""

from typing import Any

import numpy as np

from lanewise.bench.case import Peer
from lanewise.bench.peers.torch_images import (
    TO_RGB,
    YUV_ZEROS,
    from_yuv,
    image_peer,
    interleaved_yuv,
    mixed,
    rounded,
    yuv_constants,
)

_GRAY = 0.299, 0.587, 0.114
# Cr comes before Cb, as in OpenCV, whose results are checked in the same way.
_FULL_RANGE = np.array([_GRAY, [0.5, -0.418688, -0.081312], [-0.168736, -0.331264, 0.5]])
_LIMITED_RANGE = np.linalg.inv(TO_RGB), YUV_ZEROS[:, None] + 0.5


def _gray(torch: Any, x: Any) -> Any:
    red, green, blue = (x.float() if x.dtype == torch.uint16 else x).split(1, 1)
    return rounded((red * _GRAY[0]).add_(green, alpha=_GRAY[1]).add_(blue, alpha=_GRAY[2]), x.dtype)


def _to_hsv(torch: Any, x: Any) -> Any:
    turn, white = (360, 1) if x.is_floating_point() else (180, 255)
    red, green, blue = (real := x.float()).split(1, 1)
    least, value = real.aminmax(dim=1, keepdim=True)
    span = value - least
    others = torch.where(
        value == green, (blue - red).add_(span, alpha=2), (red - green).add_(span, alpha=4)
    )
    hue = torch.where(value == red, green - blue, others).div_(span).mul_(turn / 6).remainder_(turn)
    return rounded(torch.cat([hue, span.mul_(white).div_(value), value], 1).nan_to_num_(), x.dtype)


def _from_hsv(_: Any, x: Any, sectors: Any) -> Any:
    hue, saturation, value = x.split(1, 1)
    place = sectors.add(hue, alpha=1 / 30).remainder_(6)
    fall = place.minimum(4 - place).clamp_(0, 1).mul_(saturation)
    return rounded(value.addcmul(value, fall, value=-1 / 255), x.dtype)


def _to_yuv(_: Any, x: Any, *constants: Any) -> Any:
    return mixed(x[0], *constants)[None].clamp_(0, 255).byte()


def _to_iyuv(torch: Any, x: Any, *constants: Any) -> Any:
    yuv = mixed(x[0], *constants)[None]
    chroma = torch.nn.functional.avg_pool2d(yuv[:, 1:], 2)
    return torch.cat([yuv[0, 0], chroma.view(-1, x.shape[3])]).byte()


def _to_uyvy(torch: Any, x: Any, *constants: Any) -> Any:
    yuv = mixed(x[0], *constants)[None]
    chroma = torch.nn.functional.avg_pool2d(yuv[0, 1:], (1, 2)).permute(1, 2, 0)
    return torch.stack([chroma.flatten(1), yuv[0, 0]], 2).byte()


def _from_nv12(_: Any, x: Any, *constants: Any) -> Any:
    return from_yuv(*interleaved_yuv(x), *constants)


def _from_iyuv(_: Any, x: Any, *constants: Any) -> Any:
    luma, chroma = x[0, 0].split(x.shape[2] * 2 // 3)
    return from_yuv(luma, chroma.view(2, len(chroma), -1), *constants)


def _from_yuyv(_: Any, x: Any, *constants: Any) -> Any:
    luma, chroma = x[0]
    return from_yuv(luma, chroma.view(len(chroma), -1, 2).permute(2, 0, 1), *constants)


def _nv21_to_bgra() -> tuple[Any, Any]:
    """The constants in the other orders, with a fourth plane that saturates."""
    matrix, offsets = yuv_constants()
    return np.vstack([matrix[::-1, ::-1], [0, 0]]), np.vstack([offsets[::-1], [255]])


PEERS: dict[tuple[str, str], Peer] = {
    ("rgb", "gray"): image_peer("mul, add_", _gray),
    ("gray", "rgb"): image_peer(
        "expand", lambda _, x: x.expand(1, 3, -1, -1).contiguous(), chain=False
    ),
    ("rgb", "bgr"): image_peer("flip", lambda _, x: x.flip(1), chain=False),
    ("rgb", "rgba"): image_peer(
        "pad", lambda torch, x: torch.constant_pad_nd(x, (0, 0, 0, 0, 0, 1), 255), chain=False
    ),
    ("bgra", "rgb"): image_peer("flip", lambda _, x: x[:, :3].flip(1), chain=False),
    ("rgb", "hsv"): image_peer("where", _to_hsv),
    ("hsv", "rgb"): image_peer("remainder", _from_hsv, np.reshape([5, 3, 1], (3, 1, 1))),
    ("rgb", "yuv"): image_peer(
        "addcmul", _to_yuv, _FULL_RANGE, np.array([[0.5], [128.5], [128.5]])
    ),
    ("nv12", "rgb"): image_peer("addcmul, add", _from_nv12, *yuv_constants()),
    ("nv21", "bgra"): image_peer("addcmul, add", _from_nv12, *_nv21_to_bgra()),
    ("iyuv", "rgb"): image_peer("addcmul, add", _from_iyuv, *yuv_constants()),
    ("yuyv", "rgb"): image_peer("addcmul, add", _from_yuyv, *yuv_constants()),
    ("rgb", "iyuv"): image_peer("addcmul, avg_pool2d", _to_iyuv, *_LIMITED_RANGE),
    ("rgb", "uyvy"): image_peer("addcmul, avg_pool2d", _to_uyvy, *_LIMITED_RANGE),
}

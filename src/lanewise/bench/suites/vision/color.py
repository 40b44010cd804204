"""Colour formats and channels. OpenCV has BT.601 only, in limited range where chroma is shared."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.bench.case import Case, Peer, Settings, gpu_peer
from lanewise.bench.peers import torch_color
from lanewise.bench.photos import photo, sizes
from lanewise.bench.samples import written

_CONVERSIONS = [
    ("rgb", "gray", "u8", "RGB2GRAY"),
    ("rgb", "gray", "u16", "RGB2GRAY"),
    ("rgb", "gray", "f32", "RGB2GRAY"),
    ("gray", "rgb", "u8", "GRAY2RGB"),
    ("rgb", "bgr", "u8", "RGB2BGR"),
    ("rgb", "rgba", "u8", "RGB2RGBA"),
    ("bgra", "rgb", "u8", "BGRA2RGB"),
    ("rgb", "hsv", "u8", "RGB2HSV"),
    ("rgb", "hsv", "f32", "RGB2HSV"),
    ("hsv", "rgb", "u8", "HSV2RGB"),
    ("rgb", "yuv", "u8", "RGB2YCrCb"),
    ("nv12", "rgb", "u8", "YUV2RGB_NV12"),
    ("nv21", "bgra", "u8", "YUV2BGRA_NV21"),
    ("iyuv", "rgb", "u8", "YUV2RGB_I420"),
    ("yuyv", "rgb", "u8", "YUV2RGB_YUYV"),
    ("rgb", "iyuv", "u8", "RGB2YUV_I420"),
    ("rgb", "uyvy", "u8", "RGB2YUV_UYVY"),
]


def cases(settings: Settings) -> Iterator[Case]:
    for size in sizes(settings):
        picture, label = partial(photo, settings.photo, size, 3), written(size)
        for conversion in _CONVERSIONS:
            yield _conversion(picture, label, *conversion)
        yield from _channels(picture, label)


def _conversion(
    picture: Callable[..., Any], size: str, source: str, target: str, kind: str, code: str
) -> Case:
    convert = partial(
        lw.convert_color, standard="bt601", range="limited" if "YUV" in code else "full"
    )
    return Case(
        "convert_color",
        f"{source} to {target} {kind} {size}",
        lambda: [convert(picture(kind), "rgb", source)],
        lambda x: convert(x, source, target),
        [
            Peer("cv2", code, lambda cv2, x: cv2.cvtColor(x, getattr(cv2, f"COLOR_{code}"))),
            torch_color.PEERS[source, target],
        ],
        tolerance=1e-4 * (kind != "u8"),
        steps=1,
        compare=partial(_differs, target) if kind == "u8" else None,
    )


def _differs(target: str, theirs: Any, ours: Any) -> str | None:
    theirs = theirs[..., [0, 2, 1]] if target == "yuv" else theirs
    gaps = np.abs(theirs.astype(int) - lw.Tensor(ours).numpy())
    if target == "hsv":
        gaps[..., 0] = np.minimum(gaps[..., 0], 180 - gaps[..., 0])
    if target == "iyuv":  # OpenCV takes the chroma of a block's first pixel, not the mean.
        chroma = gaps[len(gaps) * 2 // 3 :]
        chroma[:] = chroma.mean()
    return f"is off by {gaps.max()}" if gaps.max() > 1 else None


def _channels(picture: Callable[..., Any], size: str) -> Iterator[Case]:
    yield Case(
        "extract_channel",
        f"rgb u8 {size}",
        lambda: [picture()],
        lambda x: lw.extract_channel(x, 1),
        [
            Peer("cv2", "extractChannel", lambda cv2, x: cv2.extractChannel(x, 1)),
            gpu_peer("contiguous", lambda _, x: x[..., 1].contiguous(), chain=False),
        ],
    )
    yield Case(
        "combine_channels",
        f"rgb u8 {size}",
        lambda: list(picture().transpose(2, 0, 1).copy()),
        lambda *channels: lw.combine_channels(channels),
        [
            Peer("cv2", "merge", lambda cv2, *channels: cv2.merge(channels)),
            gpu_peer("stack", lambda torch, *channels: torch.stack(channels, 2), chain=False),
        ],
    )

"""Resizing and cropping. OpenCV is the peer to beat on images."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.bench.case import Case, Peer, Prepared, Settings
from lanewise.bench.peers.layouts import channels_first, channels_last
from lanewise.bench.peers.torch_images import resizing_peer
from lanewise.bench.samples import TYPES, uniform, written
from lanewise.core.shapes import Shape

_OPENCV = {"nearest": "INTER_NEAREST_EXACT", "bilinear": "INTER_LINEAR", "area": "INTER_AREA"}
_RESIZINGS = [
    ("bilinear", "u8", (64, 64), (96, 96)),
    ("bilinear", "u8", (1080, 1920), (720, 1280)),
    ("bilinear", "u8", (480, 640, 3), (1080, 1440)),
    ("bilinear", "u8", (1080, 1920, 3), (224, 224)),
    ("bilinear", "f32", (480, 640, 3), (300, 400)),
    ("bilinear", "f32", (32, 32, 64), (64, 64)),
    ("nearest", "u8", (480, 640, 3), (960, 1280)),
    ("area", "u8", (1080, 1920, 3), (540, 960)),
    ("area", "u8", (1080, 1920, 3), (224, 224)),
]


def cases(settings: Settings) -> Iterator[Case]:
    varied = settings.varied
    for method, name, shape, size in _RESIZINGS:
        yield _resize(method, name, varied(shape), varied(size))
    yield from (_upsample(varied(shape)) for shape in [(1, 13, 13, 128), (1, 80, 80, 128)])
    yield from (_crop(varied(shape)) for shape in [(64, 64, 3), (1080, 1920, 3)])
    yield _crop_and_resize("f32", (1, 38, 50, *varied([256])), 16, 14)
    yield _crop_and_resize("u8", varied((1, 480, 640, 3)), 8, 112)


def _resize(method: str, name: str, shape: Shape, size: tuple[int, int]) -> Case:
    def in_opencv(cv2: Any, x: Any) -> Any:
        return cv2.resize(x, size[::-1], interpolation=getattr(cv2, _OPENCV[method]))

    def in_torch(torch: Any, x: Any) -> Any:
        planes = x[None].permute(0, 3, 1, 2)
        return torch.nn.functional.interpolate(planes, size, mode=method)[0].permute(1, 2, 0)

    return Case(
        "resize",
        f"{method} {name} {written(shape)} to {written(size)}",
        lambda: [uniform(shape, TYPES[name], 0, 255)],
        partial(lw.resize, shape=size, method=method),
        [
            Peer("cv2", "resize", in_opencv),
            *[Peer("torch", "interpolate", in_torch)] * (name == "f32"),
            resizing_peer(shape, size, method)._replace(route="on planes"),
        ],
        tolerance=2e-4 * (name == "f32"),
        steps=int(name == "u8" and method != "nearest"),
    )


def _upsample(shape: Shape) -> Case:
    def in_torch(torch: Any, x: Any) -> Any:
        return partial(torch.nn.functional.interpolate, channels_first(x), scale_factor=2)

    def in_numpy(np: Any, x: Any) -> Any:
        return x.repeat(2, 2).repeat(2, 1)

    return Case(
        "upsample",
        f"f32 {written(shape)}",
        lambda: [uniform(shape, TYPES["f32"], -1, 1)],
        lw.upsample,
        [
            Peer("torch", "interpolate", Prepared(in_torch), as_ours=channels_last),
            Peer("numpy", "repeat", in_numpy, chain=True),
        ],
        bytes_read=4 * math.prod(shape),
        bytes_written=16 * math.prod(shape),
    )


def _crop(shape: Shape) -> Case:
    bottom, right = shape[0] * 3 // 4, shape[1] * 3 // 4
    box, count = np.s_[9 : bottom + 1, 9 : right + 1], (bottom - 8) * (right - 8) * shape[2]
    return Case(
        "crop",
        f"u8 {written(shape)}",
        lambda: [uniform(shape, TYPES["u8"], 0, 255)],
        partial(lw.crop, start=(9, 9), end=(bottom, right)),
        [
            Peer("numpy", "astype", lambda np, x: x[box].astype(np.float32)),
            Peer("torch", "float", lambda torch, x: x[box].float()),
        ],
        bytes_read=count,
        bytes_written=4 * count,
    )


def _crop_and_resize(name: str, shape: Shape, count: int, side: int) -> Case:
    def inputs() -> list[Any]:
        boxes = uniform((count, 4), TYPES["f32"], 0, 0.3) + np.array([0, 0, 0.7, 0.7], "f")
        return [uniform(shape, TYPES[name], 0, 255), boxes, np.zeros(count, np.int32)]

    def prepare(torch: Any, x: Any, boxes: Any, _: Any) -> Any:
        last = torch.tensor(shape[1:3], device=x.device) - 1
        return partial(in_torch, torch, x, boxes, last, torch.arange(side, device=x.device) / side)

    def in_torch(torch: Any, x: Any, boxes: Any, last: Any, shares: Any) -> Any:
        # Every box shrinks, so no tap lies outside it.
        first, end = (boxes.view(-1, 2, 2, 1) * last[:, None] + 0.5).floor().unbind(1)
        places = first + shares * (end - first + 1)
        rows, columns = (places * 2 / last[:, None] - 1).unbind(1)
        grid = torch.stack(torch.broadcast_tensors(columns[:, None], rows[..., None]), -1)
        planes, points = x.movedim(3, 1).float(), grid.view(1, -1, side, 2)
        sampled = torch.nn.functional.grid_sample(planes, points, align_corners=True)
        return sampled.view(-1, count, side, side).movedim(0, 3)

    def in_opencv(cv2: Any, x: Any, boxes: Any, _: Any) -> Any:
        out, image = np.empty((count, side, side, shape[3]), np.float32), np.float32(x[0])
        edges = np.floor(boxes * (np.tile(shape[1:3], 2) - 1) + 0.5).tolist()
        for target, (top, left, bottom, right) in zip(out, edges):
            matrix = [[(right - left + 1) / side, 0, left], [0, (bottom - top + 1) / side, top]]
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            cv2.warpAffine(image, np.array(matrix), (side, side), target, flags)
        return out

    peers = [Peer("torch", "grid_sample", Prepared(prepare), chain=True)]
    if shape[3] <= 4:
        peers.append(Peer("cv2", "warpAffine", in_opencv, chain=True))
    return Case(
        "crop_and_resize",
        f"{name} {written(shape)}, {count} boxes to {side}x{side}",
        inputs,
        partial(lw.crop_and_resize, shape=(side, side)),
        peers,
        tolerance=5e-4,
    )

"""Transposes, each into a new contiguous array."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.bench.case import Case, Peer, Settings
from lanewise.bench.samples import PLANES, TYPES, spread, uniform, written
from lanewise.core.shapes import Shape

# The axes, and a shape with about the elements of an h by w plane.
_LAYOUTS: dict[str, tuple[Shape, Callable[[int, int], Shape]]] = {
    "HWC>CHW": ((2, 0, 1), lambda h, w: (h, w // 3, 3)),
    "CHW>HWC": ((1, 2, 0), lambda h, w: (3, h, w // 3)),
    "NCHW>NHWC": ((0, 2, 3, 1), lambda h, w: (2, 32, h // 8, w // 8)),
    "NHWC>NCHW": ((0, 3, 1, 2), lambda h, w: (2, h // 8, w // 8, 32)),
    "BSHD>BHSD": ((0, 2, 1, 3), lambda h, w: (max(h // 32, 1), w // 8, 8, 32)),
    "ABC>CBA": ((2, 1, 0), lambda h, w: (h // 4, 16, w // 4)),
}
_PERMUTATIONS = [
    ("HWC>CHW", "u8"),
    ("HWC>CHW", "f32"),
    ("CHW>HWC", "u8"),
    ("CHW>HWC", "f32"),
    ("NCHW>NHWC", "f32"),
    ("NHWC>NCHW", "i16"),
    ("BSHD>BHSD", "f32"),
    ("ABC>CBA", "f32"),
]


def cases(settings: Settings) -> Iterator[Case]:
    in_opencv = Peer("cv2", "transpose", lambda cv2, x: cv2.transpose(x))
    for name, plane in spread(settings, ["u8", "i16", "f32", "f64"], len(PLANES)):
        yield _case("matrix_transpose", name, name, plane, (1, 0), [in_opencv])
    for (layout, name), plane in spread(settings, _PERMUTATIONS, 3):
        axes, shape = _LAYOUTS[layout][0], settings.varied(_LAYOUTS[layout][1](*plane))
        peers = list(_special_routes(layout, shape, axes))
        yield _case("transpose", f"{name} {layout}", name, shape, axes, peers)


def _case(
    operator: str, label: str, name: str, shape: Shape, axes: Shape, peers: list[Peer]
) -> Case:
    nbytes = math.prod(shape) * TYPES[name].itemsize
    return Case(
        operator,
        f"{label} {written(shape)}",
        lambda: [uniform(shape, TYPES[name], 0, 255)],
        (lambda x: lw.transpose(x, axes)) if len(axes) > 2 else lambda x: lw.matrix_transpose(x),
        [
            Peer("numpy", "transpose", lambda np, x: x.transpose(axes).copy()),
            Peer("torch", "permute", lambda torch, x: x.permute(axes).contiguous()),
            *peers,
        ],
        lambda x: x.transpose(axes),
        bytes_read=nbytes,
        bytes_written=nbytes,
    )


def _special_routes(layout: str, shape: Shape, axes: Shape) -> Iterator[Peer]:
    result = tuple(shape[axis] for axis in axes)

    def split(cv2: Any, x: Any) -> Any:
        out = np.empty(result, x.dtype)
        cv2.split(x, list(out))
        return out

    def each_image(cv2: Any, x: Any) -> Any:
        out, rows = np.empty(result, x.dtype), math.prod(shape[1 : axes[1]])
        for image, target in zip(x, out):
            cv2.transpose(image.reshape(rows, -1), target.reshape(-1, rows))
        return out

    def each_plane(cv2: Any, x: Any) -> Any:
        out = np.empty(result, x.dtype)
        for i in range(shape[1]):
            cv2.transpose(x[:, i], out[:, i])
        return out

    if layout == "HWC>CHW":
        yield Peer("cv2", "split", split)
        yield Peer(
            "cv2", "transpose", lambda cv2, x: cv2.transpose(x.reshape(-1, 3)).reshape(result)
        )
    elif layout == "CHW>HWC":
        yield Peer("cv2", "merge", lambda cv2, x: cv2.merge(list(x)))
        yield Peer("numpy", "stack", lambda np, x: np.stack(x, axis=-1))
        yield Peer("torch", "stack", lambda torch, x: torch.stack(x.unbind(), dim=-1))
    elif layout == "ABC>CBA":
        yield Peer("cv2", "transpose each plane", each_plane, chain=True)
    elif layout == "BSHD>BHSD":
        yield Peer("cv2", "transposeND", lambda cv2, x: cv2.transposeND(x, axes))
    else:
        yield Peer("cv2", "transpose each image", each_image, chain=True)

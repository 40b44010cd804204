"""Warps: rotations, changes of scale, a change of viewpoint, and the correction of a lens."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import lanewise as lw
from lanewise.bench.case import Case, Peer, Prepared, Settings, gpu_peer
from lanewise.bench.peers.torch_images import as_image, as_planes, rounded
from lanewise.bench.photos import Size, photo, sizes

_METHODS = {"nearest": "INTER_NEAREST", "bilinear": "INTER_LINEAR"}
_ROWS = [
    ("warp_affine", "rotate", "bilinear", "u8", 1, "constant"),
    ("warp_affine", "rotate", "bilinear", "u8", 3, "replicate"),
    ("warp_affine", "rotate", "bilinear", "f32", 1, "replicate"),
    ("warp_affine", "rotate", "nearest", "u8", 1, "replicate"),
    ("warp_affine", "enlarge", "bilinear", "u8", 4, "replicate"),
    ("warp_affine", "enlarge", "bilinear", "u16", 1, "replicate"),
    ("warp_affine", "enlarge", "bilinear", "u16", 4, "replicate"),
    ("warp_affine", "enlarge", "bilinear", "f32", 4, "replicate"),
    ("warp_affine", "shrink", "bilinear", "u8", 3, "constant"),
    ("warp_affine", "shrink", "nearest", "u8", 1, "constant"),
    ("warp_affine", "halve", "bilinear", "f32", 3, "replicate"),
    ("warp_affine", "turn", "nearest", "f32", 4, "replicate"),
    ("warp_perspective", "tilt", "bilinear", "u8", 1, "replicate"),
    ("warp_perspective", "tilt", "bilinear", "u8", 3, "constant"),
    ("warp_perspective", "tilt", "bilinear", "f32", 3, "replicate"),
    ("warp_perspective", "tilt", "nearest", "u8", 3, "replicate"),
    ("remap", "lens", "bilinear", "u8", 1, "replicate"),
    ("remap", "lens", "bilinear", "u8", 3, "constant"),
    ("remap", "lens", "bilinear", "f32", 1, "replicate"),
    ("remap", "lens", "nearest", "u8", 4, "replicate"),
]


def cases(settings: Settings) -> Iterator[Case]:
    yield from (_warp(settings, size, *row) for row in _ROWS for size in sizes(settings))


def _about_centre(size: Size, degrees: float, scale: float) -> list[NDArray[Any]]:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    linear, centre = np.array([[cos, -sin], [sin, cos]]) / scale, np.array(size[::-1]) / 2
    return [np.column_stack([linear, centre - linear @ centre])]


def _tilt(size: Size) -> list[NDArray[Any]]:
    height, width = size
    return [np.array([[0.93, 0.21, -0.03 * width], [0.04, 1.17, 0], [0, 0.27 / height, 1]])]


def _lens(size: Size) -> list[NDArray[Any]]:
    y, x = np.indices(size) - np.reshape(size, (2, 1, 1)) / 2
    gain = 1.05 - 0.6 * (x * x + y * y) / np.hypot(*size) ** 2
    return [(d * gain + extent / 2).astype(np.float32) for d, extent in zip((x, y), size[::-1])]


_GEOMETRIES: dict[str, Any] = {
    "rotate": partial(_about_centre, degrees=31, scale=1),
    "enlarge": partial(_about_centre, degrees=0, scale=1.37),
    "shrink": partial(_about_centre, degrees=0, scale=0.27),
    "halve": partial(_about_centre, degrees=0, scale=0.53),
    "turn": partial(_about_centre, degrees=90, scale=1),
    "tilt": _tilt,
    "lens": _lens,
}


def _warp(
    settings: Settings,
    size: Size,
    name: str,
    geometry: str,
    method: str,
    kind: str,
    channels: int,
    border: str,
) -> Case:
    operator = getattr(lw, name)

    def by_maps(image: Any, map_x: Any, map_y: Any) -> Any:
        return operator(image, map_x, map_y, method=method, border=border)

    def by_matrix(image: Any, matrix: Any) -> Any:
        return operator(image, output_to_input=matrix, method=method, border=border)

    def in_opencv(cv2: Any, image: Any, *places: Any) -> Any:
        flags, mode = getattr(cv2, _METHODS[method]), getattr(cv2, f"BORDER_{border.upper()}")
        if name == "remap":
            return cv2.remap(image, *places, flags, borderMode=mode)
        warp = cv2.warpAffine if name == "warp_affine" else cv2.warpPerspective
        return warp(image, *places, size[::-1], flags=flags | cv2.WARP_INVERSE_MAP, borderMode=mode)

    def in_torch(torch: Any, image: Any, *places: Any) -> Any:
        x, grid = as_planes(image), _torch_grid(torch, size, *places)
        options = method, "zeros" if border == "constant" else "border", True
        return lambda: rounded(torch.nn.functional.grid_sample(x.float(), grid, *options), x.dtype)

    return Case(
        name,
        f"{geometry} {method} {border} {kind} {size[1]}x{size[0]}x{channels}",
        lambda: [photo(settings.photo, size, channels, kind), *_GEOMETRIES[geometry](size)],
        by_maps if name == "remap" else by_matrix,
        [
            Peer("cv2", name, in_opencv),
            gpu_peer("grid_sample", Prepared(in_torch), kind != "f32", as_image),
        ],
        compare=partial(_difference, 0.002 if method == "nearest" else 0),
    )


def _torch_grid(torch: Any, size: Size, first: Any, *map_y: Any) -> Any:
    """Where `grid_sample` reads, from a matrix or two maps. PyTorch gets this untimed."""
    if map_y:
        points = torch.stack([first, *map_y], -1).double()
    else:
        y, x = (torch.arange(n, device=first.device) for n in size)
        points = x[:, None] * first[:, 0] + (y[:, None, None] * first[:, 1] + first[:, 2])
        points = points[..., :2] / points[..., 2:] if len(first) == 3 else points
    return (points * 2 / (points.new_tensor(size[::-1]) - 1) - 1).float()[None]


def _difference(allowed: float, theirs: Any, ours: Any) -> str | None:
    """Positions differ in their last bits, so that a few may have another nearest pixel."""
    step = {"uint8": 1, "uint16": 257}.get(ours.dtype.name, 1 / 255)
    share = np.mean(np.abs(ours.astype(np.float32) - theirs) > step)
    return f"{share:.3%} of the elements differ" if share > allowed else None

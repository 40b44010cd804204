"""From a photo to whatever size, layout and type a model's input has."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import lanewise as lw


def as_input(
    photo: NDArray[np.uint8],
    info: lw.TensorInfo,
    mean: Sequence[float] | None = None,
    scale: Sequence[float] | None = None,
    bgr: bool = False,
) -> NDArray[Any]:
    """RGB bytes, stretched to fit `info`, as (pixel - mean) * scale.

    With neither of the two, floats run from 0 to 1, and integers are the pixels, less 128 for int8.
    """
    if (extents := _extents(info)) is None:
        raise lw.Error(f"{info} is not one image with 1 or 3 channels")
    size = [extents[axis] or n for axis, n in zip("HW", photo.shape)]
    whole = extents | {"N": 1, "H": size[0], "W": size[1]}
    mean, scale = (None if x is None else tuple(map(float, x)) for x in (mean, scale))
    return np.asarray(_fitted(photo, info, mean, scale, bgr)).reshape([whole[x] for x in extents])


def longer_side(info: lw.TensorInfo) -> int | None:
    """That of the image that `info` describes, if it is one of a fixed size."""
    extents = _extents(info)
    return max(extents["H"], extents["W"]) if extents and extents["H"] and extents["W"] else None


@lw.compile
def _fitted(photo: Any, info: lw.TensorInfo, mean: Any, scale: Any, bgr: bool) -> Any:
    extents = _extents(info) or {}
    channels, size = extents.get("C", 1), [extents[a] or n for a, n in zip("HW", photo.shape)]
    is_plain = mean is None and scale is None
    if is_plain:
        mean, scale = [128 * (info.dtype == np.int8)], [1 if _is_whole(info) else 1 / 255]
    offsets, factors = _numbers("mean", mean, 0, channels), _numbers("scale", scale, 1, channels)
    x = lw.resize(photo, shape=size, antialias=True)
    if channels == 1:
        x = lw.convert_color(x, "rgb", "gray", standard="bt601")[..., None]
    x = ((x[..., ::-1] if bgr else x) - offsets) * factors
    if info.quantization and not is_plain:
        x = lw.quantize(x, info.quantization, info.dtype)
    x = lw.cast(lw.round(x) if _is_whole(info) and x.dtype.is_float else x, info.dtype)
    return lw.transpose(x, (2, 0, 1)) if "".join(extents).endswith("CHW") else x


def _extents(info: lw.TensorInfo) -> dict[str, Any] | None:
    """Its extents by letter, if it is one image. Three channels are likelier than one."""
    for channels in 3, 1:
        for axes in "NHWC", "NCHW", "HWC", "CHW", "HW":
            extents = dict(zip(axes, info.shape))
            is_one_image = extents.get("N") in (None, 1) and (axes != "HW" or extents.get("H") != 1)
            if len(axes) == info.ndim and extents.get("C", 1) == channels and is_one_image:
                return extents
    return None


def _is_whole(info: lw.TensorInfo) -> bool:
    return info.dtype.kind in "biu"


def _numbers(name: str, given: Any, default: float, channels: int) -> NDArray[np.float32]:
    numbers = np.array([default] if given is None else given, np.float32)
    if len(numbers) not in (1, channels):
        raise lw.Error(f"the {name} has {len(numbers)} numbers, for {channels} channels")
    return numbers

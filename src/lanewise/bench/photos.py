"""A real photograph at any size, for the suites on images."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import lanewise as lw
from lanewise.bench.case import Settings

Size = tuple[int, int]
"""The height and the width."""

_SIZES = [(480, 640), (1080, 1920), (2160, 3840)]
_SIZES_TO_VARY = [(192, 256), (720, 1280), (2160, 3840)]
_SCALES: dict[str, Any] = {"u8": np.uint8(1), "u16": np.uint16(257), "f32": np.float32(1 / 255)}


def sizes(settings: Settings) -> list[Size]:
    """They are even, as formats with shared chroma need."""
    return [settings.varied(size, 2) for size in _SIZES_TO_VARY] if settings.seed else _SIZES


def photo(path: Path, size: Size, channels: int = 1, kind: str = "u8") -> NDArray[Any]:
    """(H, W), or (H, W, C) for several channels. White is 255, 65535 for "u16" and 1 for "f32".

    A small photo is mirrored rather than enlarged, which would smooth its edges and corners away.
    """
    pixels = _decoded(path, {1: "L", 3: "RGB", 4: "RGBA"}[channels])[: size[0], : size[1]]
    widths = [(0, wanted - extent) for wanted, extent in zip(size, pixels.shape)]
    pixels = np.pad(pixels, widths + [(0, 0)] * (channels > 1), "symmetric")
    scaled: NDArray[Any] = pixels * _SCALES[kind]
    return scaled


@cache
def _decoded(path: Path, mode: str) -> NDArray[np.uint8]:
    from PIL import Image

    try:
        with Image.open(path) as image:
            return np.asarray(image.convert(mode))
    except OSError as error:
        raise lw.Error(f"cannot read {path}; name a photograph with --photo") from error

"""Reads a photo's file."""

import math
import os
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from lanewise.core.errors import Error


def read_photo(path: str | os.PathLike[str], side: int | None = None) -> NDArray[np.uint8]:
    """A photo, upright, as RGB bytes. If it is to shrink to `side`, it may come somewhat shrunk."""
    try:
        # Given a path, Pillow maps a TIFF's pixels to memory, and garbles those of a turned one.
        with open(path, "rb") as file, Image.open(file) as image:
            if image.format == "EPS":  # Pillow would have Ghostscript run it.
                raise ValueError("it is a PostScript program")
            if side:
                _decode_smaller(image, side)
            image.load()
            with suppress(Exception):  # Damaged EXIF data does not spoil the pixels.
                ImageOps.exif_transpose(image, in_place=True)
            return np.asarray(_as_rgb(image))
    except UnidentifiedImageError as error:
        raise Error(f"cannot read {path}: it is in no known image format") from error
    except Exception as error:  # Each of Pillow's decoders fails in its own way.
        raise Error(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def _decode_smaller(image: Image.Image, side: int) -> None:
    """A JPEG decodes faster at a half, a quarter or an eighth of its size."""
    # That filter is coarse, so the last halving is left to the resizing, as in Pillow's
    # `thumbnail`. A factor that left a remainder would shift the picture.
    factor = min(min(image.size) // (2 * side), math.gcd(8, *image.size))
    if factor > 1:
        image.draft(None, (image.width // factor, image.height // factor))


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow would clip deep greys to 255, not scale them.
        image = _as_bytes(image)
    if image.has_transparency_data:  # The colours under clear pixels are arbitrary.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")  # It would copy.


def _as_bytes(image: Image.Image) -> Image.Image:
    grey = np.nan_to_num(np.asarray(image, np.float32))
    if image.mode.startswith("I;16") or (image.mode, image.format) == ("I", "PPM"):
        white = 65535
    else:  # The file does not say what white is. Filters leave highlights a little above it.
        top = grey.max(initial=0, where=np.isfinite(np.asarray(image)))
        white = next((x for x in (1, 255, 65535) if top <= 1.5 * x), top)
    if "transparency" in image.info:
        grey[grey == image.info["transparency"]] = white
    return Image.fromarray(np.rint(grey.clip(0, white) * (255 / white)).astype(np.uint8))

"""From a photo's file to the probabilities of ImageNet's classes."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from lanewise.core.errors import Error
from lanewise.graph.function import Function
from lanewise.ops.normalization.softmax import softmax
from lanewise.ops.vision.geometry.resizing import resize
from lanewise.passes import compile

SIDE = 224
_SHORTER_SIDE = 256
# Of ImageNet's red, green and blue.
MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255


def read_photo(path: str | os.PathLike[str]) -> NDArray[np.uint8]:
    """A photo, upright, as RGB bytes."""
    try:
        # Given a path, Pillow maps a TIFF's pixels to memory, and garbles those of a turned one.
        with open(path, "rb") as file, Image.open(file) as image:
            if image.format == "EPS":  # Pillow would have Ghostscript run it.
                raise ValueError("it is a PostScript program")
            image.load()
            with suppress(Exception):  # Damaged EXIF data does not spoil the pixels.
                ImageOps.exif_transpose(image, in_place=True)
            return np.asarray(_as_rgb(image))
    except UnidentifiedImageError as error:
        raise Error(f"cannot read {path}: it is in no known image format") from error
    except Exception as error:  # Each of Pillow's decoders fails in its own way.
        raise Error(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


@compile
def network_input(photo: Any) -> Any:
    """The centre of a photo whose shorter side is scaled to 256, as a normalized batch of one."""

    # Resizing just that part keeps a very long photo from becoming a huge one.
    def kept(extent: int) -> tuple[float, float]:
        resized = extent * _SHORTER_SIDE // min(photo.shape[:2])
        start = (resized - SIDE) // 2
        return start * extent / resized, (start + SIDE) * extent / resized

    (top, bottom), (left, right) = map(kept, photo.shape[:2])
    region = top, left, bottom, right
    centre = resize(photo, shape=(SIDE, SIDE), method="bicubic", antialias=True, region=region)
    return ((centre - MEAN) / DEVIATION)[None]


def classifier(network: Callable[[Any], Any]) -> Function:
    """One compiled function from a batch of `network_input`s to probabilities."""

    def classify(batch: Any) -> Any:
        return softmax(network(batch))

    return compile(classify)


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow would clip deep greys to 255, not scale them.
        image = _as_bytes(image)
    if image.has_transparency_data:  # The colours under clear pixels are arbitrary.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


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

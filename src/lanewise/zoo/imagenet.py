"""From a photo to what the networks were trained on."""

from typing import Any

import numpy as np

from lanewise.ops.vision.geometry.resizing import resize
from lanewise.passes import compile

SIDE, SHORTER_SIDE = 224, 256
# Of ImageNet's red, green and blue.
MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255


@compile
def network_input(photo: Any) -> Any:
    """The centre of a photo whose shorter side is scaled to 256, as a normalized batch of one."""

    # Resizing just that part keeps a very long photo from becoming a huge one.
    def kept(extent: int) -> tuple[float, float]:
        resized = extent * SHORTER_SIDE // min(photo.shape[:2])
        start = (resized - SIDE) // 2
        return start * extent / resized, (start + SIDE) * extent / resized

    (top, bottom), (left, right) = map(kept, photo.shape[:2])
    region = top, left, bottom, right
    centre = resize(photo, shape=(SIDE, SIDE), method="bicubic", antialias=True, region=region)
    return ((centre - MEAN) / DEVIATION)[None]

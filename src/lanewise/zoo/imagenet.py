"""From a photo to what the networks were trained on."""

from typing import Any

import numpy as np

from lanewise.ops.vision.geometry.resizing import resized
from lanewise.ops.vision.geometry.samplings import Filter, Taps
from lanewise.passes import compile

SIDE, SHORTER_SIDE = 224, 256
# Of ImageNet's red, green and blue.
MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255


class _Centre(Filter):
    """It finds its region when sizes are bound. `region=` would cost each size a trace."""

    def taps(self, axis: int, old: tuple[int, int], new: tuple[int, int]) -> Taps:
        # Resizing just that part keeps a very long photo from becoming a huge one.
        def kept(extent: int) -> tuple[float, float]:
            scaled = extent * SHORTER_SIDE // min(old)
            start = (scaled - SIDE) // 2
            return start * extent / scaled, (start + SIDE) * extent / scaled

        (top, bottom), (left, right) = map(kept, old)
        return Filter(*self._replace(region=(top, left, bottom, right))).taps(axis, old, new)


@compile
def network_input(photo: Any) -> Any:
    """The centre of a photo whose shorter side is scaled to 256, as a normalized batch of one."""
    centre = resized(photo, (SIDE, SIDE), _Centre("bicubic", antialias=True))
    return ((centre - MEAN) / DEVIATION)[None]

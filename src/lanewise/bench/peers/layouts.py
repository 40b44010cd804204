"""Views between our layout, which has the channels last, and the one that peers prefer."""

from typing import Any

import numpy as np


def channels_first(x: Any) -> Any:
    """NHWC as NCHW, and likewise for other ranks. It takes an array or a PyTorch tensor."""
    return np.moveaxis(x, -1, 1) if isinstance(x, np.ndarray) else x.movedim(-1, 1)


def channels_last(x: Any) -> Any:
    """The reverse. It is timed with ONNX Runtime, so it avoids NumPy's slow `moveaxis`."""
    return x.transpose(0, *range(2, x.ndim), 1) if isinstance(x, np.ndarray) else x.movedim(1, -1)

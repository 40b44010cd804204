"""Moves arrays to a device."""

from typing import Any

from lanewise.backends import DEVICES, backend_for
from lanewise.core.errors import require_choice
from lanewise.core.tensor import Tensor


def asarray(data: Any, device: str | None = None) -> Tensor:
    """Return an array or a Tensor as a Tensor on `device`: "cpu", "opencl", or where it is.

    Nothing is copied if it is there already.

    >>> lw.asarray(np.uint8([1, 2])).device
    'cpu'
    """
    tensor = data if isinstance(data, Tensor) else Tensor(data)
    if device is not None:
        require_choice("device", device, DEVICES)
    if device in (None, tensor.device):
        return tensor
    moved = tensor.numpy() if device == "cpu" else backend_for("opencl").upload(tensor.numpy())
    return Tensor(moved, tensor.quantization)

"""The arrays that a call writes: new ones, or an `out=` that has to be checked."""

from typing import Any

import numpy as np

from lanewise.backends import backend_for
from lanewise.backends.cpu.memory import new_result
from lanewise.core.dtypes import as_dtype
from lanewise.core.errors import invalid
from lanewise.core.info import TensorInfo
from lanewise.core.tensor import Tensor, as_tensor
from lanewise.core.window import Window
from lanewise.graph.arguments import is_array
from lanewise.graph.binding import is_parallelisable
from lanewise.graph.trace import Program


def new_output(info: TensorInfo, device: str, is_tensor: bool) -> Any:
    dtype, quantization = as_dtype(info.dtype), info.quantization
    if device != "cpu":
        return Tensor(backend_for(device).empty(info.shape, dtype), quantization)
    array = new_result(info.shape, info.dtype)
    return Tensor.over(array, dtype, quantization) if is_tensor or quantization else array


def checked_out(given: Any, name: str, info: TensorInfo, device: str) -> Tensor:
    if not is_array(given) or not hasattr(given, "__dlpack__"):
        raise invalid(name, f"is a {type(given).__name__}", f"an array to write to, with {info}")
    out = as_tensor(given, name)
    own = given.memory if isinstance(given, Tensor) else given
    if isinstance(own, np.ndarray) and own.size and not np.may_share_memory(own, out.memory):
        raise invalid(
            name, "is byte-swapped or packed", "native byte order and whole-element strides"
        )
    quantization = out.quantization or info.quantization  # A plain array takes the stored values.
    if (out.shape, out.dtype, quantization) != (info.shape, info.dtype, info.quantization):
        raise invalid(name, f"has {out.info}", str(info))
    if (isinstance(given, Tensor) and out.device != device) or out.device not in ("cpu", device):
        raise invalid(name, f"is on {out.device}", f"one on {device}, like the inputs")
    if out.device == "cpu" and not out.memory.flags.writeable:
        raise invalid(name, "is read-only", "a writeable array")
    if _repeats(out):
        raise invalid(name, "has elements that share memory", "distinct ones")
    return out


def _repeats(out: Tensor) -> bool:
    """Whether strides might reach one element twice, as those of a broadcast array do."""
    reach, layout = 0, out.layout
    axes = sorted((abs(s), n) for s, n in zip(layout.strides, layout.shape) if n > 1)
    for stride, extent in axes:
        if stride <= reach:
            return layout.size > 0
        reach += stride * (extent - 1)
    return False


def check_window(window: Any, program: Program, info: TensorInfo) -> None:
    whole = Window.covering(info.shape)
    if not isinstance(window, Window) or not whole.contains(window):
        raise invalid("window", f"is {window!r}", f"a sub-window of {whole}")
    if window != whole and window.size and not is_parallelisable(program):
        raise invalid("window", f"is {window}", f"all of {whole}, since this is not parallelisable")


def overlap(a: Tensor, b: Tensor) -> bool:
    if a.device == "cpu":
        return bool(np.may_share_memory(a.memory, b.memory))
    return a.memory is b.memory


def is_same(a: Tensor, b: Tensor) -> bool:
    """For two that overlap: whether each element lies where the other's does."""
    if a.layout != b.layout or a.element.itemsize != b.element.itemsize:
        return False
    return a.device != "cpu" or bool(a.memory.ctypes.data == b.memory.ctypes.data)

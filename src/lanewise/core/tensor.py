"""An array plus what NumPy cannot say: quantization, or a device."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, Protocol, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from lanewise.core import shapes
from lanewise.core.dtypes import DType, as_dtype, bf16
from lanewise.core.errors import Error, invalid
from lanewise.core.info import TensorInfo
from lanewise.core.layout import Layout
from lanewise.core.quantization import Quantization, fitted
from lanewise.core.quantized_views import after_permuting, after_picking, after_reshaping

_MOST_VIEWS = 1024
_Method = TypeVar("_Method", bound=Callable[..., "Tensor"])


class DeviceMemory(Protocol):
    """Bytes on a device. Each back end other than the CPU implements this."""

    device: str

    @property
    def another(self) -> Callable[[], DeviceMemory]:
        """A function that makes more memory of this size, and does not keep this one alive."""

    @staticmethod
    def uploaded(array: NDArray[Any]) -> Tensor:
        """Return a copy on the device of this kind, in whichever process this is called."""

    def head(self, size: int) -> DeviceMemory:
        """Return memory that starts with the same `size` bytes, and wastes little besides."""

    def read(self, start: int, stop: int) -> NDArray[np.uint8]:
        """Wait for the work that writes these bytes, and return a copy of them."""


def host_array(data: Any, argument: str = "data") -> NDArray[Any]:
    """Return `data` as a NumPy array that kernels can address, copying only if they cannot."""
    try:
        foreign = hasattr(data, "__dlpack__") and not isinstance(data, np.ndarray | Tensor)
        if foreign and str(getattr(data, "dtype", "")) == "torch.bfloat16":  # Unknown to NumPy.
            return np.from_dlpack(data.view(sys.modules["torch"].int16)).view(bf16.dtype)
        array = np.from_dlpack(data) if foreign else np.asarray(data)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        came = f"is a {type(data).__name__} that cannot be read ({error})"
        raise invalid(argument, came, "an array in host memory") from error
    if is_masked(data):
        raise invalid(argument, "is a masked array", "a plain one, such as its .filled(value)")
    dtype = as_dtype(array.dtype, argument)
    if not array.dtype.isnative or any(stride % dtype.itemsize for stride in array.strides):
        return np.array(array, dtype.dtype, order="C")
    return array


def is_masked(data: Any) -> bool:
    if isinstance(data, tuple | list):  # NumPy drops the masks of arrays that it stacks.
        return any(map(is_masked, data))
    return isinstance(data, np.ndarray) and hasattr(data, "mask")


def as_tensor(data: Any, argument: str) -> Tensor:
    """Return `data` as it is now: the array inside a Tensor may have been given another type."""
    if not isinstance(data, Tensor):
        return Tensor(host_array(data, argument))
    if data.device != "cpu":
        return data
    now = Tensor(host_array(data.memory, argument), data.quantization)
    return data if now.memory is data.memory and now.element is data.element else now


def _remembered(view: _Method) -> _Method:
    """Reuse the layouts of a device's views, since finding one takes longer than a launch."""
    known: dict[tuple[str, str], tuple[Layout | None, str | None]] = {}

    @wraps(view)
    def remembering(x: Tensor, *arguments: Any) -> Tensor:
        if x._key is None or (x.quantization and x.quantization.axis is not None):
            return view(x, *arguments)
        text = repr(arguments)  # It tells 1 from True, and slices have no hash before Python 3.12.
        if found := known.get((x._key, text)):
            result = Tensor.over(x.memory, x.element, x.quantization)
            result._layout, result._key = found
            return result
        result = view(x, *arguments)
        if len(known) >= _MOST_VIEWS:
            known.clear()
        if "<" not in text:  # A repr in angle brackets need not show the value.
            known[x._key, text] = result._layout, result._key
        return result

    return cast(_Method, remembering)


class Tensor:
    """An array with its quantization or its device.

    It wraps the array without copying it. `lw.asarray` makes one on another device.

    >>> q = lw.Tensor(np.uint8([10, 12, 14]), lw.Quantization(0.5, 10))
    >>> lw.dequantize(q[1:]).numpy()
    array([1., 2.], dtype=float32)
    """

    # `memory` is a NumPy array, or DeviceMemory that `_layout` describes.
    # `_key` is then the type and the layout as text, which a shortcut looks up quickly.
    __slots__ = ("__weakref__", "_key", "_layout", "element", "memory", "quantization")
    _key: str | None
    _layout: Layout | None
    element: DType
    memory: Any
    quantization: Quantization | None

    def __init__(self, data: Any, quantization: Quantization | None = None) -> None:
        if isinstance(data, Tensor):
            self.memory, self.element, self._layout = data.memory, data.element, data._layout
            self._key = data._key
            quantization = data.quantization if quantization is None else quantization
        else:
            self.memory, self._layout, self._key = host_array(data), None, None
            self.element = as_dtype(self.memory.dtype)
        self.quantization = fitted(quantization, self.shape, self.element)

    @staticmethod
    def over(
        memory: NDArray[Any] | DeviceMemory,
        element: DType,
        quantization: Quantization | None,
        layout: Layout | None = None,
    ) -> Tensor:
        """Assemble a tensor from parts that are known to agree."""
        tensor = object.__new__(Tensor)
        tensor.memory, tensor.element = memory, element
        tensor.quantization, tensor._layout = quantization, layout
        tensor._key = None
        if layout is not None:
            tensor._key = f"{element.name}{layout.shape}{layout.strides}{layout.offset}"
        return tensor

    @property
    def layout(self) -> Layout:
        if self._layout is not None:
            return self._layout
        size = self.element.itemsize
        return Layout(self.memory.shape, tuple(s // size for s in self.memory.strides), 0)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple((self._layout or self.memory).shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return self.layout.size

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.element.dtype if self._layout else np.dtype(self.memory.dtype)

    @property
    def device(self) -> str:
        return str(self.memory.device)

    @property
    def info(self) -> TensorInfo:
        return TensorInfo(self.shape, self.dtype, self.quantization)

    def numpy(self) -> NDArray[Any]:
        """Return the stored values: the array itself on the CPU, else a copy of the device's."""
        if self._layout is None:
            return np.asarray(self.memory)
        if self.size == 0:
            return np.empty(self.shape, self.dtype)
        size = self.element.itemsize
        strides = [stride * size for stride in self._layout.strides]
        start, stop = self._layout.span
        content = self.memory.read(start * size, stop * size)
        first = (self._layout.offset - start) * size
        return np.ndarray(self.shape, self.dtype, content, first, strides)

    @_remembered
    def __getitem__(self, index: Any) -> Tensor:
        picks = shapes.picks(self.shape, index)
        quantization = after_picking(self.quantization, picks)
        if self._layout is not None:
            return Tensor.over(self.memory, self.element, quantization, self._layout.picked(picks))
        items = index if isinstance(index, tuple) else (index,)
        # Without an Ellipsis, NumPy would copy a single element out instead of viewing it.
        view = self.memory[items if ... in items else (*items, ...)]
        return Tensor.over(view, self.element, quantization)

    @_remembered
    def transpose(self, *axes: Any) -> Tensor:
        """Return a view with permuted axes. `lw.transpose` makes a contiguous copy."""
        order = shapes.as_permutation(axes[0] if len(axes) == 1 else axes or None, self.ndim)
        quantization = after_permuting(self.quantization, order)
        if self._layout is None:
            return Tensor.over(self.memory.transpose(order), self.element, quantization)
        return Tensor.over(self.memory, self.element, quantization, self._layout.permuted(order))

    @property
    def T(self) -> Tensor:
        return self.transpose()

    @_remembered
    def reshape(self, *shape: Any) -> Tensor:
        """Return a view of another shape. `lw.reshape` makes a copy, whatever the strides."""
        wanted = shapes.reshaped(self.shape, shape[0] if len(shape) == 1 else shape)
        quantization = after_reshaping(self.quantization, self.shape, wanted)
        layout = self.layout.reshaped(wanted)
        if layout is None:
            raise invalid("shape", f"is {wanted}", "one that these strides allow, or lw.reshape")
        if self._layout is None:
            return Tensor.over(self.memory.reshape(wanted), self.element, quantization)
        return Tensor.over(self.memory, self.element, quantization, layout)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a 0-d Tensor has no length")
        return self.shape[0]

    def __iter__(self) -> Any:
        return (self[i] for i in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.numpy())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False and self._layout is not None:
            raise invalid("copy", f"is False for a tensor on {self.device}", "None or True")
        return np.array(self.numpy(), dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        return self._shared().__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._shared().__dlpack_device__()

    def _shared(self) -> Any:
        if self._layout is not None:
            raise Error(f"a tensor on {self.device} cannot be shared by DLPack; use .numpy()")
        return self.memory

    def __reduce__(self) -> tuple[Any, ...]:
        """A device's tensor travels as its values, and lands on a device again."""
        return _restored, (self.numpy(), self.quantization, self._layout and self.memory.uploaded)

    def __repr__(self) -> str:
        return f"<Tensor on {self.device}: {self.info}>"


def _restored(
    values: NDArray[Any],
    quantization: Quantization | None,
    upload: Callable[[NDArray[Any]], Tensor] | None,
) -> Tensor:
    return Tensor(upload(values) if upload else values, quantization)

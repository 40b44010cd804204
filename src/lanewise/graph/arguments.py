"""Separates the arrays among a call's arguments from the static rest."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from lanewise.backends import DEVICES
from lanewise.core.errors import invalid, require_choice
from lanewise.core.extents import Extent
from lanewise.core.tensor import Tensor, as_tensor
from lanewise.graph.array import Array


def is_array(item: Any) -> bool:
    """Whether `item` holds an array's values. NumPy's scalars count as numbers."""
    if isinstance(item, np.generic | Array | type):
        return False
    return any(hasattr(item, name) for name in ("__array_interface__", "__dlpack__", "__array__"))


def mapped(change: Callable[[Any], Any], item: Any) -> Any:
    """Apply `change` to each leaf of nested tuples, lists and dicts."""
    if isinstance(item, tuple | list):
        return getattr(item, "_make", type(item))([mapped(change, part) for part in item])
    if isinstance(item, dict):
        return {key: mapped(change, part) for key, part in item.items()}
    return change(item)


def leaves(item: Any) -> list[Any]:
    found: list[Any] = []
    mapped(found.append, item)
    return found


def is_traced(item: Any) -> bool:
    if isinstance(item, slice):
        return is_traced((item.start, item.stop))
    if isinstance(item, tuple | list | dict):
        return any(map(is_traced, item.values() if isinstance(item, dict) else item))
    return isinstance(item, Array | Extent)


def structure(item: Any, name: str, describe: Callable[[Any, str], Hashable]) -> Any:
    """A key that is equal for arguments that trace alike. `describe` gives an array's part."""
    if isinstance(item, tuple | list):
        return type(item), *(structure(part, name, describe) for part in item)
    if isinstance(item, dict):
        return dict, *((key, structure(part, name, describe)) for key, part in item.items())
    if isinstance(item, float | np.generic | slice):
        return type(item), repr(item)  # Unlike the values, this tells 0.0 from -0.0.
    if is_array(item):
        return describe(item, name)
    try:
        hash(item)
    except (TypeError, ValueError):  # The latter is a writeable memoryview's.
        raise invalid(
            name, f"is a {type(item).__name__}", "an array, or a hashable value"
        ) from None
    return type(item), item


class Inputs:
    """The arrays of one call, as `structure` comes upon them."""

    def __init__(self, device: str | None) -> None:
        self.given: list[Any] = []
        """As the caller holds them."""
        self.tensors: list[Tensor] = []
        self._devices: dict[str, str] = {}  # And the first argument that names each.
        if device is not None:
            require_choice("device", device, DEVICES)
            self._devices[device] = "device"

    def add(self, item: Any, name: str) -> Hashable:
        """Returns what a trace depends on."""
        if isinstance(item, Tensor):
            self._devices.setdefault(item.device, name)
        x = as_tensor(item, name)
        self.given.append(item)
        self.tensors.append(x)
        return x.element, x.ndim, x.quantization

    def device(self) -> str | None:
        """The one that was asked for, or that the Tensors are on. NumPy's arrays name none."""
        if len(self._devices) > 1:
            (here, first), (there, second) = self._devices.items()
            raise invalid(second, f"is on {there}", f"a tensor on {here}, like `{first}`")
        return next(iter(self._devices), None)

"""The value that stands for an array while a function is traced."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from lanewise.core.dtypes import DType
from lanewise.core.errors import Error
from lanewise.core.quantization import Quantization
from lanewise.core.shapes import Shape
from lanewise.graph.nodes import Node


def _method(name: str, reflected: bool = False) -> Callable[..., Array]:
    def method(self: Array, *args: Any, **kwargs: Any) -> Array:
        operator = getattr(sys.modules["lanewise"], name)  # Operators are built on this class.
        result: Array = operator(*((*args, self) if reflected else (self, *args)), **kwargs)
        return result

    return method


def _pair(name: str) -> tuple[Callable[..., Array], Callable[..., Array]]:
    return _method(name), _method(name, reflected=True)


class Array:
    """It has a shape and a type, but no values. Its extents are symbolic and act as ints."""

    __array_ufunc__ = None  # NumPy's arrays defer to the reflected operators below.

    def __init__(self, node: Node, quantization: Quantization | None = None) -> None:
        self.node, self.quantization = node, quantization

    @property
    def shape(self) -> Shape:
        return self.node.shape

    @property
    def dtype(self) -> DType:
        return self.node.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def T(self) -> Array:
        return self.transpose()

    __add__, __radd__ = _pair("add")
    __sub__, __rsub__ = _pair("subtract")
    __mul__, __rmul__ = _pair("multiply")
    __truediv__, __rtruediv__ = _pair("divide")
    __floordiv__, __rfloordiv__ = _pair("floor_divide")
    __mod__, __rmod__ = _pair("remainder")
    __pow__, __rpow__ = _pair("power")
    __matmul__, __rmatmul__ = _pair("matmul")
    __and__, __rand__ = _pair("bitwise_and")
    __or__, __ror__ = _pair("bitwise_or")
    __xor__, __rxor__ = _pair("bitwise_xor")
    __lshift__, __rlshift__ = _pair("bitwise_left_shift")
    __rshift__, __rrshift__ = _pair("bitwise_right_shift")
    __lt__, __le__ = _method("less"), _method("less_equal")
    __gt__, __ge__ = _method("greater"), _method("greater_equal")
    __eq__, __ne__ = _method("equal"), _method("not_equal")  # type: ignore[assignment]
    __neg__, __abs__, __invert__ = _method("negative"), _method("abs"), _method("bitwise_not")
    __getitem__, astype = _method("strided_slice"), _method("cast")

    def __pos__(self) -> Array:
        return self

    def reshape(self, *shape: Any) -> Array:
        return _method("reshape")(self, shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes: Any) -> Array:
        return _method("transpose")(self, axes[0] if len(axes) == 1 else axes or None)

    def __len__(self) -> int:
        return int(self.shape[0])

    def __iter__(self) -> Any:
        return (self[i] for i in range(len(self)))

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise Error(
            "an array's values are not known while a function is compiled, so Python and NumPy "
            "cannot read, change or branch on them; use Lanewise's operators, such as lw.where"
        )

    __bool__ = __int__ = __float__ = __index__ = __array__ = __setitem__ = _refuse

    def __repr__(self) -> str:
        return f"<traced array of shape {self.shape} and type {self.dtype}>"

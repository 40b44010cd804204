"""What callers pass and get, for type checkers alone. The stubs of hatch_build.py use these."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, Protocol, TypeAlias, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike

from lanewise.core.info import TensorInfo
from lanewise.core.tensor import Tensor
from lanewise.core.window import Window
from lanewise.graph.array import Array
from lanewise.graph.function import Function
from lanewise.graph.kernel import Kernel

__all__ = ["Kernel", "Tensor", "TensorInfo", "Window"]


class SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...


class SupportsArrayInterface(Protocol):
    @property
    def __array_interface__(self) -> Any: ...


NDArray: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Plain: TypeAlias = NDArray | np.generic | float | Sequence["Plain"]
PlainOrTensor: TypeAlias = Plain | Tensor | Sequence["PlainOrTensor"]
Foreign: TypeAlias = ArrayLike | SupportsDLPack | SupportsArrayInterface
AnyArray: TypeAlias = Array | Foreign | Sequence["AnyArray"]
Described: TypeAlias = TensorInfo | AnyArray | Sequence["Described"]

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class Compiled(Function, Generic[Parameters, Result]):
    """What `lw.compile` returns: it is called as its function is, or with `out=` or `device=`."""

    if TYPE_CHECKING:

        @overload
        def __call__(self, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result: ...
        @overload
        def __call__(self, *args: Any, out: AnyArray, **kwargs: Any) -> Result: ...
        @overload
        def __call__(self, *args: Any, device: str, **kwargs: Any) -> Any: ...
        def __call__(self, *args: Any, **kwargs: Any) -> Any: ...


class Compiler(Protocol):
    def __call__(
        self, function: Callable[Parameters, Result], /
    ) -> Compiled[Parameters, Result]: ...

"""Python objects as generated code sees them, through the layouts in CPython's and NumPy's ABI."""

import ctypes
import importlib

from lanewise.backends.cpu.native import python_api
from lanewise.core.dtypes import DType, i32, i64
from lanewise.core.tensor import Tensor
from lanewise.lang import Index, Pointer, Value, convert, parameter, when
from lanewise.lang.ir import GLOBAL, VOID
from lanewise.lang.system import call, give, null, symbol

_HEADER = object.__basicsize__
WRITEABLE = 0x400


def field(item: Value, offset: int, dtype: DType = GLOBAL) -> Value:
    """The field that lies `offset` bytes after the header that every object has."""
    return Pointer(item, dtype)[(_HEADER + offset) // dtype.itemsize]


def type_of(item: Value) -> Value:
    return field(item, -8)


def is_exactly(item: Value, type_symbol: str) -> Value:
    return type_of(item) == symbol(type_symbol).address


def length(item: Value) -> Value:
    """The length of a tuple, a list or a dict."""
    return field(item, 0, i64)


def tuple_items(item: Value) -> Pointer:
    return Pointer(item, GLOBAL) + tuple.__basicsize__ // 8


def none() -> Value:
    return symbol("lanewise_none").address


def fast_arguments() -> tuple[Value, Pointer, Value]:
    """The `self` of a METH_FASTCALL builtin, its arguments, and their number."""
    return parameter(GLOBAL), Pointer(parameter(GLOBAL), GLOBAL), parameter(i64)


def tensor_slot(item: Value, name: str) -> Pointer:
    return slot(item, Tensor, name)


def slot(item: Value, kind: type, name: str) -> Pointer:
    # A slot's descriptor holds a PyMemberDef after three fields; its offset is its third word.
    descriptor = id(vars(kind)[name])
    member = ctypes.c_void_p.from_address(descriptor + _HEADER + 24).value or 0
    return Pointer(item, GLOBAL) + ctypes.c_ssize_t.from_address(member + 16).value // 8


class NdArray:
    """The fields of a PyArrayObject."""

    def __init__(self, item: Value) -> None:
        self.data = field(item, 0)
        self.ndim = convert(field(item, 8, i32), i64)
        self.shape = Pointer(field(item, 16), i64)
        self.strides = Pointer(field(item, 24), i64)
        self.flags = convert(field(item, 48, i32), i64)
        self._descriptor = field(item, 40)

    @property
    def element(self) -> Value:
        """The kind, byte order and number of the element type, in one word."""
        return field(self._descriptor, 8, i64)

    @property
    def itemsize(self) -> Value:
        return field(self._descriptor, 24, i64)


def release(item: Value) -> None:
    call("Py_DecRef", VOID, item)


def retained(item: Value) -> Value:
    call("Py_IncRef", VOID, item)
    return item


def checked(result: Value, *owned: Value) -> Value:
    """Pass on the exception of a call that returned null, after releasing what is `owned`."""
    with when(result == null()):
        for item in owned:
            release(item)
        give(null())
    return result


def new_integer(number: Index) -> Value:
    return call("PyLong_FromSsize_t", GLOBAL, number)


def numpy_function(position: int) -> int:
    """The address of a function in the table of NumPy's C interface."""
    table = ctypes.POINTER(ctypes.c_void_p)
    read = python_api("PyCapsule_GetPointer", table, ctypes.py_object, ctypes.c_char_p)
    capsule = importlib.import_module("numpy._core._multiarray_umath")._ARRAY_API
    return int(read(capsule, None)[position])

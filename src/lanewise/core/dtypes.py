"""Element types. A quantized type is one of the integer types plus a `Quantization`."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from lanewise.core.errors import ValidationError, invalid


class DType:
    """An element type. There is one instance of each; it also equals NumPy's spellings of it."""

    def __init__(self, name: str, kind: str, itemsize: int) -> None:
        self.name = name
        self.kind = kind
        """NumPy's letter. Kernels also have "p" for addresses, "t" for tables and "v" for void."""
        self.itemsize = itemsize
        self.bits = 8 * itemsize
        self.is_float = kind == "f"
        self.is_integer = kind in "iu"
        self.is_signed = kind == "i"
        self.is_half = self.is_float and itemsize == 2

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """NumPy's type. The name of this attribute lets NumPy accept a DType."""
        if self is bf16:
            import ml_dtypes  # Slow to import, and few programs need it.

            found: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
            return found
        return np.dtype(self.name)

    @cached_property
    def lowest(self) -> Any:
        return -np.inf if self.is_float else -(1 << self.bits - 1) if self.is_signed else 0

    @cached_property
    def highest(self) -> Any:
        if self is boolean:
            return 1
        return np.inf if self.is_float else (1 << self.bits - self.is_signed) - 1

    @property
    def arithmetic(self) -> DType:
        """The type in which values of this one are computed: 16-bit floats use float32."""
        return f32 if self.is_half else self

    def __eq__(self, other: object) -> bool:
        if isinstance(other, DType):
            return self is other
        try:
            return self is as_dtype(other)
        except ValidationError:
            return False

    __hash__ = object.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)

    def __repr__(self) -> str:
        return self.name


boolean = DType("bool", "b", 1)
i8, i16, i32, i64 = (DType(f"int{8 * size}", "i", size) for size in (1, 2, 4, 8))
u8, u16, u32, u64 = (DType(f"uint{8 * size}", "u", size) for size in (1, 2, 4, 8))
f16, f32, f64 = (DType(f"float{8 * size}", "f", size) for size in (2, 4, 8))
bf16 = DType("bfloat16", "f", 2)

ALL = (boolean, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64)
_BY_NAME = {dtype.name: dtype for dtype in ALL}
_BY_NUMPY = {dtype.dtype: dtype for dtype in ALL if dtype is not bf16}


PRECISIONS = "f32", "bf16", "f16"
"""What a caller may let the two sides of a float32 product be rounded to."""


def as_dtype(spelling: Any, argument: str = "dtype") -> DType:
    """Return the DType for a name, a NumPy type or a DType."""
    if isinstance(spelling, DType):
        return spelling
    if isinstance(spelling, str) and spelling in _BY_NAME:
        return _BY_NAME[spelling]
    if isinstance(spelling, np.dtype) and spelling in _BY_NUMPY:
        return _BY_NUMPY[spelling]
    expected = "one of " + ", ".join(_BY_NAME)
    try:
        numpy_type = np.dtype(spelling)
    except (TypeError, ValueError, SyntaxError):
        raise invalid(argument, f"is {spelling!r}", expected) from None
    found = _BY_NUMPY.get(numpy_type) or _BY_NAME.get(numpy_type.name)
    if numpy_type.kind == "c":
        part = f"np.float{4 * numpy_type.itemsize}"
        expected = f"its parts along a last axis of 2, as x[..., None].view({part}) gives"
    if found is None or spelling is None:
        raise invalid(argument, f"has type {spelling}", expected)
    return found


def integer(itemsize: int, signed: bool) -> DType:
    return _BY_NAME[f"{'int' if signed else 'uint'}{8 * itemsize}"]


def index_type(largest: int) -> DType:
    """int32, which takes half the vectors, unless that cannot count to `largest`."""
    return i32 if largest <= i32.highest else i64


def unsigned(dtype: DType) -> DType:
    """The unsigned integer type of the same size: what moves `dtype` without reading it."""
    return integer(dtype.itemsize, signed=False)


def promote(a: DType, b: DType) -> DType:
    """NumPy 2's common type. bfloat16 promotes as float16 does, and the two meet in float32."""
    if a is b:
        return a
    if bf16 not in (a, b):
        return as_dtype(np.promote_types(a.dtype, b.dtype))
    other = a if b is bf16 else b
    return bf16 if other.itemsize == 1 else promote(f32, other)

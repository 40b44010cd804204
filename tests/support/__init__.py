"""What the tests share. The most used names are here; the other modules are imported by name."""

# ruff: noqa: F401
from support.comparisons import assert_quantized, assert_same, assert_within, relative_error
from support.dtypes import (
    ALL_TYPES,
    BY_SIZE,
    FLOATS,
    INTEGERS,
    NUMBERS,
    SIGNED,
    UNSIGNED,
    dequantize,
    epsilon,
    exact,
    extremes,
    is_float,
    saturate,
    wrap,
)
from support.inputs import (
    EDGES,
    random_array,
    random_index,
    random_quantization,
    random_quantized,
    random_reshape,
    random_shape,
)
from support.layouts import (
    LAYOUTS,
    broadcast,
    byte_swapped,
    guarded,
    padded,
    reversed_,
    strided,
    transposed,
    unaligned,
    variants,
    views_on,
)
from support.processes import QEMU_PROCESSORS, output_of, python_calls, run_python, start_python
from support.selection import crossing, missing, operators, tool

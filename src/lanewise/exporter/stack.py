"""A bound on the stack that exported code needs. llvmlite shows frames only in assembly."""

import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

from lanewise.core.errors import Error
from lanewise.exporter.driver import kernel_names
from lanewise.exporter.recorder import Recording
from lanewise.lang import Function, Value

# A return address, aligning a frame, and x86's red zone.
_EACH_FRAME_BYTES = 256
# The C library's copies, and the dynamic linker's first call to them.
_LIBRARY_BYTES = 4096
_ROUNDING = 1024

# What lowers the stack pointer, or works out how far a loop of probes will.
_LOWERS = {
    "x86_64": r"pushq.*|(subq\s+\$|addq\s+\$-)\d+, %rsp|movq\s+%rsp, %r11\s+subq\s+\$\d+, %r11",
    "aarch64": r"\[sp, #-\d+\]!|sub\s+(\w+), sp, #.*(\s+sub\s+\1, \1, #.*)*",
}
_AMOUNT = r"[$#]-?(\d+)(, lsl #12)?"

_ARITHMETIC: dict[str, Callable[..., Any]] = {
    **{op: getattr(operator, op) for op in ("add", "sub", "mul", "lt", "le", "eq", "ne")},
    "index_div": operator.floordiv,
    "select": lambda condition, a, b: a if condition else b,
}


def needed(name: str, recording: Recording, assembly: str) -> int:
    """The frames of all the driver's functions, and that of the deepest launch."""
    functions = re.findall(r"\.type\s+([\w.]+),@function(.*?)\.Lfunc_end", assembly, re.DOTALL)
    frames = {label: _frame(code, recording.target.architecture) for label, code in functions}
    kernels = [frames.pop(label, 0) for label in kernel_names(name, recording)]
    launches = (
        kernels[x.code.address] + _reserved(recording.kernels[x.code.address], x.arguments)
        for x in recording.launches
    )
    total = sum(frames.values()) + max(launches, default=0) + _LIBRARY_BYTES
    return total + -total % _ROUNDING


def _frame(code: str, architecture: str) -> int:
    total = _EACH_FRAME_BYTES
    for found in re.finditer(_LOWERS[architecture], code):
        amounts = [int(n) << (12 if shift else 0) for n, shift in re.findall(_AMOUNT, found[0])]
        total += 8 if found[0].startswith("push") else sum(amounts)
    return total


def _reserved(kernel: Function, arguments: Sequence[Any]) -> int:
    """What a kernel takes beyond its frame, by sizes that it works out from its arguments."""

    def evaluated(value: Value) -> Any:
        if value.op in ("constant", "parameter"):
            return value.detail if value.op == "constant" else arguments[value.detail]
        if value.op not in _ARITHMETIC:
            raise Error(f"the kernel {kernel.name} cannot be exported: its stack has no bound")
        return _ARITHMETIC[value.op](*map(evaluated, value.args))

    sizes = (evaluated(value.args[0]) for value in kernel.body if value.op == "reserve")
    return sum(size + _EACH_FRAME_BYTES for size in sizes)

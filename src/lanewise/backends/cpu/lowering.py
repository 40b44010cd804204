"""The kernel language as LLVM IR text, as far as all architectures agree.

A kernel becomes `kernel(words, bases, task)`. Its parameters are read from `words`, where an
address takes two: an index into `bases`, and an offset in bytes. Command lists therefore never
change, and any number of threads can run one at once.
"""

import struct
from collections.abc import Callable
from functools import cache
from itertools import count
from typing import TYPE_CHECKING, Any

from lanewise.core.dtypes import DType, boolean, f32, f64
from lanewise.lang import Function, Value
from lanewise.lang.ir import GLOBAL, VOID

if TYPE_CHECKING:
    from lanewise.backends.cpu.module import Module

# By operand type: signed, unsigned and float.
_BINARY = {
    "add": ("add", "add", "fadd"),
    "sub": ("sub", "sub", "fsub"),
    "mul": ("mul", "mul", "fmul"),
    "div": ("sdiv", "udiv", "fdiv"),
    "index_div": ("udiv", "udiv"),
    "rem": ("srem", "urem"),
    "and": ("and", "and"),
    "or": ("or", "or"),
    "xor": ("xor", "xor"),
    "shl": ("shl", "shl"),
    "shr": ("ashr", "lshr"),
    "eq": ("icmp eq", "icmp eq", "fcmp oeq"),
    "ne": ("icmp ne", "icmp ne", "fcmp une"),
    "lt": ("icmp slt", "icmp ult", "fcmp olt"),
    "le": ("icmp sle", "icmp ule", "fcmp ole"),
}
_INTRINSICS = {
    "abs": (None, None, "fabs"),
    "sqrt": (None, None, "sqrt"),
    "rint": (None, None, "roundeven"),
    "floor": (None, None, "floor"),
    "multiply_add": (None, None, "fma"),
    "saturating_add": ("sadd.sat", "uadd.sat"),
    "saturating_sub": ("ssub.sat", "usub.sat"),
}


def _column(dtype: DType) -> int:
    return 2 if dtype.is_float else 0 if dtype.is_signed else 1


@cache
def type_name(dtype: DType, lanes: int = 1) -> str:
    """16-bit floats are held as integers, which keeps LLVM from calling helpers for them."""
    special = {f32: "float", f64: "double", boolean: "i1", VOID: "void"}
    scalar = "ptr" if dtype.kind == "p" else special.get(dtype) or f"i{dtype.bits}"
    return vector_of(scalar, lanes)


def vector_of(scalar: str, lanes: int) -> str:
    return scalar if lanes == 1 else f"<{lanes} x {scalar}>"


def suffix(value: Value) -> str:
    scalar = f"{'f' if value.dtype in (f32, f64) else 'i'}{value.dtype.bits}"
    return scalar if value.lanes == 1 else f"v{value.lanes}{scalar}"


def numbers(scalar: str, items: Any) -> str:
    return f"<{len(items)} x {scalar}> <{', '.join(f'{scalar} {n}' for n in items)}>"


class Body:
    """Writes one function. A method `_op` returns the text that stands for the result of `op`."""

    def __init__(self, module: "Module", function: Function, is_kernel: bool) -> None:
        assert function.target is not None
        self.module, self.function, self.is_kernel = module, function, is_kernel
        self.target = function.target
        self.allocas: list[str] = []
        self.lines: list[str] = []
        self.names: list[str] = []
        self.serial, self.words = count(), count()
        self.open: list[tuple[Value, Callable[[], None]]] = []

    def text(self) -> str:
        for value in self.function.body:
            self.names.append(self.lower(value) or "")
        self.lines.append("ret void" if self.is_kernel else "ret ptr null")
        return "\n".join(self.allocas + self.lines)

    def lower(self, v: Value) -> str | None:
        if v.op in _BINARY:
            a, b = v.args
            return self.let(f"{_BINARY[v.op][_column(a.dtype)]} {self.typed(a)}, {self.name(b)}")
        if v.op in _INTRINSICS:
            name = f"{_INTRINSICS[v.op][_column(v.dtype)]}.{suffix(v)}"
            return self.intrinsic(name, self.type(v), *map(self.typed, v.args))
        result: str | None = getattr(self, "_" + v.op)(v, *v.args)
        return result

    def name(self, value: Value) -> str:
        return self.names[value.number]

    def type(self, value: Value) -> str:
        return type_name(value.dtype, value.lanes)

    def typed(self, value: Value) -> str:
        return f"{type_name(value.dtype, value.lanes)} {self.names[value.number]}"

    def let(self, expression: str, lines: list[str] | None = None) -> str:
        name = f"%t{next(self.serial)}"
        (self.lines if lines is None else lines).append(f"{name} = {expression}")
        return name

    def cast(self, typed: str, kind: str) -> str:
        """The same bits as another type. Both values come with their types."""
        return f"{kind} {self.let(f'bitcast {typed} to {kind}')}"

    def invoke(self, result: str, callee: str, *args: str) -> str:
        call = f"call {result} {callee}({', '.join(args)})"
        if result != "void":
            return self.let(call)
        self.lines.append(call)
        return ""

    def intrinsic(self, name: str, result: str, *args: str) -> str:
        types = ", ".join(arg.rpartition(" ")[0] for arg in args)
        self.module.declarations[name] = f"declare {result} @llvm.{name}({types})"
        return self.invoke(result, f"@llvm.{name}", *args)

    # Values

    def _parameter(self, v: Value) -> str:
        if not self.is_kernel:
            return f"%v{v.number}"
        if v.dtype is not GLOBAL:
            return self.word()
        base = self.let(
            "load ptr, ptr " + self.let(f"getelementptr ptr, ptr %bases, i64 {self.word()}")
        )
        return self.let(f"getelementptr i8, ptr {base}, i64 {self.word()}")

    def word(self) -> str:
        place = self.let(f"getelementptr i64, ptr %words, i64 {next(self.words)}")
        return self.let(f"load i64, ptr {place}")

    def _task(self, v: Value) -> str:
        return "%task"

    def _item(self, v: Value) -> str:
        return "0"

    def _constant(self, v: Value) -> str:
        if v.dtype.is_float:
            return "0x" + struct.pack(">d", float.fromhex(v.detail)).hex()
        return str(v.detail)

    def _zeros(self, v: Value) -> str:
        return "zeroinitializer"

    def _neg(self, v: Value, x: Value) -> str:
        return self.let(f"fneg {self.typed(x)}")

    def _select(self, v: Value, *args: Value) -> str:
        return self.let("select " + ", ".join(map(self.typed, args)))

    def _bitcast(self, v: Value, x: Value) -> str:
        return self.let(f"bitcast {self.typed(x)} to {self.type(v)}")

    _split = _bitcast

    def _convert(self, v: Value, x: Value) -> str:
        old, new = x.dtype, v.dtype
        if old.is_float and new.is_float:
            how = "fpext" if new.bits > old.bits else "fptrunc"
        elif old.is_float:
            how = "fptosi" if new.is_signed else "fptoui"
        elif new.is_float:
            how = "sitofp" if old.is_signed else "uitofp"
        elif new.bits > old.bits or old is boolean:
            how = "sext" if old.is_signed else "zext"
        else:
            how = "trunc" if new.bits < old.bits else "bitcast"
        return self.let(f"{how} {self.typed(x)} to {self.type(v)}")

    def _from_half(self, v: Value, x: Value) -> str:
        half = vector_of("half", v.lanes)
        return self.let(f"fpext {self.cast(self.typed(x), half)} to {self.type(v)}")

    def _to_half(self, v: Value, x: Value) -> str:
        half = vector_of("half", v.lanes)
        rounded = self.let(f"fptrunc {self.typed(x)} to {half}")
        return self.let(f"bitcast {half} {rounded} to {self.type(v)}")

    def by_registers(
        self, call: Callable[..., str], *args: Value, gives: DType | None = None
    ) -> str:
        """Apply `call`, which takes whole registers and keeps their lanes, to values of any size.

        It gets all in the type of the first. That is the result's type too, unless it `gives` one.
        """
        dtype, lanes = args[0].dtype, args[0].lanes
        scalar, width = type_name(dtype), self.target.lanes(dtype)
        register, whole = vector_of(scalar, width), vector_of(scalar, max(lanes, 2))
        names = [self.name(x) if x.lanes == lanes else self._bitcast(args[0], x) for x in args]
        names = [x if lanes > 1 else self.repeated(scalar, x, 2) for x in names]

        def picked(a: str, b: str, order: Any) -> str:
            return self.let(f"shufflevector {a}, {b}, {numbers('i32', list(order))}")

        result, kind = "poison", type_name(gives or dtype, lanes)
        for first in range(0, lanes, width):
            own = [(first + i) % lanes for i in range(width)]
            parts = (picked(f"{whole} {x}", f"{whole} poison", own) for x in names)
            done = call(*(f"{register} {part}" for part in parts))
            if lanes == 1:
                return self.let(f"extractelement {done}, i32 0")
            wide = picked(done, done, (i % width for i in range(lanes)))
            order = (i + lanes * (i >= first) for i in range(lanes))
            result = picked(f"{kind} {result}", f"{kind} {wide}", order)
        return result

    # Lanes

    def _iota(self, v: Value) -> str:
        return (
            numbers(type_name(v.dtype), range(v.lanes)).partition("> ")[2] if v.lanes > 1 else "0"
        )

    def _splat(self, v: Value, x: Value) -> str:
        return self.repeated(self.type(x), self.name(x), v.lanes)

    def repeated(self, scalar: str, name: str, lanes: int) -> str:
        vector = vector_of(scalar, lanes)
        first = self.let(f"insertelement {vector} poison, {scalar} {name}, i32 0")
        order = f"<{lanes} x i32> zeroinitializer"
        return self.let(f"shufflevector {vector} {first}, {vector} poison, {order}")

    def _vector(self, v: Value, *parts: Value) -> str:
        name = "poison"
        for lane, part in enumerate(parts):
            name = self.let(f"insertelement {self.type(v)} {name}, {self.typed(part)}, i32 {lane}")
        return name

    def _shuffle(self, v: Value, a: Value, b: Value) -> str:
        if v.lanes == 1:
            second, lane = divmod(v.detail[0], a.lanes)
            return self.let(f"extractelement {self.typed(b if second else a)}, i32 {lane}")
        order = numbers("i32", v.detail)
        return self.let(f"shufflevector {self.typed(a)}, {self.typed(b)}, {order}")

    def _first_true(self, v: Value, mask: Value) -> str:
        bits = f"i{mask.lanes}"
        first = self.intrinsic(f"cttz.{bits}", bits, self.cast(self.typed(mask), bits), "i1 false")
        return first if bits == "i64" else self.let(f"zext {bits} {first} to i64")

    # Memory

    def _allocate(self, v: Value) -> str:
        dtype, length = v.detail
        return self.let(f"alloca [{length * dtype.itemsize} x i8], align 64", self.allocas)

    def _reserve(self, v: Value, size: Value) -> str:
        return self.let(f"alloca i8, {self.typed(size)}, align 64")

    def _variable(self, v: Value) -> str:
        return self.let(f"alloca {type_name(*v.detail)}", self.allocas)

    def _get(self, v: Value, slot: Value) -> str:
        return self.let(f"load {self.type(v)}, {self.typed(slot)}")

    def _set(self, v: Value, slot: Value, x: Value) -> None:
        self.lines.append(f"store {self.typed(x)}, {self.typed(slot)}")

    def _offset(self, v: Value, address: Value, distance: Value) -> str:
        return self.let(f"getelementptr i8, {self.typed(address)}, {self.typed(distance)}")

    def _address(self, v: Value, address: Value) -> str:
        return self.let(f"ptrtoint {self.typed(address)} to i64")

    def _load(self, v: Value, address: Value) -> str:
        return self.let(f"load {self.type(v)}, {self.typed(address)}, align 1")

    def _store(self, v: Value, address: Value, x: Value) -> None:
        self.lines.append(f"store {self.typed(x)}, {self.typed(address)}, align 1")

    def _stream(self, v: Value, address: Value, x: Value) -> None:
        alignment = f"align {min(self.target.vector_bytes, x.lanes * x.dtype.itemsize)}"
        self.lines.append(
            f"store {self.typed(x)}, {self.typed(address)}, {alignment}, !nontemporal !0"
        )

    def mask(self, x: Value, limit: Value) -> str:
        """The lanes under `limit`, compared in the elements' own width as the hardware wants."""
        scalar = f"i{min(x.dtype.bits, 32)}"
        narrow = self.let(f"trunc {self.typed(limit)} to {scalar}")
        bound = self.repeated(scalar, narrow, x.lanes)
        mask = self.let(f"icmp ult {numbers(scalar, range(x.lanes))}, {bound}")
        return f"<{x.lanes} x i1> {mask}"

    # These two keep the alignment argument of LLVM 20, which later versions upgrade.
    def _masked_load(self, v: Value, address: Value, limit: Value) -> str:
        args = self.typed(address), "i32 1", self.mask(v, limit), f"{self.type(v)} zeroinitializer"
        return self.intrinsic(f"masked.load.{suffix(v)}.p0", self.type(v), *args)

    def _masked_store(self, v: Value, address: Value, x: Value, limit: Value) -> None:
        args = self.typed(x), self.typed(address), "i32 1", self.mask(x, limit)
        self.intrinsic(f"masked.store.{suffix(x)}.p0", "void", *args)

    def _prefetch(self, v: Value, address: Value) -> None:
        read, second_level, data = "i32 0", "i32 2", "i32 1"
        self.intrinsic("prefetch.p0", "void", self.typed(address), read, second_level, data)

    def _drain(self, v: Value) -> None:
        pass  # Most processors order streamed stores like any others.

    def _barrier(self, v: Value) -> None:
        pass  # A group on a CPU has one item.

    # Control

    def block(self, label: str, entered_by: str | None = None) -> None:
        self.lines += [entered_by or f"br label %{label}", f"{label}:"]

    def _loop(self, v: Value, start: Value, stop: Value, step: Value) -> str:
        n, counter = v.number, self.let("alloca i64", self.allocas)
        self.lines.append(f"store {self.typed(start)}, ptr {counter}")
        self.block(f"top{n}")
        index = self.let(f"load i64, ptr {counter}")
        more = self.let(f"icmp slt i64 {index}, {self.name(stop)}")
        self.block(f"body{n}", f"br i1 {more}, label %body{n}, label %end{n}")

        def close() -> None:
            following = self.let(f"add nsw i64 {index}, {self.name(step)}")
            self.lines.append(f"store i64 {following}, ptr {counter}")
            self.block(f"end{n}", f"br label %top{n}")

        self.open.append((v, close))
        return index

    def _forever(self, v: Value) -> None:
        self.block(f"top{v.number}")
        self.open.append((v, lambda: self.block(f"end{v.number}", f"br label %top{v.number}")))

    def _when(self, v: Value, condition: Value) -> None:
        n = v.number
        self.block(f"body{n}", f"br {self.typed(condition)}, label %body{n}, label %end{n}")
        self.open.append((v, lambda: self.block(f"end{n}")))

    def _end(self, v: Value) -> None:
        self.open.pop()[1]()

    def _leave(self, v: Value) -> None:
        innermost = next(opener for opener, _ in reversed(self.open) if opener.op != "when")
        self.block(f"unreached{v.number}", f"br label %end{innermost.number}")

    def _return(self, v: Value, result: Value) -> None:
        self.block(f"unreached{v.number}", f"ret {self.typed(result)}")

    # The process

    def _symbol(self, v: Value) -> str:
        if v.detail not in self.module.declarations:
            self.module.declarations[v.detail] = f"@{v.detail} = external global i8"
            self.module.symbols.append(v.detail)
        return f"@{v.detail}"

    def _call(self, v: Value, callee: Value, *args: Value) -> str:
        return self.invoke(self.type(v), self.name(callee), *map(self.typed, args))

    def _atomic_load(self, v: Value, address: Value) -> str:
        return self.let(f"load atomic {self.type(v)}, {self.typed(address)} seq_cst, align 8")

    def _atomic_store(self, v: Value, address: Value, x: Value) -> None:
        self.lines.append(f"store atomic {self.typed(x)}, {self.typed(address)} monotonic, align 8")

    def _atomic_replace(self, v: Value, address: Value, old: Value, new: Value) -> str:
        operands = ", ".join(map(self.typed, (address, old, new)))
        pair = self.let(f"cmpxchg {operands} seq_cst seq_cst")
        return self.let(f"extractvalue {{{self.type(old)}, i1}} {pair}, 1")

    def _atomic(self, v: Value, address: Value, x: Value) -> str:
        return self.let(f"atomicrmw {v.detail} {self.typed(address)}, {self.typed(x)} seq_cst")

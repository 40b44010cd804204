"""The instructions of x86-64 that LLVM would not find by itself."""

from typing import Any

from lanewise.backends.cpu.amx import AmxBody
from lanewise.backends.cpu.lowering import numbers, suffix, type_name, vector_of
from lanewise.core.dtypes import f32
from lanewise.lang import Value

_MANTISSA_MODE = "i32 15"  # From 3 / 4 to 3 / 2, with no sign, and NaN for a negative number.
_PACKINGS = ("packssdw", "<32 x i16>"), ("packuswb", "<64 x i8>")
# By vector width in bits.
_HIGH_PRODUCT = {
    128: "x86.sse2.pmulh{}.w",
    256: "x86.avx2.pmulh{}.w",
    512: "x86.avx512.pmulh{}.w.512",
}
_PAIR_DOT = {128: "x86.sse2.pmadd.wd", 256: "x86.avx2.pmadd.wd", 512: "x86.avx512.pmaddw.d.512"}


class X86Body(AmxBody):
    def _convert(self, v: Value, x: Value) -> str:
        if x.op == "pack_bytes" and v.dtype is f32 and (wide := x.args[0]).dtype.bits == 32:
            clamped = self.typed(wide)  # Bytes that are widened again need never be packed.
            for name, bound in ("smax", 0), ("smin", 255):
                limit = f"{self.type(wide)} {self.repeated('i32', str(bound), x.lanes)}"
                call = self.intrinsic(f"{name}.{suffix(wide)}", self.type(wide), clamped, limit)
                clamped = f"{self.type(wide)} {call}"
            return self.let(f"sitofp {clamped} to {self.type(v)}")
        return super()._convert(v, x)

    def _ldexp(self, v: Value, x: Value, n: Value) -> str:
        return self.by_registers(lambda a, b: self.on_fields("scalef", v, a, b), x, n)

    def _mantissa(self, v: Value, x: Value) -> str:
        return self.by_registers(lambda a: self.on_fields("getmant", v, a, _MANTISSA_MODE), x)

    def _exponent(self, v: Value, x: Value) -> str:
        def exponent(a: str) -> str:
            mantissa = self.on_fields("getmant", v, a, _MANTISSA_MODE)
            whole, part = (self.on_fields("getexp", v, b) for b in (a, mantissa))
            kind, _, name = part.rpartition(" ")
            return f"{kind} {self.let(f'fsub {whole}, {name}')}"

        return self.by_registers(exponent, x)

    def on_fields(self, operation: str, v: Value, *args: str) -> str:
        """One of AVX-512's instructions on the fields of floats, with the type of its result."""
        lanes = self.target.lanes(v.dtype)
        name = f"x86.avx512.mask.{operation}.{'ps' if v.dtype is f32 else 'pd'}.512"
        kind, every_lane, usual_rounding = type_name(v.dtype, lanes), f"i{lanes} -1", "i32 4"
        return f"{kind} {self.intrinsic(name, kind, *args, args[0], every_lane, usual_rounding)}"

    def _nearest_int32(self, v: Value, x: Value) -> str:
        return self.intrinsic(f"lrint.{suffix(v)}.{suffix(x)}", self.type(v), self.typed(x))

    def _pack_bytes(self, v: Value, x: Value) -> str:
        """Saturate two or four registers. Each packing interleaves its two by 128 bits."""

        def picked(source: str, order: Any) -> str:
            return self.let(f"shufflevector {source}, {source}, {numbers('i32', order)}")

        size = self.target.lanes(x.dtype)
        places = [list(range(i, i + size)) for i in range(0, x.lanes, size)]
        parts = [f"{type_name(x.dtype, size)} {picked(self.typed(x), own)}" for own in places]
        for name, kind in _PACKINGS if x.dtype.bits == 32 else _PACKINGS[1:]:
            pairs = [(i, min(i + 1, len(parts) - 1)) for i in range(0, len(parts), 2)]
            calls = (
                self.intrinsic(f"x86.avx512.{name}.512", kind, parts[a], parts[b]) for a, b in pairs
            )
            parts, n = [f"{kind} {call}" for call in calls], len(places[0]) // 4
            places = [
                [lane for at in range(0, 4 * n, n) for i in pair for lane in places[i][at : at + n]]
                for pair in pairs
            ]
        # LLVM merges this shuffle with any that follows.
        return picked(parts[0], [places[0].index(lane) for lane in range(x.lanes)])

    def _multiply_high(self, v: Value, a: Value, b: Value) -> str:
        # Left to find this itself, LLVM goes through 32 bits when a factor is the same in a loop.
        name = _HIGH_PRODUCT[8 * self.target.vector_bytes].format("" if v.dtype.is_signed else "u")
        kind = type_name(v.dtype, self.target.lanes(v.dtype))
        return self.by_registers(lambda *x: f"{kind} {self.intrinsic(name, kind, *x)}", a, b)

    def _dot_i16_i16x2(self, v: Value, total: Value, a: Value, b: Value) -> str:
        name = _PAIR_DOT[32 * v.lanes]
        pairs = self.intrinsic(name, self.type(v), self.typed(a), self.typed(b))
        return self.let(f"add {self.typed(total)}, {pairs}")

    def _dot_u8_i8x4(self, v: Value, *args: Value) -> str:
        name = f"x86.avx512.vpdpbusd.{32 * v.lanes}"
        return self.intrinsic(name, self.type(v), *map(self.typed, args))

    def _dot_bf16x2(self, v: Value, total: Value, *sides: Value) -> str:
        kind = vector_of("bfloat", 2 * v.lanes)
        a, b = (self.cast(self.typed(x), kind) for x in sides)
        name = f"x86.avx512bf16.dpbf16ps.{32 * v.lanes}"
        return self.intrinsic(name, self.type(v), self.typed(total), a, b)

    def _permute(self, v: Value, x: Value, order: Value) -> str:
        floats = vector_of("float", v.lanes)
        name = "x86.avx2.permps" if v.lanes == 8 else "x86.avx512.permvar.sf.512"
        picked = self.intrinsic(name, floats, self.cast(self.typed(x), floats), self.typed(order))
        return self.let(f"bitcast {floats} {picked} to {self.type(v)}")

    def _permute_bytes(self, v: Value, *args: Value) -> str:
        kind = vector_of("i8", 4 * v.lanes)
        parts = (self.cast(self.typed(x), kind) for x in args)
        picked = self.intrinsic("x86.avx512.permvar.qi.512", kind, *parts)
        lowest = numbers("i1", [1, 0, 0, 0] * v.lanes)
        kept = self.let(f"select {lowest}, {kind} {picked}, {kind} zeroinitializer")
        return self.let(f"bitcast {kind} {kept} to {self.type(v)}")

    def _pick_bytes(self, v: Value, *args: Value) -> str:
        kind = vector_of("i8", 4 * v.lanes)
        low, high, order = (self.cast(self.typed(x), kind) for x in args)
        picked = self.intrinsic("x86.avx512.vpermi2var.qi.512", kind, low, order, high)
        return self.let(f"bitcast {kind} {picked} to {self.type(v)}")

    def _drain(self, v: Value) -> None:
        self.intrinsic("x86.sse.sfence", "void")

    def _pause(self, v: Value) -> None:
        self.intrinsic("x86.sse2.pause", "void")

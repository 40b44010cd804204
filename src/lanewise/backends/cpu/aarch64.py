"""The instructions of AArch64 that LLVM would not find by itself."""

from lanewise.backends.cpu.lowering import Body, numbers, suffix, type_name, vector_of
from lanewise.core.dtypes import DType
from lanewise.lang import Value

_BYTES, _WORDS = "<16 x i8>", "<4 x i32>"
# How instructions are named for the signs of their two factors.
_SIGNS = {(True, True): "s", (False, False): "u", (False, True): "us"}


class AArch64Body(Body):
    def neon(self, name: str, result: str, *args: str) -> str:
        """Call an intrinsic. Like the arguments, the result comes with its type."""
        return f"{result} {self.intrinsic(f'aarch64.neon.{name}', result, *args)}"

    def each_register(self, name: str, result: DType, *args: Value) -> str:
        """Call an intrinsic that keeps the number of lanes, on values of any width."""
        kind = type_name(result, self.target.lanes(args[0].dtype))
        return self.by_registers(lambda *x: self.neon(name, kind, *x), *args, gives=result)

    # Floats

    def _select(self, v: Value, *args: Value) -> str:
        if v.detail in ("maximum", "minimum"):
            operands = map(self.typed, args[1:])
            return self.intrinsic(f"{v.detail}.{suffix(v)}", self.type(v), *operands)
        if v.detail == "keep NaN":  # Those two do.
            return self.name(args[2])
        return super()._select(v, *args)

    def _nearest_int32(self, v: Value, x: Value) -> str:
        return self.each_register("fcvtns.v4i32.v4f32", v.dtype, x)

    def _half_multiply_add(self, v: Value, *args: Value) -> str:
        halves = vector_of("half", v.lanes)
        name = f"fma.{suffix(v).replace('i', 'f')}"
        total = self.intrinsic(name, halves, *(self.cast(self.typed(x), halves) for x in args))
        return self.let(f"bitcast {halves} {total} to {self.type(v)}")

    # Integers

    def _narrow(self, v: Value, x: Value) -> str:
        name = "sqxtn" if v.dtype.is_signed else "sqxtun"
        lanes = self.target.lanes(x.dtype)
        return self.each_register(f"{name}.v{lanes}i{v.dtype.bits}", v.dtype, x)

    def _multiply_fraction(self, v: Value, x: Value, fraction: Value) -> str:
        return self.each_register("sqrdmulh.v4i32", v.dtype, x, fraction)

    def _shift_nearest(self, v: Value, x: Value, count: Value) -> str:
        """The instruction takes halves up, so a negative number that is shifted loses 1 first."""

        def shifted(x: str, count: str) -> str:
            leftward = self.let(f"sub {_WORDS} zeroinitializer, {count.rpartition(' ')[2]}")
            both = self.let(f"and {x}, {leftward}")
            loss = self.let(f"ashr {_WORDS} {both}, {self.repeated('i32', '31', 4)}")
            lowered = self.intrinsic("sadd.sat.v4i32", _WORDS, x, f"{_WORDS} {loss}")
            return self.neon("srshl.v4i32", _WORDS, f"{_WORDS} {lowered}", f"{_WORDS} {leftward}")

        return self.by_registers(shifted, x, count)

    def _add_neighbours(self, v: Value, total: Value, x: Value) -> str:
        def summed(_: str, part: str) -> str:
            part = self.cast(part, type_name(x.dtype, self.target.lanes(x.dtype)))
            for bits in (8, 16) if x.dtype.bits == 8 else (16,):
                pairs = f"v{64 // bits}i{2 * bits}.v{128 // bits}i{bits}"
                name = f"{'s' if x.dtype.is_signed else 'u'}addlp.{pairs}"
                part = self.neon(name, vector_of(f"i{2 * bits}", 64 // bits), part)
            return part

        return self.let(f"add {self.typed(total)}, {self.by_registers(summed, total, x)}")

    def _dot_i16_i16x2(self, v: Value, total: Value, a: Value, b: Value) -> str:
        def pairs(_: str, *factors: str) -> str:
            shorts, products = [self.cast(x, "<8 x i16>") for x in factors], []
            for half in numbers("i32", range(4)), numbers("i32", range(4, 8)):
                own = (f"<4 x i16> {self.let(f'shufflevector {x}, {x}, {half}')}" for x in shorts)
                products.append(self.neon("smull.v4i32", _WORDS, *own))
            return self.neon("addp.v4i32", _WORDS, *products)

        return self.let(f"add {self.typed(total)}, {self.by_registers(pairs, total, a, b)}")

    def on_bytes(self, operation: str, total: Value, a: Value, b: Value) -> str:
        name = f"{_SIGNS[a.dtype.is_signed, b.dtype.is_signed]}{operation}.v4i32.v16i8"

        def added(total: str, *factors: str) -> str:
            return self.neon(name, _WORDS, total, *(self.cast(x, _BYTES) for x in factors))

        return self.by_registers(added, total, a, b)

    def _dot_u8_i8x4(self, v: Value, *args: Value) -> str:
        return self.on_bytes("dot", *args)

    def _dot_i8_i8x4(self, v: Value, total: Value, a: Value, b: Value) -> str:
        # A contraction repeats a lane in `a`, and only the last operand can name one.
        return self.on_bytes("dot", total, b, a)

    def _dot_i8_i8_2x2(self, v: Value, *args: Value) -> str:
        return self.on_bytes("mmla", *args)

    _dot_u8_u8x4 = _dot_i8_i8x4
    _dot_u8_u8_2x2 = _dot_u8_i8_2x2 = _dot_i8_i8_2x2

    # Tables

    def _permute(self, v: Value, x: Value, order: Value) -> str:
        return self.looked_up(v, [x], order, ("and", 3), ("mul", 0x04040404), ("or", 0x03020100))

    def _permute_bytes(self, v: Value, x: Value, order: Value) -> str:
        return self.looked_up(v, [x], order, ("and", 15), ("or", ~0xFF))  # Beyond the table is 0.

    def _pick_bytes(self, v: Value, low: Value, high: Value, order: Value) -> str:
        return self.looked_up(v, [low, high], order, ("and", 0x1F1F1F1F))

    def looked_up(self, v: Value, table: list[Value], order: Value, *steps: tuple[str, int]) -> str:
        """The bytes of `table` that `order` names, once `steps` are applied to its lanes."""
        places = self.typed(order)
        for operation, number in steps:
            operand = self.repeated("i32", str(number), 4)
            places = f"{_WORDS} {self.let(f'{operation} {places}, {operand}')}"
        args = (self.cast(x, _BYTES) for x in (*map(self.typed, table), places))
        picked = self.neon(f"tbl{len(table)}.v16i8", _BYTES, *args)
        return self.let(f"bitcast {picked} to {self.type(v)}")

    def _pause(self, v: Value) -> None:
        self.intrinsic("aarch64.isb", "void", "i32 15")  # Arm's cores do not wait for `yield`.

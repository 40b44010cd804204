"""What NVIDIA's GPUs can do beyond OpenCL C, as inline PTX."""

from collections.abc import Sequence
from typing import Any

from lanewise.backends.opencl.render import Source
from lanewise.core.dtypes import DType, bf16, f16, i8, i32, u8
from lanewise.lang import Value

_PARTS = {f16: "f16", bf16: "bf16", u8: "u8", i8: "s8"}
# By the first compute capability that has them.
_INSTRUCTIONS = {
    (6, 1): "exchange fence_device word_dot dot_u8_i8x4 dot_i8_i8x4 dot_u8_u8x4",
    (8, 0): "copy_to_local subgroup_product extreme_or_nan pair_to_half",
}


def instructions(device: Any) -> frozenset[str]:
    if "cl_nv_device_attribute_query" not in device.extensions.split():
        return frozenset()
    own = device.compute_capability_major_nv, device.compute_capability_minor_nv
    return frozenset(x for n, names in _INSTRUCTIONS.items() if own >= n for x in names.split())


def _operands(dtype: DType, names: Sequence[str], access: str = "") -> str:
    return ", ".join(f'"{access}{"f" if dtype.is_float else "r"}"({name})' for name in names)


class NvidiaSource(Source):
    # The driver keeps four bytes before the arrays. Copies that straddle lines take twice as long.
    local_alignment = 128

    def _copy_to_local(self, v: Value, *args: Sequence[str]) -> None:
        (to, source, is_real), size = (x[0] for x in args), v.detail
        level = "cg" if size == 16 else "ca"  # Only the widest can pass the first-level cache by.
        operands = f'"r"((uint)(ulong){to}), "l"({source}), "r"({is_real} ? {size} : 0)'
        self._asm(f"cp.async.{level}.shared.global [%0], [%1], {size}, %2;", "", operands)

    def _end_copies(self, v: Value) -> None:
        self._asm("cp.async.commit_group;")

    def _await_copies(self, v: Value) -> None:
        self._asm(f"cp.async.wait_group {v.detail};")

    def _fence_device(self, v: Value) -> None:
        self._asm("membar.gl;")

    def _asm(self, text: str, outputs: str = "", inputs: str = "", reads: bool = False) -> None:
        """One that `reads`, or has no result, works on memory and must keep its place."""
        memory = "" if outputs and not reads else ' : "memory"'
        self.lines.append(f'asm volatile("{text}" : {outputs} : {inputs}{memory});')

    def _exchange(self, v: Value, x: Sequence[str]) -> list[str]:
        results = []
        for lane, name in enumerate(x):
            words = self.words_of(v.dtype, [name])
            moved = [f"w{v.number}_{lane}_{i}" for i in range(len(words))]
            for new, word in zip(moved, words):
                self.lines.append(f"uint {new};")
                text = f"shfl.sync.bfly.b32 %0, %1, {v.detail}, 31, -1;"
                self._asm(text, _operands(i32, [new], "="), _operands(i32, [word]))
            results += self.from_words(v.dtype, moved, 1)
        return self.let(v, results)

    def _word_dot(self, v: Value, total: Sequence[str], *sides: Sequence[str]) -> list[str]:
        kinds = ".".join("s32" if part.is_signed else "u32" for part in v.detail)
        names = self.let(v, total)
        for name, *words in zip(names, *sides):
            text = f"dp4a.{kinds} %0, %1, %2, %0;"
            self._asm(text, _operands(i32, [name], "+"), _operands(i32, words))
        return names

    def _load_turned(self, v: Value, address: Sequence[str]) -> list[str]:
        names = self.let(v, ["0"] * v.lanes)
        text = "ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
        self._asm(text, _operands(i32, names, "="), f'"r"((uint)(ulong){address[0]})', reads=True)
        return names

    def _subgroup_product(
        self, v: Value, sums: Sequence[str], left: Sequence[str], right: Sequence[str]
    ) -> list[str]:
        names, total = self.let(v, sums), "f32" if v.dtype.is_float else "s32"
        types = ".".join([total, *(_PARTS[part] for part in v.detail), total])
        shape = f"m16n8k{32 // v.detail[0].itemsize}"
        text = f"mma.sync.aligned.{shape}.row.col.{types} "
        text += "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        self._asm(text, _operands(v.dtype, names, "+"), _operands(i32, [*left, *right]))
        return names

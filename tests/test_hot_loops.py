"""The innermost loops of real operators have each target's instructions, and keep to registers.

With `-s`, this prints the estimates of docs/performance.md.
"""

import pytest
from support.hot_loops import count, hot_loop, share_of_peak, spills


def _products(kind, instruction, least):
    return dict.fromkeys([f"{kind} product", f"{kind} convolution"], (instruction, least))


def _by_lane(name, sums, lane):
    return rf"{name} v\d+\.{sums}, \S+ v\d+\.{lane}\[\d\]"


def _x86(register, sums, multiply, dot, blur):
    return {
        **_products("f32", rf"{multiply} .*%{register}\d+", sums),
        **_products("int8", rf"{dot} .*%{register}\d+", sums),
        "f32 depthwise": (rf"{multiply} .*%{register}\d+", 9),
        "transpose": (rf"v?p?unpck\w+ .*%{register}\d+", 8),
        "blur": (rf"v?paddw .*%{register}\d+", blur),
    }


_FMA, _FMLA = r"vfmadd\d+ps", _by_lane("fmla", "4s", "s")
_NEON = {
    **_products("f32", _FMLA, 96),
    **_products("int8", _by_lane("smlal", "4s", "h"), 80),
    "Winograd": (_FMLA, 64),
    "f32 depthwise": ("fmla", 18),
    "int8 depthwise": ("sm[lu][al]l2?", 18),
    "transpose": ("zip[12]", 32),
    "blur": ("uadd[lw]2?", 4),
}
_DOTPROD = _NEON | {
    **_products("int8", _by_lane("sdot", "4s", "4b"), 96),
    "uint8 product": (_by_lane("udot", "4s", "4b"), 96),
    "f16 product": (_by_lane("fmla", "8h", "h"), 80),
    "int8 depthwise": ("sdot", 6),
}
_I8MM = _DOTPROD | {
    **_products("int8", "usmmla", 32),
    "uint8 product": ("ummla", 32),
    "int8 depthwise": ("usdot", 6),
}
# For each target and operation: a pattern for the instruction that does the work, and how many of
# them one turn of the loop has at least.
LOOPS = {
    "x86_64-baseline": _x86("xmm", 12, "mulps", "pmaddwd", 8),
    "x86_64-avx2": _x86("ymm", 12, _FMA, "vpmaddwd", 8),
    "x86_64-avx-vnni": _x86("ymm", 12, _FMA, "vpdpbusd", 8),
    "x86_64-avx512": _x86("zmm", 24, _FMA, "vpmaddwd", 6),
    "x86_64-avx512-vnni": _x86("zmm", 24, _FMA, "vpdpbusd", 6),
    "x86_64-avx512-bf16": _x86("zmm", 24, _FMA, "vpdpbusd", 6)
    | {"bf16 product": ("vdpbf16ps", 24)},
    "x86_64-amx": {k: x for k, x in _x86("zmm", 24, _FMA, "", 6).items() if "int8" not in k},
    "aarch64-neon": _NEON,
    "aarch64-dotprod": _DOTPROD,
    "aarch64-i8mm": _I8MM,
}


@pytest.mark.parametrize("target, operation", [(t, name) for t in LOOPS for name in LOOPS[t]])
def test_a_hot_loop_has_its_instruction_and_no_spills(target, operation):
    instruction, least = LOOPS[target][operation]
    loop = hot_loop(target, operation, instruction)
    assert count(loop, instruction) >= least, "\n".join(loop)
    assert spills(loop) == []


@pytest.mark.parametrize(
    "operation, instruction",
    [("int8 product", "tdpbusd"), ("int8 convolution", "tdpbusd"), ("bf16 product", "tdpbf16ps")],
)
def test_amx_loads_one_matrix_for_each_product_and_spills_only_addresses(operation, instruction):
    """The loop shares 16 general registers with the epilogue that runs beside it."""
    loop = hot_loop("x86_64-amx", operation, instruction)
    assert (count(loop, instruction), count(loop, "tileloadd")) == (4, 4)
    assert [line for line in spills(loop) if "mm" in line] == []


@pytest.mark.parametrize(
    "operation, instructions",
    [
        ("gray", ["ld3"]),
        ("planes to pixels", ["st4"]),
        ("max pooling", ["fmax"]),
        ("sum of bytes", ["uadalp"]),
        ("look-up", ["tbl"]),
        ("int8 depthwise", ["sqrdmulh", "srshl", "sqxtn", "sqxtun"]),
        ("ONNX's int8 depthwise", ["fcvtns", "sqxtn", "sqxtun"]),
    ],
)
def test_neons_own_instructions_are_used(operation, instructions):
    loop = hot_loop("aarch64-neon", operation, instructions[0])
    assert [name for name in instructions if not count(loop, name)] == []
    assert spills(loop) == []


@pytest.mark.parametrize("core", ["neoverse-n1", "neoverse-v2"])
@pytest.mark.parametrize(
    "target, operation",
    [
        *(("aarch64-neon", name) for name in _NEON if "product" in name or "convolution" in name),
        ("aarch64-neon", "Winograd"),
        *(("aarch64-dotprod", f"{kind} product") for kind in ("f16", "int8", "uint8")),
        ("aarch64-dotprod", "int8 convolution"),
    ],
)
def test_products_are_estimated_near_their_peak(target, operation, core):
    assert _estimate(target, operation, core) >= 0.9


@pytest.mark.parametrize("core", ["neoverse-n2", "neoverse-v2"])
@pytest.mark.parametrize("operation", ["int8 product", "int8 convolution"])
def test_i8mm_loses_no_more_than_the_pairing_of_rows(operation, core):
    """One `zip` goes with eight products, each of which does the work of two `sdot`."""
    assert _estimate("aarch64-i8mm", operation, core) >= 0.98 * 8 / 9


def _estimate(target, operation, core):
    instruction, _ = LOOPS[target][operation]
    share = share_of_peak(hot_loop(target, operation, instruction), instruction, core)
    print(f"\n{target}, {operation}, {core}: {share:.1%}")
    return share

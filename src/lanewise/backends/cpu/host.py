"""What this processor is, and which of its instructions this process may use."""

import ctypes
import platform
import sys
from contextlib import suppress
from pathlib import Path

import llvmlite.binding as llvm

# Linux's arch_prctl, its request for a part of the processor's state, and AMX's part.
TILE_REQUEST = 158, 0x1023, 18

# For each of LLVM's features: the entry of Linux's auxiliary vector, the bits that must all be set
# in it (<asm/hwcap.h>), and the name that macOS has for it.
_HWCAP, _HWCAP2 = 16, 26
_AARCH64 = {
    "lse": (_HWCAP, 1 << 8, "FEAT_LSE"),
    "fullfp16": (_HWCAP, 1 << 9 | 1 << 10, "FEAT_FP16"),
    "dotprod": (_HWCAP, 1 << 20, "FEAT_DotProd"),
    "i8mm": (_HWCAP2, 1 << 13, "FEAT_I8MM"),
}


def architecture() -> str:
    return str(llvm.get_process_triple().partition("-")[0].replace("arm64", "aarch64"))


def name() -> str:
    """As its maker has it."""
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def model() -> str:
    """LLVM's name for the design of its cores. A virtual machine's own name often hides that."""
    return str(llvm.get_host_cpu_name())


def features() -> set[str]:
    """By LLVM's names."""
    if architecture() == "x86_64":
        return _x86_features()
    return {name for name, row in _AARCH64.items() if _system_reports(*row)}


def _x86_features() -> set[str]:
    # LLVM leaves out the extensions whose registers the system does not save.
    found = {name for name, is_there in llvm.get_host_cpu_features().items() if is_there}
    if "amx-tile" in found and not _may_use_tiles():
        found.remove("amx-tile")
    return found


def _may_use_tiles() -> bool:
    """Linux ends a process that uses AMX unasked. It refuses where signal stacks are too small."""
    request = map(ctypes.c_long, TILE_REQUEST)
    return sys.platform == "linux" and not ctypes.CDLL(None).syscall(*request)


def _system_reports(entry: int, bits: int, apple_name: str) -> bool:
    """Only the system knows what every core has, where a processor has several kinds."""
    if sys.platform == "darwin":
        return _sysctl(f"hw.optional.arm.{apple_name}") != 0
    return sys.platform == "linux" and _auxiliary(entry) & bits == bits


def _auxiliary(entry: int) -> int:
    read = ctypes.CDLL(None).getauxval
    read.restype = ctypes.c_ulong
    return int(read(ctypes.c_ulong(entry)))


def _sysctl(name: str) -> int:
    """An integer, or 0 if this version of macOS does not know the name."""
    value, size = ctypes.c_int(), ctypes.c_size_t(ctypes.sizeof(ctypes.c_int))
    failed = ctypes.CDLL(None).sysctlbyname(
        name.encode(), ctypes.pointer(value), ctypes.pointer(size), None, ctypes.c_size_t(0)
    )
    return 0 if failed else value.value

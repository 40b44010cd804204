"""What the work runs on, and who else is using it."""

import os
from contextlib import suppress
from pathlib import Path

from lanewise.backends.cpu import host


def device_name(device: str) -> str:
    if device == "cpu":
        return host.name()
    from lanewise.backends.opencl.backend import chosen_device

    return str(chosen_device().name).strip()


def saturates_bytes() -> bool:
    """Whether the quickest product of bytes saturates here, as it does on x86 without VNNI."""
    from llvmlite.binding import get_host_cpu_features

    has = get_host_cpu_features().get
    return bool(has("sse2") and not (has("avx512vnni") or has("avxvnni")))


def others_seconds() -> float:
    """The processor time that other processes have had since some start, or 0 if unknown."""
    with suppress(OSError):
        user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
        return (user + nice + system) / os.sysconf("SC_CLK_TCK") - sum(os.times()[:4])
    return 0

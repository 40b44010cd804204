"""Names what the work runs on."""

import platform
from contextlib import suppress
from pathlib import Path


def processor() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def device_name(device: str) -> str:
    if device == "cpu":
        return processor()
    from lanewise.backends.opencl.backend import chosen_device

    return str(chosen_device().name).strip()

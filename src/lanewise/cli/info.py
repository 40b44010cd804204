"""Print the version, the processor, the threads, the cache folder and the OpenCL devices."""

import argparse
from collections.abc import Iterator

import lanewise as lw
from lanewise.backends import backend_for
from lanewise.cli.terminal import printable


def declare(parser: argparse.ArgumentParser) -> None:
    pass


def run(arguments: argparse.Namespace) -> int:
    for name, value in _facts():
        print(f"{name:16} {printable(str(value))}")
    return 0


def _facts() -> Iterator[tuple[str, object]]:
    from importlib import metadata

    from lanewise.backends import cache
    from lanewise.backends.cpu.targets import host_target
    from lanewise.bench.machine import processor

    try:
        yield "Lanewise", metadata.version("lanewise")
    except metadata.PackageNotFoundError:
        yield "Lanewise", "not installed, so of unknown version"
    yield "Processor", processor()
    yield "Instruction set", host_target().name
    yield "Threads", lw.get_num_threads()
    yield "Cache", cache.directory()
    for line in _opencl():
        yield "OpenCL", line


def _opencl() -> Iterator[str]:
    try:
        used = getattr(backend_for("opencl"), "device", None)
    except lw.Error as error:
        used = None
        yield f"none in use: {error}"
    try:
        from lanewise.backends.opencl.backend import devices
    except ImportError:
        return
    for device in devices():
        name = f"{device.name.strip()} ({device.platform.name}, driver {device.driver_version})"
        yield f"{name}, in use" if device == used else name

"""Describe a model; or else the version, the processor, the cache and the OpenCL devices."""

import argparse
import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import lanewise as lw
from lanewise.backends import backend_for
from lanewise.cli.terminal import printable


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model",
        nargs="?",
        type=Path,
        metavar="MODEL",
        help="an ONNX or TFLite file; the exit status is 1 if any of it is unsupported",
    )


def run(arguments: argparse.Namespace) -> int:
    facts = list(_model_facts(arguments.model) if arguments.model else _facts())
    for name, value in facts:
        print(f"{name:16} {printable(str(value))}")
    return int(any(name == "Unsupported" for name, _ in facts))


def _model_facts(path: Path) -> Iterator[tuple[str, object]]:
    from lanewise import formats

    network = formats.read(path)
    for side, infos in ("Input", network.inputs), ("Output", network.outputs):
        yield from ((side, f"{name}: {info or 'not described'}") for name, info in infos.items())
    yield "Weights", f"{sum(math.prod(x.shape) for x in network.constants.values()):,} numbers"
    kinds = Counter(step.title.split()[0] for step in network.steps)
    yield from (("Operator", f"{kind} x {count}") for kind, count in kinds.most_common())
    yield from (("Unsupported", what) for what in network.unsupported)
    if not network.unsupported:
        network.check_order()
        yield "Supported", "all of it"


def _facts() -> Iterator[tuple[str, object]]:
    from lanewise.backends import cache
    from lanewise.backends.cpu import host
    from lanewise.backends.cpu.targets import host_target, runnable_targets

    yield "Lanewise", lw.__version__
    yield "Processor", host.name()
    yield "Instruction set", host_target().name
    others = [name for name in runnable_targets() if name != host_target().name]
    yield "Also runs", ", ".join(others) or "no other"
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

"""An OpenCL device as a back end: one in-order queue, its buffers and its programs."""

import math
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyopencl as cl
from numpy.typing import NDArray

from lanewise.backends.cache import cached
from lanewise.backends.interface import Generator, Launch, Timed, show
from lanewise.backends.opencl import nvidia
from lanewise.backends.opencl.commands import Code, CommandList
from lanewise.backends.opencl.memory import Pool
from lanewise.backends.opencl.queue import Queue
from lanewise.backends.opencl.render import INSTRUCTIONS, Source
from lanewise.backends.stacks import on_deep_stack
from lanewise.core.dtypes import DType, as_dtype, f64
from lanewise.core.errors import Error
from lanewise.core.layout import Layout, dense_strides
from lanewise.core.shapes import Shape
from lanewise.core.tensor import Tensor
from lanewise.lang import Function, Target
from lanewise.lang.ir import LOCAL

_LARGEST_GROUP = 256  # What phone GPUs allow.


def devices() -> list[Any]:
    """Every OpenCL device, GPUs first."""
    found = []
    with suppress(cl.Error):  # The loader reports having no driver as an error.
        for platform in cl.get_platforms():
            with suppress(cl.Error):  # As may a driver whose card is missing or broken.
                found += platform.get_devices()
    return sorted(found, key=lambda device: not device.type & cl.device_type.GPU)


def chosen_device() -> Any:
    """The first GPU, else the first other device whose compiler works."""
    problems = ""
    for device in devices():
        try:
            if not device.type & cl.device_type.GPU:  # An old PoCL knows no new processor.
                cl.Program(cl.Context([device]), "__kernel void f() {}").build(cache_dir=False)
            return device
        except cl.Error:
            problems += f" ({device.name} cannot compile for this processor)"
    raise Error(
        f"no OpenCL device works{problems}; install your GPU's OpenCL driver, or PoCL for a CPU "
        "device (Debian's pocl-opencl-icd)"
    )


class OpenCl:
    name = "opencl"
    threads = 1

    def __init__(self) -> None:
        self.device = on_deep_stack(chosen_device)
        largest = min(self.device.max_work_group_size, _LARGEST_GROUP)
        own = nvidia.instructions(self.device)
        self._source = nvidia.NvidiaSource if own else Source
        self.target = Target(
            "opencl",
            INSTRUCTIONS | own,
            group_size=1 << largest.bit_length() - 1,
            local_bytes=self.device.local_mem_size,
            units=self.device.max_compute_units,
        )
        self.identity = f"{self.device.name.strip()} ({self.target.units} units), opencl"
        self.queue = Queue(self.device)
        self.pool = Pool(self.queue)

    def compile(self, generator: Generator) -> Code:
        self._check_fit(kernel := generator.generate())
        device, source = self.device, self._source(kernel).text()
        options = ["-cl-std=CL1.2", "-w"]
        if device.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT:
            options.append("-cl-fp32-correctly-rounded-divide-sqrt")

        def build() -> bytes:
            show(source)
            program = cl.Program(self.queue.context, source).build(options, cache_dir=False)
            return bytes(program.binaries[0])

        def load() -> Any:
            compiler = f"{device.platform.version} {device.name} {device.driver_version} {options}"
            binary = cached(compiler + source, build)
            return cl.Program(self.queue.context, [device], [binary]).build(options)

        with self.queue.using(f"compiling {kernel.name}"), warnings.catch_warnings():
            warnings.simplefilter("ignore", cl.CompilerWarning)  # Some drivers always log.
            program = on_deep_stack(load)
        return Code(program, kernel.name, kernel.group_size)

    def finish_compiling(self) -> None:
        pass  # Nothing is put off.

    def _check_fit(self, kernel: Function) -> None:
        """Drivers would refuse these with a bare status, and some only at the launch."""
        device = self.device
        if not device.double_fp_config and any(value.dtype is f64 for value in kernel.body):
            raise Error(f"{device.name} has no float64; use float32, or the cpu device")
        arrays = [x.detail for x in kernel.body if x.op == "allocate" and x.dtype is LOCAL]
        local_bytes = sum(-(-length * dtype.itemsize // 16) * 16 for dtype, length in arrays)
        for what, needed, most in [
            ("bytes of local memory", local_bytes, self.target.local_bytes),
            ("work-items in a group", kernel.group_size, device.max_work_group_size),
        ]:
            if needed > most:
                raise Error(
                    f"the kernel {kernel.name} needs {needed} {what}, and {device.name} has "
                    f"{most}; use the cpu device for this call"
                )

    def link(self, launches: Sequence[Launch], arena_bytes: int, threaded: bool) -> CommandList:
        return CommandList(self.queue, self.pool, launches, arena_bytes)

    def timed(self, launches: Sequence[Launch], arena_bytes: int) -> Timed:
        return CommandList(self.queue, self.pool, launches, arena_bytes).timed

    def repeated(self, *_: Any) -> None:
        return None  # A kernel cannot launch others.

    def for_constants(self) -> "OpenCl":
        return self

    def empty(self, shape: Shape, dtype: DType) -> Tensor:
        memory = self.pool.source(math.prod(shape) * dtype.itemsize)()
        return Tensor.over(memory, dtype, None, Layout(shape, dense_strides(shape), 0))

    def upload(self, array: NDArray[Any]) -> Tensor:
        tensor = self.empty(array.shape, as_dtype(array.dtype))
        if array.size:
            self.pool.transfers.write(tensor.memory.block.buffer, array)
        return tensor

    def synchronize(self) -> None:
        self.queue.finish()

"""The assembly that operators get on any target, and llvm-mca's estimate of its speed."""

import re
import subprocess
from dataclasses import replace
from functools import cache

import numpy as np

import lanewise as lw
from lanewise.backends.cpu import jit
from lanewise.backends.cpu.module import Module
from lanewise.backends.cpu.targets import TARGETS
from lanewise.exporter.recorder import record
from lanewise.exporter.subject import traced
from support import tool

_SYSTEM = "unknown-linux-gnu"
_MCA = "llvm-mca-19"  # Debian's default, 14, has no model of a Neoverse core.


def _floats(*shape):
    return lw.TensorInfo(shape, "float32")


def _bytes(*shape):
    return lw.TensorInfo(shape, "uint8")


def _of_floats(operator, shape, weights, **options):
    return operator, [lw.TensorInfo(shape, "float32"), np.ones(weights, np.float32)], options


def _of_bytes(operator, shape, weights, dtype="int8", zero_point=0, **options):
    x = lw.TensorInfo(shape, "uint8", lw.Quantization(0.1, 3))
    constant = lw.Tensor(np.ones(weights, dtype), lw.Quantization(0.01, zero_point))
    return operator, [x, constant], {"quantization": lw.Quantization(0.2, 5), **options}


_FLOAT_PRODUCT, _BYTE_PRODUCT = ((lw.matmul, (96, n), (n, 64)) for n in (1536, 5120))
_LAYER = 1, 14, 14, 64
_CONVOLUTION = lw.conv2d, _LAYER, (64, 1, 3, 64)
_DEPTHWISE = lw.depthwise_conv2d, _LAYER, (3, 3, 64)
# Each operation's kernel, by the start of its name; its operator, arguments and options.
OPERATIONS = {
    "f32 product": ("contract", *_of_floats(*_FLOAT_PRODUCT)),
    "f16 product": ("contract", *_of_floats(*_FLOAT_PRODUCT, precision="f16")),
    "bf16 product": ("contract", *_of_floats(*_FLOAT_PRODUCT, precision="bf16")),
    "int8 product": ("contract", *_of_bytes(*_BYTE_PRODUCT)),
    "uint8 product": ("contract", *_of_bytes(*_BYTE_PRODUCT, "uint8", zero_point=9)),
    "f32 convolution": ("contract", *_of_floats(*_CONVOLUTION)),
    "int8 convolution": ("contract", *_of_bytes(*_CONVOLUTION)),
    "Winograd": ("multiply", *_of_floats(lw.conv2d, _LAYER, (64, 3, 3, 64))),
    "f32 depthwise": ("by_sweeps", *_of_floats(*_DEPTHWISE)),
    "int8 depthwise": ("by_sweeps", *_of_bytes(*_DEPTHWISE)),
    "ONNX's int8 depthwise": ("by_sweeps", *_of_bytes(*_DEPTHWISE, rule="float")),
    "transpose": ("transpose", lw.matrix_transpose, [_floats(480, 640)], {}),
    "blur": ("by_rows", lw.gaussian_blur, [_bytes(480, 640)], {"size": 3}),
    "gray": ("by_rows", lw.convert_color, [_bytes(480, 640, 3), "rgb", "gray"], {}),
    "planes to pixels": ("interleave", lw.transpose, [_bytes(4, 480, 640), (1, 2, 0)], {}),
    "max pooling": ("by_sweeps", lw.max_pool2d, [_floats(*_LAYER)], {"size": 3, "stride": 2}),
    "sum of bytes": ("reduce_along", lw.sum, [_bytes(480, 640)], {}),
    "look-up": ("by_permutes", lw.equalize_histogram, [_bytes(480, 640)], {}),
}


@cache
def _blocks(target, operation):
    """The basic blocks of an operation's kernels, as lines with LLVM's comments."""
    name, operator, (info, *args), options = OPERATIONS[operation]
    subject = traced(lw.compile(lambda x: operator(x, *args, **options)), [info])
    module, row = Module(), TARGETS[target]
    for number, kernel in enumerate(record(subject, row, threads=1).kernels):
        if kernel.name.startswith(name):
            module.add_kernel(replace(kernel, name=f"kernel{number}"))
    machine = jit.machine(row, _SYSTEM)
    machine.set_asm_verbosity(True)
    with jit.optimized(module.text(), machine) as optimized:
        assembly = machine.emit_assembly(optimized)
    blocks = re.split(r"^(?:\.LBB|\S+ %bb\.).*", assembly, flags=re.MULTILINE)
    return [[" ".join(x.split()) for x in re.findall(r"^\t[a-z{].*", b, re.M)] for b in blocks]


def count(block, instruction):
    """The lines that start with a match of this pattern."""
    return sum(bool(re.match(rf"(?:{{vex}} )?(?:{instruction})(?!\w)", line)) for line in block)


def hot_loop(target, operation, instruction):
    """The block that has most of an instruction, and the least else."""
    return max(
        _blocks(target, operation), key=lambda block: (count(block, instruction), -len(block))
    )


def spills(block):
    """The lines that move a value between a register and the stack, for want of registers."""
    return [line for line in block if re.search("Spill|Reload", line)]


def share_of_peak(block, instruction, core):
    """How near a loop comes to the speed of its products alone, on a model of a core."""
    lines = [re.sub(r"\s*//.*", "", line) for line in block]
    products = [line for line in lines if count([line], instruction)]
    return _report(products, core)["Block RThroughput"] / _cycles(lines, core)


def _cycles(lines, core):
    report = _report(lines, core)
    return report["Total Cycles"] / report["Iterations"]


def _report(lines, core):
    command = tool(_MCA), "-mtriple=aarch64", f"-mcpu={core}", "-iterations=300"
    done = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True)
    assert done.returncode == 0 and "error" not in done.stderr, done.stderr
    return {name: float(x) for name, x in re.findall(r"^([\w ]+):\s+([\d.]+)$", done.stdout, re.M)}

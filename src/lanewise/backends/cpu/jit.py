"""LLVM IR to machine code, and machine code into this process."""

import ctypes
import signal
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import count
from typing import Any

import llvmlite.binding as llvm

from lanewise.backends.cache import cached
from lanewise.backends.cpu.module import Module
from lanewise.backends.cpu.targets import CpuTarget
from lanewise.backends.interface import show
from lanewise.backends.stacks import on_deep_stack

# LLVM turns copying and filling loops into calls of these.
IMPLIED_SYMBOLS = ("memcpy", "memmove", "memset", "bzero")

_libraries = count()


@cache
def machine(target: CpuTarget, system: str = "") -> Any:
    """`system` is the rest of a triple, such as "unknown-linux-gnu". By default it is ours."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    triple = f"{target.architecture}-{system or llvm.get_process_triple().partition('-')[2]}"
    features = ",".join("+" + feature for feature in target.features)
    return llvm.Target.from_triple(triple).create_target_machine(
        cpu="x86-64" if target.architecture == "x86_64" else "generic",
        features=features,
        reloc="pic",
        codemodel="small",
    )


def optimized(text: str, target: CpuTarget, system: str = "") -> Any:
    module, chosen = llvm.parse_assembly(text), machine(target, system)
    module.triple, module.data_layout = chosen.triple, str(chosen.target_data)
    module.verify()
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    # Schedules vectorise and unroll for themselves.
    options.loop_vectorization = options.slp_vectorization = False
    options.loop_unrolling = options.loop_interleaving = False
    passes = llvm.create_pass_builder(chosen, options)
    manager = passes.getModulePassManager()
    manager.run(module, passes)
    # llvmlite's own `close` finds the wrong `_dispose`, and leaks the whole pipeline.
    llvm.NewPassManager._dispose(manager)
    manager.detach()
    return module


def object_code(text: str, target: CpuTarget, system: str = "") -> bytes:
    return bytes(machine(target, system).emit_object(optimized(text, target, system)))


@cache
def engine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.create_lljit_compiler(use_jit_link=True, suppress_errors=True)


def _process_symbol(name: str) -> int | None:
    found = getattr(ctypes.pythonapi, name, 0)  # This handle reaches the C library as well.
    return ctypes.cast(found, ctypes.c_void_p).value


@contextmanager
def _deferring_ctrl_c() -> Iterator[None]:
    """llvmlite takes its lock in Python, where an interrupt could leave it held for good."""
    usual, caught = signal.getsignal(signal.SIGINT), []
    if threading.current_thread() is not threading.main_thread() or not callable(usual):
        yield
        return
    signal.signal(signal.SIGINT, lambda *given: caught.append(given))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        if caught:
            usual(*caught[0])


@_deferring_ctrl_c()
def load(
    module: Module, target: CpuTarget, exports: Sequence[str], own: Mapping[str, int] = {}
) -> Any:
    """Return a library in which `library[name]` is an address. The code lives as long as it does.

    Symbols come from `own`, else from the process. One that is missing is an error here.
    """
    text = module.text()

    def build() -> bytes:
        show(text)
        return on_deep_stack(object_code, text, target)

    compiler = f"{llvm.llvm_version_info} {llvm.get_process_triple()} {target.features}"
    builder = llvm.JITLibraryBuilder().add_object_img(cached(compiler + text, build))
    for name in (*module.symbols, *IMPLIED_SYMBOLS):
        if address := own.get(name) or _process_symbol(name):
            builder.import_symbol(name, address)
    for name in exports:
        builder.export_symbol(name)
    return on_deep_stack(builder.link, engine(), f"library{next(_libraries)}")

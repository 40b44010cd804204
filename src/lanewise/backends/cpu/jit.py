"""LLVM IR to machine code, and machine code into this process."""

import ctypes
import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from itertools import count
from typing import Any

import llvmlite.binding as llvm
from llvmlite.binding import ffi

from lanewise.backends.cache import Entry
from lanewise.backends.cpu.module import Module
from lanewise.backends.cpu.recipes import recipe
from lanewise.backends.cpu.targets import CpuTarget
from lanewise.backends.interface import show
from lanewise.backends.stacks import in_background, on_deep_stack
from lanewise.core.errors import Error

# LLVM turns copying and filling loops into calls of these.
IMPLIED_SYMBOLS = ("memcpy", "memmove", "memset", "bzero")

_libraries = count()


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


@contextmanager
def optimized(text: str, chosen: Any) -> Iterator[Any]:
    """LLVM's module for a `machine`. It has a context of its own, and so shares nothing."""
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.triple, module.data_layout = chosen.triple, str(chosen.target_data)
        module.verify()
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        # Schedules vectorise and unroll for themselves.
        options.loop_vectorization = options.slp_vectorization = False
        options.loop_unrolling = options.loop_interleaving = False
        with llvm.create_pass_builder(chosen, options) as passes:
            manager = passes.getModulePassManager()
            _unlocked("RunNewModulePassManager")(manager, module, passes)
            # llvmlite's own `close` finds the wrong `_dispose`, and leaks the whole pipeline.
            llvm.NewPassManager._dispose(manager)
            manager.detach()
        yield module


def object_code(text: str, target: CpuTarget, system: str = "") -> bytes:
    """Several threads can be in here at once."""
    with machine(target, system) as chosen, optimized(text, chosen) as module:
        with ffi.OutputString() as error:
            if not (file := _unlocked("TargetMachineEmitToMemory")(chosen, module, 1, error)):
                raise RuntimeError(str(error))
    start, size = ffi.lib.LLVMPY_GetBufferStart(file), ffi.lib.LLVMPY_GetBufferSize(file)
    code = ctypes.string_at(start, size)
    ffi.lib.LLVMPY_DisposeMemoryBuffer(file)
    return code


def _unlocked(name: str) -> Any:
    """A function of llvmlite without its one lock. LLVM needs none for what shares nothing."""
    return getattr(ffi.lib, f"LLVMPY_{name}")._cfn


@cache
def engine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.create_lljit_compiler(use_jit_link=True, suppress_errors=True)


def _process_symbol(name: str) -> int | None:
    found = getattr(ctypes.pythonapi, name, 0)  # This handle reaches the C library as well.
    return ctypes.cast(found, ctypes.c_void_p).value


@contextmanager
def _deferring_ctrl_c() -> Iterator[list[Any]]:
    """llvmlite takes its lock in Python, where an interrupt could leave it held for good.

    What it yields stays empty until there is one.
    """
    usual, caught = signal.getsignal(signal.SIGINT), list[Any]()
    if threading.current_thread() is not threading.main_thread() or not callable(usual):
        yield caught
        return
    signal.signal(signal.SIGINT, lambda *given: caught.append(given))
    try:
        yield caught
    finally:
        signal.signal(signal.SIGINT, usual)
        if caught:
            usual(*caught[0])


@cache
@_deferring_ctrl_c()
def _compiler() -> str:
    return f"{llvm.llvm_version_info} {llvm.get_process_triple()}"


class Unit:
    """A module's machine code: found on disk by its recipe, else by its text, else compiled."""

    def __init__(
        self, generate: Callable[[], Module], target: CpuTarget, structure: object = None
    ) -> None:
        """`structure` is all that `generate` depends on, if that is known. Nothing is compiled."""
        self._target, self._code, self.text = target, b"", ""
        key = recipe(structure)
        self._by_recipe = self._entry(target.name + key) if key else None
        if self._by_recipe and (stored := self._by_recipe.read()):
            names, _, self._code = stored.partition(b"\n")
            self._symbols = names.decode().split()
            return
        module = generate()
        self._symbols, self.text = module.symbols, module.text()
        if code := self._entry(self.text).read():
            self._keep(code)

    @property
    def is_compiled(self) -> bool:
        return bool(self._code)

    def compile(self) -> None:
        show(self.text)
        code = on_deep_stack(object_code, self.text, self._target)
        self._entry(self.text).write(code)
        self._keep(code)

    @_deferring_ctrl_c()
    def load(self, exports: Sequence[str], own: Mapping[str, int] = {}) -> Any:
        """Return a library in which `library[name]` is an address. It keeps the code loaded.

        Symbols come from `own`, else from the process. One that is missing is an error here.
        """
        if not self.is_compiled:
            self.compile()
        builder = llvm.JITLibraryBuilder().add_object_img(self._code)
        for name in (*self._symbols, *IMPLIED_SYMBOLS):
            if address := own.get(name) or _process_symbol(name):
                builder.import_symbol(name, address)
        for name in exports:
            builder.export_symbol(name)
        return on_deep_stack(builder.link, engine(), f"library{next(_libraries)}")

    def _entry(self, key: str) -> Entry:
        return Entry(f"{_compiler()} {self._target.features}{key}", "kernel")

    def _keep(self, code: bytes) -> None:
        self._code, self.text = code, ""
        if self._by_recipe:
            self._by_recipe.write(" ".join(self._symbols).encode() + b"\n" + code)


def compile_all(units: Sequence[Unit], threads: int) -> None:
    """The longest first, so that the threads end together. Ctrl-C leaves the rest for `load`."""
    remaining = iter(sorted(units, key=lambda x: -len(x.text)))

    def work() -> None:
        while not interrupts and (unit := next(remaining, None)):
            unit.compile()

    with _deferring_ctrl_c() as interrupts, ExitStack() as helpers:
        with suppress(Error):  # The system allows no more threads.
            for _ in range(min(threads, len(units)) - 1):
                helpers.callback(in_background(work))
        work()

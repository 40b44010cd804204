"""Generated code and data as ELF object files, whatever system this is."""

from collections.abc import Sequence
from typing import Any

from lanewise.backends.cpu import jit
from lanewise.backends.cpu.memory import ALIGNMENT
from lanewise.backends.cpu.module import Module
from lanewise.backends.cpu.targets import CpuTarget
from lanewise.backends.interface import show

_SYSTEM = "unknown-linux-gnu"


class Library(Module):
    """A module whose functions can use what was added before them. A name with a dot is local."""

    def add_words(self, name: str, words: Sequence[int]) -> None:
        items = ", ".join(f"i64 {int(word)}" for word in words)
        self.declarations[name] = f"@{name} = internal constant [{len(words)} x i64] [{items}]"

    def _define(self, signature: str, body: str) -> None:
        name = signature.partition("@")[2].partition("(")[0]
        self.declarations[name] = ""
        linkage = "internal" if "." in name else ""
        # Alone, a kernel gets the registers that it has in the JIT, and a frame of its own.
        super()._define(f"{linkage} {signature} noinline", body)


def compiled(library: Library, target: CpuTarget) -> tuple[bytes, str]:
    """The object file, and the same as assembly."""
    show(text := library.text())
    machine, module = _optimized(text, target)
    assembly = machine.emit_assembly(module.clone())  # Emitting changes a module.
    return machine.emit_object(module), assembly


def of_data(name: str, content: bytes, target: CpuTarget) -> bytes:
    """An object file that has `content` in read-only memory. Its start must be unmistakable."""
    # LLVM would take long to parse it all as text, so it only leaves room after the start.
    start = content[:ALIGNMENT]
    head, rest = f"[{len(start)} x i8]", f"[{len(content) - len(start)} x i8]"
    escaped = "".join(f"\\{byte:02x}" for byte in start)
    value = f'{{{head}, {rest}}} {{{head} c"{escaped}", {rest} zeroinitializer}}'
    text = f'@{name} = constant {value}, section ".rodata.{name}", align {ALIGNMENT}'
    machine, module = _optimized(text, target)
    file: bytes = machine.emit_object(module)
    at = file.index(start)
    return b"".join([file[:at], content, file[at + len(content) :]])


def _optimized(text: str, target: CpuTarget) -> tuple[Any, Any]:
    return jit.machine(target, _SYSTEM), jit.optimized(text, target, _SYSTEM)

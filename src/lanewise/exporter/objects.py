"""Generated code and data as ELF object files, whatever system this is."""

from collections.abc import Sequence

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
    machine = jit.machine(target, _SYSTEM)
    with jit.optimized(text, machine) as module, module.clone() as twin:  # Emitting changes one.
        return machine.emit_object(module), machine.emit_assembly(twin)


def of_data(name: str, content: bytes, target: CpuTarget) -> bytes:
    """An object file that has `content` in read-only memory. Its start must be unmistakable."""
    # LLVM would take long to parse it all as text, so it only leaves room after the start.
    start = content[:ALIGNMENT]
    head, rest = f"[{len(start)} x i8]", f"[{len(content) - len(start)} x i8]"
    escaped = "".join(f"\\{byte:02x}" for byte in start)
    value = f'{{{head}, {rest}}} {{{head} c"{escaped}", {rest} zeroinitializer}}'
    text = f'@{name} = constant {value}, section ".rodata.{name}", align {ALIGNMENT}'
    file = jit.object_code(text, target, _SYSTEM)
    at = file.index(start)
    return b"".join([file[:at], content, file[at + len(content) :]])

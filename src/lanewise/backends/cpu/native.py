"""Generated functions that Python calls as builtins, and that call back into CPython."""

import ctypes
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from lanewise.backends.cpu import jit
from lanewise.backends.cpu.module import Module
from lanewise.backends.cpu.targets import CpuTarget
from lanewise.lang import building

# How a builtin takes its arguments: as a tuple and a dict, or as an array and its length.
METH_VARARGS_AND_KEYWORDS, METH_FASTCALL = 0x3, 0x80


class _MethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("code", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


def python_api(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


class Library:
    """Stays loaded for good, since its code may still run while the interpreter shuts down."""

    def __init__(
        self,
        target: CpuTarget,
        generators: Sequence[Callable[[], None]],
        objects: Mapping[str, Any],
        addresses: Mapping[str, int],
    ) -> None:
        """`objects` and `addresses` are what the code's symbols stand for."""

        def generate() -> Module:
            module = Module()
            for generator in generators:
                with building(generator.__name__, target) as function:
                    generator()
                module.add_function(function)
            return module

        symbols = {name: id(item) for name, item in objects.items()} | dict(addresses)
        unit = jit.Unit(generate, target, structure=generators)
        self._code = unit.load([x.__name__ for x in generators], symbols)
        self._definitions: dict[str, _MethodDef] = {}
        python_api("Py_IncRef", None, ctypes.py_object)((self, objects, jit.engine()))

    def address(self, name: str) -> int:
        return int(self._code[name])

    def builtin(self, name: str, own: Any = None, flags: int = METH_FASTCALL) -> Callable[..., Any]:
        """A function of the library, with `own` as its `self`."""
        definition = _MethodDef(name.encode(), self.address(name), flags)
        definition = self._definitions.setdefault(name, definition)
        pointer, item = ctypes.c_void_p, ctypes.py_object
        create = python_api("PyCFunction_NewEx", item, pointer, item, pointer)
        builtin: Callable[..., Any] = create(ctypes.addressof(definition), own, None)
        return builtin

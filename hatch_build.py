"""Adds to the wheel a stub for each file of operators, which editors and type checkers read.

An operator's source is written for traced arrays. Its callers pass NumPy arrays, tensors or infos,
and `out=`. Python's types cannot derive the one signature from the other, so this does.
"""

import ast
import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

TRACED = re.compile(r"\bSequence\[Array\]|\b(?:Array|Operand)\b")
IMPORTS = "from typing import Any, overload\nfrom lanewise.graph import hints"


class StubsHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._folder = TemporaryDirectory()
        if version == "editable":  # Stubs would hide the source, and fall behind it.
            return
        source = Path(self.root, "src")
        for number, path in enumerate(sorted(source.glob("lanewise/ops/**/*.py"))):
            module = ast.parse(path.read_text("utf-8"))
            if any(map(is_operator, module.body)):
                written = Path(self._folder.name, f"{number}.pyi")
                written.write_text("\n\n".join([IMPORTS, *declarations(module)]) + "\n", "utf-8")
                build_data["force_include"][str(written)] = f"{path.relative_to(source)}i"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._folder.cleanup()


def is_operator(node: ast.stmt) -> bool:
    decorators = node.decorator_list if isinstance(node, ast.FunctionDef) else []
    return any(ast.unparse(x).startswith("operator(") for x in decorators)


def declarations(module: ast.Module) -> Iterator[str]:
    aliases = {ast.unparse(x.targets[0]): x.value for x in module.body if isinstance(x, ast.Assign)}
    for node in module.body:
        if is_operator(node):
            node.returns = aliases.get(ast.unparse(node.returns), node.returns)
            yield from operator_class(node)
        elif isinstance(node, ast.FunctionDef):
            node.body = [ast.Expr(ast.Constant(...))]
            yield ast.unparse(node)
        elif isinstance(node, ast.ClassDef) and "NamedTuple" in map(ast.unparse, node.bases):
            yield TRACED.sub("Any", ast.unparse(node))  # It may be a result.
        else:
            yield ast.unparse(node)


def operator_class(function: ast.FunctionDef) -> Iterator[str]:
    name, text = function.name, repr(ast.get_docstring(function))
    # Not a subclass of Operator, whose untyped `__call__` Jedi would prefer.
    yield f"class {name}_operator:\n    {text}\n    __name__: str"
    for parameters, result in calls(function):
        yield f"    @overload\n    def __call__(self, {parameters}) -> {result}:\n        {text}"
    infos, result = listed(function, "hints.Described"), returned(function, "hints.TensorInfo")
    yield f"    def validate(self, {infos}) -> {result}:\n        {text}"
    infos = listed(function, "hints.Described", device="str = 'cpu'")
    yield f"    def configure(self, {infos}) -> hints.Kernel:\n        {text}"
    yield f"{name}: {name}_operator\n{text}"


def calls(function: ast.FunctionDef) -> Iterator[tuple[str, str]]:
    """The overloads: arrays give arrays, tensors give tensors, and all else is left open."""

    def overload(takes: str, gives: str, **others: str) -> tuple[str, str]:
        if {"Array", "Any"} & set(ast.unparse(function.returns).split(" | ")):  # One result.
            others |= {"out": f"{takes} | None = None", "window": "hints.Window | None = None"}
        return listed(function, takes, **others), returned(function, gives)

    if "quantization" not in (x.arg for x in function.args.args):  # Else it always quantizes.
        parameters, result = overload("hints.Plain", "hints.NDArray")
        yield parameters.replace("quantization: Quantization | None", "quantization: None"), result
    yield overload("hints.PlainOrTensor", "hints.Tensor", device="str | None = None")
    yield overload("hints.AnyArray", "Any", device="str | None = None")


def listed(function: ast.FunctionDef, arrays: str, **added: str) -> str:
    """Its parameters with another type for arrays, and those keywords of `added` that it lacks."""
    own = function.args
    parameters = [TRACED.sub(arrays, ast.unparse(own))]
    taken = {x.arg for x in (*own.args, *own.kwonlyargs)}
    keywords = [f"{name}: {kind}" for name, kind in added.items() if name not in taken]
    if keywords and not own.kwonlyargs:
        parameters.append("*")
    return ", ".join(parameters + keywords)


def returned(function: ast.FunctionDef, arrays: str) -> str:
    """A union is left open, lest every caller have to narrow it."""
    is_union = isinstance(function.returns, ast.BinOp)
    return "Any" if is_union else TRACED.sub(arrays, ast.unparse(function.returns))

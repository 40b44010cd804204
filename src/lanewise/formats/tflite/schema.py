"""Plain values from the tables of the `tflite` package."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import tflite
from flatbuffers import flexbuffers
from flatbuffers.number_types import Int32Flags


@dataclass
class Operation:
    """An operator as the file has it."""

    name: str
    inputs: list[str]
    outputs: list[str]
    options: dict[str, Any]


@cache
def _names(enumeration: type) -> dict[int, str]:
    return {code: name for name, code in vars(enumeration).items() if not name.startswith("_")}


def name_in(enumeration: type, code: int) -> str:
    """A file may be newer than the package, which then has no name for its code."""
    return _names(enumeration).get(code, f"{enumeration.__name__} {code}")


def numbers(table: Any, field: str) -> list[Any]:
    """A vector of numbers, which is empty if it is left out."""
    return (
        getattr(table, f"{field}AsNumpy")().tolist() if getattr(table, f"{field}Length")() else []
    )


def tables(table: Any, field: str) -> list[Any]:
    return [getattr(table, field)(i) for i in range(getattr(table, f"{field}Length")())]


def member(table: Any, field: str, union: type) -> Any:
    """The table that a union holds, or None."""
    found, kind = getattr(table, field)(), name_in(union, getattr(table, f"{field}Type")())
    if found is None or not hasattr(tflite, kind):
        return None
    typed = getattr(tflite, kind)()
    typed.Init(found.Bytes, found.Pos)
    return typed


def at(items: list[Any], index: int) -> Any:
    """To Python a negative index is valid. In a file it is damage."""
    if not 0 <= index < len(items):
        raise IndexError(f"it refers to item {index} of {len(items)}")
    return items[index]


def operator_name(code: Any) -> str:
    # The package's own accessor ignores the newer field wherever the older could hold its value.
    newer = code._tab.GetSlot(10, 0, Int32Flags)
    name = name_in(tflite.BuiltinOperator, max(newer, code.DeprecatedBuiltinCode()))
    return (code.CustomCode() or b"").decode(errors="replace") if name == "CUSTOM" else name


_ENUMERATIONS = {
    "padding": tflite.Padding,
    "fused_activation_function": tflite.ActivationFunctionType,
    "mode": tflite.MirrorPadMode,
    "weights_format": tflite.FullyConnectedOptionsWeightsFormat,
}


def options_of(operator: Any, name: str, wanted: list[str]) -> dict[str, Any]:
    """Those that it has, by their names in the schema. An enumeration's value is in lower case."""
    if not hasattr(tflite.BuiltinOperator, name):
        packed = bytes(numbers(operator, "CustomOptions"))
        return {"packed": packed} if "packed" in wanted else dict(flexbuffers.Loads(packed))
    table = member(operator, "BuiltinOptions", tflite.BuiltinOptions)
    found: dict[str, Any] = {}
    for option in wanted:
        field = option.title().replace("_", "")
        if hasattr(table, f"{field}Length"):
            found[option] = numbers(table, field)
        elif hasattr(table, field):
            value, names = getattr(table, field)(), _ENUMERATIONS.get(option)
            found[option] = name_in(names, value).lower() if names else value
    return found

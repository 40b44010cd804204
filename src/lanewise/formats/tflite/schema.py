"""Plain values from the tables of the `tflite` package."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import tflite
from flatbuffers import flexbuffers
from flatbuffers.number_types import Int32Flags

from lanewise.formats import limits

# Many tables may point at one vector, so each reading counts: about the bytes of Python's objects.
_NUMBER_BYTES, _TABLE_BYTES = 32, 512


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
    if not getattr(table, f"{field}Length")():
        return []
    vector = getattr(table, f"{field}AsNumpy")()
    limits.tally().add_bytes(len(vector) * _NUMBER_BYTES)
    return list(vector.tolist())


def tables(table: Any, field: str) -> list[Any]:
    length = getattr(table, f"{field}Length")()
    limits.tally().add_bytes(length * _TABLE_BYTES)
    return [getattr(table, field)(i) for i in range(length)]


def text(content: bytes | None) -> str:
    limits.tally().add_bytes(len(content or b""))
    return (content or b"").decode(errors="replace")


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
    return text(code.CustomCode()) if name == "CUSTOM" else name


_ENUMERATIONS = {
    "padding": tflite.Padding,
    "fused_activation_function": tflite.ActivationFunctionType,
    "mode": tflite.MirrorPadMode,
    "weights_format": tflite.FullyConnectedOptionsWeightsFormat,
}


def _scalars(packed: bytes, wanted: list[str]) -> dict[str, Any]:
    """From a flexbuffer's map. A vector or a map inside it could contain itself."""
    entries, found = flexbuffers.GetRoot(packed).AsMap, {}
    for name in wanted:
        with suppress(KeyError):
            if not ((entry := entries[name]).IsNumeric or entry.IsBool):
                raise ValueError(f"the option {name} is no number")
            found[name] = entry.Value
    return found


def options_of(operator: Any, name: str, wanted: list[str]) -> dict[str, Any]:
    """Those that it has, by their names in the schema. An enumeration's value is in lower case."""
    if not hasattr(tflite.BuiltinOperator, name):
        packed = bytes(numbers(operator, "CustomOptions"))
        return {"packed": packed} if "packed" in wanted else _scalars(packed, wanted)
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

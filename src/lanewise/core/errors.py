"""The errors that Lanewise raises, and the checks that most arguments share."""

import operator
from collections.abc import Collection
from typing import Any


class Error(Exception):
    """The base of every error that Lanewise raises."""


class ValidationError(Error, ValueError):
    """An argument is wrong. No output has been touched."""


class OutOfMemoryError(Error, MemoryError):
    """There is no room for a result, or for what it takes to compute it."""


def invalid(argument: str, came: str, expected: str) -> ValidationError:
    """Return the error for a bad argument. An operator adds its own name in front."""
    return ValidationError(f"`{argument}` {came}; expected {expected}")


def require_choice(argument: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise invalid(argument, f"is {value!r}", "one of " + ", ".join(map(repr, choices)))


def as_integer(argument: str, value: Any, minimum: int | None = None) -> int:
    """Return `value` as an int, refusing floats, booleans and anything under `minimum`."""
    try:
        number = operator.index(value)
    except (TypeError, Error):  # A traced array raises the latter.
        number = None
    if number is None or isinstance(value, bool) or (minimum is not None and number < minimum):
        expected = "an integer" if minimum is None else f"an integer of at least {minimum}"
        raise invalid(argument, f"is {value!r}", expected)
    return number

"""Keys that find a kernel's machine code on disk without generating the kernel.

The code follows from Lanewise's files and from the kernel's structure, provided that the structure
holds nothing but plain data and Lanewise's own functions and classes. Any other kernel has no
recipe: it is generated, and found by its text.
"""

import hashlib
import io
import pickle
import sys
from functools import cache
from types import FunctionType
from typing import Any

import numpy as np

from lanewise.core import sources
from lanewise.core.dtypes import DType

# Beside those that pickle writes without asking: numbers, texts, and the built-in containers.
_PLAIN_TYPES = {
    *("builtins.int", "builtins.list", "builtins.range", "builtins.str"),
    *("collections.defaultdict", "fractions.Fraction", "functools.partial"),
}


def recipe(structure: object) -> str | None:
    if structure is None or (version := sources.version()) is None:
        return None
    try:
        _Speller(spelt := io.BytesIO()).dump(structure)
    except (pickle.PicklingError, AttributeError, RecursionError):  # The second is for a closure.
        return None
    return _digest(version) + hashlib.sha256(spelt.getvalue()).hexdigest()


@cache
def _digest(version: str) -> str:
    """Generated code also knows how CPython lays out its objects, and numbers that NumPy made."""
    everything = version, sys.version, sys.abiflags, np.__version__
    return hashlib.sha256(repr(everything).encode()).hexdigest()


class _Speller(pickle.Pickler):
    """Pickle spells out all of an object's state, and names functions. Nothing reads it back."""

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, DType):  # Its own pickle is its name, which a table's type shares.
            return str, (item.name, item.kind)
        named: Any = item if isinstance(item, type | FunctionType) else type(item)
        if (name := f"{named.__module__}.{named.__qualname__}") in _PLAIN_TYPES:
            return NotImplemented
        is_whole = named is item or named.__reduce__ is object.__reduce__
        if not is_whole or not name.startswith(sources.LAYERS):
            raise pickle.PicklingError
        return NotImplemented

"""Which function runs each of ACL's operators."""

from functools import cache

import pytest

import lanewise as lw
from lanewise.formats.converter import import_all

_ADAPTERS = {}


def adapts(*ops):
    """Register `adapter(case, **inputs)`, which returns a Tensor, or a dict of them by name."""

    def register(adapter):
        for op in ops:
            assert op not in _ADAPTERS, f"{op} has two adapters"
            _ADAPTERS[op] = adapter
        return adapter

    return register


@cache
def adapters():
    import_all(f"{__package__}.adapters")
    return _ADAPTERS


def lacking(what):
    pytest.skip(f"Lanewise has no {what} yet")


def operator(name):
    """The operator of that name. The case is skipped if there is none."""
    return getattr(lw, name, None) or lacking(name)

"""How a function reaches another process: as the Python that made it, never as machine code."""

import sys
from collections.abc import Callable
from operator import attrgetter
from typing import Any

Body = Callable[..., Any]


def reduced(function: Any, make: Callable[[Body], Any]) -> str | tuple[Any, ...]:
    """What `__reduce__` returns for a `function` that is `make(function._source)`."""
    source = function._source
    if _global(function.__module__, name := getattr(function, "__qualname__", "")) is not function:
        return make, (source,)
    if function.__module__ != "__main__":
        return name
    # A spawned child has this script, and pickle sends it names. A cluster's worker has not, and
    # cloudpickle sends it code. The source suits both, once it has a name that leads to it.
    source.__qualname__ = f"{name}._source"
    return _from_script, (name, make, source)


def _from_script(name: str, make: Callable[[Body], Any], source: Body) -> Any:
    """The script's own function where there is one, since that keeps what it has compiled."""
    own = _global("__main__", name)
    return own if getattr(own, "_source", None) is source else make(source)


def _global(module: str, name: str) -> Any:
    try:
        return attrgetter(name)(sys.modules[module])
    except (AttributeError, KeyError):
        return None

"""Which version of Lanewise's own files this process runs, also in a checkout that is edited."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress

LAYERS = tuple(f"lanewise.{x}." for x in ("core", "lang", "backends", "schedules", "graph", "ops"))
"""The packages that generate code, as the starts of their modules' names."""
# A younger file may have changed since Python read it, or may change again within the clock's tick.
_SETTLED_SECONDS = 2

_Stamp = tuple[str, int, int, int]


def _stamp(path: str) -> _Stamp:
    status = os.stat(path)
    return path, status.st_size, status.st_ctime_ns, status.st_mtime_ns


def _modules(package: str, folder: str) -> Iterator[tuple[str, _Stamp]]:
    for entry in os.scandir(folder):
        if entry.name.endswith(".py"):
            yield f"{package}.{entry.name[:-3]}".removesuffix(".__init__"), _stamp(entry.path)
        elif entry.name != "__pycache__" and entry.is_dir():
            yield from _modules(f"{package}.{entry.name}", entry.path)


def _settled_stamps() -> dict[str, _Stamp]:
    """By module. There are none if a file is too young, or if the package is in an archive."""
    root, found = os.path.dirname(os.path.dirname(__file__)), dict[str, _Stamp]()
    with suppress(OSError):
        for layer in LAYERS:
            found.update(_modules(layer[:-1], os.path.join(root, layer.split(".")[1])))
        if all(time.time() - x[-1] / 1e9 > _SETTLED_SECONDS for x in found.values()):
            return dict(sorted(found.items()))
    return {}


_stamps = _settled_stamps()
_version = repr(_stamps) if _stamps else None
_verified: dict[str, object] = {}


def version() -> str | None:
    """A text that any change of those files changes, or None if it may not be what was imported."""
    with suppress(OSError):
        for name, stamp in _stamps.items():
            spec = getattr(sys.modules.get(name), "__spec__", None)
            if spec is not _verified.get(name):  # An import makes a new one, and so does a reload.
                if _stamp(stamp[0]) != stamp:
                    return None
                _verified[name] = spec
        return _version
    return None

"""The tuning file: for each device, the records that have beaten the defaults."""

import fcntl
import json
import os
import stat
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import platformdirs

from lanewise.backends.interface import Backend
from lanewise.core.errors import Error
from lanewise.core.files import replace_file

FORMAT, VERSION = "lanewise-tuning", 1

Devices = dict[str, dict[str, str]]


def location() -> Path:
    return _location(os.environ.get("LANEWISE_TUNING_FILE"))


@cache
def _location(named: str | None) -> Path:
    return Path(named or platformdirs.user_config_path("lanewise") / "tuning.json").absolute()


def entries(backend: Backend) -> Mapping[str, str]:
    """Those in force. A process reads the file once, so its results do not change under it."""
    devices = _in_force(location())
    return devices.get(backend.identity, {}) if devices else {}


@cache
def _in_force(path: Path) -> Devices:
    try:
        return read(path)
    except Error as error:  # The defaults give right results too.
        warnings.warn(f"{error}. Lanewise runs untuned.", stacklevel=1)
        return {}


def read(path: Path) -> Devices:
    try:
        content = json.loads(path.read_bytes().strip() or "null")
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, RecursionError) as error:
        raise Error(f"cannot read the tuning file {path}: {error}") from error
    if content is None:
        return {}
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise Error(f'{path} is no tuning file: it lacks "format": "{FORMAT}"')
    if (version := content.get("version")) != VERSION:
        raise Error(f"the tuning file {path} has version {version!r}; this release reads {VERSION}")
    devices = content.get("devices")
    if not isinstance(devices, dict) or not all(
        isinstance(own, dict) and all(isinstance(x, str) for x in own.values())
        for own in devices.values()
    ):
        raise Error(f'in the tuning file {path}, "devices" must map names to objects of strings')
    return devices


def update(backend: Backend, changes: Mapping[str, str | None]) -> None:
    """Set some entries, or with None remove them. What others have written meanwhile stays."""
    with _locked() as (path, devices):
        merged = {**devices.get(backend.identity, {}), **changes}
        devices[backend.identity] = {k: x for k, x in sorted(merged.items()) if x}
        content = {"format": FORMAT, "version": VERSION, "devices": devices}
        mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o644
        replace_file(path, json.dumps(content, indent=2).encode() + b"\n", mode)
    _in_force.cache_clear()


def require_writable() -> None:
    with _locked():
        pass


@contextmanager
def _locked() -> Iterator[tuple[Path, Devices]]:
    path = location().resolve()
    try:
        if path.exists() and not path.is_file():
            raise OSError("it is no regular file")
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path.with_name(f".{path.name}.lock"), "a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield path, read(path)
    except OSError as error:
        raise Error(f"cannot write the tuning file {path}: {error.strerror or error}") from error

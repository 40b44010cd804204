"""Machine code on disk. An entry that is missing, damaged or unwritable costs only time."""

import hashlib
import os
import random
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs

from lanewise.core.files import replace_file

LIMIT_BYTES = 256 << 20
_SUFFIX = ".kernel"


def directory() -> Path:
    return Path(os.environ.get("LANEWISE_CACHE_DIR") or platformdirs.user_cache_dir("lanewise"))


def cached(key: str, build: Callable[[], bytes]) -> bytes:
    """Return the bytes stored under `key`, which names the source, target and compiler."""
    name = hashlib.sha256(key.encode()).hexdigest()
    path = directory() / (name + _SUFFIX)
    with suppress(OSError), path.open("rb") as file:
        checksum, content = file.read(32), file.read()
        # Entries are executed, so another user's are not to be trusted.
        if os.fstat(file.fileno()).st_uid == os.getuid() and checksum == _checksum(name, content):
            return content
    content = build()
    with suppress(OSError):
        _store(path, _checksum(name, content) + content)
    return content


def _checksum(name: str, content: bytes) -> bytes:
    return hashlib.sha256(name.encode() + content).digest()


def _store(path: Path, entry: bytes) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    replace_file(path, entry)
    # Listing a full cache takes longer than compiling, so do it about once for each 1% written.
    if random.SystemRandom().random() < 100 * len(entry) / LIMIT_BYTES:
        _prune(path.parent)


def _prune(folder: Path) -> None:
    entries = [(path.stat(), path) for path in folder.glob("*" + _SUFFIX)]
    total = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        total += status.st_size
        if total > LIMIT_BYTES:
            path.unlink(missing_ok=True)

"""Machine code and unfinished searches on disk. Whatever is wrong there costs only time."""

import hashlib
import os
import random
import re
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs

from lanewise.core.files import replace_file

LIMIT_BYTES = 256 << 20
# An entry, or `replace_file`'s draft of one. The folder may hold the user's own files too.
_OWN_NAME = re.compile(r"([0-9a-f]{64}|\.\w{8})\.(kernel|search)")
_DRAFT_SECONDS = 3600  # The writer of an older one is dead.


def directory() -> Path:
    return Path(os.environ.get("LANEWISE_CACHE_DIR") or platformdirs.user_cache_dir("lanewise"))


def cached(key: str, build: Callable[[], bytes]) -> bytes:
    """Return the code stored under `key`, which names the source, target and compiler."""
    entry = Entry(key, "kernel")
    if (content := entry.read()) is None:
        entry.write(content := build())
    return content


class Entry:
    """A file with a checksum of its name and content, and then the content."""

    def __init__(self, key: str, kind: str) -> None:
        self._path = directory() / f"{hashlib.sha256(key.encode()).hexdigest()}.{kind}"

    def read(self) -> bytes | None:
        with suppress(OSError), open(self._path, "rb", opener=_open_directly) as file:
            if _is_trusted(os.fstat(file.fileno())):
                checksum, content = file.read(32), file.read()
                if checksum == self._checksum(content):
                    return content
        return None

    def write(self, content: bytes) -> None:
        with suppress(OSError):
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            replace_file(self._path, self._checksum(content) + content)
            # Listing a full cache takes longer than compiling, so do it for about each 1% written.
            if random.SystemRandom().random() < 100 * len(content) / LIMIT_BYTES:
                _prune(self._path.parent)

    def discard(self) -> None:
        with suppress(OSError):
            self._path.unlink()

    def _checksum(self, content: bytes) -> bytes:
        return hashlib.sha256(self._path.stem.encode() + content).digest()


def _open_directly(path: str, flags: int) -> int:
    """Follow no link, and wait for no pipe's writer."""
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)


def _is_trusted(status: os.stat_result) -> bool:
    """Entries are executed, and anyone can compute a checksum. So they must be the user's alone."""
    is_private = status.st_uid == os.geteuid() and not status.st_mode & 0o077
    return is_private and stat.S_ISREG(status.st_mode) and status.st_size <= LIMIT_BYTES


def _prune(folder: Path) -> None:
    """Delete abandoned drafts, and the oldest entries beyond the limit."""
    found = []
    for path in folder.iterdir():
        with suppress(OSError):  # Another process may be pruning too.
            if _OWN_NAME.fullmatch(path.name) and (status := path.lstat()).st_uid == os.geteuid():
                found.append((time.time() - status.st_mtime, status.st_size, path))
    kept = 0
    for age, size, path in sorted(found):
        if kept + size > LIMIT_BYTES or (path.name.startswith(".") and age > _DRAFT_SECONDS):
            with suppress(OSError):
                path.unlink()
        else:
            kept += size

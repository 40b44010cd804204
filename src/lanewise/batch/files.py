"""Finds the files that a command line means."""

import os
from collections.abc import Collection, Iterable, Iterator

from lanewise.core.errors import Error

# Pillow needs a plugin for the last two. An error for each is better than photos left out unseen.
PHOTOS = frozenset(
    {".avif", ".bmp", ".gif", ".jfif", ".jp2", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".ppm"}
    | {".tif", ".tiff", ".webp", ".heic", ".heif"}
)
ARRAYS = frozenset({".npy", ".npz"})


def files_in(paths: Iterable[str], suffixes: Collection[str]) -> list[str]:
    """A folder stands for the files below it that have one of `suffixes`, sorted by name."""
    files = []
    for path in paths:
        found = list(_below(path, suffixes)) if os.path.isdir(path) else [path]
        if not found:
            raise Error(f"{path} has no file that ends in {', '.join(sorted(suffixes))}")
        files += found
    if files and not any(map(os.path.lexists, files)):  # A typing error must not replace old rows.
        raise Error(f"there is no file or folder {files[0]}")
    return files


def _below(folder: str, suffixes: Collection[str]) -> Iterator[str]:
    """Hidden entries are left out, and so are links to folders, which might form a loop."""
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        yield folder  # Reading it fails as well, and gives a row that says why.
        return
    for entry in entries:
        if entry.name.startswith("."):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from _below(entry.path, suffixes)
        elif os.path.splitext(entry.name)[1].lower() in suffixes and not _is_special(entry.path):
            yield entry.path


def _is_special(path: str) -> bool:
    """Reading a pipe could wait for ever. A broken link is not special: it is a bad file."""
    return os.path.exists(path) and not os.path.isfile(path)

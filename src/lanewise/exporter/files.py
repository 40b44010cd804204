"""Puts an export's files in place only once all of them have been written."""

from collections.abc import Mapping
from pathlib import Path

from lanewise.core.errors import Error
from lanewise.core.files import replace_files
from lanewise.exporter.header import FIRST_LINE
from lanewise.exporter.weights import MAGIC


def write(folder: Path, contents: Mapping[str, bytes]) -> list[Path]:
    """An earlier export of the same name is replaced."""
    paths = [folder / name for name in contents]
    try:
        if taken := [path for path in paths if path.exists() and not _is_replaceable(path)]:
            raise Error(f"{taken[0]} exists and is no export's; choose another name or folder")
        replace_files(folder, contents)
    except OSError as error:
        raise Error(f"cannot write to {folder}: {error.strerror or error}") from error
    return paths


def _is_replaceable(path: Path) -> bool:
    """An object file can be built again, but a header or weights may be the user's own."""
    start = {".h": FIRST_LINE.encode(), ".weights": MAGIC}.get(path.suffix, b"")
    with path.open("rb") as file:
        return file.read(len(start)) == start

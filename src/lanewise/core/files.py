"""Writes files so that nobody ever reads half of one."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path


def replace_file(path: Path, content: bytes, mode: int = 0o600) -> None:
    handle, draft = tempfile.mkstemp(path.suffix, ".", path.parent)
    try:
        with open(handle, "wb") as file:
            os.fchmod(handle, mode)
            file.write(content)
        os.replace(draft, path)
    except BaseException:
        Path(draft).unlink(missing_ok=True)
        raise


def replace_files(folder: Path, contents: Mapping[str, bytes]) -> None:
    """None is put in place until all have been written. The folder is made if it is missing."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as drafts:
        for name, content in contents.items():
            Path(drafts, name).write_bytes(content)
        for name in contents:
            Path(drafts, name).replace(folder / name)

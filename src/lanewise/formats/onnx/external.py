"""Reads tensors from the files beside a model, and from nowhere else."""

import math
import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from lanewise.core.dtypes import DType
from lanewise.formats import limits
from lanewise.formats.onnx.weights import TAKEN_OUT
from lanewise.formats.values import Known


class Folder:
    def __init__(self, path: Path | None, taken_out: dict[str, Known]) -> None:
        """`path` has no links in it. It is None for a model that came from no file.

        `taken_out` is what `weights.split` found in the model's own file.
        """
        self._path, self._taken_out, self._met = path, taken_out, set[tuple[int, int]]()

    def read(self, tensor: Any, dtype: DType) -> Known:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        if (data := self._taken_out.pop(entries.get(TAKEN_OUT, ""), None)) is not None:
            return data.view(dtype.dtype).reshape(tuple(tensor.dims))
        path = self._file(entries.get("location", ""))
        count, offset = math.prod(tensor.dims), int(entries.get("offset", 0))
        size, status = count * dtype.itemsize, path.stat()
        is_there = 0 <= offset <= offset + size <= status.st_size
        if not is_there or int(entries.get("length", size)) != size:
            raise ValueError(f"{path.name} does not hold its {size} bytes at offset {offset}")
        # Many tensors may name the same bytes, each for a copy of its own.
        if (identity := (status.st_dev, status.st_ino)) not in self._met:
            self._met.add(identity)
            limits.tally().allow_for_file(status.st_size)
        limits.tally().add_bytes(size)
        return np.fromfile(path, dtype.dtype, count, offset=offset).reshape(tuple(tensor.dims))

    def _file(self, location: str) -> Path:
        """A regular file, once every link is followed. A pipe or a device is never opened."""
        if self._path is None:
            raise ValueError("its data is in a file, and the model came from none")
        # Unless it is strict, `realpath` gives up at a loop and leaves the later links in.
        with suppress(OSError, ValueError):
            path = Path(os.path.realpath(self._path / location, strict=True))
            if path.is_relative_to(self._path) and stat.S_ISREG(path.lstat().st_mode):
                return path
        raise ValueError(f"{location!r} is no file inside {self._path}")

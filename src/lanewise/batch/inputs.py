"""A model's inputs, from files of arrays and from photos."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lanewise.batch.files import ARRAYS
from lanewise.core.errors import Error
from lanewise.core.info import TensorInfo

Source = tuple[str | None, str]
"""The name of the input that a file is for, if that was said, and the file."""


@dataclass
class InputReader:
    """The options are those of `as_input`."""

    infos: Mapping[str, TensorInfo]
    mean: Sequence[float] | None
    scale: Sequence[float] | None
    bgr: bool

    def read(self, sources: Iterable[Source], known: Mapping[str, Any] = {}) -> dict[str, Any]:
        """The `known` inputs and those in the files. What has no name fills those that are left."""
        found = dict(known)
        unnamed: list[tuple[str, Any]] = []

        def add(name: str, path: str, array: NDArray[Any] | None) -> None:
            if name in found:
                raise Error(f"the input {name!r} is given twice, also by {path}")
            found[name] = self._image(path, name) if array is None else array

        for name, path in sources:
            arrays = _arrays(path)
            if name is None and (len(arrays) != 1 or arrays.keys() <= self.infos.keys()):
                for key, array in arrays.items():
                    add(key, path, array)
            elif name is None:
                unnamed.append((path, next(iter(arrays.values()))))
            elif name in arrays or len(arrays) == 1:
                add(name, path, arrays.get(name, next(iter(arrays.values()))))
            else:
                raise Error(f"{path} has {[*arrays]}; expected {name!r}, or just one array")
        vacant = [name for name in self.infos if name not in found]
        if len(unnamed) > len(vacant):
            path = unnamed[len(vacant)][0]
            raise Error(f"no input is left for {path}; the model has {[*self.infos]}")
        for name, (path, array) in zip(vacant, unnamed):
            add(name, path, array)
        return found

    def _image(self, path: str, name: str) -> NDArray[Any]:
        from lanewise.zoo.images import as_input, longer_side
        from lanewise.zoo.photos import read_photo

        photo = read_photo(path, longer_side(info := self.infos[name]))
        try:
            return as_input(photo, info, self.mean, self.scale, self.bgr)
        except Error as error:
            raise Error(f"{path} cannot be the input {name!r}: {error}") from error


def _arrays(path: str) -> dict[Any, Any]:
    """What a file holds, by name. A .npy file's array has None for a name, and an image is None."""
    if Path(path).suffix.lower() not in ARRAYS:
        return {None: None}
    try:
        with open(path, "rb") as file:
            content = np.load(file, allow_pickle=False)
            return {None: content} if isinstance(content, np.ndarray) else dict(content)
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror or error}") from error
    except Exception as error:  # NumPy passes on those of its parsers and of zipfile.
        raise Error(f"cannot read {path} as arrays of numbers: {error}") from error

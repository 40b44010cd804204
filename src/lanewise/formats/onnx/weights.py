"""Takes the large weights out of a file's bytes before protobuf sees them.

Protobuf would copy each twice, which takes several times as long as reading the file.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lanewise.formats.onnx.messages import TensorProto

TAKEN_OUT = "taken out by Lanewise"
"""The key of a tensor's external data under which it names its bytes."""

_GRAPH, _INITIALIZER, _RAW_DATA = 7, 5, 9  # The numbers of these fields.
_NUMBER, _BYTES = 0, 2  # Two of protobuf's wire types.
# From this length on, the heads of a tensor and of its data leave room to move it back into line.
_LARGE_BYTES, _ALIGNMENT = 1 << 14, 8
_MOST_FIELDS = 500_000  # Protobuf is quicker at a file that has more.


def split(content: NDArray[np.uint8]) -> tuple[memoryview, dict[str, NDArray[np.uint8]]]:
    """The model without those weights, and views of them in `content`, which is overwritten."""
    scanner = _Scanner(content.data)
    pieces = scanner.without((_GRAPH, _INITIALIZER, _RAW_DATA), 0, len(content))
    if not scanner.taken:
        return content.data, {}
    rest, weights = np.concatenate([np.frombuffer(x, np.uint8) for x in pieces]), {}
    for start, stop in scanner.taken:
        shift = (content.ctypes.data + start) % _ALIGNMENT
        content.data[start - shift : stop - shift] = content.data[start:stop]
        weights[str(start)] = content[start - shift : stop - shift]
    return rest.data, weights


class _Scanner:
    """It stops at whatever is unusual or damaged, and leaves the rest to protobuf."""

    def __init__(self, data: memoryview) -> None:
        self._data, self._allowance = data, iter(range(_MOST_FIELDS))
        self.taken: list[tuple[int, int]] = []

    def without(self, path: tuple[int, ...], start: int, stop: int) -> list[Any]:
        """The pieces of a message, but for the large fields at the end of `path`."""
        pieces, notes, done = list[Any](), [], start
        for head, first, end in self._large_fields(path[0], start, stop):
            pieces.append(self._data[done:head])
            done = end
            if path[1:]:
                inner = self.without(path[1:], first, end)
                pieces += _varint(path[0] << 3 | _BYTES), _varint(sum(map(len, inner))), *inner
            else:
                self.taken.append((first, end))
                note = TensorProto(data_location=TensorProto.EXTERNAL)
                note.external_data.add(key=TAKEN_OUT, value=str(first))
                notes.append(note.SerializeToString())
        return [*pieces, self._data[done:stop], *notes]  # Later fields override earlier ones.

    def _large_fields(self, number: int, at: int, stop: int) -> Iterator[tuple[int, int, int]]:
        """Where each begins, where its content begins, and where it ends."""
        for _ in self._allowance:
            tag, after = self._read_varint(at, stop)
            size, first = self._read_varint(after, stop)
            end = first + size if tag & 7 == _BYTES else first
            if tag & 7 not in (_NUMBER, _BYTES) or end > stop:
                return
            if tag >> 3 == number and end - first >= _LARGE_BYTES:
                yield at, first, end
            at = end

    def _read_varint(self, start: int, stop: int) -> tuple[int, int]:
        """Its value and its end, which is beyond `stop` if there is no such number."""
        value = 0
        for at in range(start, min(start + 10, stop)):
            value |= (self._data[at] & 0x7F) << 7 * (at - start)
            if self._data[at] < 0x80:
                return value, at + 1
        return 0, stop + 1


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)

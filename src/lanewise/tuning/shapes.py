"""Reads a list of GEMM shapes: ACL's `M,N,K,B` rows, as an editor or a spreadsheet saves them."""

import csv
import os
import re
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from lanewise.core.errors import Error

_SIZES = ["M", "N", "K", "B"]
_ALIASES = {"BATCH": "B", "BATCHES": "B", "BATCH SIZE": "B", "BATCH_SIZE": "B"}
# A spreadsheet's errors, such as #REF!, #N/A and ####, are cells and not comments.
_COMMENT = re.compile(r"(?<!#)#(?![A-Z/0]+[!?]|N/A|##+[,;\t]).*")
_NUMBER = re.compile(r"\+?[0-9]+([.,][0-9]+)?(E[+-]?[0-9]{1,2})?", re.IGNORECASE)
# 1.024 may be a fraction, and 024 may be what a comma cut off 1,024.
_THOUSANDS = re.compile(r"[0-9]{1,3}([.,][0-9]{3})+|0[0-9]{2}")


class GemmShape(NamedTuple):
    """An `m` by `k` matrix times a `k` by `n` one, `batch` times."""

    m: int
    n: int
    k: int
    batch: int


def read_shapes(path: str | os.PathLike[str]) -> list[GemmShape]:
    """The shapes in a file of `M,N,K,B` rows. A header may reorder the columns, or add others."""
    header: list[str] = []
    shapes: list[GemmShape] = []
    for number, line in enumerate(_text(Path(path)).split("\n"), start=1):
        try:
            cells = _cells(_COMMENT.sub("", line))
            if all(_names(cells).count(size) == 1 for size in _SIZES):
                header = _names(cells)
            elif cells and not line.startswith("sep="):  # That line is a hint for Excel.
                shapes.append(_shape(cells, header or _SIZES))
            elif not header and not shapes:
                header = _header_in_comment(line)
        except (ValueError, csv.Error) as error:
            raise Error(f"{path}, line {number}: {error}") from None
    if not shapes:
        raise Error(f"{path} has no shapes; expected rows of M,N,K,B such as 64,32,128,1")
    return shapes


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        number = error.object.count(b"\n", 0, error.start) + 1
        raise Error(f"{path}, line {number}: this is not UTF-8; save the file as UTF-8") from None
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}") from error


def _cells(line: str) -> list[str]:
    """The cells of a line, up to the last that holds something."""
    line = re.sub(r"(?<=[,;])\s+", "", line).lstrip(" ").rstrip()
    # Commas come late, since they may be inside the numbers of a file with another delimiter.
    delimiter = next((x for x in ";\t," if x in line.lstrip()), " ")
    row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _names(cells: list[str]) -> list[str]:
    return [_ALIASES.get(cell.upper(), cell.upper()) for cell in cells]


def _header_in_comment(line: str) -> list[str]:
    """NumPy writes its header as a comment, which still gives the order of the columns."""
    names = _names(_cells(line.lstrip("# ")))
    return names if sorted(names) == sorted(_SIZES) else []


def _shape(cells: list[str], columns: list[str]) -> GemmShape:
    row = dict(zip(columns, cells))
    if len(cells) > len(columns) or any(size not in row for size in _SIZES):
        raise ValueError(f"the cells are {cells}; expected one for each of {','.join(columns)}")
    return GemmShape(*(_size(size, row[size]) for size in _SIZES))


def _size(name: str, cell: str) -> int:
    """Spreadsheets and NumPy may write 64 as 64.0, 64,0 or 6.4E+01."""
    value = Decimal(cell.replace(",", ".") if _NUMBER.fullmatch(cell) else 0)
    is_rounded = int(value.as_tuple().exponent) > 0  # As 12544 is in 1.25E+04.
    if _THOUSANDS.fullmatch(cell) or is_rounded:
        raise ValueError(f"{name} is {cell!r}, which is ambiguous; write it plainly, as in 1024")
    if value == 0 or value != int(value):
        raise ValueError(f"{name} is {cell!r}; expected a whole number above 0")
    return int(value)

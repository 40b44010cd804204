"""A row as a line of JSON."""

import json
import math
from typing import Any

import numpy as np

from lanewise.batch.job import Row


def line(row: Row) -> str:
    """It is ASCII, whatever the file's name."""
    fields = row.result if row.error is None else {"error": row.error}
    return json.dumps(_plain({"file": row.file, **fields}), allow_nan=False) + "\n"


def _plain(item: Any) -> Any:
    """Arrays become lists. JSON has no NaN and no infinities, so those become text."""
    if isinstance(item, np.ndarray):
        return item.tolist() if np.isfinite(item).all() else _plain(item.tolist())
    if isinstance(item, dict):
        return {key: _plain(part) for key, part in item.items()}
    if isinstance(item, list):
        return [_plain(part) for part in item]
    return json.dumps(item) if isinstance(item, float) and not math.isfinite(item) else item

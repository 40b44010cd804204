"""The integer results of one test, as digests that a run on another target can be held to."""

import hashlib

import numpy as np
import pytest


class Ledger:
    def __init__(self, test):
        self._name, self._lines = hashlib.sha256(test.encode()).hexdigest(), []

    def note(self, array):
        """Floats are passed over: their sums are ordered by the target's schedule."""
        if array.dtype.kind in "biu":
            digest = hashlib.sha256(np.ascontiguousarray(array).tobytes()).hexdigest()
            self._lines.append(f"{array.dtype} {array.shape} {digest}")

    def record(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / self._name).write_text("\n".join(self._lines))

    def compare(self, folder):
        if not (folder / self._name).exists():
            pytest.fail(f"{folder} has no record of this test")
        recorded = (folder / self._name).read_text().splitlines()
        assert self._lines == recorded, "an integer result depends on the target"

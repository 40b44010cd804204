"""A replayed record gives what plain integers would, or says that it cannot."""

import math

import numpy as np
import pytest

from lanewise.core.extents import Symbols

GENERAL = {
    "sums": lambda a, b: 3 + a + b - 1 + 0,
    "differences": lambda a, b: -(10 - a) - b,
    "products": lambda a, b: 2 * a * b * 1,
    "quotients": lambda a, b: (a + 6) // 4 + 100 // b + a // b,
    "remainders": lambda a, b: a % 3 + 50 % b,
    "numpy integers": lambda a, b: a * np.int64(2) + b,
    "product of a shape": lambda a, b: math.prod((a, b)),
    "nested tuples": lambda a, b: (a, (b + 1, 7)),
}
CONDITIONAL = {
    "max": lambda a, b: max(a, b),
    "branch": lambda a, b: a if a % 2 else b,
    "equality": lambda a, b: a + 1 if a == b else 0,
    "int": lambda a, b: int(a) + b,
    "float": lambda a, b: a * 0.5,
    "true division": lambda a, b: a / b,
    "power": lambda a, b: a**2 + b,
    "root": lambda a, b: math.sqrt(a),
    "range": lambda a, b: sum(range(a)) + b,
    "hash": lambda a, b: {5: 1}.get(a, 2),
    "guarded division": lambda a, b: b // (a - 1) if a > 1 else 0,
    "abs": lambda a, b: abs(a - b),
    "divmod": lambda a, b: divmod(a, b),
    "shifts": lambda a, b: (a >> 1) + (1 << b),
    "numpy floats": lambda a, b: a * np.float32(0.5),
}
SIZES = [(a, b) for a in range(1, 8) for b in range(1, 8)]


@pytest.mark.parametrize("formula", GENERAL.values(), ids=GENERAL)
def test_arithmetic_serves_every_size(formula):
    symbols = Symbols([5, 3])
    traced = formula(*symbols.inputs)
    for sizes in SIZES:
        assert symbols.replay(sizes).of(traced) == formula(*sizes)


@pytest.mark.parametrize("formula", CONDITIONAL.values(), ids=CONDITIONAL)
def test_a_replay_is_right_or_refused(formula):
    symbols = Symbols([5, 3])
    traced = formula(*symbols.inputs)
    assert symbols.replay([5, 3]) is not None
    for sizes in SIZES:
        if (values := symbols.replay(sizes)) is not None:
            assert values.of(traced) == formula(*sizes)


def test_a_comparison_keeps_every_size_on_its_side():
    symbols = Symbols([5])
    assert symbols.inputs[0] > 2
    assert [n for n in range(6) if symbols.replay([n]) is not None] == [3, 4, 5]

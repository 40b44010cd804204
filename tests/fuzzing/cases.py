"""What a case is, and how one is drawn from its name."""

import importlib
import pkgutil
import zlib
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from support import random_array

import lanewise as lw

_EDGES = [edge + step for edge in (4, 8, 16, 32, 64, 128) for step in (-1, 0, 1)]
_generators = {}


class Case(NamedTuple):
    function: Callable
    args: tuple
    options: dict
    verify: Callable[[Any], None]
    """Asserts that a result is right. It gets NumPy arrays, or tensors where quantized."""


class Draw:
    """What is compiled in comes from the seed of the structure, and the rest from that of the case.

    So the cases of one structure share their kernels. A generator must not let sizes decide which
    calls it makes of `choice` and `flag`.
    """

    device = "cpu"
    """Where the result that is being verified was computed."""

    def __init__(self, name, structure, case):
        own = zlib.crc32(name.encode())
        self._fixed = np.random.default_rng([own, structure])
        self.rng = np.random.default_rng([own, structure, case + 1])

    def choice(self, *options):
        return options[self._fixed.integers(len(options))]

    def flag(self):
        return self.choice(False, True)

    def extent(self, low=1, high=140):
        """Small, or next to a multiple of a vector, or anything. `high` is included."""
        edges = [n for n in _EDGES if low <= n <= high] or [low]
        anything = self.rng.integers(low, [min(low + 4, high), high], endpoint=True)
        return int(self.rng.choice([*anything, self.rng.choice(edges)]))

    def shape(self, rank, low=1, size=6000):
        """Of about `size` elements at most, and now and then of enough for several threads."""
        shape, size = [], size * (40 if self.rng.random() < 0.05 else 1)
        for _ in range(rank):
            shape.append(self.extent(low, max(size if rank == 1 else min(size, 600), low)))
            size //= max(shape[-1], 1)
        return tuple(self.rng.permutation(np.array(shape, int)).tolist())

    def array(self, shape, dtype, extreme=False):
        return random_array(self.rng, shape, dtype, extreme=extreme)


def perhaps_constant(draw, case, inputs=1):
    """In half of the structures, the arguments after `inputs` are compiled in as constants."""
    if draw.flag():
        return case
    function, args, options, verify = case
    compiled = lw.compile(lambda *x: function(*x, *args[inputs:], **options))
    return Case(compiled, args[:inputs], {}, verify)


def draws(*names):
    """Registers `generator(draw, name) -> Case` for these operators, or kinds of graph."""

    def register(generator):
        assert not _generators.keys() & names
        _generators.update(dict.fromkeys(names, generator))
        return generator

    return register


@cache
def generators():
    families = importlib.import_module("fuzzing.families")
    for module in pkgutil.iter_modules(families.__path__):
        importlib.import_module(f"{families.__name__}.{module.name}")
    return dict(sorted(_generators.items()))

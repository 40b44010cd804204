"""Looks at what the passes make of a function, and compares it with the function as written."""

import numpy as np

import lanewise as lw
from lanewise.graph import nodes
from lanewise.graph.function import Function


def program_of(function, *arrays):
    """The program that a compiled function runs for these arrays."""
    infos = [lw.asarray(x, "cpu").info for x in arrays]
    return function.traced(infos, {})[0]


def kernels(body, *arrays):
    """The kinds of the compiled function's nodes that do work in every call, in order."""
    graph = program_of(lw.compile(body), *arrays).nodes
    return [type(x).__name__ for x in graph if isinstance(x, nodes.Computed) and not x.is_fixed]


def both_ways(body, *arrays, run=lambda function, *arrays: function(*arrays)):
    """The results with all passes, and with none."""
    return run(lw.compile(body), *arrays), Function(body)(*arrays)


def assert_same_floats(body, *arrays, **options):
    for mine, plain in zip(
        *(r if isinstance(r, tuple) else [r] for r in both_ways(body, *arrays, **options))
    ):
        assert (mine.shape, mine.dtype) == (plain.shape, plain.dtype)
        assert np.linalg.norm(mine - plain) <= 1e-5 * np.linalg.norm(plain)


def floats(rng, *shape):
    return rng.standard_normal(shape).astype(np.float32)


def rewritten_calls(body, *arrays):
    """The names of the operators whose work is left in the compiled function."""
    graph = program_of(lw.compile(body), *arrays).nodes
    parts = [y for x in graph for y in getattr(x, "members", None) or getattr(x, "layers", [x])]
    working = [x for x in parts if isinstance(x, nodes.Computed) and not x.is_fixed]
    return {name for x in working for name in x.origin}

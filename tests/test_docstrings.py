"""Every operator has an example in its docstring, and every public example is true."""

import doctest
import importlib
import pkgutil

import numpy as np
import pytest
from support import operators

import lanewise as lw
from lanewise import ops
from lanewise.graph.operator import Operator

MADE_BY_PASSES = {"guarded_attention"}
WITH_EXAMPLES = {name for name in lw.__all__ if ">>>" in (getattr(lw, name).__doc__ or "")}


@pytest.mark.parametrize("name", sorted({*operators(), *WITH_EXAMPLES}))
def test_example(name):
    text, names = getattr(lw, name).__doc__ or "", {"np": np, "lw": lw}
    example = doctest.DocTestParser().get_doctest(text, names, name, None, None)
    report = []
    results = doctest.DocTestRunner(verbose=False).run(example, out=report.append)
    assert results.attempted > 0, "the docstring has no example"
    assert results.failed == 0, "".join(report)


def test_every_operator_is_public():
    for module in pkgutil.walk_packages(ops.__path__, "lanewise.ops."):
        for item in vars(importlib.import_module(module.name)).values():
            if isinstance(item, Operator) and item.__name__ not in MADE_BY_PASSES:
                assert operators()[item.__name__] is item

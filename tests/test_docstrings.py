"""Every operator has an example in its docstring, and the example is true."""

import doctest

import numpy as np
import pytest

import lanewise as lw
from lanewise.graph.array import OPERATORS


@pytest.mark.parametrize("name", sorted(OPERATORS))
def test_example(name):
    text, names = OPERATORS[name].__doc__ or "", {"np": np, "lw": lw}
    example = doctest.DocTestParser().get_doctest(text, names, name, None, None)
    report = []
    results = doctest.DocTestRunner(verbose=False).run(example, out=report.append)
    assert results.attempted > 0, "the docstring has no example"
    assert results.failed == 0, "".join(report)


def test_every_operator_is_public():
    assert OPERATORS.keys() <= set(lw.__all__)
    assert all(getattr(lw, name) is operator for name, operator in OPERATORS.items())

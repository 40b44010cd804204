"""The quick run: one structure of each operator, and on OpenCL a share of them."""

import pytest
from support import operators

from fuzzing.cases import generators
from fuzzing.checking import check


def test_every_operator_has_cases():
    assert operators().keys() <= generators().keys()


@pytest.mark.parametrize("name", generators())
def test_on_the_cpu(name):
    for number in range(3):
        check(name, 0, number)


@pytest.mark.opencl
@pytest.mark.parametrize("name", list(generators())[::12])
def test_on_opencl(opencl, name):
    check(name, 0, 0, [opencl])

"""What tests are run on, and when they are skipped."""

import os
import shutil

import pytest

import lanewise as lw
from lanewise.graph.operator import Operator


def operators():
    """Every exported operator, by name."""
    exported = {name: getattr(lw, name) for name in lw.__all__}
    return {name: item for name, item in exported.items() if isinstance(item, Operator)}


def crossing(values, *chosen):
    """Parameters of which the `chosen` ones belong to the cross-section that runs on OpenCL."""
    return [pytest.param(x, marks=[pytest.mark.cross_section] * (x in chosen)) for x in values]


def missing(reason):
    """Skip a test that lacks a tool or a file. In CI, fail it."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def tool(name):
    return shutil.which(name) or missing(f"{name} is not installed")


def each_type(types, opencl=(), cross_section=()):
    """Run a test for each `dtype` on the CPU, and for a few on OpenCL, where building is slow."""
    slow = [pytest.mark.opencl]
    cases = [pytest.param("cpu", dtype) for dtype in types]
    cases += [pytest.param("opencl", dtype, marks=slow) for dtype in opencl]
    cases += [
        pytest.param("opencl", dtype, marks=[*slow, pytest.mark.cross_section])
        for dtype in cross_section
    ]
    return pytest.mark.parametrize(("device", "dtype"), cases, indirect=["device"])

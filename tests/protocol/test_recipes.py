"""A warm start generates no kernel, and yet never runs the code of other sources."""

import os
import shutil
from dataclasses import dataclass
from functools import partial, wraps
from pathlib import Path

import numpy as np
import pytest
from support import run_python

import lanewise as lw
from lanewise.backends.cpu.recipes import recipe
from lanewise.core import sources
from lanewise.core.dtypes import f32
from lanewise.lang import Value
from lanewise.lang.formula import Formula, table_type
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.reduction.reducer import Reducer

# It prints a result, and whether it generated any code.
PROGRAM = """
from lanewise.backends.cpu.module import Module
texts, text = [], Module.text
Module.text = lambda module: texts.append(module) or text(module)
print(lw.add(np.int16([1, 7]), 3), bool(texts))
"""
EDIT = """
import pathlib
path = pathlib.Path(lw.__file__).with_name("lang") / "formula.py"
path.write_text(path.read_text().replace("values[self.result]", "values[self.result] + 1"))
"""


@pytest.fixture
def in_a_checkout(tmp_path):
    """Runs a program on a copy of the package, whose files are old unless it edits them."""
    package = shutil.copytree(Path(lw.__file__).parent, tmp_path / "lanewise", symlinks=True)
    for path in package.rglob("*.py"):
        os.utime(path, (0, min(path.stat().st_mtime, tmp_path.stat().st_mtime - 60)))
    return partial(run_python, PYTHONPATH=tmp_path, LANEWISE_CACHE_DIR=tmp_path / "cache")


def test_only_a_warm_start_on_the_same_sources_generates_nothing(in_a_checkout):
    assert in_a_checkout(PROGRAM) == "[ 4 10] True"
    assert in_a_checkout(PROGRAM) == "[ 4 10] False"
    # The edit comes after the process has looked at the files, and before it imports that one.
    edited = in_a_checkout(f"lw.Error{EDIT}import os; os.utime(path, (0, 0)){PROGRAM}")
    assert edited.endswith("True") and edited != "[ 4 10] True"
    assert in_a_checkout(PROGRAM) == edited


def test_a_reloaded_edit_ends_the_use_of_recipes(in_a_checkout):
    before = "import importlib, lanewise.lang.formula, lanewise.core.sources as sources\n"
    show = "print(sources.version() is None)\n"
    program = f"{before}{show}{EDIT}{show}importlib.reload(lanewise.lang.formula)\n{show}"
    assert in_a_checkout(program).split() == ["False", "False", "True"]


@pytest.fixture
def settled(monkeypatch):
    monkeypatch.setattr(sources, "version", lambda: "some sources")


@dataclass(frozen=True)
class UsersReducer(Reducer):
    pass


def users_function():
    pass


@pytest.mark.parametrize(
    "item",
    [
        users_function,
        partial(ceil_div, users_function),
        wraps(ceil_div)(lambda: None),
        UsersReducer,
        object.__new__(UsersReducer),
        lw.compile(ceil_div),
        Value.__add__,
        np.sin,
        object(),
    ],
    ids=lambda x: type(x).__name__,
)
def test_what_the_sources_do_not_determine_has_no_recipe(settled, item):
    assert recipe((ceil_div, [item])) is None


def test_structures_that_differ_at_all_have_different_recipes(settled):
    formulas = [Formula.trace(lambda x, n=n: x + n, [f32]) for n in (0.0, -0.0, 1.0)]
    items = [1, 1.0, True, 0.0, -0.0, f32, table_type(f32), "float32", *formulas]
    assert len({recipe((ceil_div, x)) for x in items} - {None}) == len(items)

"""Whatever is wrong with the cache costs only time."""

import os

import pytest
from support import output_of, run_python, start_python

from lanewise.backends import cache

PROGRAM = "print(lw.squared_difference(np.int16([1, 7]), 3))"
ANSWER = "[ 4 16]"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("LANEWISE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def entries(folder):
    return {path.name: (path.stat().st_ino, path.stat().st_size) for path in folder.iterdir()}


def test_cold_processes_at_once_and_then_a_warm_one(folder):
    processes = [start_python(PROGRAM) for _ in range(8)]
    assert [output_of(process) for process in processes] == [ANSWER] * 8
    before = entries(folder)
    assert before and not any(name.startswith("tmp") for name in before)
    assert run_python(PROGRAM) == ANSWER
    assert entries(folder) == before, "the warm process compiled again"


def test_truncated_machine_code_is_never_run(folder):
    run_python(PROGRAM)
    sizes = {path: path.stat().st_size for path in folder.iterdir()}
    for path, size in sizes.items():
        os.truncate(path, size // 2)
    assert run_python(PROGRAM) == ANSWER
    assert {path: path.stat().st_size for path in folder.iterdir()} == sizes


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[:-1], lambda b: b + b"0", lambda b: b[:-1] + b"?"],
    ids=["empty", "shorter", "longer", "changed"],
)
def test_a_damaged_entry_is_replaced(folder, damage):
    cache.cached("key", lambda: b"first")
    [path] = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert cache.cached("key", lambda: b"second") == b"second"
    assert cache.cached("key", lambda: b"third") == b"second"


def test_an_entry_under_another_name_is_not_used(folder):
    cache.cached("one", lambda: b"1")
    [first] = folder.iterdir()
    cache.cached("two", lambda: b"2")
    [second] = set(folder.iterdir()) - {first}
    first.replace(second)
    assert cache.cached("two", lambda: b"2") == b"2"


def test_a_read_only_folder(folder):
    cache.cached("old", lambda: b"old")
    folder.chmod(0o500)
    try:
        assert cache.cached("old", lambda: b"rebuilt") == b"old"
        assert cache.cached("new", lambda: b"new") == b"new"
    finally:
        folder.chmod(0o700)


def test_a_folder_that_cannot_be_made(folder):
    folder.write_text("a file")  # Unlike permissions, this stops root too.
    assert run_python(PROGRAM) == ANSWER


def test_the_size_is_bounded(folder, monkeypatch):
    monkeypatch.setattr(cache, "LIMIT_BYTES", 10_000)
    for i in range(40):
        cache.cached(str(i), lambda: bytes(1000))
    assert 5000 < sum(size for _, size in entries(folder).values()) <= 10_000

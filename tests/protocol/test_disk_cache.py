"""Whatever is wrong with the cache costs only time."""

import dataclasses
import os
import resource
from functools import partial

import pytest
from support import output_of, run_python, start_python

from lanewise.backends import cache
from lanewise.backends.cpu import jit
from lanewise.backends.cpu.module import Module
from lanewise.backends.cpu.targets import host_target
from lanewise.core.dtypes import f32
from lanewise.lang import Pointer, building, elementary, parameter
from lanewise.lang.ir import GLOBAL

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
    assert before and not any(name.startswith(".") for name in before)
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


def test_the_bound_covers_searches_and_drafts_and_spares_other_files(folder, monkeypatch):
    monkeypatch.setattr(cache, "LIMIT_BYTES", 10_000)
    folder.mkdir()
    others = {folder / "my.kernel", folder / "notes.txt"}
    abandoned, in_progress = folder / ".abcd_123.kernel", folder / ".efgh_456.search"
    for path in *others, abandoned:
        path.write_bytes(bytes(10))
        os.utime(path, (0, 0))
    in_progress.touch()
    (folder / f"{'0' * 64}.kernel").symlink_to("nowhere")
    cache.cached("key", lambda: bytes(1000))
    assert in_progress.exists() and not abandoned.exists()
    for i in range(40):
        cache.Entry(str(i), "search").write(bytes(1000))
    assert 5 < len(list(folder.glob("*.search"))) <= 11
    assert others <= set(folder.iterdir())


def _link_to_a_copy(path):
    path.symlink_to(path.replace(path.with_name("elsewhere")))


def _in_its_place(make):
    return lambda path: (path.unlink(), make(path))


@pytest.mark.parametrize(
    "change",
    [
        _link_to_a_copy,
        _in_its_place(os.mkfifo),
        _in_its_place(os.mkdir),
        lambda path: path.chmod(0o666),
        lambda path: os.truncate(path, 1 << 40),
    ],
    ids=["link", "pipe", "folder", "writable by others", "huge"],
)
def test_only_private_plain_files_are_read(folder, change):
    cache.cached("key", lambda: b"first")
    [path] = folder.iterdir()
    change(path)
    assert cache.cached("key", lambda: b"second") == b"second"
    assert not list(folder.glob(".*"))


def test_another_users_entry_is_not_used(folder, monkeypatch):
    cache.cached("key", lambda: b"theirs")
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert cache.cached("key", lambda: b"ours") == b"ours"


def test_the_folder_and_its_entries_are_private(folder):
    usual = os.umask(0)
    try:
        cache.cached("key", lambda: b"code")
    finally:
        os.umask(usual)
    assert [path.stat().st_mode & 0o777 for path in (folder, *folder.iterdir())] == [0o700, 0o600]


def test_a_full_disk_leaves_no_part_of_an_entry(folder):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, usual[1]))
    try:
        content = cache.cached("key", lambda: bytes(1000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert content == bytes(1000) and not entries(folder)


def test_another_processors_entry_is_not_used(folder):
    target, module = host_target(), Module()
    with building("nothing", target) as kernel:
        pass
    module.add_kernel(kernel)
    lesser = dataclasses.replace(target, features=())
    for each in target, lesser, target:
        jit.Unit(lambda: module, each).load(["nothing"])
    assert len(entries(folder)) == len({target.features, lesser.features})


def _units(count):
    def generate(n):
        module = Module()
        with building("kernel", host_target()) as kernel:
            place = Pointer(parameter(GLOBAL), f32)
            place[0] = elementary.exp(place[n])
        module.add_kernel(kernel)
        return module

    return [jit.Unit(partial(generate, n), host_target()) for n in range(count)]


def test_threads_compile_the_same_code_as_one(tmp_path, monkeypatch):
    found = []
    for threads in 1, 4:
        monkeypatch.setenv("LANEWISE_CACHE_DIR", str(folder := tmp_path / str(threads)))
        jit.compile_all(_units(8), threads)
        found.append({path.name: path.read_bytes() for path in folder.iterdir()})
    assert len(found[0]) == 8 and found[0] == found[1]


def test_ctrl_c_leaves_the_other_kernels_for_later(folder, monkeypatch, ctrl_c):
    units = _units(3)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(jit, "show", lambda _: ctrl_c())
        jit.compile_all(units, 1)
    assert sum(x.is_compiled for x in units) == 1
    assert all(x.load(["kernel"])["kernel"] for x in units)

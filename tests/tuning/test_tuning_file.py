import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import lanewise as lw
from lanewise.backends import backend_for
from lanewise.schedules import tuning_file
from lanewise.schedules.contraction import kernels as contract_kernels
from lanewise.schedules.plan import Plan

PROBLEM = "packing of float32 M=9 N=130 K=33 B=1"


def save(path, devices, encoding="utf-8", **others):
    content = {"format": "lanewise-tuning", "version": 1, "devices": devices, **others}
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(content, indent=1), encoding, newline="\r\n")


@pytest.fixture
def packs(monkeypatch, rng):
    """A function that says whether `PROBLEM` packs its right side, unlike the default."""
    launch, seen = Plan.launch, []

    def watching(plan, kernel, *fixed, **given):
        if kernel is contract_kernels.contract_on_cpu or "shallow" in kernel.__name__:
            seen.append(given["panels"].is_packed)
        launch(plan, kernel, *fixed, **given)

    def multiply():
        a, b = (rng.integers(0, 9, shape).astype("float32") for shape in [(9, 33), (33, 130)])
        np.testing.assert_array_equal(lw.compile(lambda a, b: a @ b)(a, b), a @ b)
        return seen.pop()

    monkeypatch.setattr(Plan, "launch", watching)
    return multiply


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_entry_is_used_with_no_change_of_code(tuning_path, packs, encoding):
    save(tuning_path, {backend_for("cpu").identity: {PROBLEM: "packed=right"}}, encoding)
    assert packs()


def test_an_entry_for_another_device_is_not_applied(tuning_path, packs):
    save(tuning_path, {"Another processor": {PROBLEM: "packed=right"}})
    assert not packs()


@pytest.mark.parametrize("record", ["packed=left", "packed=right twice=yes", "rows=6", ""])
def test_an_unknown_schedule_is_not_applied(tuning_path, packs, record):
    tile = {"tile of float32 M=9 N=130 K=33 B=1, nothing packed": "rows=99 columns=1 depth=0"}
    save(tuning_path, {backend_for("cpu").identity: {PROBLEM: record, **tile}})
    assert not packs()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda x: x[:-9], "cannot read"),
        (lambda x: x.replace(b'"version": 1', b'"version": 2'), "has version 2"),
        (lambda x: x.replace(b"lanewise-tuning", b"other"), "is no tuning file"),
        (lambda x: x.replace(b'"packed=right"', b"[1]"), "objects of strings"),
    ],
)
def test_a_bad_file_is_neither_used_nor_replaced(tuning_path, packs, damage, cause):
    save(tuning_path, {backend_for("cpu").identity: {PROBLEM: "packed=right"}})
    tuning_path.write_bytes(content := damage(tuning_path.read_bytes()))
    with pytest.warns(UserWarning, match=cause):
        assert not packs()
    with pytest.raises(lw.Error, match=cause):
        tuning_file.update(backend_for("cpu"), {"a": "b"})
    assert tuning_path.read_bytes() == content


def test_an_update_keeps_all_other_entries_and_a_link(tuning_path, tmp_path):
    save(real := tmp_path / "real.json", {"mine": {"a": "1", "b": "2"}, "theirs": {"a": "3"}})
    tuning_path.parent.mkdir()
    tuning_path.symlink_to(real)
    tuning_file.update(SimpleNamespace(identity="mine"), {"b": None, "c": "4"})
    assert tuning_file.read(real) == {"mine": {"a": "1", "c": "4"}, "theirs": {"a": "3"}}


def test_a_failed_write_leaves_the_file_whole(tuning_path, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    save(tuning_path, {"mine": {"a": "1"}})
    monkeypatch.setattr("os.replace", fail)
    with pytest.raises(lw.Error, match="No space left"):
        tuning_file.update(SimpleNamespace(identity="mine"), {"a": "2"})
    assert tuning_file.read(tuning_path) == {"mine": {"a": "1"}}
    assert [x.name for x in tuning_path.parent.glob("*.json")] == ["tuning.json"]


def test_writers_at_once_lose_nothing(tuning_path):
    script = """
import sys, types
from lanewise.schedules import tuning_file
for i in range(60):
    tuning_file.update(types.SimpleNamespace(identity="mine"), {f"{sys.argv[1]} {i}": "x"})
"""
    writers = [subprocess.Popen([sys.executable, "-c", script, name]) for name in "abc"]
    assert [x.wait() for x in writers] == [0] * 3
    assert len(tuning_file.read(tuning_path)["mine"]) == 180

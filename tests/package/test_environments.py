"""An environment that lacks something gets an error that says what to do."""

import shlex
import sys

import pytest

import lanewise as lw
from lanewise.backends.cpu.backend import Cpu
from lanewise.core.extras import needs_extra


@pytest.mark.parametrize(
    ("installer", "start"),
    [
        ("pip", [sys.executable, "-m", "pip", "install"]),
        ("uv", ["uv", "pip", "install", "--python", sys.executable]),
    ],
)
def test_a_missing_extra_names_its_requirements(installer, start, tmp_path, monkeypatch):
    (folder := tmp_path / "lanewise-1.dist-info").mkdir()
    (folder / "INSTALLER").write_text(f"{installer}\n")
    (folder / "METADATA").write_text(
        "Name: lanewise\n"
        "Requires-Dist: numpy; python_version > '3'\n"
        "Requires-Dist: matplotlib; extra == 'bench'\n"
        "Requires-Dist: ray[data]>=2; extra == 'ray'\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(lw.Error) as caught, needs_extra("ray", "a cluster"):
        raise ImportError("no ray")
    assert shlex.split(str(caught.value).partition("run: ")[2]) == [*start, "ray[data]>=2"]


def test_a_free_threaded_python_is_refused(monkeypatch):
    monkeypatch.setattr(sys, "abiflags", "t")
    with pytest.raises(lw.Error, match="free-threaded"):
        Cpu()

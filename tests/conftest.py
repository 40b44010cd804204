"""Fixtures that all tests share.

A test that takes `device` runs on the CPU and on OpenCL. Each OpenCL kernel takes about half a
second to build, so by default only a cross-section runs there: the tests marked `cross_section`.
`--all-opencl` runs the rest as well, and makes a missing device an error.
"""

import os
import signal
import threading
import zlib
from contextlib import nullcontext
from pathlib import Path

# PoCL's handler would hide faults of the CPU's kernels.
os.environ.setdefault("POCL_SIGFPE_HANDLER", "0")
# Else PoCL builds each kernel a second time, for the size of its group.
os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")
os.environ["LANEWISE_TUNING_FILE"] = os.devnull  # The user's own would change what is tested.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

import numpy as np
import pytest
from support.integer_ledger import Ledger
from support.native_compiler import borrowed_from

import lanewise as lw
from lanewise.backends import backend_for
from lanewise.core.lru import Lru
from lanewise.graph.runner import rebind
from lanewise.schedules import plan


def pytest_addoption(parser):
    parser.addoption("--all-opencl", action="store_true", help="run every test on OpenCL too")
    parser.addoption("--one-case", action="store_true", help="run one case of each test")
    for name, metavar, text in [
        ("--record-integers", "FOLDER", "keep digests of the integer results"),
        ("--compare-integers", "FOLDER", "require the integer results that another run recorded"),
        ("--native-compiler", "PYTHON", "under emulation, compile through this native interpreter"),
    ]:
        parser.addoption(name, type=Path, metavar=metavar, help=text)


def _further_cases(items):
    """All but one case of each test. ACL's recordings are cases of a single test, and all stay."""
    cases = [item for item in items if not item.get_closest_marker("acl_vectors")]
    # A hash picks the one, or every test would keep the same type.
    cases.sort(key=lambda item: zlib.crc32(item.nodeid.encode()))
    kept = {(item.parent, item.originalname): item for item in cases}
    return set(cases) - set(kept.values())


@pytest.hookimpl(trylast=True)  # After -m and -k, so that the one case is among their choice.
def pytest_collection_modifyitems(config, items):
    left_out = _further_cases(items) if config.getoption("--one-case") else set()
    if not config.getoption("--all-opencl") and "acl_vectors" not in config.getoption("markexpr"):
        left_out |= {
            item
            for item in items
            if item.get_closest_marker("opencl") and not item.get_closest_marker("cross_section")
        }
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


@pytest.fixture(scope="session", autouse=True)
def _compiler(request):
    python = request.config.getoption("--native-compiler")
    with borrowed_from(python) if python else nullcontext():
        yield


@pytest.fixture(scope="session")
def opencl(request):
    try:
        backend_for("opencl")
    except lw.Error as error:
        if request.config.getoption("--all-opencl"):
            raise
        pytest.skip(str(error))
    return "opencl"


@pytest.fixture(params=["cpu", pytest.param("opencl", marks=pytest.mark.opencl)])
def device(request):
    return "cpu" if request.param == "cpu" else request.getfixturevalue("opencl")


@pytest.fixture
def ledger(request):
    """`ledger.note(array)` says that every target must give these very integers."""
    yield (ledger := Ledger(request.node.nodeid))
    if folder := request.config.getoption("--record-integers"):
        ledger.record(folder)
    if folder := request.config.getoption("--compare-integers"):
        ledger.compare(folder)


@pytest.fixture
def run(device, ledger):
    """`run(operator, *args, **kwargs)` moves the arrays to the device, and the results back."""

    def there(item):
        if isinstance(item, tuple | list):
            return type(item)(map(there, item))
        return lw.asarray(item, device) if isinstance(item, np.ndarray | lw.Tensor) else item

    def back(item):
        if isinstance(item, tuple | list):
            return type(item)(map(back, item))
        assert item.device == device
        ledger.note(item.numpy())
        return lw.asarray(item, "cpu") if item.quantization else item.numpy()

    def call(operator, *args, **kwargs):
        return back(operator(*there(args), **{name: there(x) for name, x in kwargs.items()}))

    return call


@pytest.fixture
def rng(request):
    """A generator seeded by the test's name."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


@pytest.fixture
def compiled(device, monkeypatch):
    """The names of the kernels that the back end compiles, starting with none in memory."""
    names, backend = [], backend_for(device)
    original = backend.compile

    def counting(kernel):
        names.append(kernel.name)
        return original(kernel)

    monkeypatch.setattr(backend, "compile", counting)
    monkeypatch.setattr(plan, "_kernels", Lru(4096))
    return names


@pytest.fixture
def set_threads():
    """`lw.set_num_threads`, undone after the test."""
    yield lw.set_num_threads
    lw.set_num_threads(0)


@pytest.fixture
def ctrl_c():
    """Calling it presses Ctrl-C, even in a shell's background job, which starts out ignoring it."""
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("signals reach the main thread only")
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def tuning_path(tmp_path, monkeypatch):
    """Of the tuning file that is in force during the test. It does not exist yet."""
    path = tmp_path / "settings" / "tuning.json"
    monkeypatch.setenv("LANEWISE_TUNING_FILE", str(path))
    yield path
    rebind()

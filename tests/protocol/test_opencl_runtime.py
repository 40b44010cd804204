"""Shortcuts, pooled buffers and transfers on OpenCL, and what happens when the device fails."""

import ctypes
import gc
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from support import assert_same, python_calls, random_array, run_python

import lanewise as lw
from lanewise import lang
from lanewise.backends import backend_for
from lanewise.core.dtypes import u8
from lanewise.formats.limits import tallying
from lanewise.formats.onnx.operators.recurrent import rnn
from lanewise.schedules.plan import Plan

cl = pytest.importorskip("pyopencl")
entry = pytest.importorskip("lanewise.backends.opencl.entry")

pytestmark = [pytest.mark.opencl, pytest.mark.cross_section]
NO_MEMORY = cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE


@pytest.fixture
def backend(opencl):
    """With an empty pool. Its shared words are restored after the test."""
    backend = backend_for(opencl)
    backend.queue.make_room()
    changed = [entry.ENQUEUE, entry.MOST_IDLE_BYTES]
    before = backend.queue.state[changed]
    yield backend
    backend.queue.state[changed] = before


def there(*arrays):
    return [lw.asarray(np.asarray(x, "float32"), "opencl") for x in arrays]


@lw.compile
def spread(x, y):
    """Several launches, with scratch memory between them."""
    return lw.subtract(x, lw.sum(lw.subtract(x, y)))


def fail_launches(backend, statuses):
    """The next launches end with `statuses`, of which 0 is a real launch. Keep the result."""
    kind = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * 9)
    real = kind(int(backend.queue.state[entry.ENQUEUE]))
    stand_in = kind(lambda *args: (statuses and statuses.pop(0)) or real(*args))
    backend.queue.state[entry.ENQUEUE] = ctypes.cast(stand_in, ctypes.c_void_p).value
    return stand_in


def driver_error(status):
    return cl.MemoryError(cl._cl._ErrorRecord("a stand-in", status, "failed"))


def test_a_repeated_call_stays_out_of_python(backend):
    x, y, z, out = there(*np.arange(400).reshape(4, 100))
    kernel = lw.subtract.configure(x.info, y.info, device="opencl")
    for function in (lw.subtract, kernel, spread):
        function(x, y), function(x, y, out=out)
        assert python_calls(function, y, z) == python_calls(function, z, x, out=out) == 0
    assert_same(out, z.numpy() - 200 * 100)


def test_views_of_one_buffer_are_told_apart(backend):
    array = np.arange(400, dtype="float32") ** 2
    [x] = there(array)
    for index in np.s_[:100, 100:200, :96, :100] * 2:
        assert_same(lw.subtract(x[index], x[index][0]), array[index] - array[index][0])


def test_out_starts_to_overlap(backend):
    x, y, other = there(np.arange(8000), np.ones(4000), np.zeros(8000))
    for room in (other, other, x, x):
        want = x.numpy()[:4000] - 1
        assert_same(lw.subtract(x[:4000], y, out=room[4:4004]), want)


def test_host_arrays_do_not_take_a_devices_shortcut(backend):
    array = np.arange(100, dtype="float32")
    [x] = there(array)
    kernel = lw.subtract.configure(x.info, x.info, device="opencl")
    for _ in range(2):
        for function in (lw.subtract, kernel):
            assert function(x, x).device == function(x, array).device == "opencl"
            assert type(function(array, array)) is np.ndarray
            assert_same(function(x, -array), 2 * array)


def test_a_buffer_is_reused_only_after_its_last_view(backend):
    x, y = there(np.full(100, 5), np.full(100, 2))
    view = lw.subtract(x, y)[10:20]
    handle = view.memory.block.handle
    others = [lw.subtract(y, x) for _ in range(3)]
    assert handle not in [other.memory.block.handle for other in others]
    assert_same(view, np.full(10, 3, "float32"))
    del view
    assert lw.subtract(y, x).memory.block.handle == handle


def test_the_pool_is_bounded_and_makes_way_for_new_sizes(backend):
    backend.queue.state[entry.MOST_IDLE_BYTES] = 1 << 20
    for size in (1 << 18, 1 << 17, 1 << 21):
        held = [backend.empty((size,), u8) for _ in range(10)]
        del held
        assert backend.pool.idle_bytes == 1 << 20
    backend.empty((3 << 18,), u8)
    assert python_calls(backend.pool.source(3 << 18)) == 0


@pytest.mark.parametrize("size", [0, 1000])
def test_a_trimmed_result_lets_go_of_a_large_buffer(backend, rng, size):
    array = random_array(rng, 1 << 20, "uint8")
    head = lw.asarray(array, "opencl").memory.head(size)
    assert head.block.size <= 1024
    assert head.read(0, max(size, 1))[:size].tolist() == array[:size].tolist()


def test_nothing_leaks(backend):
    x, y = there(np.ones(100), np.ones(100))

    def calls(count):
        for _ in range(count):
            spread(x, y)
        gc.collect()
        return [backend.pool.idle_bytes, *map(sys.getrefcount, (x, x.memory, x.memory.block))]

    before = calls(3)
    tracemalloc.start()
    try:
        assert calls(1000) == before
        assert tracemalloc.get_traced_memory()[0] < 10_000
    finally:
        tracemalloc.stop()


def test_threads_share_a_command_list(backend):
    def work(n):
        for _ in range(20):
            x, y = there(np.full(100, n), np.zeros(100))
            for result in [spread(x, y) for _ in range(5)]:
                assert_same(result, np.full(100, -99 * n, "float32"))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(1, 5)))


@pytest.mark.parametrize("size", [1, 5000, 1_000_001, 20_000_003])
def test_an_array_may_change_as_soon_as_it_is_uploaded(backend, rng, size):
    array, tensors = random_array(rng, size, "uint8"), []
    first = array.copy()
    for _ in range(10 if size < 1 << 20 else 2):  # Enough to fill the staging memory.
        tensors.append(lw.asarray(array, "opencl"))
        array += 1
    for n, result in enumerate([x[size // 3 :].numpy() for x in tensors]):
        assert np.array_equal(result, first[size // 3 :] + n)


def test_a_buffer_above_the_devices_largest(backend):
    [x] = there(np.ones(1))
    with pytest.raises(lw.Error, match=r"^broadcast_to: .* largest buffer .* smaller") as caught:
        lw.broadcast_to(x, (backend.device.max_mem_alloc_size // 4 + 1,))
    assert isinstance(caught.value, MemoryError)
    assert lw.subtract(x, x).numpy() == 0


def test_an_allocation_is_tried_again_once_the_pool_is_empty(backend, monkeypatch):
    real = cl.Buffer

    def buffer(context, flags, size):
        if backend.pool.idle_bytes or size > 1 << 20:
            raise driver_error(NO_MEMORY)
        return real(context, flags, size)

    backend.empty((5000,), u8)
    monkeypatch.setattr(cl, "Buffer", buffer)
    assert backend.empty((9000,), u8).size == 9000
    with pytest.raises(lw.Error, match=r"out of memory while allocating .* delete tensors"):
        backend.empty((2 << 20,), u8)


def test_a_list_goes_on_from_the_launch_that_lacked_memory(backend):
    x, y = there(np.full(100, 3), np.ones(100))
    spread(x, y, out=x)
    backend.empty((5000,), u8)
    _kept = fail_launches(backend, statuses := [0, NO_MEMORY])
    spread(x, y, out=x)
    assert not statuses
    assert_same(x, np.full(100, -197 + 198 * 100, "float32"))


@pytest.mark.parametrize(
    ("status", "message"),
    [(NO_MEMORY, "out of memory while running kernels"), (-54, "more work-items"), (-9999, "9999")],
)
def test_a_launch_that_fails(backend, status, message):
    x, y = there(np.full(100, 3), np.ones(100))
    spread(x, y)
    _kept = fail_launches(backend, statuses := [status] * 9)
    with pytest.raises(lw.Error, match=message):
        spread(x, y)
    statuses.clear()
    assert_same(spread(x, y), np.full(100, -197, "float32"))


def test_a_read_that_reports_lost_work_is_not_tried_again(backend, monkeypatch):
    [x], errors = there(np.ones(100)), [driver_error(NO_MEMORY)]
    backend.empty((5000,), u8)

    def fail(*args, **kwargs):
        monkeypatch.undo()
        raise errors.pop()

    monkeypatch.setattr(cl, "enqueue_copy", fail)
    with pytest.raises(lw.Error, match="out of memory while reading"):
        x.numpy()
    assert backend.pool.idle_bytes == 0
    assert x.numpy().sum() == 100


def test_a_kernel_that_is_too_large_for_the_device(backend):
    with pytest.raises(lw.Error, match="bytes of local memory"):
        Plan(backend).launch(lambda: lang.local(u8, backend.target.local_bytes + 1), tasks=1, ns=1)
    with pytest.raises(lw.Error, match="work-items in a group"):
        Plan(backend).launch(
            lambda: lang.item(backend.device.max_work_group_size * 2), tasks=1, ns=1
        )


def test_a_recurrent_state_that_is_too_wide_for_local_memory(backend, monkeypatch, rng):
    monkeypatch.setattr(backend, "target", replace(backend.target, local_bytes=16384))
    x, w, r = (rng.normal(size=shape) / 30 for shape in [(3, 2, 4), (1, 1100, 4), (1, 1100, 1100)])
    state = np.zeros((2, 1100))
    for step in x:
        state = np.tanh(step @ w[0].T + state @ r[0].T)
    with tallying():  # As a model does around its converters.
        _, last = lw.compile(rnn)(*there(x, w, r))
    np.testing.assert_allclose(last.numpy()[0], state, atol=1e-6)


def test_a_shortcut_after_a_fork_raises_instead_of_hanging(opencl):
    code = """
        import os, signal
        x = lw.asarray(np.ones(100, "float32"), "opencl")
        lw.subtract(x, x).numpy()
        if os.fork() == 0:
            signal.alarm(60)
            try:
                lw.subtract(x, x)
            except lw.Error as error:
                print(error, flush=True)
            os._exit(0)
        os.wait()
        print(lw.subtract(x, x).numpy().sum())
    """
    assert run_python(code).endswith("'spawn'\n0.0")


@pytest.mark.parametrize(
    ("broken", "advice"),
    [
        ("cl.get_platforms = fail", "install your GPU's OpenCL driver"),
        ("cl.Platform.get_devices = fail", "install your GPU's OpenCL driver"),
        ("cl.CommandQueue = fail", "check that its driver works"),
    ],
    ids=["no driver", "no device", "device in use"],
)
def test_without_a_device_nothing_runs_on_the_cpu_instead(opencl, broken, advice):
    code = f"""
        import pyopencl as cl
        def fail(*args):
            raise cl.LogicError(cl._cl._ErrorRecord("a stand-in", -1001, "failed"))
        {broken}
        x = np.ones(3)
        for call in (
            lambda: lw.asarray(x, "opencl"),
            lambda: lw.sum(x, device="opencl"),
            lambda: lw.sum.configure(lw.Tensor(x).info, device="opencl"),
        ):
            try:
                print(call())
            except lw.Error as error:
                print(error)
        print(lw.sum(x))
    """
    *errors, total = run_python(code).splitlines()
    assert [advice in error for error in errors] == [True] * 3
    assert total == "3.0"

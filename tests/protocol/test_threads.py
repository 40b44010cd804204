"""The native pool, Python's threads, and forks."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import assert_same, run_python
from support.calls import EVERY_CALL

import lanewise as lw
from lanewise.backends.cpu.threads import container_quota


@pytest.mark.parametrize("name", EVERY_CALL)
def test_no_result_depends_on_the_number_of_threads(rng, set_threads, name):
    call = EVERY_CALL[name]
    arrays, results = call.arrays(rng), set()
    for count in (1, 2, 3, 7, 2):
        set_threads(count)
        assert lw.get_num_threads() == count
        results.add(call(*arrays).tobytes())
        results.add(call.operator.configure(*call.infos(), **call.options)(*arrays).tobytes())
    assert len(results) == 1


def test_concurrent_callers_have_their_own_scratch_memory(device, rng):
    calls = [EVERY_CALL[name] for name in ("softmax", "winograd", "full sum")] * 2
    inputs = [[lw.asarray(x, device) for x in call.arrays(rng)] for call in calls]
    wanted = [call(*arrays).numpy() for call, arrays in zip(calls, inputs)]

    def repeat(call, arrays, want):
        return all(np.array_equal(call(*arrays).numpy(), want) for _ in range(30))

    with ThreadPoolExecutor(len(calls)) as pool:
        assert all(pool.map(repeat, calls, inputs, wanted))


def test_threads_trace_and_compile_at_once():
    function = lw.compile(lambda x, number: lw.sum(x + number))
    with ThreadPoolExecutor(4) as pool:
        got = pool.map(lambda n: function(np.ones(n, "int32"), n % 5), range(1, 60))
        assert_same(list(got), [n * (1 + n % 5) for n in range(1, 60)])


@pytest.mark.parametrize("count", [-1, 1.5, "2", 10_000])
def test_a_bad_number_of_threads(count):
    with pytest.raises(lw.ValidationError, match="`count`"):
        lw.set_num_threads(count)


def test_the_environment_sets_the_default(monkeypatch):
    monkeypatch.setenv("LANEWISE_NUM_THREADS", "5")
    assert lw.get_num_threads() == 5
    monkeypatch.setenv("LANEWISE_NUM_THREADS", "many")
    with pytest.raises(lw.ValidationError, match="LANEWISE_NUM_THREADS"):
        lw.get_num_threads()


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs processor affinity")
def test_affinity_limits_the_default():
    code = """
        import os
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(lw.get_num_threads())
    """
    assert run_python(code, LANEWISE_NUM_THREADS="") == "1"


@pytest.mark.parametrize(
    ("files", "quota"),
    [
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "max 100000\n"}, None),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, None),
        ({}, None),
        ({"pod/app/cpu.max": "150000 100000\n"}, 2),
        ({"pod/cpu.max": "300000 100000\n", "pod/app/cpu.max": "max 100000\n"}, 3),
        ({"pod/cpu.max": "100000 100000\n", "pod/app/cpu.max": "400000 100000\n"}, 1),
        ({"other/cpu.max": "100000 100000\n"}, None),
        ({"cpu/old/cpu.cfs_quota_us": "200000\n", "cpu/old/cpu.cfs_period_us": "100000\n"}, 2),
    ],
)
def test_container_quotas(tmp_path, files, quota):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert (
        container_quota(tmp_path, "2:memory:/other\n1:cpu,cpuacct:/old/app\n0::/pod/app\n") == quota
    )


def test_forks_while_the_pool_runs_and_another_thread_compiles():
    code = """
        import os, signal, sys, threading
        x = np.arange(1_000_000, dtype="float32")
        want, done = lw.sum(x), threading.Event()
        assert any(t.name.startswith("lanewise") for t in threading.enumerate())

        def busy():
            while not done.is_set():
                lw.compile(lambda x: lw.max(x + 1))(x)
                lw.sum(x)

        thread = threading.Thread(target=busy, daemon=True)
        thread.start()
        for _ in range(3):
            if (child := os.fork()) == 0:
                signal.alarm(60)
                sys.exit(0 if lw.sum(x) == want and lw.argmax(x) == x.size - 1 else 1)
            print(os.waitpid(child, 0)[1], lw.sum(x) == want)
        done.set()
        thread.join()
    """
    assert run_python(code, LANEWISE_NUM_THREADS=2).splitlines() == ["0 True"] * 3


@pytest.mark.opencl
def test_opencl_after_a_fork_raises_instead_of_hanging(opencl):
    code = """
        import os, signal
        x = lw.asarray(np.ones(3), "opencl")
        if os.fork() == 0:
            signal.alarm(60)
            try:
                x.numpy()
            except lw.Error as error:
                print(error, flush=True)
            os._exit(0)
        os.wait()
    """
    assert "spawn" in run_python(code)


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
def test_layers_give_the_same_bits_however_their_tasks_are_cut(rng, set_threads, dtype):
    steps = lw.Quantization(0.05, 100)
    options = {} if dtype == "float32" else {"quantization": steps}

    def weights(*shape):
        values = rng.normal(size=shape).astype("float32") / np.float32(np.prod(shape[1:]) ** 0.5)
        return lw.quantize(values, lw.Quantization(0.004), "int8") if options else values

    first, wide, filters = weights(48, 3, 3, 16), weights(200, 1, 1, 48), weights(5, 5, 200)
    narrow, last = weights(72, 1, 1, 200), weights(96, 3, 3, 72)

    @lw.compile
    def network(x):
        x = lw.conv2d(lw.conv2d(x, first, padding=1, **options), wide, **options)
        x = lw.conv2d(lw.depthwise_conv2d(x, filters, stride=2, **options), narrow, **options)
        return x, lw.mean(lw.conv2d(x, last, stride=2, padding=1, **options), (1, 2))

    for shape in (1, 61, 45, 16), (2, 13, 17, 16), (1, 5, 33, 16):
        x, results = rng.normal(size=shape).astype("float32"), []
        for threads in 1, 2, 3, 7, 16, 64:
            set_threads(threads)
            found = network(lw.quantize(x, steps, dtype) if options else x)
            results.append([np.asarray(y).tobytes() for y in found])
        assert all(result == results[0] for result in results)


@pytest.mark.parametrize(("taps", "channels"), [(7, 3), (3, 64)])
def test_bands_keep_winograds_tiles_in_place(rng, set_threads, taps, channels):
    weights = rng.normal(size=(64, taps, taps, channels)).astype("float32")
    after = rng.normal(size=(64, 3, 3, 64)).astype("float32")

    def layers(x):
        first = lw.conv2d(x, weights, stride=2, padding=taps // 2)
        pooled = lw.max_pool2d(first, 3, stride=2 if taps == 7 else 1, padding=1)
        return first, pooled, lw.conv2d(pooled, after, stride=2, padding=1) if taps == 3 else pooled

    x = rng.normal(size=(1, 229, 21, channels)).astype("float32")
    banded, want = lw.compile(lambda x: layers(x)[-1]), lw.compile(layers)(x)[-1]
    for threads in 1, 2, 3, 5, 16:
        set_threads(threads)
        assert_same(banded(x), want)

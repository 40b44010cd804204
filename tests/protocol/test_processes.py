"""Signals, exits, small stacks and other things that happen to a process."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import assert_same, run_python
from support.shared_data import shared_file

import lanewise as lw
from lanewise.backends.cpu import jit


def test_eight_threads_share_a_model_and_eager_calls(rng):
    path = shared_file("models/mobilenet_v1_0.25_128_quant.tflite")
    alone, shared = lw.load(path), lw.load(path)
    [(name, info)] = alone.inputs.items()
    images = rng.integers(0, 256, (8, *info.shape), "uint8")
    wanted = [alone.run({name: image}) for image in images]

    def work(image, want):
        for rows in range(100, 110):
            np.testing.assert_equal(shared.run({name: image}), want)
            assert_same(lw.max(image[:, :rows], axis=1), image[:, :rows].max(axis=1))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, images, wanted))


def test_spawned_and_forked_children_after_use():
    code = """
        import multiprocessing
        x = np.ones(1_000_000, "float32")
        lw.sum(x)
        for method in "spawn", "fork":
            with multiprocessing.get_context(method).Pool(1) as pool:
                print(int(pool.apply(lw.sum, [x])))
    """
    assert run_python(code, LANEWISE_NUM_THREADS=2).split() == ["1000000"] * 2


def test_idle_workers_sleep():
    code = """
        import time
        lw.sum(np.ones(1_000_000, "float32"))
        start = time.process_time()
        time.sleep(1)
        print(time.process_time() - start)
    """
    assert float(run_python(code, LANEWISE_NUM_THREADS=4, OPENBLAS_NUM_THREADS=1)) < 0.02


def test_fewer_workers_serve_where_the_system_allows_no_more():
    code = """
        import threading
        start = threading.Thread.start

        def start_few(thread):
            if threading.active_count() > 1:
                raise RuntimeError("can't start new thread")
            start(thread)

        threading.Thread.start = start_few
        print(int(lw.sum(np.ones(1_000_000, "float32"))), threading.active_count())
    """
    assert run_python(code, LANEWISE_NUM_THREADS=4) == "1000000 2"


@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_ends_a_long_job_and_leaves_the_pool_usable(threads):
    code = """
        import signal
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        x = np.arange(500_000, dtype="float32")
        gaps = lw.compile(lambda x: lw.max(lw.squared_difference(x[:, None], x), axis=1))
        kernel = gaps.configure(lw.TensorInfo(x.shape, x.dtype))
        out = np.full_like(x, -1)
        signal.setitimer(signal.ITIMER_REAL, 0.15)
        try:
            kernel(x, out=out)
        except KeyboardInterrupt:
            print("unfinished" if (out == -1).any() else "finished")
        print(gaps(x[:3]), int(lw.sum(np.ones(1_000_000, "float32"))))
    """
    lines = run_python(code, LANEWISE_NUM_THREADS=threads).splitlines()
    assert lines == ["unfinished", "[4. 1. 4.] 1000000"]


@pytest.mark.parametrize(
    "work",
    ["lw.softmax(x)", "lw.compile(lambda x: lw.sum(lw.tanh(x) ** 2, axis=next(axes) % 2))(x)"],
    ids=["running", "compiling"],
)
def test_exit_while_daemon_threads_are(work):
    code = f"""
        import itertools, os, threading, time
        x, axes, started = np.ones((2000, 512), "float32"), itertools.count(), threading.Event()
        lw.softmax(x)
        os.environ["LANEWISE_CACHE_DIR"] = os.devnull

        def busy():
            while True:
                started.set()
                {work}

        for _ in range(2):
            threading.Thread(target=busy, daemon=True).start()
        started.wait()
        time.sleep(0.05)
        print("done")
    """
    assert run_python(code, LANEWISE_NUM_THREADS=2) == "done"


def test_an_exit_handler_may_wait_for_a_thread_that_calls():
    code = """
        import atexit, threading
        go = threading.Event()
        thread = threading.Thread(target=lambda: go.wait() and print(lw.add(x, 2.0)), daemon=True)
        thread.start()
        atexit.register(lambda: (go.set(), thread.join()))
        x = lw.add(np.ones(1, "float32"), 1.0)
    """
    assert run_python(code) == "[4.]"


@pytest.mark.opencl
@pytest.mark.cross_section
def test_opencl_reads_no_pickle_and_exits_with_work_going_on(opencl, tmp_path):
    code = """
        import sys, threading
        events = set()
        sys.addaudithook(lambda event, _: events.add(event))
        x = lw.asarray(np.ones(100_000, "float32"), "opencl")
        for _ in range(100):
            x = lw.add(x, x)

        def read():
            while True:
                lw.add(x, x).numpy()

        threading.Thread(target=read, daemon=True).start()
        lw.synchronize("opencl")
        lw.negative(x)
        print(bool(events & {"pickle.find_class", "sqlite3.connect"}))
    """
    # Without its cache, PoCL goes on compiling in its own threads after a launch.
    assert run_python(code, POCL_CACHE_DIR=tmp_path, POCL_WORK_GROUP_SPECIALIZATION=1) == "False"


def test_threads_with_small_stacks():
    code = """
        import threading
        threading.stack_size(128 << 10)
        image, point = np.ones((200, 200), "uint8"), np.float32([[100, 100]])

        def work():
            for _ in range(2):
                print(lw.optical_flow_lk(image, image, point, window=101, levels=1)[0])
                print(lw.gaussian_blur(np.ones((64, 4000), "float32"), 15).max().round(3))

        for _ in range(2):  # The second finds the shortcuts that the main thread leaves.
            (thread := threading.Thread(target=work)).start()
            thread.join()
            work()
        print(threading.stack_size() >> 10)
    """
    *results, size = run_python(code, LANEWISE_NUM_THREADS=2).splitlines()
    assert (results, size) == (["[[100. 100.]]", "1.0"] * 8, "128")


def test_ctrl_c_waits_for_the_compiler_to_let_go_of_its_lock(monkeypatch, ctrl_c):
    def interrupted(*given):
        ctrl_c()
        finished.append(True)
        return engine(*given)

    finished, engine, x = [], jit.engine, np.ones(3)
    function = lw.compile(lambda x: lw.sin(lw.erf(lw.sin(x))) + x)
    lw.add(x, x)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(jit, "engine", interrupted)
        function(x)
    assert finished and function(x).shape == x.shape

"""How much a model slows down beside two busy processes on the same cores, and ONNX Runtime too."""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import contextmanager
from functools import partial

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

import lanewise as lw
from lanewise.bench.timing import pause
from lanewise.formats.samples import sample


@contextmanager
def competing(count):
    """They inherit this process's affinity."""
    busy = [
        subprocess.Popen([sys.executable, "-S", "-c", "while True: pass"]) for _ in range(count)
    ]
    try:
        time.sleep(0.1)
        yield
    finally:
        for process in busy:
            process.kill()
            process.wait()


def mean_seconds(call, seconds):
    """The mean, since a median would hide the calls that lose a time slice."""
    pause()
    start, calls = time.perf_counter(), 0
    while (spent := time.perf_counter() - start) < seconds:
        call()
        calls += 1
    return spent / calls


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", metavar="MODEL.onnx")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--turns", type=int, default=5)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: arguments.cores])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = arguments.cores
    for path in arguments.models:
        model, session = lw.load(path), onnxruntime.InferenceSession(path, options)
        inputs = {name: sample(info) for name, info in model.inputs.items()}
        calls = {
            "Lanewise": partial(model.run, inputs),
            "ONNX Runtime": partial(session.run, None, inputs),
        }
        times = defaultdict(list)
        for call in calls.values():
            call()
        for others in [0, 2] * arguments.turns:
            with competing(others):
                for name, call in calls.items():
                    times[name, others].append(1e3 * mean_seconds(call, 0.7))
        for name in calls:
            alone, crowded = (statistics.median(times[name, n]) for n in (0, 2))
            change = f"{alone:8.2f} ms to {crowded:8.2f} ms: {crowded / alone:.2f}x"
            print(f"{os.path.basename(path):24}{name:14}{change}")


if __name__ == "__main__":
    main()

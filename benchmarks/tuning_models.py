"""Tunes each model for some seconds, and then times it with and without that in fresh processes.

Nothing is written to your tuning file.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import lanewise as lw
from lanewise.bench.timing import Timer
from lanewise.formats.samples import sample


def seconds(path: Path, device: str, precision: str, tuning_file: str) -> float:
    os.environ["LANEWISE_TUNING_FILE"] = tuning_file
    model = lw.load(path, device, precision=precision)
    inputs = {name: lw.asarray(sample(info), device) for name, info in model.inputs.items()}
    model.run(inputs)
    timer = Timer(lambda: model.run(inputs), lambda: lw.synchronize(device))
    timer.take_turn(1)
    return timer.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+")
    for option, default in ("--device", "cpu"), ("--precision", "f32"), ("--budget", "60"):
        parser.add_argument(option, default=default)
    parser.add_argument("--turns", type=int, default=5)
    arguments = parser.parse_args()
    options = [f"--{x}={getattr(arguments, x)}" for x in ("device", "precision", "budget")]
    fresh = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    for path in arguments.models:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["LANEWISE_TUNING_FILE"] = file = str(Path(folder, "tuning.json"))
            command, start = [sys.executable, "-m", "lanewise", "tune", path, *options], time.time()
            summary = subprocess.check_output(command, text=True).splitlines()[-2]
            print(f"{summary} ({time.time() - start:.0f} s)", flush=True)
            subject = path, arguments.device, arguments.precision
            turns = [
                [fresh.submit(seconds, *subject, x).result() for x in (os.devnull, file)]
                for _ in range(arguments.turns)
            ]
        before, after = (1e3 * statistics.median(x) for x in zip(*turns))
        gains = ", ".join(f"{old / new:.2f}" for old, new in turns)
        print(
            f"  apart: {before:.4g} ms, {after:.4g} ms: {before / after:.2f}x ({gains})", flush=True
        )


if __name__ == "__main__":
    main()

"""Resident memory over many calls of many shapes, and over many loads of a model (Linux).

It fails if memory grows after the warm-up, the first 40% of each part. By then each function has
seen more shapes than it remembers.
"""

import argparse
import mmap
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

import lanewise as lw

_REPORTS, _WARM_UP_REPORTS = 10, 4
_LEEWAY_MB = 8  # Allocators wander by this much.


def resident_mb(device: str) -> float:
    lw.synchronize(device)
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE / 1e6


def growth_mb(title: str, count: int, step: Callable[[int], None], device: str) -> float:
    readings = []
    for report in range(_REPORTS):
        start, stop = (count * (report + i) // _REPORTS for i in (0, 1))
        for i in range(start, stop):
            step(i)
        readings.append(resident_mb(device))
        print(f"{stop:>9} {title}: {readings[-1]:7.1f} MB", flush=True)
    return readings[-1] - readings[_WARM_UP_REPORTS - 1]


def calls(count: int, shapes: int, device: str) -> Callable[[int], None]:
    """New shapes come until the end, so that whatever is kept for each one shows."""
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(8, 3, 3, 4)).astype("float32")
    functions = [
        lambda x: lw.add(x, x),
        lambda x: lw.sum(x, axis=1),
        lambda x: lw.gaussian_blur(x, 3),
        lambda x: lw.resize(x, shape=(9, 11)),
        lw.compile(lambda x: lw.softmax(lw.tanh(x) * 2)),
        lw.compile(lambda x: lw.max_pool2d(lw.relu(lw.conv2d(x, weights, padding=1)), 2)),
    ]
    inputs = [np.ones((1, 4 + i // 50, 4 + i % 50, 4), "float32") for i in rng.permutation(shapes)]
    if device != "cpu":
        inputs = [lw.asarray(x, device) for x in inputs]

    def step(i: int) -> None:
        functions[i % len(functions)](inputs[i * shapes // count])

    return step


def loads(path: Path, device: str) -> Callable[[int], None]:
    def step(_: int) -> None:
        model = lw.load(path, device)
        inputs = model.inputs.items()
        model.run({name: np.zeros([n or 1 for n in x.shape], x.dtype) for name, x in inputs})

    return step


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="ONNX or TFLite files")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--calls", type=int, default=1_000_000)
    parser.add_argument("--shapes", type=int, default=2000)
    parser.add_argument("--loads", type=int, default=200)
    args = parser.parse_args()
    device, growth = args.device, {}
    if args.calls:
        growth["calls"] = growth_mb(
            "calls", args.calls, calls(args.calls, args.shapes, device), device
        )
    for path in args.models:
        growth[path.name] = growth_mb("loads", args.loads, loads(path, device), device)
    for name, megabytes in growth.items():
        print(f"{name}: {megabytes:+.1f} MB after the warm-up")
    return int(max(growth.values(), default=0) > _LEEWAY_MB)


if __name__ == "__main__":
    sys.exit(main())

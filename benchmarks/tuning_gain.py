"""How much an exhaustive search gains over the defaults, on random products and convolutions.

The defaults were fitted to seeds up to 100. Nothing is written to your tuning file.
"""

import argparse
import math
import os
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import lanewise as lw

_OPERATIONS = {"cpu": (4e6, 4e9), "opencl": (4e7, 4e10)}


def cases(seed: int, device: str, dtype: str) -> Iterator[tuple[str, lw.Kernel]]:
    """In turn: a product of two arrays, a convolution, a product with weights, a convolution."""
    rng, (least, most) = np.random.default_rng(seed), _OPERATIONS[device]

    def extent(low: int, high: int, multiple: int = 1) -> int:
        return math.ceil(math.exp(rng.uniform(math.log(low), math.log(high))) / multiple) * multiple

    def weights(*shape: int) -> np.ndarray:
        return np.random.default_rng(shape).uniform(-1, 1, shape).astype(dtype)

    def product(is_layer: bool) -> tuple[str, lw.Kernel] | None:
        multiple = int(rng.choice([1, 8, 8, 32]))
        m, n, k = extent(8, 8192), extent(32, 4096, multiple), extent(32, 4096, multiple)
        batch = 1 if is_layer or rng.random() < 0.7 else extent(2, 32)
        if not least <= 2 * m * n * k * batch <= most:
            return None
        left = lw.TensorInfo((batch, m, k), dtype)
        right = weights(k, n) if is_layer else lw.TensorInfo((batch, k, n), dtype)
        name = f"product {m}x{n}x{k}, batch {batch}" + ", constant" * is_layer
        return name, lw.matmul.configure(left, right, device=device)

    def convolution() -> tuple[str, lw.Kernel] | None:
        taps, stride = int(rng.choice([1, 1, 3, 3, 3, 5])), int(rng.choice([1, 1, 1, 2]))
        side, batch = extent(6, 160), int(rng.choice([1, 1, 2, 8]))
        inputs, outputs = extent(16, 768, 8), extent(16, 768, 8)
        if not least <= 2 * batch * (side * taps / stride) ** 2 * inputs * outputs <= most:
            return None
        filters, bias = weights(outputs, taps, taps, inputs), weights(outputs)
        layer = lw.compile(
            lambda x: lw.relu(lw.conv2d(x, filters, bias, stride=stride, padding=taps // 2))
        )
        name = f"conv {taps}x{taps}/{stride} of {batch}x{side}x{side}x{inputs} to {outputs}"
        return name, layer.configure(
            lw.TensorInfo((batch, side, side, inputs), dtype), device=device
        )

    while True:
        for make in lambda: product(False), convolution, lambda: product(True), convolution:
            yield next(filter(None, iter(make, ...)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=_OPERATIONS, default="cpu")
    parser.add_argument("--dtype", choices=("float32", "float16"), default="float32")
    parser.add_argument("--seed", type=int, default=101)
    parser.add_argument("--count", type=int, default=30)
    arguments, gains = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        os.environ["LANEWISE_TUNING_FILE"] = str(Path(folder, "tuning.json"))
        shapes = cases(arguments.seed, arguments.device, arguments.dtype)
        for _, (name, kernel) in zip(range(arguments.count), shapes):
            report = lw.tune(kernel, mode="exhaustive")
            print(f"{name}: {report.summary}", flush=True)
            gains.append(report.gain)
    print(f"Geometric mean {statistics.geometric_mean(gains):.3f}, largest {max(gains):.2f}")


if __name__ == "__main__":
    main()

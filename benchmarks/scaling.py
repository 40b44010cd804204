"""Time and memory at a usual size and at ten times the work, each in a fresh process (Linux)."""

import argparse
import re
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import lanewise as lw

RNG = np.random.default_rng(0)


def on_image(function, scale):
    """1080p, or an image of the same proportions with `scale` times its pixels."""
    from lanewise.zoo.photos import read_photo

    photo = read_photo(Path(__file__).parent.parent / "examples" / "chelsea.png")[..., 1]
    wider = [(0, round(n * scale**0.5) - m) for n, m in zip((1080, 1920), photo.shape)]
    return partial(function, np.pad(photo, wider, "symmetric"))


@lw.compile
def edges(image):
    return lw.magnitude(*lw.sobel(lw.gaussian_blur(image, size=5), size=3))


def on_batch(scale):
    from lanewise.bench.networks import resnet
    from lanewise.zoo import ResNet

    network = ResNet(resnet.random_weights(50))
    network.forward(np.zeros((2, 224, 224, 3), np.float32))  # Its weights do not grow.
    return partial(network.forward, RNG.random((8 * scale, 224, 224, 3), np.float32))


def on_graph(block, blocks, scale):
    """An ONNX model of so many blocks, each of which reads the last one's `x` and the input."""
    import onnx

    count = blocks * scale
    body = "\n".join(block.format(i=i, next=i + 1) for i in range(count))
    model = onnx.parser.parse_model(f"""<ir_version: 9, opset_import: ["": 18]>
        g (float[1, 32, 14, 14] x0) => (float[1, 32, 14, 14] x{count}) {{ {body} }}""")
    for i in range(count * ("w{i}" in block)):
        weights = RNG.normal(0, 0.01, (32, 32, 3, 3)).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, f"w{i}"))
    folder, loaded = tempfile.TemporaryDirectory(), []
    onnx.save(model, Path(folder.name, "model.onnx"))

    def run(x):
        loaded[:] = loaded or [lw.load(Path(folder.name, "model.onnx"))]
        return loaded[0].run({"x0": x})

    return partial(run, RNG.random((1, 32, 14, 14), np.float32))


RESIDUAL = """c{i} = Conv <pads = [1, 1, 1, 1]> (x{i}, w{i})
    r{i} = Relu(c{i})  x{next} = Add(r{i}, x{i})"""
NORMALIZED = """s{i} = Softmax(x{i})  t{i} = Transpose <perm = [0, 1, 3, 2]> (s{i})
    x{next} = Add(t{i}, x0)"""
ELEMENTWISE = "a{i} = Abs(x{i})  m{i} = Mul(a{i}, x0)  x{next} = Sub(m{i}, x0)"
CASES = {
    "image: blur, Sobel, magnitude": partial(on_image, edges),
    "image: median": partial(on_image, lambda x: lw.median_blur(x, size=5)),
    "image: resize": partial(on_image, lambda x: lw.resize(x, shape=[n * 2 // 3 for n in x.shape])),
    "image: Canny": partial(on_image, lambda x: lw.canny(x, 50, 150)),
    "image: corners": partial(on_image, lambda x: lw.fast_corners(x, 20)),
    "batch: ResNet-50, 8": on_batch,
    "graph: 300 nodes, convolutions": partial(on_graph, RESIDUAL, 100),
    "graph: 300 nodes, softmax": partial(on_graph, NORMALIZED, 100),
    "graph: 300 nodes, elementwise": partial(on_graph, ELEMENTWISE, 100),
}


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(name, scale):
    """The first call's seconds, a later one's, and what they add to the peak of memory."""
    lw.add(1, np.ones(1))  # The runtime is loaded.
    call, times = CASES[name](scale), []
    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS")
    while len(times) < 4 or sum(times[1:]) < 0.3:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return times[0], statistics.median(times[1:]), megabytes("VmHWM") - before


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX")
    only, fresh = (
        parser.parse_args().only,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1),
    )
    print(f"{'':32}{'first call, s':>26}{'later calls, ms':>26}{'memory, MB':>26}")
    for name in filter(partial(re.search, only), CASES):
        # The first two fill the kernel cache.
        *_, usual, large = (fresh.submit(measure, name, n).result() for n in (1, 10, 1, 10))
        cells = (
            f"{a * k:.3g} to {b * k:.4g}, {b / a:.1f}x"
            for a, b, k in zip(usual, large, (1, 1e3, 1))
        )
        print(f"{name:32}" + "".join(f"{x:>26}" for x in cells), flush=True)


if __name__ == "__main__":
    main()

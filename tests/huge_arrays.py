"""Each schedule on more than 2**31 elements: `python tests/huge_arrays.py [--device opencl]`.

The input is zeros, which take no memory until they are written, but for its end. Each case has its
own process, and needs up to 9 GB.
"""

import argparse
import math
import re
import subprocess
import sys
import time

import numpy as np
from support import assert_same

import lanewise as lw

rng = np.random.default_rng(0)
ROW, IMAGE, NARROW = (2**31 + 2**20,), (2**15 + 64, 2**16), (2**29 + 2**20, 4)
BATCH, MAPS = (2**15 + 64, 256, 256, 1), (2**15 + 64, 32, 32, 64)
KEYS = rng.standard_normal((20, 64), "float32")
TAPS = rng.integers(0, 3, (13, 13), "int16")
SHIFT = np.float32([[1, 0, 1.5], [0, 1, -2.5]])


def small(shape, dtype="float16"):
    """Small integers, whose sums are exact in any order."""
    return rng.integers(0, 4, shape).astype(dtype)


def with_weights(operator, shape, **options):
    weights = small(shape)
    return lambda x: operator(x, weights, **options)


def as_image(x):
    return x[None, ..., None]


# Functions whose last results, along the first axis, depend on the last inputs alone.
# They must give there what they give for that end on its own.
LOCAL = {
    "map": (lambda x: lw.add(x, 1), ROW, "uint8"),
    "strided map": (lambda x: lw.add(x[:, ::-1], 1), IMAGE, "uint8"),
    "broadcast": (lambda x: lw.add(x, x[:, :1]), NARROW, "uint8"),
    "transpose": (lambda x: lw.matrix_transpose(x[..., 0]), BATCH, "uint8"),
    "planes": (lambda x: lw.transpose(x).T, NARROW, "uint8"),
    "pad": (lambda x: lw.pad(x, 2, mode="reflect"), IMAGE, "uint8"),
    "pad a row": (lambda x: lw.pad(x, 2), ROW, "uint8"),
    "concatenate": (lambda x: lw.concatenate([x[:, 9:], x[:, :9]], 1), IMAGE, "uint8"),
    "reduce along": (lambda x: lw.sum(x, 1), IMAGE, "uint8"),
    "reduce across": (lambda x: lw.argmax(x, 1), MAPS, "uint8"),
    "short rows": (lambda x: lw.max(x, 1), NARROW, "uint8"),
    "chain": (lambda x: lw.softmax(x), IMAGE, "float16"),
    "scan": (lambda x: lw.cumsum(x, 1, dtype="uint8", overflow="wrap"), IMAGE, "uint8"),
    "scan across": (lambda x: lw.cumsum(x, 1, dtype="uint8", overflow="wrap"), MAPS, "uint8"),
    "sort": (lambda x: lw.top_k(x, 3)[1], IMAGE, "uint8"),
    "gather": (lambda x: lw.take(x, np.int32([5, -1]), 1), IMAGE, "uint8"),
    "product": (with_weights(lw.matmul, (256, 8)), (2**23 + 64, 256), "float16"),
    "wide product": (with_weights(lw.matmul, (2, 512)), (2**22 + 64, 2), "float16"),
    "convolution": (with_weights(lw.conv2d, (2, 3, 3, 64), stride=3), MAPS, "float16"),
    "winograd": (
        with_weights(lw.conv2d, (16, 3, 3, 64), method="winograd"),
        (2**15 + 64, 32, 32, 64),
        "float16",
    ),
    "attention": (lambda x: lw.attention(x, KEYS, KEYS[:, :2]), (2**15 + 64, 1024, 64), "float32"),
    "stencil": (lambda x: lw.max_pool2d(x, 3, stride=1, padding=1), MAPS, "uint8"),
    "stencil of one channel": (lambda x: lw.max_pool2d(as_image(x), 2)[0], IMAGE, "uint8"),
    "stencil of a row": (
        lambda x: lw.max_pool2d(as_image(x[None]), (1, 2), padding=(0, 1))[0, 0],
        ROW,
        "uint8",
    ),
    "pipeline": (lambda x: lw.erode(lw.gaussian_blur(x, 3)), IMAGE, "uint8"),
    "resize": (lambda x: lw.resize(x, shape=(x.shape[0] // 2, 1000)), IMAGE, "uint8"),
    "large box": (lambda x: lw.box_blur(x, 31), IMAGE, "uint8"),
    "median": (lambda x: lw.median_blur(x, 3), IMAGE, "uint8"),
    "warp": (lambda x: lw.warp_affine(x, output_to_input=SHIFT), IMAGE, "uint8"),
    "look up": (lambda x: lw.lut(x, np.arange(256, dtype="uint8")[::-1]), IMAGE, "uint8"),
    "histograms": (lambda x: lw.histogram(x), BATCH, "uint8"),
    "channel totals": (lambda x: lw.mean_std(x)[0], BATCH, "uint8"),
    "large filter": (lambda x: lw.filter2d(x, TAPS, divisor=256), IMAGE, "uint8"),
    "fourier": (lambda x: lw.fft(x, 8), (2**20 + 64, 1024, 2), "float32"),
}

LAST = IMAGE[1] - 1, IMAGE[0] - 1  # As (x, y).
END, SIZE = np.int64([[ROW[0] - 1]]), math.prod(IMAGE)
# Functions of zeros whose last element is 7, and what they give.
WHOLE = {
    "sum": (lambda x: lw.sum(x + 1), ROW, ROW[0] + 7),
    "argmax": (lw.argmax, ROW, ROW[0] - 1),
    "argmax of columns": (lambda x: lw.argmax(x, 0)[-1], IMAGE, IMAGE[0] - 1),
    "transposed": (lambda x: lw.transpose(x), IMAGE, 7),
    "running sum": (lambda x: lw.cumsum(x + 1, dtype="uint8", overflow="wrap"), ROW, 7),
    "take": (lambda x: lw.take(x, END), ROW, 7),
    "take from the end": (lambda x: lw.take(x, np.int8([-1])), ROW, 7),
    "scatter": (lambda x: lw.scatter_nd(x, END, np.uint8([2]), "add"), ROW, 9),
    "in_top_k": (lambda x: lw.in_top_k(x, END[0, 0], 1), ROW, True),
    "histogram": (lambda x: lw.histogram(x)[0], IMAGE, SIZE - 1),
    "extremes": (lambda x: lw.min_max_loc(x).max_loc, IMAGE, LAST[1]),
    "points": (lambda x: lw.min_max_loc(x, locations="all").max_loc, IMAGE, LAST[1]),
    "integral": (lw.integral_image, IMAGE, 7),
    "unpool": (
        lambda x: lw.max_unpool2d(as_image(x[-1:, -1:]), np.int64([[[[SIZE - 1]]]]), shape=IMAGE),
        IMAGE,
        7,
    ),
    "remap": (lambda x: lw.remap(x, *np.float32(LAST).reshape(2, 1, 1)), IMAGE, 7),
    "crop_and_resize": (
        lambda x: lw.crop_and_resize(as_image(x), np.ones((1, 4)), np.int8([0]), shape=(1, 1)),
        IMAGE,
        7,
    ),
}


def check_local(function, shape, dtype, device):
    x, function = np.zeros(shape, dtype), lw.compile(function)
    end = x[-max(64, 4096 // math.prod(shape[1:])) :]
    end[len(end) // 2 :] = small(end[len(end) // 2 :].shape, dtype) * (
        60 if dtype == "uint8" else 1
    )
    got, want = (function(lw.asarray(part, device)) for part in (x, end))
    quarter = len(want) // 4
    for part in (
        slice(-2 * quarter, None),
        slice(quarter // 2),
    ):  # An offset that wraps hits the start.
        ours, theirs = got[part].numpy(), want[part].numpy()
        if ours.dtype.kind == "f":  # The order of a sum may depend on the shape.
            np.testing.assert_allclose(ours, theirs, rtol=2**-9, atol=2**-20)
        else:
            assert_same(ours, theirs)
    assert want.numpy().any()


def check_whole(function, shape, last, device):
    """`last` is the last element of the result."""
    x = np.zeros(shape, "uint8")
    x.flat[-1] = 7
    got = lw.compile(function)(lw.asarray(x, device))
    assert (found := got[(-1,) * got.ndim].numpy()) == last, f"{found}; expected {last}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="of the cases' names")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--here", metavar="NAME", help="run one case, in this process")
    arguments = parser.parse_args()
    if name := arguments.here:
        check = check_local if name in LOCAL else check_whole
        return check(*(LOCAL | WHOLE)[name], arguments.device)
    failed = []
    for name in filter(re.compile(arguments.only).search, LOCAL | WHOLE):
        start, command = time.monotonic(), [sys.executable, __file__, "--here", name]
        status = subprocess.call([*command, "--device", arguments.device])
        verdict = f"FAILED with status {status}" if status else "right"
        print(f"{name}: {verdict}, in {time.monotonic() - start:.0f} s", flush=True)
        failed += [name] * bool(status)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())

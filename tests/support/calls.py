"""One call for each schedule, large enough for threads and for reductions in two stages."""

from typing import Any, NamedTuple

import lanewise as lw
from support import random_array


class Call(NamedTuple):
    operator: Any
    shapes: list[tuple[int, ...]]
    options: dict = {}  # noqa: RUF012
    dtype: str = "float32"

    def arrays(self, rng):
        return [random_array(rng, shape, self.dtype) for shape in self.shapes]

    def infos(self):
        return [lw.TensorInfo(shape, self.dtype) for shape in self.shapes]

    def __call__(self, *arrays, **more):
        return self.operator(*arrays, **self.options, **more)


CALLS = {
    "map": Call(lw.squared_difference, [(301, 1), (3, 301, 257)]),
    "transpose": Call(lw.matrix_transpose, [(2, 301, 517)], dtype="uint8"),
    "planes": Call(lw.transpose, [(131, 257, 3)], {"axes": (2, 0, 1)}, "uint8"),
    "slice": Call(
        lw.strided_slice, [(301, 517)], {"index": (slice(None, None, -2), slice(3, 400))}
    ),
    "sum along": Call(lw.sum, [(3, 5, 70_001)], {"axis": 2}),
    "sum across": Call(lw.sum, [(1100, 3, 131)], {"axis": 0, "keepdims": True}),
    "short sums": Call(lw.mean, [(131, 257, 5)], {"axis": 2}),
    "argmax": Call(lw.argmax, [(7, 1100, 67)], {"axis": 1}, "uint8"),
    "pad": Call(lw.pad, [(301, 517)], {"pad_width": (9, 40), "mode": "reflect"}),
    "constant pad": Call(lw.pad, [(301, 517)], {"pad_width": (200, 40)}),
    "matmul": Call(lw.matmul, [(2, 67, 300), (2, 300, 131)]),
    "linear": Call(lw.linear, [(67, 300), (131, 300), (131,)]),
    "conv2d": Call(lw.conv2d, [(2, 37, 41, 3), (35, 5, 5, 3), (35,)], {"stride": 2, "padding": 2}),
    "winograd": Call(lw.conv2d, [(2, 23, 21, 32), (35, 3, 3, 32), (35,)], {"padding": 1}),
    "max_pool2d": Call(lw.max_pool2d, [(2, 56, 57, 35)], {"size": 2}),
    "blur": Call(lw.gaussian_blur, [(2, 131, 257, 3)], {"size": 5, "border": "reflect"}, "uint8"),
    "resize": Call(lw.resize, [(301, 517)], {"shape": (211, 600), "method": "bicubic"}),
    "softmax": Call(lw.softmax, [(131, 1100)]),
}
# A window cannot be a part of this one's work.
EVERY_CALL = CALLS | {"full sum": Call(lw.sum, [(1_000_003,)])}

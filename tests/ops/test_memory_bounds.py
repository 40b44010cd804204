"""No kernel reads or writes a byte outside the caller's arrays: the next page would fault."""

import numpy as np
import pytest
from support import assert_same, guarded, random_array

import lanewise as lw

# Each gives an operator, the shapes of its inputs for a length, and its options.
MOVES = {
    "map": (lw.squared_difference, lambda n: [(n,), (n,)], {}),
    "broadcast": (lw.squared_difference, lambda n: [(3, 1), (n,)], {}),
    "wide transpose": (lw.matrix_transpose, lambda n: [(3, n)], {}),
    "square transpose": (lw.matrix_transpose, lambda n: [(n, n + 1)], {}),
    "to planes": (lw.matrix_transpose, lambda n: [(8192 + n, 3)], {}),
    "to pixels": (lw.matrix_transpose, lambda n: [(3, 8192 + n)], {}),
    "reverse": (lw.strided_slice, lambda n: [(n,)], {"index": np.s_[::-1]}),
    "every second": (lw.strided_slice, lambda n: [(2 * n - 1,)], {"index": np.s_[::2]}),
    "sum along": (lw.sum, lambda n: [(2, n)], {"axis": 1}),
    "sum across": (lw.sum, lambda n: [(3, n)], {"axis": 0}),
    "argmax along": (lw.argmax, lambda n: [(2, n)], {"axis": 1}),
    "argmax across": (lw.argmax, lambda n: [(3, n)], {"axis": 0}),
    "pad": (lw.pad, lambda n: [(2, n)], {"pad_width": 2, "mode": "reflect"}),
    "fill_border": (lw.fill_border, lambda n: [(3, n + 2)], {"border_size": 1}),
    "max_pool2d": (lw.max_pool2d, lambda n: [(1, 4, 4, n)], {"size": 2}),
}
LAYERS = {
    "matmul": (lw.matmul, lambda n: [(n, 5), (5, n)], {}),
    "linear": (lw.linear, lambda n: [(3, n), (n, n), (n,)], {}),
    "conv2d": (lw.conv2d, lambda n: [(1, 5, 6, n), (n, 3, 3, n), (n,)], {}),
    "padded conv2d": (lw.conv2d, lambda n: [(1, 5, 6, n), (n, 3, 3, n), (n,)], {"padding": 1}),
    "softmax": (lw.softmax, lambda n: [(2, n)], {}),
}
CASES = [(name, dtype) for name in MOVES for dtype in ("uint8", "float32")]
CASES += [(name, "float32") for name in LAYERS]


@pytest.mark.parametrize(("name", "dtype"), CASES)
def test_against_protected_pages(rng, name, dtype):
    operator, shapes, options = (MOVES | LAYERS)[name]
    for n in range(1, 66):
        arrays = [random_array(rng, shape, dtype) for shape in shapes(n)]
        want = operator(*(x.copy() for x in arrays), **options)
        for side in ("start", "end"):
            out = guarded(np.ones_like(want), side)
            operator(*(guarded(x, side) for x in arrays), out=out, **options)
            assert_same(out, want)

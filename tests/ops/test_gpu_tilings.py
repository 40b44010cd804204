"""Each way in which a GPU tiles a product. Without tensor cores, a stand-in plays their part."""

from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest
from references import networks
from support import random_array, relative_error

import lanewise as lw
from lanewise import lang
from lanewise.backends import backend_for
from lanewise.core.dtypes import i32, i64
from lanewise.lang import groups
from lanewise.schedules.contraction.gpu import contract, tiling

pytestmark = pytest.mark.opencl


def _item_and_scratch():
    function = lang.ir.current()
    if not hasattr(function, "scratch"):
        function.scratch = lang.local(i32, 6 * function.group_size)
    return lang.item(function.group_size), function.scratch


def turned_in_local_memory(memory, offset):
    """`load_turned` by its definition."""
    item, offsets = _item_and_scratch()
    lang.barrier()
    offsets[item] = lang.convert(offset, i32)
    lang.barrier()
    own, g, t = offsets + item // 32 * 32, item % 32 // 4, item % 4

    def element(matrix, row):
        return lang.convert(memory[lang.convert(own[8 * matrix + row], i64) + g], i32)

    return lang.vector([element(m, 2 * t) | element(m, 2 * t + 1) << 16 for m in range(4)])


def product_in_local_memory(sums, left, right, parts):
    """`subgroup_product` by its definition."""
    item, words = _item_and_scratch()
    lang.barrier()
    (words + 6 * item).store(left)
    (words + (6 * item + 4)).store(right)
    lang.barrier()
    own, g, t = words + item // 32 * (6 * 32), item % 32 // 4, item % 4
    totals = [lang.Variable(lang.take(sums, [i])) for i in range(4)]
    for k in lang.loop(8):
        for i, total in enumerate(totals):
            a = own[6 * (4 * g + k % 4) + i // 2 + 2 * (k // 4)]
            b = own[6 * (4 * (2 * t + i % 2) + k % 4) + 4 + k // 4]
            total.value = lang.dot(total.value, *map(lang.split, (a, b), parts))
    return lang.vector([total.value for total in totals])


@pytest.fixture
def forced(opencl, monkeypatch):
    """Returns a function that makes all products take a row of one of the tables."""
    backend = backend_for(opencl)

    def force(row, splits=1):
        way, by_subgroups = row._replace(stages=2), row.by_subgroups
        if 2 * way.stage_bytes > backend.target.local_bytes:
            pytest.skip("the device has too little local memory")
        if by_subgroups and "subgroup_product" not in backend.target.instructions:
            if way.own_rows > 16:
                pytest.skip("the stand-in would take minutes to compile")
            monkeypatch.setattr(groups, "subgroup_product", product_in_local_memory)
            monkeypatch.setattr(groups, "load_turned", turned_in_local_memory)
            more = backend.target.instructions | {"subgroup_product"}
            monkeypatch.setattr(backend, "target", replace(backend.target, instructions=more))
        monkeypatch.setattr(contract, "choose", lambda *_: tiling.Way.of(way, splits))

    return force


def on_device(function, *arrays):
    return lw.compile(function)(*(lw.asarray(x, "opencl") for x in arrays)).numpy()


@pytest.mark.parametrize("row", tiling._USUAL[False], ids=str)
def test_float32(forced, rng, row):
    forced(row)
    a, b = (rng.normal(size=shape).astype("float32") for shape in [(2, 131, 2100), (2100, 136)])
    got = on_device(lambda a, b: lw.relu(a @ b + b[0]), a, b)
    assert relative_error(got, np.maximum(a.astype(float) @ b + b[0], 0)) < 1e-6


@pytest.mark.parametrize("row", tiling._USUAL[True], ids=str)
def test_a_float16_layer_on_tensor_cores(forced, rng, row):
    forced(row)
    x, weights = (rng.normal(size=s).astype("float16") for s in [(2, 9, 15, 24), (136, 3, 3, 24)])
    got = on_device(lambda x: lw.conv2d(x, weights, padding=1, dtype="float32"), x)
    assert relative_error(got, networks.conv2d(x, weights, padding=[(1, 1)] * 2)) < 1e-6


@pytest.mark.parametrize("row", tiling._USUAL[True], ids=str)
def test_a_float16_right_side_is_read_as_it_lies(forced, rng, monkeypatch, row):
    forced(row)
    loads, load = [], groups.load_turned
    monkeypatch.setattr(groups, "load_turned", lambda *given: loads.append(1) or load(*given))
    a, b = (rng.normal(size=shape).astype("float16") for shape in [(2, 45, 170), (2, 170, 136)])
    got = on_device(lambda a, b: lw.matmul(a, b, dtype="float32"), a, b)
    assert relative_error(got, a.astype(float) @ b.astype(float)) < 1e-6
    assert loads


@pytest.mark.cross_section
def test_the_depth_shared_among_groups(forced, rng):
    has_cores = "subgroup_product" in backend_for("opencl").target.instructions
    forced(tiling._USUAL[has_cores][-1], splits=4)
    a, b = random_array(rng, (3, 5, 333), "uint8"), random_array(rng, (333, 37), "int8")
    np.testing.assert_array_equal(on_device(lambda a, b: a @ b + 7, a, b), a.astype(int) @ b + 7)


@pytest.mark.parametrize("dtype", ["float16", ml_dtypes.bfloat16])
def test_narrow_floats_are_summed_in_float32(opencl, rng, dtype):
    for m, k, n in (37, 51, 19), (64, 3, 64), (40, 256, 72):
        a, b = (rng.normal(size=shape).astype(dtype) for shape in [(m, k), (k, n)])
        got = on_device(lambda a, b: lw.matmul(a, b, dtype="float32"), a, b)
        assert relative_error(got, a.astype(float) @ b.astype(float)) < 1e-6

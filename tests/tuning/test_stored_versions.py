"""What a release has stored must still be applied. Problems and records are a file format."""

from pathlib import Path

import numpy as np
import pytest

import lanewise as lw
from lanewise.backends.cpu.targets import TARGETS
from lanewise.core.layout import Layout, dense_strides
from lanewise.exporter.recorder import _Recorder
from lanewise.graph.binding import Arrangement, planned
from lanewise.lang import Target
from lanewise.schedules import tuning_file
from lanewise.schedules.choices import by_table, written
from lanewise.schedules.plan import Plan

GPU = Target("gpu", frozenset({"copy_to_local"}), group_size=256, local_bytes=48 << 10, units=132)
DEVICES = {"gpu": GPU, **{name: TARGETS[name] for name in ("x86_64-avx2", "x86_64-amx")}}


def mobile_block(x):
    wide = lw.conv2d(x, np.ones((96, 1, 1, 16), "float32"))
    return lw.depthwise_conv2d(wide, np.ones((3, 3, 96), "float32"), padding=1)


def ask_every_kind_of_problem(target, chooser):
    """Plans for any target, and runs nothing but the packing of constants."""
    cases = [
        (lw.matmul, "float32", (200, 300), (300, 400)),
        (lw.matmul, "int8", (2, 200, 256), (2, 256, 64)),
        (lambda x, w: lw.conv2d(x, w, padding=1), "float32", (1, 30, 30, 32), (64, 3, 3, 32)),
        (lambda x: lw.max_pool2d(x, size=3, stride=2), "float32", (1, 112, 112, 64)),
        (lw.relu, "float16", (1080, 1920)),
        *[(mobile_block, "float32", (1, 56, 56, 16))] * (not target.is_gpu),
    ]
    for function, dtype, *shapes in cases:
        program, sizes, _ = lw.compile(function).traced(
            [lw.TensorInfo(x, dtype) for x in shapes], {}
        )
        where = Arrangement(tuple(Layout(x, dense_strides(x), 0) for x in shapes))
        planned(program, sizes, Plan(_Recorder(target, 2), chooser), where)


@pytest.mark.parametrize("name", DEVICES)
def test_every_entry_of_version_1_is_applied(name):
    table, applied = tuning_file.read(Path(__file__).with_name("version_1.json"))[name], {}

    def choose(label, problem, default, others):
        record = by_table(table)(label, problem, default, others)
        applied[problem] = written(record)
        return record

    ask_every_kind_of_problem(DEVICES[name], choose)
    assert len(table) > 5 and table.items() <= applied.items()

"""The first three pipelines in Halide, for each size and each of its CPU autoschedulers."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

AUTOSCHEDULERS = ("Adams2019", "Mullapudi2016", "Li2018")


def scheduled(name: str, autoscheduler: str, hl: Any, image: NDArray[Any]) -> Callable[[], Any]:
    """Colours stay interleaved, as the others have them: a row is one axis of all its elements."""
    _load(hl, autoscheduler)
    rows, x, y = image.reshape(len(image), -1), hl.Var("x"), hl.Var("y")
    source, bounds = hl.ImageParam(hl.UInt(8), 2), [(0, n) for n in rows.shape[::-1]]

    def stage(value: Any) -> Any:
        function = hl.Func()
        function[x, y] = value
        return function

    def filtered(f: Any, down: list[int], across: list[int], step: int = 1) -> Any:
        def total(terms: list[tuple[int, Any]]) -> Any:
            return stage(sum(weight * term for weight, term in terms if weight))

        columns = total([(w, f[x, y + i]) for i, w in enumerate(down, -(len(down) // 2))])
        return total(
            [(w, columns[x + i * step, y]) for i, w in enumerate(across, -(len(across) // 2))]
        )

    extended = hl.BoundaryConditions.repeat_edge(source)
    out = stage(globals()[name](hl, lambda f: f[x, y], stage, filtered, extended))
    source.set_estimates(bounds)
    out.set_estimates(bounds)
    pipeline, target = hl.Pipeline(out), hl.get_host_target()
    threads = {"parallelism": os.environ["HL_NUM_THREADS"]}
    pipeline.apply_autoscheduler(target, hl.AutoschedulerParams(autoscheduler, threads))
    compiled = pipeline.compile_to_callable([source], target)
    result = np.empty(rows.shape, {"edges": "i2", "unsharp": "u1", "harris": "f4"}[name])
    buffers = hl.Buffer(rows), hl.Buffer(result)

    def call() -> Any:
        compiled(*buffers)
        return result.reshape(image.shape)

    return call


@cache
def _load(hl: Any, autoscheduler: str) -> None:
    [plugin] = Path(hl.__file__).parent.glob(f"*/*autoschedule_{autoscheduler.lower()}.*")
    hl.load_plugin(str(plugin))


def _sobel(filtered: Any, image: Any) -> tuple[Any, Any]:
    return filtered(image, [1, 2, 1], [-1, 0, 1]), filtered(image, [-1, 0, 1], [1, 2, 1])


def edges(hl: Any, at: Any, stage: Any, filtered: Any, image: Any) -> Any:
    total = filtered(stage(hl.i16(at(image))), [1, 2, 1], [1, 2, 1])
    dx, dy = _sobel(filtered, stage((at(total) + 8) >> 4))
    return hl.i16(hl.abs(at(dx)) + hl.abs(at(dy)))


def unsharp(hl: Any, at: Any, stage: Any, filtered: Any, image: Any) -> Any:
    total = filtered(stage(hl.u16(at(image))), [1, 4, 6, 4, 1], [1, 4, 6, 4, 1], step=3)
    return hl.u8_sat((3 * hl.i16(at(image)) - hl.i16((at(total) + 128) >> 8) + 1) >> 1)


def harris(hl: Any, at: Any, stage: Any, filtered: Any, image: Any) -> Any:
    dx, dy = (hl.f32(at(f)) for f in _sobel(filtered, stage(hl.i16(at(image)))))
    xx, xy, yy = (at(filtered(stage(f), [1] * 3, [1] * 3)) for f in (dx * dx, dx * dy, dy * dy))
    return (xx * yy - xy * xy - hl.f32(0.04) * (xx + yy) * (xx + yy)) * hl.f32((255 * 12) ** -4.0)

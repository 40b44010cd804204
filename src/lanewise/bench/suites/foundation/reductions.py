"""Reductions of a matrix: the whole of it, its last axis, and its first."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

import lanewise as lw
from lanewise.bench.case import Case, Peer, Settings
from lanewise.bench.samples import TYPES, spread, uniform, written
from lanewise.bench.suites.foundation.reduction_routes import ROUTES, Along
from lanewise.core.shapes import Shape

_AXES = {"all": None, "last": 1, "first": 0}
# The sum of 16M floats, and of their squares, fits float16 and does not cancel to nothing.
_RANGES = {
    "u8": (0, 255),
    "i16": (-20000, 20000),
    "i32": (-20000, 20000),
    "f16": (-0.06, 0.0625),
    "f32": (-0.06, 0.0625),
    "qasymm8": (0, 255),
}
# Wide enough for the peers' running float32 sums.
_TOLERANCES = {"f16": 4e-3, "f32": 1e-3}
_INPUT = lw.Quantization(1 / 256, 20)
_FACTORS = lw.Quantization(1 / 2, 128)


def cases(settings: Settings) -> Iterator[Case]:
    for start, operator in enumerate(ROUTES):
        for (name, axis), shape in spread(settings, product(_RANGES, _AXES), 1, start):
            yield _case(operator, name, axis, shape)


def _case(operator: str, name: str, axis_name: str, shape: Shape) -> Case:
    axis, size, function = _AXES[axis_name], math.prod(shape), getattr(lw, operator)
    dtype = TYPES.get(name, TYPES["u8"])
    along = Along(dtype, axis, size if axis is None else shape[axis])
    given = None if name in TYPES else _FACTORS if operator == "prod" else _INPUT
    rounds = operator in ("sum", "sum_squares", "prod", "mean")
    wanted = None
    if given and rounds:
        scale = {"prod": 1, "mean": given.scale}.get(operator, along.terms / 256)
        wanted = lw.Quantization(scale, given.zero_point)

    def inputs() -> list[Any]:
        x = _factors(shape, name) if operator == "prod" else uniform(shape, dtype, *_RANGES[name])
        return [lw.Tensor(x, given) if given else x]

    def reference(x: NDArray[Any]) -> Any:
        if not rounds:
            return getattr(x.astype(np.float32) if name == "f16" else x, operator)(axis)
        real = x.astype(np.float64)
        if given:
            real -= given.zero_point
            real *= given.scale
        if operator == "sum_squares":
            real *= real
        result = getattr(real, operator.removesuffix("_squares"))(axis)
        return np.rint(result / wanted.scale) + wanted.zero_point if wanted else result

    keeps_type = operator in ("min", "max") or (rounds and (given or dtype.kind == "f"))
    return Case(
        operator,
        f"{name} {axis_name} {written(shape)}",
        inputs,
        (lambda x: function(x, axis, quantization=wanted))
        if wanted
        else lambda x: function(x, axis),
        list(
            _quantized(operator, along, given, wanted)
            if given and wanted
            else ROUTES[operator](along)
        ),
        reference,
        bytes_read=size * dtype.itemsize,
        bytes_written=size // along.terms * (dtype.itemsize if keeps_type else 8),
        tolerance=_TOLERANCES.get(name, 1e-12) if rounds else 0,
        steps=1 if wanted else 0,
    )


def _factors(shape: Shape, name: str) -> NDArray[Any]:
    """Ones of either sign and a few twos, so that every product is exact and fits every type."""
    signs: NDArray[Any] = uniform(shape, TYPES["i8"], name == "u8", 1) * 2 - 1
    signs.reshape(-1)[:: signs.size // 5] = 2
    if name in TYPES:
        return signs.astype(TYPES[name])
    return np.asarray((signs * round(1 / _FACTORS.scale)).view(np.uint8) + _FACTORS.zero_point)


def _quantized(
    operator: str, along: Along, given: lw.Quantization, wanted: lw.Quantization
) -> Iterator[Peer]:
    """The routes for plain numbers, between what it takes to leave and enter quantization."""
    linear = operator in ("sum", "mean")  # These can add the stored integers.
    gain = {"sum_squares": given.scale**2, "prod": 1}.get(operator, given.scale) / wanted.scale
    terms = {"sum": along.terms, "mean": 1}.get(operator, 0)
    shift = wanted.zero_point - terms * given.zero_point * gain

    def wrapped(peer: Peer) -> Peer:
        route: Any = peer.call

        def call(library: Any, x: Any) -> Any:
            if not linear:
                x = x.float() if peer.library == "torch" else x.astype(np.float32)
                x -= given.zero_point
                if operator == "prod":
                    x *= given.scale
            result = route(library, x) * gain + shift
            if peer.library == "torch":
                return result.round_().byte()
            return round(result) if along.axis is None else np.rint(result).astype(np.uint8)

        return Peer(peer.library, f"{peer.route}, requantize", call, chain=True)

    yield from map(
        wrapped, ROUTES[operator](along if linear else along._replace(dtype=TYPES["f32"]))
    )
    if operator == "mean" and along.axis is not None:
        yield Peer("cv2", "reduce", lambda cv2, x: cv2.reduce(x, along.axis, cv2.REDUCE_AVG))

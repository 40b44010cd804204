"""Resize, and its forerunner Upsample."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

import lanewise as lw
from lanewise.core.dtypes import f32, f64
from lanewise.core.errors import invalid
from lanewise.core.extents import Extent
from lanewise.core.shapes import as_axis
from lanewise.formats import fills, limits
from lanewise.formats.onnx.operators.windows import Ints
from lanewise.formats.onnx.registry import converts
from lanewise.formats.values import Known
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.ops.vision.geometry.resampling import Resampling
from lanewise.ops.vision.geometry.samplings import Taps, cubic

Mode = Literal["nearest", "linear", "cubic"]
Rounding = Literal["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
Grid = Literal[
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "tf_half_pixel_for_nn",
    "align_corners",
    "asymmetric",
    "tf_crop_and_resize",
]
_TAPS = {"nearest": 1, "linear": 2, "cubic": 4}


@dataclass(frozen=True)
class _Line:
    """How one axis is resized. Without a `scale`, it is the ratio of the lengths."""

    scale: float | None = None
    start: float = 0.0
    end: float = 1.0


@dataclass(frozen=True)
class _Filter:
    mode: Mode
    grid: Grid
    rounding: Rounding | None = None
    """None goes down when enlarging and up when shrinking, as it was before opset 11."""
    antialias: bool = False
    cubic_a: float = -0.75
    excludes_outside: bool = False
    fill: float | None = None

    @property
    def count(self) -> int | None:
        return None if self.antialias else _TAPS[self.mode]

    @property
    def repeats_pixels(self) -> bool:
        """Whether a whole scale makes that many copies of each pixel."""
        if self.grid in ("asymmetric", "tf_half_pixel_for_nn"):
            return self.mode == "nearest" and self.rounding in ("floor", None)
        is_rounded = self.rounding in ("round_prefer_floor", "round_prefer_ceil")
        return self.mode == "nearest" and "half_pixel" in self.grid and is_rounded

    def _places(self, line: _Line, scale: Any, old: int, new: int) -> Any:
        """Where each new pixel lies among the old, in the type of `scale`."""
        limits.require_few_numbers(new)
        at = np.arange(new, dtype=scale.dtype)
        if self.grid in ("align_corners", "tf_crop_and_resize"):
            if new == 1 and self.grid == "tf_crop_and_resize":
                return at + (line.start + line.end) / 2 * (old - 1)
            gaps = max(new - 1, 1)
            return line.start * (old - 1) + at * (line.end - line.start) * (old - 1) / gaps
        if self.grid == "asymmetric" or (self.grid == "pytorch_half_pixel" and new == 1):
            return at / scale
        if self.grid == "tf_half_pixel_for_nn":
            return (at + 0.5) / scale
        shift = old / 2 * (1 - new / (scale * old)) if self.grid == "half_pixel_symmetric" else 0
        return shift + (at + 0.5) / scale - 0.5

    def taps(self, line: _Line, old: int, new: int) -> Taps:
        # Ties between nearest pixels fall as they do in other runtimes, which use float32.
        scale = (np.float32 if self.mode == "nearest" else np.float64)(line.scale or new / old)
        places = self._places(line, scale, old, new)
        if self.mode == "nearest":
            first = {
                "floor": np.floor(places),
                "ceil": np.ceil(places),
                "round_prefer_floor": np.ceil(places - 0.5),
                "round_prefer_ceil": np.floor(places + 0.5),
            }[self.rounding or ("floor" if scale >= 1 else "ceil")]
            weights = np.ones((1, new))
        else:
            stretch = max(1 / float(scale), 1) if self.antialias else 1
            radius = _TAPS[self.mode] / 2 * stretch
            first = np.floor(places - radius) + 1
            limits.require_few_numbers(new, math.ceil(2 * radius))
            pixels = first + np.arange(math.ceil(2 * radius))[:, None]
            gaps = np.abs(pixels - places) / stretch
            weights = (
                np.maximum(1 - gaps, 0) if self.mode == "linear" else cubic(gaps, self.cubic_a)
            )
            if self.excludes_outside:
                weights *= (pixels >= 0) & (pixels < old)
            weights /= np.where(weights.any(axis=0), weights.sum(axis=0), 1)
        if self.fill is not None:
            weights *= (places >= 0) & (places <= old - 1)
        return first, weights


@operator()
def _resampled(images: Array, size: Any, how: _Filter, rows: _Line, columns: _Line) -> Array:
    """NHWC images at another `size`."""

    def taps(axis: int, old: Ints, new: Ints) -> Taps:
        return how.taps((rows, columns)[axis], old[axis], new[axis])

    resampling = Resampling(taps, how.count, fill=how.fill, goes_down_first=how.count is None)
    return resampling(images, tuple(size), images.dtype)


def _whole_factor(line: _Line, old: int, new: int) -> int | None:
    if line.scale is not None:
        return int(line.scale) if line.scale.is_integer() else None
    return int(new // old) if new % old == 0 else None


def _resized(x: Array, shape: list[int], lines: list[_Line], how: _Filter) -> Any:
    if 0 in shape:
        return fills.full(shape, 0, dtype=x.dtype)
    if 0 in x.shape:
        raise invalid("X", f"has shape {x.shape}", "at least one pixel")
    if how.mode != "nearest" and not x.dtype.is_float:
        wide = lw.cast(x, f32 if x.dtype.bits < 32 else f64)
        return lw.cast(lw.round(_resized(wide, shape, lines, how)), x.dtype)

    def stays(axis: int) -> bool:
        is_plain = lines[axis] == _Line() and how.grid != "tf_half_pixel_for_nn"
        return bool((is_plain or lines[axis] == _Line(1.0)) and shape[axis] == x.shape[axis])

    def images(x: Array, axis: int) -> Any:
        size, (rows, columns) = shape[axis : axis + 2], lines[axis : axis + 2]
        if how.repeats_pixels:
            factors = list(map(_whole_factor, (rows, columns), x.shape[1:3], size))
            if all(factors):
                return lw.upsample(x, factors)
        return _resampled(x, size, how, rows, columns)

    if x.ndim == 4 and stays(0) and stays(1):
        return lw.transpose(images(lw.transpose(x, (0, 2, 3, 1)), 2), (0, 3, 1, 2))
    if x.ndim == 4 and stays(0) and stays(3):
        return images(x, 1)
    for axis in [axis for axis in range(x.ndim) if not stays(axis)]:
        before, after = x.shape[:axis], x.shape[axis + 1 :]
        rows = lw.reshape(x, (1, math.prod(before), x.shape[axis], math.prod(after)))
        rows = lw.transpose(rows, (1, 0, 2, 3))
        rows = _resampled(rows, (1, shape[axis]), how, _Line(), lines[axis])
        x = lw.reshape(rows, (*before, shape[axis], *after))
    return x


def _scaled(extent: Any, scale: float) -> Any:
    """floor(extent * scale), with the product in float32. An extent stays symbolic."""
    if not 0 < scale < math.inf:
        raise invalid("scales", f"has {scale}", "positive numbers")
    if scale.is_integer():
        return extent * int(scale)

    def floored(n: int, _: int) -> int:
        return int(np.float32(n) * np.float32(scale))

    is_symbolic = isinstance(extent, Extent)
    return extent.symbols.record(floored, extent, 0) if is_symbolic else floored(extent, 0)


def _listed(argument: str, given: Known | None, count: int) -> Any:
    """Before opset 13, an empty input stands for one that is left out."""
    if given is not None and given.size and given.shape != (count,):
        raise invalid(argument, f"has shape {given.shape}", f"{count} numbers")
    return [] if given is None else given.tolist()


@converts("Upsample", "Resize")
def upsample(
    x: Array, scales: Known, *, mode: Literal["nearest", "linear", "bilinear"] = "nearest"
) -> Any:
    factors = _listed("scales", scales, x.ndim)
    shape = [_scaled(n, scale) for n, scale in zip(x.shape, factors, strict=True)]
    how = _Filter("nearest" if mode == "nearest" else "linear", "asymmetric")
    return _resized(x, shape, list(map(_Line, factors)), how)


@converts("Resize", since=11)
def resize(
    x: Array,
    roi: Known | None = None,
    scales: Known | None = None,
    sizes: Known | None = None,
    *,
    antialias: int = 0,
    axes: Ints = (),
    coordinate_transformation_mode: Grid = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: Literal["stretch", "not_larger", "not_smaller"] = "stretch",
    mode: Mode = "nearest",
    nearest_mode: Rounding = "round_prefer_floor",
) -> Any:
    axes = [as_axis(axis, x.ndim) for axis in axes or range(x.ndim)]
    old, count = [x.shape[axis] for axis in axes], len(axes)
    factors, new = _listed("scales", scales, count), _listed("sizes", sizes, count)
    if bool(factors) == bool(new):
        raise invalid("scales", "and `sizes` are both given, or neither", "one of them")
    if factors:
        new = list(map(_scaled, old, factors))
    elif keep_aspect_ratio_policy != "stretch":
        choose = min if keep_aspect_ratio_policy == "not_larger" else max
        factors = [choose(n / m for n, m in zip(new, old))] * count
        new = [int(factors[0] * n + 0.5) for n in old]
    crops = coordinate_transformation_mode == "tf_crop_and_resize"
    edges = (crops and _listed("roi", roi, 2 * count)) or [0.0] * count + [1.0] * count
    shape, lines = list(x.shape), [_Line(1.0)] * x.ndim
    for i, axis in enumerate(axes):
        shape[axis], lines[axis] = new[i], _Line(factors[i] if factors else None, *edges[i::count])
    how = _Filter(
        mode,
        coordinate_transformation_mode,
        nearest_mode,
        bool(antialias) and mode != "nearest",
        cubic_coeff_a,
        bool(exclude_outside),
        extrapolation_value if crops else None,
    )
    return _resized(x, shape, lines, how)

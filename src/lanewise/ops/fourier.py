"""Discrete Fourier transforms. A complex value is a last axis of 2: real and imaginary."""

from collections.abc import Sequence
from typing import Any

from lanewise.core.errors import as_integer, invalid, require_choice
from lanewise.core.shapes import as_axis
from lanewise.graph.array import Array
from lanewise.graph.complex_views import ComplexOperator
from lanewise.graph.operator import operator
from lanewise.graph.primitives import custom, indexed, padded
from lanewise.ops.checks import require_float
from lanewise.ops.quantized import converted
from lanewise.schedules import fourier
from lanewise.schedules.operands import View
from lanewise.schedules.plan import Plan

# The power of the length that divides a forward transform. The inverse takes the rest.
_NORMS = {"backward": 0, "ortho": 0.5, "forward": 1}


def _schedule(
    plan: Plan,
    results: list[View],
    operands: list[View],
    axes: Sequence[int],
    inverse: bool,
    power: float,
) -> None:
    [out], [source] = results, operands
    for axis in reversed(axes):
        fourier.transform(plan, out, source, axis, inverse, out.shape[axis] ** -power)
        source = out


def _resized(x: Array, axis: int, length: int) -> Array:
    if length <= x.shape[axis]:
        return indexed(x, (*[slice(None)] * axis, slice(length)))
    widths = [(0, length - n if i == axis else 0) for i, n in enumerate(x.shape)]
    return padded(x, widths, "constant")


def _transform(
    x: Array, name: str, lengths: Sequence[Any], axes: Sequence[Any], norm: Any, inverse: bool
) -> Array:
    """`name` is that of the argument with the `lengths`."""
    require_float("x", x)
    if x.shape[-1:] != (2,) or x.ndim <= len(axes):
        expected = (
            f"a complex array with at least {len(axes)} axes, or its parts along a further last "
            "axis of 2; for real values, pass x + 0j"
        )
        raise invalid("x", f"has shape {x.shape}", expected)
    norm = "backward" if norm is None else norm
    require_choice("norm", norm, _NORMS)
    power, result = 1 - _NORMS[norm] if inverse else _NORMS[norm], converted(x, x.dtype.arithmetic)
    axes = tuple(as_axis(axis, x.ndim - 1) for axis in axes)

    def along(y: Array, *chosen: int) -> Array:
        if any(y.shape[axis] == 0 for axis in chosen):
            raise invalid("x", f"has shape {x.shape}", f"at least one point along axes {axes}")
        return custom(_schedule, [y], [(y.shape, y.dtype)], chosen, inverse, power)[0]

    if all(length is None for length in lengths):
        return converted(along(result, *axes), x.dtype)
    for length, axis in reversed(list(zip(lengths, axes))):  # Lines of padding are not transformed.
        if length is not None:
            result = _resized(result, axis, as_integer(name, length, 1))
        result = along(result, axis)
    return converted(result, x.dtype)


def _two(argument: str, value: Any) -> Sequence[Any]:
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise invalid(argument, f"is {value!r}", "two integers")
    return value


def _transform2(x: Array, s: Any, axes: Any, norm: Any, inverse: bool) -> Array:
    lengths = (None, None) if s is None else _two("s", s)
    return _transform(x, "s", lengths, _two("axes", axes), norm, inverse)


@operator(acl="FFT1D", types="floats", kind=ComplexOperator)
def fft(x: Array, n: int | None = None, axis: int = -1, norm: str | None = "backward") -> Array:
    """Return X[k] = sum(x[j] * exp(-2 pi i * j * k / n)) along `axis`, for any length.

    `x` is a complex array, or floats with a last axis of 2, which `axis` does not count. The result
    has the same form. `n` crops `x` or pads it with zeros first. `norm="ortho"` divides by sqrt(n),
    and "forward" by n.

    >>> lw.fft(np.complex64([1, 2, 3, 4]))
    array([10.+0.j, -2.+2.j, -2.+0.j, -2.-2.j], dtype=complex64)
    >>> lw.fft(np.float32([[1, 0], [2, 1]])).tolist()
    [[3.0, 1.0], [-1.0, -1.0]]
    """
    return _transform(x, "n", [n], [axis], norm, inverse=False)


@operator(acl="FFT1D", types="floats", kind=ComplexOperator)
def ifft(x: Array, n: int | None = None, axis: int = -1, norm: str | None = "backward") -> Array:
    """Return sum(x[k] * exp(2 pi i * j * k / n)) / n, the inverse of `fft` with the same `norm`.

    >>> lw.ifft(np.complex64([10, -2 + 2j, -2, -2 - 2j])).real
    array([1., 2., 3., 4.], dtype=float32)
    """
    return _transform(x, "n", [n], [axis], norm, inverse=True)


@operator(acl="FFT2D", types="floats", kind=ComplexOperator)
def fft2(
    x: Array,
    s: Sequence[int] | None = None,
    axes: Sequence[int] = (-2, -1),
    norm: str | None = "backward",
) -> Array:
    """Return `fft` along both `axes`, with the lengths `s`.

    >>> lw.fft2(np.complex64([[1, 2], [3, 4]])).real.tolist()
    [[10.0, -2.0], [-4.0, 0.0]]
    """
    return _transform2(x, s, axes, norm, inverse=False)


@operator(acl="FFT2D", types="floats", kind=ComplexOperator)
def ifft2(
    x: Array,
    s: Sequence[int] | None = None,
    axes: Sequence[int] = (-2, -1),
    norm: str | None = "backward",
) -> Array:
    """Return `ifft` along both `axes`, with the lengths `s`.

    >>> lw.ifft2(np.complex64([[10, -2], [-4, 0]])).real.tolist()
    [[1.0, 2.0], [3.0, 4.0]]
    """
    return _transform2(x, s, axes, norm, inverse=True)

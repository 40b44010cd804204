"""How a length is factored, and the constants that go with it. Angles are taken in float64."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lanewise.backends.interface import Backend
from lanewise.core.dtypes import DType, i64
from lanewise.core.lru import Lru
from lanewise.schedules.fourier.butterflies import LARGEST_RADIX
from lanewise.schedules.operands import Buffer, View

Arrays = tuple[NDArray[Any], ...]

_known: Lru[list[View]] = Lru(32)


def uploaded(backend: Backend, dtype: DType, make: Callable[..., Arrays], *args: int) -> list[View]:
    """`make(*args)` as flat constants of a device: indices, numbers, or interleaved pairs."""

    def upload(array: NDArray[Any]) -> View:
        element = i64 if array.dtype.kind == "i" else dtype
        flat = array.ravel().view(array.real.dtype).astype(element.dtype)
        return View.dense(Buffer(backend.upload(flat).memory), flat.shape, element)

    return _known.get((backend.target, dtype, make, args), lambda: list(map(upload, make(*args))))


def radices(length: int) -> list[int] | None:
    """The radix of each pass, or None if a prime factor is too large for one."""
    twos = (length & -length).bit_length() - 1
    fours = min(-twos % 3, twos // 2)  # Two passes of 4 are quicker than one of 8 and one of 2.
    found, rest = [4] * fours + [2] * (twos == 1) + [8] * ((twos - 2 * fours) // 3), length >> twos
    for prime in range(3, LARGEST_RADIX + 1, 2):
        while rest % prime == 0:
            found, rest = [prime, *found], rest // prime
    return found if rest == 1 else None


@cache
def wide_radices(length: int) -> tuple[int, ...] | None:
    """The fewest and most even radices up to 16, or None if there are none."""
    if length == 1:
        return ()
    rests = ((n, wide_radices(length // n)) for n in range(16, 1, -1) if length % n == 0)
    ways = ((n, *rest) for n, rest in rests if rest is not None)
    return min(ways, key=lambda way: (len(way), sum(way)), default=None)


def smooth_length(least: int) -> int:
    """The first length from `least` on that is a power of two times a small odd number."""
    return min(odd << (-(-least // odd) - 1).bit_length() for odd in (1, 3, 5, 7, 9, 15))


def _roots(powers: NDArray[Any], length: int) -> NDArray[Any]:
    """exp(-2 pi i * powers / length). Whole quarter turns are taken out first, and are exact."""
    quarters = (8 * powers + length) // (2 * length)
    rest = np.exp(-0.5j * math.pi * (4 * powers - quarters * length) / length)
    turned: NDArray[Any] = rest * np.array([1, -1j, -1, 1j])[quarters % 4]
    return turned


def passes(length: int) -> Arrays:
    """The passes, the position where each frequency ends up, and the roots.

    After their number come each pass's radix, blocks and stride, and where its roots start.
    A pass has its own roots, in the order of use: those of its butterfly, then each one's twiddles.
    """
    factors = radices(length) or [1]
    strides, roots = length // np.cumprod(factors), []
    for radix, stride in zip(factors, strides):
        powers = np.outer([stride, *range(stride)], range(radix))
        roots.append(_roots(powers.ravel(), radix * stride))
    order = np.arange(length).reshape(factors).T
    starts = np.cumsum([0, *map(len, roots[:-1])])
    rows = np.stack([factors, length // (strides * factors), strides, starts], axis=1)
    return np.append(len(factors), rows), order, np.concatenate(roots)


def wide_passes(length: int) -> Arrays:
    """Where earlier radices make `done`, input i of butterfly j has root i * done + j % done."""
    roots, done = [np.ones(1)], 1
    for radix in wide_radices(length) or ():
        roots.append(_roots(np.outer(range(1, radix), range(done)).ravel(), done * radix))
        done *= radix
    return (np.concatenate(roots),)


def twists(length: int, lines: int, width: int, is_across: bool, inverse: bool) -> Arrays:
    """The roots for frequency k of line j, k * j, as products of two small tables.

    One has a row for each tile. The other is shaped like a tile of `width` lines, which are
    neighbours in j if `is_across`, and otherwise have the same j.
    """
    k, whole = np.arange(length) * (-1 if inverse else 1), length * lines
    coarse = _roots(np.outer(np.arange(0, lines, width if is_across else 1), k), whole)
    fine = _roots(np.outer(k, np.arange(width) * is_across), whole)
    return coarse, np.stack([fine.real, fine.imag], axis=1)


def chirps(length: int, padded: int, inverse: bool) -> Arrays:
    """Bluestein's chirp, and the spectrum of the filter that its conjugate makes."""
    squares = np.arange(length) ** 2 % (2 * length)
    chirp = _roots(-squares if inverse else squares, 2 * length)
    taps = np.concatenate([chirp, np.zeros(padded - 2 * length + 1), chirp[:0:-1]])
    return chirp, np.fft.fft(taps.conj(), norm="forward")


def chirps_for_tile(length: int, padded: int, inverse: bool) -> Arrays:
    """`chirps`, with the spectrum in the order that the passes leave."""
    chirp, spectrum = chirps(length, padded, inverse)
    return chirp, spectrum[np.argsort(passes(padded)[1].ravel())]

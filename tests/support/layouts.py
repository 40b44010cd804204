"""The same values, laid out in memory in every way that a kernel must take."""

import ctypes
import mmap
import sys

import numpy as np
import pytest

import lanewise as lw


def strided(array):
    """The same values, in every second element of each axis of a larger array."""
    room = np.ones(tuple(2 * n + 1 for n in array.shape), array.dtype)
    return _holding(room[(*[slice(1, None, 2)] * array.ndim, ...)], array)


def padded(array):
    """The same values, as a crop of a larger array: dense rows with gaps between them."""
    room = np.ones(tuple(n + 3 for n in array.shape), array.dtype)
    return _holding(room[(*[slice(1, -2)] * array.ndim, ...)], array)


def reversed_(array):
    """The same values, with every stride negative."""
    room = np.empty(array.shape, array.dtype)
    return _holding(room[(*[slice(None, None, -1)] * array.ndim, ...)], array)


def transposed(array):
    """The same values, in column-major order."""
    return array.copy(order="F")


def unaligned(array):
    """The same values, at an odd address."""
    room = np.empty(array.nbytes + 1, np.uint8)
    return _holding(room[1:].view(array.dtype).reshape(array.shape), array)


def byte_swapped(array):
    """The same values, in the other byte order where the type has one."""
    return array.astype(array.dtype.newbyteorder()) if array.dtype.kind in "iuf" else array.copy()


def broadcast(array, axis=0):
    """An array of the same shape that repeats the first slice along `axis`, by a stride of 0."""
    return np.broadcast_to(np.take(array, [0], axis), array.shape)


LAYOUTS = [np.copy, strided, padded, reversed_, transposed, unaligned, byte_swapped]


def variants(array):
    """The same values in each of `LAYOUTS`."""
    return [layout(array) for layout in LAYOUTS]


def views_on(device, array):
    """The same values as Tensors of several layouts. Uploading alone would make each one dense."""
    if device == "cpu":
        return [lw.Tensor(x) for x in variants(array)]
    backwards = (*[slice(None, None, -2)] * array.ndim, ...)
    room = np.ones(tuple(2 * n for n in array.shape), array.dtype)
    room[backwards] = array
    return [lw.asarray(room, device)[backwards], lw.asarray(array.T.copy(), device).T]


def guarded(array, side):
    """A dense copy whose "start" or "end" touches a page that faults on any access."""
    if sys.platform == "win32":
        pytest.skip("needs mprotect")
    page = mmap.PAGESIZE
    usable = -(-array.nbytes // page) * page
    room = np.frombuffer(mmap.mmap(-1, usable + 2 * page), np.uint8)
    for guard in (0, page + usable):
        address = ctypes.c_void_p(room.ctypes.data + guard)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(page), 0) == 0
    start = page if side == "start" else page + usable - array.nbytes
    return _holding(
        room[start : start + array.nbytes].view(array.dtype).reshape(array.shape), array
    )


def _holding(view, array):
    view[...] = array
    return view

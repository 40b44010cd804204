"""The ways in which NumPy, OpenCV and PyTorch can reduce a matrix."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lanewise.bench.case import Peer


class Along(NamedTuple):
    dtype: np.dtype[Any]
    axis: int | None
    terms: int

    @property
    def dims(self) -> tuple[int, ...]:
        """The axis as PyTorch's positional arguments."""
        return () if self.axis is None else (self.axis,)

    @property
    def kept(self) -> str:
        """The result's subscripts, for `einsum` over "ij"."""
        return "" if self.axis is None else "ji"[self.axis]

    @property
    def total(self) -> np.dtype[Any]:
        """The type that NumPy needs to accumulate in."""
        return np.dtype(np.float32 if self.dtype.kind == "f" else np.int64)

    @property
    def opencv_reduces(self) -> bool:
        return self.axis is not None and self.dtype.name in ("uint8", "int16", "float32")

    def depth(self, largest_term: int) -> str:
        """OpenCV's narrowest type that holds a sum, if the terms are bytes up to `largest_term`."""
        if self.dtype == np.uint8 and self.terms * largest_term < 2**31:
            return "CV_32S"
        return "CV_32F" if self.dtype.kind == "f" else "CV_64F"


def _reduce(along: Along, kind: str, depth: str) -> Peer:
    def call(cv2: Any, x: Any) -> Any:
        return cv2.reduce(x, along.axis, getattr(cv2, kind), dtype=getattr(cv2, depth))

    return Peer("cv2", "reduce", call)


def _sum(along: Along) -> Iterator[Peer]:
    dtype, axis, terms = along
    dims, total, subscripts = along.dims, along.total, f"ij->{along.kept}"
    if dtype.itemsize < 4 and dtype.kind != "f" and terms << 8 * dtype.itemsize <= 2**32:
        total = np.dtype(f"{dtype.kind}4")  # Half as wide, and it still cannot overflow.
        if terms << 8 * dtype.itemsize <= 2**31:
            yield Peer("torch", "sum in int32", lambda torch, x: x.sum(*dims, dtype=torch.int32))
    yield Peer("numpy", "add.reduce", lambda np, x: np.add.reduce(x, axis, total))
    yield Peer("numpy", "einsum", lambda np, x: np.einsum(subscripts, x, dtype=total))
    yield Peer("torch", "sum", lambda torch, x: x.sum(*dims))
    if axis is None and dtype != np.float16:
        yield Peer("cv2", "sumElems", lambda cv2, x: cv2.sumElems(x)[0])
    if along.opencv_reduces:
        yield _reduce(along, "REDUCE_SUM", along.depth(255))
    if axis is not None and dtype == np.float32:
        ones = np.ones(terms, dtype)
        yield Peer("numpy", "dot with ones", lambda np, x: x @ ones if axis else ones @ x, True)


def _mean(along: Along) -> Iterator[Peer]:
    is_float, dims = along.dtype.kind == "f", along.dims

    def divided(peer: Peer) -> Peer:
        route: Any = peer.call

        def call(library: Any, x: Any) -> Any:
            total = route(library, x)
            return (
                total.double() if peer.library == "torch" and not is_float else total
            ) / along.terms

        return Peer(peer.library, f"{peer.route}, divide", call, chain=True)

    yield from map(divided, _sum(along))
    yield Peer("numpy", "mean", lambda np, x: x.mean(along.axis))
    yield Peer(
        "torch", "mean", lambda torch, x: x.mean(*dims, dtype=None if is_float else torch.double)
    )
    if along.axis is None and along.dtype != np.float16:
        yield Peer("cv2", "mean", lambda cv2, x: cv2.mean(x)[0])
    if along.opencv_reduces:
        yield _reduce(along, "REDUCE_AVG", "CV_32F" if is_float else "CV_64F")


def _sum_squares(along: Along) -> Iterator[Peer]:
    dtype, axis, _ = along
    dims, total, subscripts = along.dims, along.total, f"ij,ij->{along.kept}"

    def squared(torch: Any, x: Any) -> Any:
        if dtype.kind == "f":
            return (x * x).sum(*dims)
        wide = x.long() if dtype.itemsize == 4 else x.int()
        return wide.mul_(wide).sum(*dims)

    def norm(torch: Any, x: Any) -> Any:
        return torch.linalg.vector_norm(x, dim=axis).square_()

    yield Peer("numpy", "einsum", lambda np, x: np.einsum(subscripts, x, x, dtype=total))
    yield Peer("torch", "mul, sum", squared, chain=True)
    if dtype.kind == "f":
        yield Peer("torch", "vector_norm, square", norm, chain=True)
    if dtype == np.float32 and axis is None:
        yield Peer("numpy", "vdot", lambda np, x: np.vdot(x, x))
        yield Peer("torch", "dot", lambda torch, x: torch.dot(x.view(-1), x.view(-1)))
    if dtype == np.float32 and axis == 1:
        yield Peer("numpy", "vecdot", lambda np, x: np.vecdot(x, x))
    if axis is None:
        yield Peer("cv2", "norm", lambda cv2, x: cv2.norm(x, cv2.NORM_L2SQR))
    if along.opencv_reduces:
        yield _reduce(along, "REDUCE_SUM2", along.depth(255**2))


def _prod(along: Along) -> Iterator[Peer]:
    axis, dims, total = along.axis, along.dims, along.total
    yield Peer("numpy", "multiply.reduce", lambda np, x: np.multiply.reduce(x, axis, total))
    yield Peer("torch", "prod", lambda torch, x: x.prod(*dims))


def _extreme(name: str, along: Along) -> Iterator[Peer]:
    axis, dims, which = along.axis, along.dims, name == "max"
    ufunc, kind = np.maximum if which else np.minimum, f"REDUCE_{name.upper()}"
    yield Peer("numpy", f"{ufunc.__name__}.reduce", lambda np, x: ufunc.reduce(x, axis))
    yield Peer("torch", f"a{name}", lambda torch, x: (x.amax if which else x.amin)(*dims))
    if axis is None:
        yield Peer("torch", name, lambda torch, x: x.max() if which else x.min())
        yield Peer("cv2", "minMaxLoc", lambda cv2, x: cv2.minMaxLoc(x)[which])
    if along.opencv_reduces:
        yield Peer("cv2", "reduce", lambda cv2, x: cv2.reduce(x, axis, getattr(cv2, kind)))


def _position(name: str, along: Along) -> Iterator[Peer]:
    axis, dims, which = along.axis, along.dims, name == "max"
    function = f"reduceArg{name.title()}"

    def located(cv2: Any, x: Any) -> Any:
        column, row = cv2.minMaxLoc(x)[2 + which]
        return row * x.shape[1] + column

    yield Peer("numpy", f"arg{name}", lambda np, x: x.argmax(axis) if which else x.argmin(axis))
    yield Peer("torch", f"arg{name}", lambda torch, x: (x.argmax if which else x.argmin)(*dims))
    if axis is None:
        yield Peer("cv2", "minMaxLoc", located)
        return
    yield Peer("torch", name, lambda torch, x: (x.max if which else x.min)(axis)[1])
    if along.dtype != np.float16:
        yield Peer("cv2", function, lambda cv2, x: getattr(cv2, function)(x, axis))


ROUTES: dict[str, Callable[[Along], Iterator[Peer]]] = {
    "sum": _sum,
    "sum_squares": _sum_squares,
    "prod": _prod,
    "mean": _mean,
    "min": partial(_extreme, "min"),
    "max": partial(_extreme, "max"),
    "argmin": partial(_position, "min"),
    "argmax": partial(_position, "max"),
}

"""Operators on single pixels."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.bench.case import Case, Peer, Settings, gpu_peer
from lanewise.bench.peers import torch_images
from lanewise.bench.peers.torch_images import rounded
from lanewise.bench.photos import photo, sizes
from lanewise.bench.samples import written


def cases(settings: Settings) -> Iterator[Case]:
    for size in sizes(settings):
        picture, label = partial(photo, settings.photo, size), written(size)
        for family in _thresholds, _logic, _accumulations, _gradients, _tables:
            yield from family(picture, label)


def _opencv(name: str, *more: Any, **options: Any) -> Peer:
    """OpenCV's function of that name, on the inputs and then on `more`."""
    return Peer("cv2", name, lambda cv2, *arrays: getattr(cv2, name)(*arrays, *more, **options))


def _torch(name: str) -> Peer:
    return gpu_peer(name, lambda torch, *arrays: getattr(torch, name)(*arrays), chain=False)


def _mask(torch: Any, truths: Any) -> Any:
    return truths.view(torch.uint8).mul_(255)


def _thresholds(picture: Callable[..., Any], size: str) -> Iterator[Case]:
    def in_opencv(level: float, white: float, cv2: Any, x: Any) -> Any:
        return cv2.threshold(x, level, white, cv2.THRESH_BINARY)[1]

    def in_torch(level: float, torch: Any, x: Any) -> Any:
        return (x > level).float() if x.is_floating_point() else _mask(torch, x > level)

    for kind, level, white in ("u8", 127, 255), ("f32", 0.5, 1):
        yield Case(
            "threshold",
            f"{kind} {size}",
            partial(lambda kind: [picture(1, kind)], kind),
            partial(lw.threshold, threshold=level),
            [
                Peer("cv2", "threshold", partial(in_opencv, level, white)),
                gpu_peer("gt", partial(in_torch, level)),
            ],
        )
    between = partial(lw.threshold, threshold=80, upper=160)
    peers = [
        _opencv("inRange", 80, 160),
        gpu_peer("sub, le", lambda torch, x: _mask(torch, x - 80 <= 80)),
    ]
    yield Case("threshold", f"range u8 {size}", lambda: [picture()], between, peers)


def _logic(picture: Callable[..., Any], size: str) -> Iterator[Case]:
    def frames() -> list[Any]:
        return [picture(), np.roll(picture(), 3, axis=1)]

    for name in "absdiff", "bitwise_and", "bitwise_or", "bitwise_xor":
        in_torch = (
            gpu_peer("maximum, minimum", torch_images.absolute_difference)
            if name == "absdiff"
            else _torch(name)
        )
        yield Case(name, f"u8 {size}", frames, getattr(lw, name), [_opencv(name), in_torch])
    peers = [_opencv("bitwise_not"), _torch("bitwise_not")]
    yield Case("bitwise_not", f"u8 {size}", lambda: [picture()], lw.bitwise_not, peers)


def _accumulations(picture: Callable[..., Any], size: str) -> Iterator[Case]:
    """Into float32 in place, which is all that OpenCV's own functions do."""

    def frames(dtype: str) -> list[Any]:
        return [picture(), np.roll(picture(), 3, axis=1).astype(dtype)]

    def updating(function: Any, *options: Any) -> Callable[[Any, Any], Any]:
        return lambda x, total: function(x, total, *options, out=total)

    def blended(_: Any, x: Any, total: Any) -> Any:
        return rounded((total * 0.9).add_(x, alpha=0.1), x.dtype)

    adds = gpu_peer("add_", lambda _, x, total: total.add_(x), chain=False)
    squares = gpu_peer("addcmul_", lambda _, x, total: total.addcmul_(x, x), chain=False)
    blends = gpu_peer("mul_, add_", lambda _, x, total: total.mul_(0.9).add_(x, alpha=0.1))
    for name, theirs, options, in_torch in [
        ("accumulate", "accumulate", (), adds),
        ("accumulate_squared", "accumulateSquare", (), squares),
        ("accumulate_weighted", "accumulateWeighted", (0.1,), blends),
    ]:
        ours, peers = updating(getattr(lw, name), *options), [_opencv(theirs, *options), in_torch]
        inputs = partial(frames, "float32")
        yield Case(name, f"u8 into f32 {size}", inputs, ours, peers, tolerance=1e-6, in_place=True)
    yield Case(
        "accumulate_weighted",
        f"u8 {size}",
        partial(frames, "uint8"),
        partial(lw.accumulate_weighted, alpha=0.1),
        [
            Peer(
                "cv2", "addWeighted", lambda cv2, x, total: cv2.addWeighted(x, 0.1, total, 0.9, 0)
            ),
            gpu_peer("mul, add_", blended),
        ],
        steps=1,
    )


def _gradients(picture: Callable[..., Any], size: str) -> Iterator[Case]:
    def gradient(dtype: str) -> list[Any]:
        x = picture().astype(dtype)
        return [np.roll(x, -1, axis) - np.roll(x, 1, axis) for axis in (1, 0)]

    def l1(cv2: Any, dx: Any, dy: Any) -> Any:
        return cv2.add(cv2.absdiff(dx, 0), cv2.absdiff(dy, 0))

    def l2(cv2: Any, dx: Any, dy: Any) -> Any:
        x, y = dx.astype(np.float32), dy.astype(np.float32)
        return np.rint(cv2.magnitude(x, y, x), out=x).astype(np.int16)

    def steps(cv2: Any, dx: Any, dy: Any) -> Any:
        x, y = dx.astype(np.float32), dy.astype(np.float32)
        return cv2.convertScaleAbs(cv2.phase(x, y, x), alpha=128 / np.pi)

    def torch_steps(torch: Any, dx: Any, dy: Any) -> Any:
        return dy.atan2(dx).mul_(128 / np.pi).round_().char().view(torch.uint8)

    def around_circle(theirs: Any, ours: Any) -> str | None:
        gap = np.abs((theirs - lw.Tensor(ours).numpy()).view(np.int8)).max()
        return f"is off by {gap}" if gap > 1 else None

    floats, shorts = partial(gradient, "float32"), partial(gradient, "int16")
    peers = [_opencv("magnitude"), _torch("hypot")]
    yield Case("magnitude", f"l2 f32 {size}", floats, lw.magnitude, peers, tolerance=1e-6)
    norms = {
        "l1": gpu_peer("abs, add_", lambda _, dx, dy: dx.abs().add_(dy.abs())),
        "l2": gpu_peer("hypot", lambda _, dx, dy: rounded(dx.float().hypot_(dy), dx.dtype)),
    }
    for norm, route, call in ("l1", "absdiff, add", l1), ("l2", "magnitude, rint", l2):
        ours = partial(lw.magnitude, norm=norm)
        peers = [Peer("cv2", route, call, chain=True), norms[norm]]
        yield Case("magnitude", f"{norm} i16 {size}", shorts, ours, peers)
    peers = [
        _opencv("phase"),
        gpu_peer("atan2", lambda _, dx, dy: dy.atan2(dx).remainder_(2 * np.pi)),
    ]
    yield Case("phase", f"f32 {size}", floats, lw.phase, peers, tolerance=1e-3)
    peers = [
        Peer("cv2", "phase, convertScaleAbs", steps, chain=True),
        gpu_peer("atan2", torch_steps),
    ]
    yield Case("phase", f"i16 {size}", shorts, lw.phase, peers, compare=around_circle)


def _tables(picture: Callable[..., Any], size: str) -> Iterator[Case]:
    def with_gamma(channels: int, kind: str, gammas: Any) -> list[Any]:
        x = picture(channels, kind)
        white = np.iinfo(x.dtype).max
        return [x, (np.power.outer(np.linspace(0, 1, white + 1), gammas) * white).astype(x.dtype)]

    def in_opencv(cv2: Any, x: Any, table: Any) -> Any:
        return cv2.LUT(x, table[None])

    def in_torch(torch: Any, x: Any, table: Any) -> Any:
        if table.ndim > 1:
            return table.gather(0, x.view(-1, 3).long()).view_as(x)
        entries = table.view(torch.int16) if x.itemsize == 2 else table  # It indexes no uint16.
        return entries[x.int()].view(x.dtype)

    peers = [Peer("cv2", "LUT", in_opencv), gpu_peer("indexing", in_torch)]
    for label, channels, kind, gammas in [
        ("u8", 1, "u8", 0.5),
        ("u8 rgb, a table each", 3, "u8", (0.5, 0.7, 1.2)),
        ("u16", 1, "u16", 0.5),
    ]:
        inputs = partial(with_gamma, channels, kind, gammas)
        yield Case("lut", f"{label} {size}", inputs, lw.lut, peers)

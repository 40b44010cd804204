"""Blurs, gradients, resizing and pyramids."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.bench.case import Case, Peer, Settings
from lanewise.bench.peers import torch_images
from lanewise.bench.peers.torch_images import (
    binomial,
    blurred,
    correlated,
    filters,
    image_peer,
    padded,
    rounded,
)
from lanewise.bench.photos import photo, sizes
from lanewise.bench.samples import written

_PIXELS = [("u8", 1), ("u8", 3), ("u16", 1), ("f32", 1)]
_RESIZINGS = [
    ("nearest", "INTER_NEAREST_EXACT", "u8", 3, 0.8),
    ("bilinear", "INTER_LINEAR", "u8", 1, 0.75),
    ("bilinear", "INTER_LINEAR", "u8", 3, 0.35),
    ("bilinear", "INTER_LINEAR", "u8", 3, 0.5),
    ("bilinear", "INTER_LINEAR", "u8", 4, 1.25),
    ("bilinear", "INTER_LINEAR", "u16", 1, 0.75),
    ("bilinear", "INTER_LINEAR", "f32", 3, 0.75),
    ("bicubic", "INTER_CUBIC", "u8", 3, 0.75),
    ("area", "INTER_AREA", "u8", 3, 0.35),
    ("area", "INTER_AREA", "u8", 1, 0.5),
]
# The taps that smooth and those that subtract, by OpenCV's size.
_GRADIENTS = {
    3: ([1, 2, 1], [-1, 0, 1]),
    5: ([1, 4, 6, 4, 1], [-1, -2, 0, 2, 1]),
    -1: ([3, 10, 3], [-1, 0, 1]),
    1: ([0, 1, 0], [-1, 0, 1]),
}

Route = Callable[[Any, Any], Any]


def cases(settings: Settings) -> Iterator[Case]:
    for family in _blurs, _gradients, _resizings, _pyramids:
        for size in sizes(settings):
            yield from family(partial(_case, settings, size), size)


def _case(
    settings: Settings,
    size: tuple[int, int],
    name: str,
    label: str,
    pixel: tuple[str, int],
    options: dict[str, Any],
    routes: Sequence[Route],
    growth: float = 1,
    in_torch: Sequence[Peer] = (),
    **checks: Any,
) -> Case:
    """`growth` is the size of the result in bytes, over that of the image."""
    kind, channels = pixel
    checks.setdefault("tolerance", 1e-5 * (kind == "f32"))
    nbytes = size[0] * size[1] * channels * int(kind[1:]) // 8
    return Case(
        name,
        f"{label} {kind} {written((*size, channels))}",
        lambda: [photo(settings.photo, size, channels, kind)],
        partial(getattr(lw, name), **options),
        [*(Peer("cv2", route.__name__, route) for route in routes), *in_torch],
        bytes_read=nbytes,
        bytes_written=int(nbytes * growth),
        **checks,
    )


def _blurs(case: Callable[..., Case], _: Any) -> Iterator[Case]:
    for n, pixel in [*((3, x) for x in _PIXELS), (5, ("u8", 4)), (21, ("u8", 1))]:

        def blur(cv2: Any, x: Any, n: int = n) -> Any:
            return cv2.blur(x, (n, n), borderType=cv2.BORDER_REPLICATE)

        windows = [[(n, n)], [(1, n), (n, 1)]]
        peers = [image_peer(f"avg_pool2d, {len(x)} passes", _torch_box, n, x) for x in windows]
        steps = int(pixel[0] != "f32")
        yield case("box_blur", f"{n}x{n}", pixel, {"size": n}, [blur], in_torch=peers, steps=steps)

    bells = [
        (5, 0, ("u8", 1)),
        (5, 0, ("u8", 3)),
        (7, 1.5, ("u8", 3)),
        (19, 3, ("u8", 1)),
        (9, 2, ("f32", 3)),
    ]
    for n, sigma, pixel in [*((3, 0, x) for x in _PIXELS), *bells]:

        def gaussian(cv2: Any, x: Any, n: int = n, sigma: float = sigma) -> Any:
            return cv2.GaussianBlur(x, (n, n), sigma, borderType=cv2.BORDER_REPLICATE)

        def separable(cv2: Any, x: Any, n: int = n, sigma: float = sigma) -> Any:
            taps = cv2.getGaussianKernel(n, sigma, cv2.CV_32F)
            return cv2.sepFilter2D(x, -1, taps, taps, borderType=cv2.BORDER_REPLICATE)

        label, options = (
            f"{n}x{n}" + f" sigma {sigma}" * bool(sigma),
            {"size": n, "sigma": sigma or None},
        )
        # OpenCV's weights for bytes have only 8 bits.
        steps = 2 * bool(sigma) * (pixel[0] == "u8")
        routes, peers = [gaussian, separable], _torch_gaussians(n, sigma, pixel[1])
        yield case("gaussian_blur", label, pixel, options, routes, in_torch=peers, steps=steps)


def _torch_box(torch: Any, x: Any, side: int, windows: Sequence[tuple[int, int]]) -> Any:
    y = padded(torch, x.float(), side)
    for window in windows:
        y = torch.nn.functional.avg_pool2d(y, window, 1)
    return rounded(y, x.dtype)


def _torch_gaussians(side: int, sigma: float, channels: int) -> list[Peer]:
    row = (
        np.exp(-((np.arange(side) - side // 2) ** 2) / (2 * sigma**2))
        if sigma
        else binomial(side)[0]
    )
    row = row[None] / row.sum()
    return [
        image_peer("conv2d", blurred, filters(row.T @ row, channels)),
        image_peer("conv2d, separable", blurred, filters(row, channels), filters(row.T, channels)),
    ]


def _torch_gradient(torch: Any, x: Any, weights: Any) -> Any:
    both = correlated(torch, x, weights)
    both = both if x.is_floating_point() else both.short()
    return both[:, 0::2], both[:, 1::2]


def _gradients(case: Callable[..., Case], _: Any) -> Iterator[Case]:
    def spatial_gradient(cv2: Any, x: Any) -> Any:
        return cv2.spatialGradient(x, borderType=cv2.BORDER_REPLICATE)

    rows = [("sobel", 3, x) for x in [("u8", 1), ("u8", 3), ("f32", 1)]]
    rows += [("sobel", 5, ("u8", 1)), ("scharr", -1, ("u8", 1)), ("derivative", 1, ("u8", 1))]
    for name, n, pixel in rows:

        def sobel(cv2: Any, x: Any, n: int = n) -> Any:
            depth = cv2.CV_16S if x.dtype == np.uint8 else cv2.CV_32F
            each = partial(cv2.Sobel, x, depth, ksize=n, borderType=cv2.BORDER_REPLICATE)
            return each(1, 0), each(0, 1)

        routes = [sobel, *[spatial_gradient] * ((n, pixel) == (3, ("u8", 1)))]
        weights = torch_images.gradient_filters(*_GRADIENTS[n], pixel[1])
        peers = [image_peer("conv2d", _torch_gradient, weights)]
        options, growth = {"size": n} if name == "sobel" else {}, 4 if pixel[0] == "u8" else 2
        yield case(name, "{0}x{0}".format(max(n, 3)), pixel, options, routes, growth, peers)


def _resizings(case: Callable[..., Case], size: tuple[int, int]) -> Iterator[Case]:
    for method, theirs, kind, channels, scale in _RESIZINGS:
        shape = round(size[0] * scale), round(size[1] * scale)

        def resize(cv2: Any, x: Any, theirs: str = theirs, shape: Any = shape) -> Any:
            return cv2.resize(x, shape[::-1], interpolation=getattr(cv2, theirs))

        checks = {"tolerance": 2e-4} if kind != "u8" else {"steps": int(method != "nearest")}
        options = {"shape": shape, "method": method}
        yield case(
            "resize",
            f"{method} by {scale}",
            (kind, channels),
            options,
            [resize],
            scale**2,
            [torch_images.resizing_peer(size, shape, method)],
            **checks,
        )

    height = round(416 * size[0] / size[1])
    above = (416 - height) // 2
    bars = above, 416 - height - above, 0, 0

    def in_torch(torch: Any, x: Any) -> Any:
        small = torch_images.resized(torch, x, (height, 416), "bilinear")
        return torch.nn.functional.pad(small, (0, 0, *bars[:2]))

    def resize_and_pad(cv2: Any, x: Any) -> Any:
        return cv2.copyMakeBorder(cv2.resize(x, (416, height)), *bars, cv2.BORDER_CONSTANT)

    yield case(
        "letterbox",
        "to 416",
        ("u8", 3),
        {"shape": (416, 416)},
        [resize_and_pad],
        0,
        [image_peer("interpolate, pad", in_torch)],
        steps=1,
    )


def _torch_levels(torch: Any, x: Any, bell: Any) -> Any:
    levels = [x]
    for _ in range(3):
        levels.append(blurred(torch, levels[-1], bell, stride=2))
    return levels


def _torch_doubled(torch: Any, x: Any, bell: Any) -> Any:
    return torch.nn.functional.conv_transpose2d(x.float(), bell, None, 2, 2, 1).round_()


def _torch_details(torch: Any, x: Any, down: Any, up: Any) -> Any:
    levels = _torch_levels(torch, x, down)
    return [(a - _torch_doubled(torch, b, up)).short() for a, b in pairwise(levels)], levels[-1]


def _torch_rebuilt(torch: Any, *inputs: Any) -> Any:
    *details, low, bell = inputs
    image = low[None, None]
    for detail in reversed(details):
        image = _torch_doubled(torch, image, bell).add_(detail)
    return image.clamp_(0, 255).byte()


def _pyramids(case: Callable[..., Case], size: tuple[int, int]) -> Iterator[Case]:
    def pyr_down(cv2: Any, x: Any, first: Callable[[Any], Any] = np.copy) -> Any:
        levels = [first(x)]  # Our first level is an array of its own too.
        for _ in range(3):
            levels.append(cv2.pyrDown(levels[-1], borderType=cv2.BORDER_REPLICATE))
        return levels

    def pyr_down_and_up(cv2: Any, x: Any) -> Any:
        levels = pyr_down(cv2, x, np.asarray)
        larger = [cv2.pyrUp(b, dstsize=a.shape[1::-1]) for a, b in pairwise(levels)]
        return [cv2.subtract(a, b, dtype=cv2.CV_16S) for a, b in zip(levels, larger)], levels[-1]

    def pyr_up(cv2: Any, *levels: Any) -> Any:
        image = levels[-1]
        for detail in levels[-2::-1]:
            image = cv2.add(cv2.pyrUp(image, dstsize=detail.shape[1::-1]), detail, dtype=cv2.CV_8U)
        return image

    def insides_differ(theirs: Any, ours: Any, steps: int = 1) -> str | None:
        """OpenCV enlarges with another border."""
        if isinstance(ours, tuple | list):
            return next(filter(None, map(insides_differ, theirs, ours)), None)
        gap = np.abs(np.asarray(ours, float) - theirs)[16:-16, 16:-16].max()
        return None if gap <= steps else f"is off by {gap}"

    for pixel in ("u8", 1), ("u8", 3), ("f32", 1):
        yield case(
            "gaussian_pyramid",
            "4 levels",
            pixel,
            {"levels": 4},
            [pyr_down],
            4 / 3,
            [image_peer("conv2d", _torch_levels, filters(binomial(5), pixel[1]))],
            compare=insides_differ,
        )
    whole = case(
        "laplacian_pyramid",
        "3 levels",
        ("u8", 1),
        {"levels": 3},
        [pyr_down_and_up],
        8 / 3,
        [
            image_peer(
                "conv2d, conv_transpose2d",
                _torch_details,
                filters(binomial(5)),
                filters(4 * binomial(5)),
            )
        ],
        compare=insides_differ,
    )
    yield whole

    def levels() -> list[Any]:
        details, low = lw.laplacian_pyramid(*whole.inputs(), 3)
        return [*details, low]

    yield Case(
        "laplacian_reconstruct",
        whole.label,
        levels,
        lambda *x: lw.laplacian_reconstruct(x[:-1], x[-1]),
        [
            Peer("cv2", "pyr_up", pyr_up, chain=True),
            image_peer("conv_transpose2d", _torch_rebuilt, filters(4 * binomial(5))),
        ],
        compare=partial(insides_differ, steps=3),
    )

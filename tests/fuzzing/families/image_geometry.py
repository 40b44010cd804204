import itertools
import math

import numpy as np
from references import resizing, warping
from references.filters import correlated, pascal
from support import ALL_TYPES, FLOATS, assert_same, epsilon, is_float, random_quantization

import lanewise as lw
from fuzzing.cases import Case, draws, perhaps_constant
from fuzzing.images import (
    BORDERS,
    LEVELS,
    PIXELS,
    ROUNDINGS,
    ULP,
    bordered,
    each_image,
    image_shape,
    pixels,
    sides,
)
from fuzzing.verifiers import assert_rounded, same_as

RESIZED = "uint8", "uint8", "uint8", "int8", "uint16", "int16", "float32", *FLOATS
METHODS = "nearest", "bilinear", "bilinear", "bicubic", "area"


def as_batch(image):
    return image if image.ndim == 4 else np.atleast_3d(image)[None]


def to_resize(draw):
    """An image, its new size, and its filter."""
    method = draw.choice(*METHODS)
    dtype = draw.choice(*RESIZED, *["int32"] * (method == "nearest"))
    shape = image_shape(draw, (1, 2, 3, 3, 4, 7, 20, 67), size=4000)
    new, first = draw.shape(2, size=2000), int(len(shape) == 4)
    if draw.choice(False, False, False, True):
        new = shape[first], min(shape[first + 1], 700)
        shape = (*shape[:first], 2 * new[0], 2 * new[1], *shape[first + 2 :])
    antialias = draw.flag() and method.startswith("bi")
    image = draw.array(shape, dtype, extreme=not is_float(dtype))
    return image, new, {"method": method, "antialias": antialias}


def resampled(image, matrices, how, border="replicate", value=0):
    """The exact result and its slack."""
    x, taps = as_batch(image), sum((m != 0).sum(1).max() for m in matrices)
    if how["method"] == "nearest":
        return resizing.weighted(x, *matrices), 0
    exact = resizing.weighted(x, *matrices, border, value)
    scale = max(abs(np.float64(x)).max(), abs(value))
    slack = scale * (1e-11 if x.dtype == np.float64 else (taps + 4) * ULP)
    if how["antialias"] and how["method"] == "bicubic" and not is_float(x.dtype):
        # The first axis gives pixels too, and either may be the first.
        info, kept = np.iinfo(x.dtype), [resizing.weights(n, n) for n in x.shape[1:3]]
        ends = []
        for first in (matrices[0], kept[1]), (kept[0], matrices[1]):
            half = resizing.weighted(x, *first).clip(info.min, info.max)
            rest = (
                resizing.weights(len(m), len(m)) if m is f else m for m, f in zip(matrices, first)
            )
            ends.append(resizing.weighted(half, *rest))
        return (ends[0] + ends[1]) / 2, slack + 1.4 + abs(ends[0] - ends[1]) / 2
    return exact, slack + (epsilon(x.dtype) * (abs(exact) + 1e-4) if is_float(x.dtype) else 0)


@draws("resize")
def resize(draw, name):
    image, new, how = to_resize(draw)
    grid = draw.choice("centers", "centers", "corners", "top_left")
    grid = "centers" if how["method"] == "area" else grid
    ends = [np.sort(draw.rng.choice(4 * n + 1, 2, replace=False)) / 4 for n in sides(image)]
    parts = draw.choice([None] * 2, [None] * 2, [x.tolist() for x in ends])
    region = parts[0] and np.transpose(parts).ravel().tolist()
    border, rounding = bordered(draw, image.dtype.name, BORDERS), draw.choice(*ROUNDINGS)
    matrices = [
        resizing.weights(*sizes, grid=grid, part=part, **how)
        for *sizes, part in zip(sides(image), new, parts)
    ]
    exact, slack = resampled(image, matrices, how, **border)
    options = {"shape": new, "grid": grid, "region": region, "rounding": rounding, **how, **border}
    dtype, given, wanted = image.dtype, None, None
    if dtype.itemsize == 1 and not how["antialias"] and draw.flag():
        given, other = (random_quantization(draw.rng, dtype) for _ in range(2))
        image, wanted = lw.Tensor(image, given), draw.choice(None, other)
    if wanted:
        exact = (exact - given.zero_point) * given.scale / wanted.scale + wanted.zero_point
        slack, rounding = 4 * slack + 1e-3, "nearest"

    def verify(got):
        assert got.ndim == image.ndim
        assert getattr(got, "quantization", None) == (wanted or given)
        assert_rounded(as_batch(got.numpy() if given else got), exact, slack, dtype, rounding)

    return Case(lw.resize, (image,), options | {"quantization": wanted}, verify)


@draws("letterbox")
def letterbox(draw, name):
    image, new, how = to_resize(draw)
    value, scale = bordered(draw, image.dtype.name)["value"], min(np.divide(new, sides(image)))
    fitted = [max(round(n * scale), 1) for n in sides(image)]
    matrices = [resizing.weights(*sizes, **how) for sizes in zip(sides(image), fitted)]
    exact, slack = resampled(image, matrices, how)
    picture = np.s_[:], *(np.s_[(n - m) // 2 : (n + m) // 2] for n, m in zip(new, fitted))

    def verify(got):
        assert (got.ndim, sides(got)) == (image.ndim, new)
        bars = as_batch(got).copy()
        assert_rounded(bars[picture], exact, slack, image.dtype)
        bars[picture] = value
        assert_same(bars, np.full_like(bars, value))

    return Case(lw.letterbox, (image,), {"shape": new, "value": value, **how}, verify)


@draws("upsample")
def upsample(draw, name):
    image = draw.array(image_shape(draw, (1, 3, 8, 21), (4,)), draw.choice(*ALL_TYPES), True)
    factor = draw.extent(1, 7), draw.extent(1, 7)
    layout, axes = draw.choice(("NHWC", (0, 1, 2, 3)), ("NCHW", (0, 3, 1, 2)))
    want = image.repeat(factor[0], 1).repeat(factor[1], 2).transpose(axes)
    return Case(lw.upsample, (image.transpose(axes), factor), {"layout": layout}, same_as(want))


def assert_sampled(got, image, x, y, doubt, options):
    """Positions are known to within `doubt`. Where that is much, any pixel will do."""
    border, value, rounding = options["border"], options["value"], options["rounding"]
    if border in ("reflect", "symmetric"):  # Far away, float32 cannot count the reflections.
        doubt = np.where(np.fmax(abs(x), abs(y)) > 2**19, 1, doubt)
    x, y = (np.nan_to_num(p, nan=-9 * (border == "constant")).clip(-1e6, 1e6) for p in (x, y))
    levels = np.append(np.float64(image), [value] * (border == "constant"))
    error = abs(levels).max() * (2.0**-14 if image.dtype == np.uint8 else 8 * ULP)
    is_sure = np.broadcast_to(doubt < 0.01, x.shape)
    doubt = np.where(is_sure, doubt, 0)
    if options["method"] == "nearest":
        steps = itertools.product([-doubt, doubt], repeat=2)
        found = [got == warping.sampled(image, x + i, y + j, **options) for i, j in steps]
        assert (np.any(found, 0) | ~is_sure[..., None]).all()
    else:
        slack = error + 2 * np.ptp(levels) * doubt[..., None]
        exact = warping.sampled(image, x, y, **options)
        assert_rounded(got[is_sure], exact[is_sure], slack[is_sure], image.dtype, rounding)
    assert ((levels.min() - error <= got) & (got <= levels.max() + error)).all()


def warp_matrix(draw, rows):
    """Exact, or any, or with wild entries."""
    rng, matrix = draw.rng, np.eye(rows, 3, dtype=np.float32)
    matrix[:2] = rng.choice(list(warping.exact_matrices(rng)))
    matrix[2:, :2] = rng.uniform(-0.02, 0.04, 2) * rng.integers(2)
    kind = rng.integers(5)
    if kind == 0:
        matrix.flat[rng.integers(matrix.size, size=2)] = rng.choice(warping.WILD, 2)
    return matrix * np.float32(rng.uniform(0.2, 1.5, matrix.shape) if kind < 3 else 1)


def doubt_of(matrix, shape):
    """How far float32's positions may be from the true ones."""
    sizes = np.tensordot(abs(np.float64(matrix)), [*np.indices(shape)[::-1], np.ones(shape)], 1)
    error = sizes[:2].max(0)
    if len(matrix) == 3:
        depth = abs(warping.positions(matrix[[2, 2]], shape)[0])
        error = np.where(sizes[2] < 1e30, error / depth * (1 + sizes[2] / depth), np.inf)
    return np.nan_to_num(4 * ULP * error, nan=1)


@draws("warp_affine", "warp_perspective", "remap")
def warp(draw, name):
    dtype, rng = draw.choice(*LEVELS), draw.rng
    image, shape = draw.array(image_shape(draw, size=9000), dtype), draw.shape(2, size=1500)
    options = {"method": draw.choice("bilinear", "bilinear", "nearest")}
    options |= {"rounding": draw.choice(*ROUNDINGS), **bordered(draw, dtype, BORDERS)}
    if name == "remap":
        reach = rng.choice([8, 2000, 200_000])
        maps = np.indices(shape)[::-1] + rng.integers(-reach, reach, (2, *shape)) / 16
        maps = np.where(rng.random(maps.shape) < 0.05, rng.choice(warping.WILD, maps.shape), maps)
        maps = maps.astype(draw.choice("float32", "float32", "float64", "int32"))
        (x, y), doubt, args, given = np.float64(maps), 0, (image, *maps), {}
    else:
        matrix, keeps_size = warp_matrix(draw, 2 + (name == "warp_perspective")), draw.flag()
        shape, args = sides(image) if keeps_size else shape, (image,)
        (x, y), doubt = warping.positions(matrix, shape), doubt_of(matrix, shape)
        given = {"output_to_input": matrix, "shape": None if keeps_size else shape}

    def verify(got):
        assert (got.dtype, got.ndim) == (dtype, image.ndim)
        for result, source in zip(as_batch(got), as_batch(image), strict=True):
            assert_sampled(result, source, x, y, doubt, options)

    return perhaps_constant(draw, Case(getattr(lw, name), args, options | given, verify))


def pyramid_of(draw):
    dtype, grid = draw.choice(*PIXELS), draw.choice("even", "even", "acl")
    image = np.nan_to_num(pixels(draw, image_shape(draw), dtype), posinf=0, neginf=0)
    options = {"grid": grid, "rounding": draw.choice(*ROUNDINGS)}
    return image, draw.choice(1, 2, 2, 3), options | bordered(draw, dtype, BORDERS)


def blurred(image, options):
    """The exact blur, with its halves settled if it is of integers."""
    border = options["border"], options["value"]
    exact = as_batch(each_image(correlated, image, pascal(5), pascal(5), *border)) / 256
    if image.dtype.kind == "f":
        return exact
    return np.trunc(exact + np.copysign(0.5 * (options["rounding"] == "nearest"), exact))


def halved(batch, grid):
    top, left = (int(grid == "acl" and n % 2 == 0) for n in sides(batch))
    return batch[:, top::2, left::2]


def doubled(batch, size, grid):
    if grid == "acl":
        return resizing.resized(batch, size, "nearest")
    pairs = zip(sides(batch), size)
    gaps = (np.arange(new)[:, None] - 2 * np.arange(-3, old + 3) for old, new in pairs)
    return resizing.weighted(batch, *(np.choose(abs(d).clip(0, 3), [6, 4, 1, 0]) / 8 for d in gaps))


def assert_level(got, exact, dtype, rounding="nearest", slack=0.0):
    slack += 2e-5 * (np.dtype(dtype).kind == "f")  # For floats of a normal distribution.
    assert_rounded(as_batch(got), exact, slack, dtype, rounding)


@draws("gaussian_pyramid")
def gaussian_pyramid(draw, name):
    image, count, options = pyramid_of(draw)
    scale, grid = draw.choice(0.5, 0.5, 2**-0.25, 0.3), options["grid"]

    def verify(levels):
        assert len(levels) == count + 1
        assert_same(levels[0], image)
        for larger, smaller in itertools.pairwise(levels):
            exact, size = blurred(larger, options), [math.ceil(n * scale) for n in sides(larger)]
            if scale == 0.5:
                assert_level(smaller, halved(exact, grid), image.dtype)
            else:
                exact = resizing.resized(exact, size, "nearest" if grid == "acl" else "bilinear")
                slack = 8 * ULP * abs(np.float64(larger)).max()
                assert_level(smaller, exact, image.dtype, options["rounding"], slack)

    return Case(lw.gaussian_pyramid, (image, count + 1), options | {"scale": scale}, verify)


@draws("laplacian_pyramid")
def laplacian_pyramid(draw, name):
    image, count, options = pyramid_of(draw)
    wide = {"uint8": "int16", "float32": "float32"}.get(image.dtype.name, "int32")

    def verify(got):
        (details, low), level, grid = got, as_batch(image), options["grid"]
        assert len(details) == count
        for detail in details:
            blur = blurred(level, options)
            half = halved(blur, grid)
            coarse = blur if grid == "acl" else doubled(half, sides(level), grid)
            assert_level(detail, level - coarse, wide)
            level = half.astype(image.dtype)
        assert_level(low, blur if grid == "acl" else half, image.dtype)

    return Case(lw.laplacian_pyramid, (image, count), options, verify)


@draws("laplacian_reconstruct")
def laplacian_reconstruct(draw, name):
    image, count, options = pyramid_of(draw)
    (details, low), grid = lw.laplacian_pyramid(image, count, **options), options["grid"]
    exact = as_batch(image)
    if grid == "acl":  # That is no inverse.
        exact = np.float64(as_batch(low)) + as_batch(details[-1])
        for detail in details[-2::-1]:
            exact = doubled(exact, sides(detail), grid) + as_batch(detail)

    def verify(got):
        assert_level(got, np.float64(exact), image.dtype)

    return Case(lw.laplacian_reconstruct, (details, low), {"grid": grid}, verify)

"""Users' own kernels, and chains of image operators whose bits fusion must keep."""

import functools

import numpy as np
from references.images import extended
from support import is_float

import lanewise as lw
from fuzzing.cases import Case, draws
from fuzzing.images import BORDERS, PIXELS, bordered, each_image, image_shape, sides
from fuzzing.verifiers import each_of, same_as

# Each is exact, or rounds once, and no pair of them can become a multiply-add.
OPERATIONS = [
    (lambda a, b: a + b, np.add),
    (lambda a, b: a - b, np.subtract),
    (lw.minimum, np.minimum),
    (lw.maximum, np.maximum),
    (lw.absdiff, lambda a, b: abs(a - b)),
    (lambda a, b: lw.where(a > b, b, a + 3), lambda a, b: np.where(a > b, b, a + 3)),
]


def formula_of(draw, dtype):
    """A fold of elements for a kernel, and the same of arrays for NumPy."""
    operations = [draw.choice(*OPERATIONS) for _ in range(8)]

    def in_kernel(first, *rest):
        for (operation, _), x in zip(operations, rest):
            first = operation(first, x)
        return first

    def in_numpy(first, *rest):
        for (_, operation), x in zip(operations, rest):
            exact = operation(*(y.astype(float if is_float(dtype) else int) for y in (first, x)))
            ends = () if is_float(dtype) else (np.iinfo(dtype).min, np.iinfo(dtype).max)
            first = (np.clip(exact, *ends) if ends else np.asarray(exact)).astype(dtype)
        return first

    return in_kernel, in_numpy


@draws("pointwise")
def pointwise(draw, name):
    dtype, rank = draw.choice(*PIXELS, "int8", "int32", "float64"), draw.choice(0, 1, 2, 3, 5)
    (in_kernel, in_numpy), shape = formula_of(draw, dtype), draw.shape(rank, draw.choice(0, 1, 1))
    kept = [[draw.choice(True, True, False) for _ in range(rank)] for _ in "abi"]
    a, b, index = (np.where(x, shape, 1).astype(int) for x in kept)
    a, b, table = (draw.array(x, dtype) for x in (a, b, (draw.extent(1, 300),)))
    index = draw.array(index, draw.choice("uint8", "int16", "int32", "int64"), extreme=True)

    @lw.pointwise
    def kernel(a, b, index, *, table):
        return in_kernel(a, b, lw.take(table, index), table[0], a)

    entries = table[np.int64(index).clip(-len(table), len(table) - 1)]
    want = in_numpy(a, b, entries, table[0], a)
    return Case(kernel, (a, b, index), {"table": table}, same_as(want))


@draws("stencil")
def stencil(draw, name):
    dtype, reach = draw.choice(*PIXELS, "int8", "int32", "float64"), draw.choice(1, 2, 5, 40)
    (in_kernel, in_numpy), border = formula_of(draw, dtype), bordered(draw, dtype)
    offsets = range(-reach, reach + 1)
    reads = [
        [draw.choice(*x) for x in ((0, 1), offsets, offsets)] for _ in range(draw.choice(2, 5))
    ]
    margins = np.abs(reads).max(0)[1:] * (border["border"] == "valid")
    shape = image_shape(draw, least=2 * margins + 1)
    images = draw.array((2, *shape), dtype)
    named = [[draw.choice(*range(4)) for _ in reads] for _ in range(draw.choice(0, 0, 1, 3, 4))]
    named = np.remainder(named, shape[-1] if len(shape) > 2 else 1).tolist()

    @lw.stencil
    def kernel(a, b):
        def of(channels):
            return in_kernel(*((a, b)[i][dy, dx, *c] for (i, dy, dx), *c in zip(reads, *channels)))

        return tuple(of([x]) for x in named) or of([])

    def shifted(image, dy, dx):
        x = extended(image, reach, border["border"].replace("valid", "constant"), border["value"])
        top, left = reach + margins + (dy, dx)
        rows, columns = image.shape[:2] - 2 * margins
        return x[top : top + rows, left : left + columns]

    near = [each_image(shifted, images[i], dy, dx) for i, dy, dx in reads]
    planes = [in_numpy(*(np.atleast_3d(x)[..., c] for x, c in zip(near, cs))) for cs in named]
    want = np.stack(planes, -1) if named else in_numpy(*near)
    return Case(kernel, tuple(images), border, same_as(want))


def step_of(draw, dtype, channels):
    """A function of two images of one shape. It keeps their type and their channels."""
    edge = bordered(draw, dtype, BORDERS)
    size = draw.choice(1, 3, 3, 5, 13), draw.choice(1, 3, 3, 5, 13)
    shape, method = draw.shape(2, size=3000), draw.choice("nearest", "bilinear", "bicubic", "area")
    antialias, rounding = draw.flag() and "bi" in method, draw.choice("nearest", "toward_zero")
    dy, dx, channel = (draw.choice(*x) for x in (range(-6, 7), range(-6, 7), range(channels)))
    taps, offsets = draw.array((3, size[1]), "int8"), draw.array((channels,), dtype)
    mask, target = draw.choice("box", "cross", "disk"), draw.choice("bgr", "yuv")
    moved = lw.stencil(lambda x, y: lw.maximum(x[dy, dx], y[0, -dx]))

    def is_large(a):
        return min(sides(a)) > 13

    def cropped(a, *parts):
        return a[*[slice(None)] * (a.ndim == 4), *parts] if is_large(a) else a

    steps = [
        lambda a, b: lw.box_blur(a, size, rounding=rounding, **edge),
        lambda a, b: lw.box_blur(a, size, border="valid") if is_large(a) else a,
        lambda a, b: lw.gaussian_blur(a, size, rounding=rounding, **edge),
        lambda a, b: lw.filter2d(a, taps, divisor=200, **edge),
        lambda a, b: lw.erode(a, size, mask=mask, **edge),
        lambda a, b: lw.maximum(a, lw.dilate(b, **edge)),
        lambda a, b: lw.median_blur(a, mask=mask, **edge),
        lambda a, b: lw.non_max_suppression3x3(a, **edge),
        lambda a, b: lw.cast(lw.magnitude(*lw.sobel(a, **edge), norm="l1"), dtype),
        lambda a, b: moved(a, b, **edge),
        lambda a, b: lw.absdiff(a, b),
        lambda a, b: lw.add(lw.multiply(a, 3), b),
        lambda a, b: lw.accumulate_weighted(a, b, 0.3),
        lambda a, b: lw.subtract(lw.max(a), b),
        lambda a, b: lw.add(a[..., ::-1], offsets),
        lambda a, b: lw.minimum(a, b[..., channel : channel + 1]),
        lambda a, b: cropped(a, slice(abs(dy), None), slice(abs(dx), -1)),
        lambda a, b: cropped(a, slice(None, None, 2), slice(None, None, -1)),
        lambda a, b: lw.resize(a, shape=shape, method=method, antialias=antialias, **edge),
        lambda a, b: lw.absdiff(lw.resize(lw.resize(a, shape=shape), shape=sides(b), **edge), b),
        lambda a, b: lw.letterbox(a, shape=shape, method=method, value=edge["value"]),
        lambda a, b: lw.gaussian_pyramid(a, 2, **edge)[1],
        lambda a, b: lw.cast(lw.laplacian_pyramid(a, 1, **edge)[0][0], dtype),
        lambda a, b: lw.stack([lw.box_blur(b[..., :1], **edge)[..., 0]] * channels, axis=-1),
    ]
    if dtype != "int16":
        steps.append(lambda a, b: lw.cast(lw.multiply(lw.harris_response(a, **edge), 9e3), dtype))
    if dtype != "int16" and channels == 3:
        steps += [lambda a, b: lw.convert_color(a, "rgb", target)] * 2
    return draw.choice(*steps), draw.choice(0, 1, 2), draw.choice(*[False] * 7, True)


def chain(steps, last, image):
    made, results = [image], []
    for step, pick, is_returned in steps:
        alike = [x for x in made if x.shape == made[-1].shape]
        made.append(step(made[-1], alike[pick % len(alike)]))
        results += made[-1:] * is_returned
    return last(made[-1]), *results


@draws("image_pipeline")
def image_pipeline(draw, name):
    dtype = draw.choice(*PIXELS)
    image = draw.array(image_shape(draw, (1, 2, 3, 3, 4, 9), (3, 3, 4), size=20_000), dtype)
    steps = [step_of(draw, dtype, image.shape[-1]) for _ in range(draw.choice(2, 3, 4, 6))]
    last = draw.choice(
        lambda x: x, lambda x: x, lambda x: lw.transpose(x, (*range(x.ndim - 3), -1, -3, -2))
    )
    function = functools.partial(chain, steps, last)

    def verify(got):
        separately = function(lw.asarray(image, draw.device))
        each_of(*(same_as(x.numpy()) for x in separately))(got)

    return Case(lw.compile(function), (image,), {}, verify)

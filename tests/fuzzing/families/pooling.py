import numpy as np
from support import ALL_TYPES, assert_same, is_float, random_quantization

import lanewise as lw
from fuzzing.cases import Case, draws
from fuzzing.layers import (
    FLOAT_TYPES,
    QUANTIZED_TYPES,
    channels_last,
    layout_of,
    operand,
    perhaps,
    perhaps_empty,
    real,
    rounded_from,
    roundoff,
    sprinkled,
)
from fuzzing.verifiers import each_of, equal_to
from fuzzing.windows import Windows


class Pooling:
    """The options of a pooling, and the shape of its input."""

    def __init__(self, draw, name):
        rank = int(name[-2])
        self.windows = windows = Windows(draw, rank, pooling=True)
        self.layout, self.arranged = layout_of(draw, rank)
        batch, channels = perhaps_empty(draw, (draw.extent(1, 3), draw.extent()))
        pixels = max(100_000 // (windows.taps.prod() * max(batch * channels, 20)), 12)
        extents = windows.extents(draw, pixels)
        self.options = windows.options("stride", "dilation") | {"size": windows.taps.tolist()}
        if draw.choice(False, False, False, False, True):  # The whole image.
            windows.taps, windows.padding, self.options = np.array(extents), 0, {}
            windows.stride[:] = windows.dilation[:] = 1
        self.options |= {"layout": self.layout, "ceil_mode": draw.flag()}
        self.shape, self.extents = self.arranged((batch, *extents, channels)), extents
        self.more = windows.overhang(extents) * self.options["ceil_mode"]
        before, after = windows.widths(extents).T
        starts_outside = after + self.more >= windows.reach
        self.counts = (before + extents + after + self.more - windows.reach) // windows.stride + 1
        self.counts -= starts_outside
        self.axis = perhaps(draw, self.layout.index("C") if channels else None)

    def cells(self, x, fill=0):
        cells = self.windows.cells(x, self.more, fill)
        return cells[:, *map(slice, self.counts)]

    def positions(self):
        """Of each cell in its image, or -1."""
        return self.cells(np.arange(np.prod(self.extents)).reshape(1, *self.extents, 1), -1)

    def quantized(self, draw, dtype):
        """An input, and the quantization of the result."""
        x = operand(draw, self.shape, dtype, self.axis)
        self.options["quantization"] = perhaps(draw, random_quantization(draw.rng, dtype))
        return x, self.options["quantization"] or x.quantization


@draws("max_pool2d", "max_pool3d")
def maxima(draw, name):
    pooling, is_quantized = Pooling(draw, name), draw.choice(False, False, True)
    dtype = draw.choice(*QUANTIZED_TYPES) if is_quantized else draw.choice(*ALL_TYPES, *FLOAT_TYPES)
    if is_quantized:
        x, quantization = pooling.quantized(draw, dtype)
    else:
        x = sprinkled(draw, draw.array(pooling.shape, dtype, extreme=draw.rng.random() < 0.3))
    stored = channels_last(x.numpy() if is_quantized else x, pooling.layout)
    lowest = -np.inf if is_float(dtype) else 0 if dtype == "bool" else np.iinfo(dtype).min
    cells = pooling.cells(real(stored) if is_float(dtype) else stored, lowest)
    largest, positions = cells.max(-1, keepdims=True), pooling.positions()
    want = pooling.arranged(largest[..., 0].astype(dtype))
    verify = equal_to(want)
    if is_quantized:
        verify = rounded_from(real(lw.Tensor(want, x.quantization)), 0, dtype, quantization)
    if draw.flag():
        pooling.options["return_indices"] = True
        wins = (cells == largest) | np.isnan(cells)
        first = np.where(wins, positions.astype("uint32"), 2**32 - 1).min(-1)
        verify = each_of(verify, equal_to(pooling.arranged(first)))
    return Case(getattr(lw, name), (x,), pooling.options, verify)


@draws("avg_pool2d", "avg_pool3d", "l2_pool2d", "l2_pool3d")
def means(draw, name):
    pooling, dtype = Pooling(draw, name), draw.choice(*FLOAT_TYPES, *QUANTIZED_TYPES)
    if is_float(dtype):
        x, quantization = sprinkled(draw, draw.array(pooling.shape, dtype)), None
    else:
        x, quantization = pooling.quantized(draw, dtype)
    pooling.options["exclude_padding"], windows = draw.flag(), pooling.windows
    cells = pooling.cells(channels_last(real(x), pooling.layout))
    counted = pooling.positions() >= 0
    if not pooling.options["exclude_padding"]:  # What `ceil_mode` adds never counts.
        windows.padding, widths = 0, windows.widths(pooling.extents)
        counted = pooling.cells(np.ones((1, *(pooling.extents + widths.sum(1)), 1)))
    power = 2 if name.startswith("l2") else 1
    want, size = (
        pooling.arranged(((v**power).sum(-1) / counted.sum(-1)) ** (1 / power))
        for v in (cells, np.abs(cells))
    )
    verify = rounded_from(want, 32 * roundoff(dtype) * size, dtype, quantization)
    return Case(getattr(lw, name), (x,), pooling.options, verify)


@draws("max_unpool2d")
def unpooling(draw, name):
    (layout, arranged), is_quantized = layout_of(draw), draw.choice(False, False, True)
    dtype = draw.choice(*QUANTIZED_TYPES) if is_quantized else draw.choice(*ALL_TYPES)
    batch, channels = perhaps_empty(draw, (draw.extent(1, 3), draw.extent(1, 70)))
    shape = batch, *draw.shape(2, size=100), channels
    size, stride, padding = draw.choice((2, 2, 0), (3, 2, 1), (3, 1, 0))
    options = {"size": size, "stride": stride, "padding": padding, "layout": layout}
    plane = [(n - 1) * stride + size - 2 * padding for n in shape[1:3]]
    if draw.flag():
        options["shape"] = plane = draw.shape(2, size=400)
    area, values = np.prod(plane), draw.array(shape, dtype, extreme=True)
    indices = draw.array(shape, draw.choice("uint32", "uint32", "int64", "uint64", "int8"), True)
    near = draw.rng.integers(-2, area + 2, shape).astype(indices.dtype)
    indices = np.where(draw.rng.random(shape) < 0.9, near, indices)
    quantization = random_quantization(draw.rng, dtype) if is_quantized else None
    want = np.full((batch, area, channels), quantization.zero_point if is_quantized else 0, dtype)
    n, _, _, c = inside = np.nonzero((indices >= 0) & (indices < area))
    want[n, indices[inside], c] = values[inside]  # The last of equal indices wins.
    want, x = arranged(want.reshape(batch, *plane, channels)), arranged(values)

    def verify(got):
        assert getattr(got, "quantization", None) == quantization
        assert_same(got.numpy() if is_quantized else got, want)

    x = lw.Tensor(x, quantization) if is_quantized else x
    return Case(lw.max_unpool2d, (x, arranged(indices)), options, verify)

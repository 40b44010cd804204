"""Matrix products and convolutions, of floats, plain bytes and quantized bytes."""

import numpy as np
from references.networks import centred, scatter_taps
from support import epsilon, random_quantization
from support.inputs import random_bytes

import lanewise as lw
from fuzzing.cases import draws
from fuzzing.layers import (
    FLOAT_TYPES,
    channels_last,
    layer_case,
    layout_of,
    perhaps,
    perhaps_empty,
    real,
    rounded_from,
    roundoff,
    sprinkled,
)
from fuzzing.verifiers import same_as
from fuzzing.windows import Windows

KINDS = "floats", "floats", "floats", "bytes", "quantized", "quantized"


class Product:
    """Two sides of these shapes. `sums(x, weights)` is the reference, with its channels last."""

    def __init__(self, draw, name, shapes, sums, options, arranged=np.asarray):
        self.draw, self.name, self.shapes, self.sums = draw, name, shapes, sums
        self.options, self.arranged = options, arranged

    def case(self, kind, axis, **float_options):
        return self.of_floats(**float_options) if kind == "floats" else self.of_bytes(kind, axis)

    def _case(self, x, weights, bias, verify):
        rest = [weights] if bias is None else [weights, bias]
        return layer_case(self.draw, self.name, [x], rest, self.options, verify)

    def _bias(self, shape, dtype, extreme=False):
        bias = self.draw.array(shape, dtype, extreme)
        return None if self.name == "matmul" else perhaps(self.draw, bias)

    def of_floats(self, *, types=FLOAT_TYPES, is_tiled=False, bias_rank=1):
        """`is_tiled` allows the errors of Winograd and Fourier, which neighbours share."""
        draw, options = self.draw, self.options
        dtype = draw.choice(*types)
        x = draw.array(self.shapes[0], dtype)
        weights = draw.array(self.shapes[1], draw.choice(dtype, dtype, "float16"))
        if weights.dtype == "float16" and dtype == "bfloat16":
            dtype = "float32"
        largest = np.abs(real(x)).max(initial=0)
        x = x if options.get("method") == "fft" else sprinkled(draw, x)
        want, size = (self.sums(f(real(x)), f(real(weights))) for f in (np.positive, np.abs))
        bound = 16 * roundoff(dtype) * size
        if is_tiled:
            gain = np.abs(real(weights)).sum((1, 2, 3))
            bound = 100 * roundoff(dtype) * largest * gain.max(initial=0)
        if narrow := options.get("precision"):
            floor = self.sums(np.abs(real(x)) + 2**-14, np.abs(real(weights)) + 2**-14)
            bound = bound + 2 * epsilon({"bf16": "bfloat16", "f16": "float16"}[narrow]) * floor
        if self.name == "gemm":
            bias_rank = draw.choice(0, 1, 2)
        bias = self._bias(want.shape[max(want.ndim - bias_rank, 0) :], dtype)
        alpha, beta = options.get("alpha", 1), options.get("beta", 1)
        added = 0 if bias is None else beta * real(bias)
        want, bound = alpha * want + added, abs(alpha) * bound + roundoff(dtype) * np.abs(added)
        want, bound = map(self.arranged, np.broadcast_arrays(want, bound))
        return self._case(x, weights, bias, rounded_from(want, bound, dtype))

    def of_bytes(self, kind, axis):
        draw, types = self.draw, [self.draw.choice("uint8", "int8") for _ in "xw"]
        lowest = int(np.iinfo(types[1]).min)
        axis, zero = perhaps(draw, axis), draw.choice(None, lowest, lowest + 128, lowest + 128)
        if axis is not None and self.shapes[1][axis] == 0:
            axis = None
        x = random_bytes(draw.rng, self.shapes[0], types[0])
        weights = random_bytes(draw.rng, self.shapes[1], types[1], zero, axis)
        if draw.rng.random() < 0.1:  # Pairs of products that 16 bits cannot hold.
            for side in x, weights:
                side.numpy()[...] = draw.rng.choice([0x7F, 0x80, 0xFF]).astype(side.dtype)
        step = x.quantization.scale * np.array(weights.quantization.scale)
        if kind == "bytes":
            x, weights = x.numpy(), weights.numpy()
        sums = self.sums(*(real(v if kind == "bytes" else centred(v)) for v in (x, weights)))
        bias = self._bias(sums.shape[-1:], "int32", extreme=True)
        if bias is not None:
            bias >>= draw.choice(0, 16, 16)
            sums = np.clip(sums + bias, -(2**31), 2**31 - 1)
        dtype = draw.choice("int32", "float32", "float16", "int16", *["uint8", "int8"] * 2)
        if kind == "bytes" or dtype == "int32":
            self.options |= {"dtype": "int32"}
            return self._case(x, weights, bias, same_as(self.arranged(sums.astype("int32"))))
        want, bound, quantization = sums * step, 0, None
        self.options |= {"dtype": dtype}
        if "int" in dtype:
            typical = np.median(np.abs(want)) if want.size else 1
            zero = random_quantization(draw.rng, dtype).zero_point
            quantization = lw.Quantization((typical + 1) * draw.rng.uniform(0.001, 0.05), zero)
            rule = draw.choice("fixed_point", "float")
            self.options |= {"quantization": quantization, "rule": rule}
            bound = np.max(step) * (rule == "fixed_point")  # The first of its two roundings.
        verify = rounded_from(self.arranged(want), bound, dtype, quantization)
        return self._case(x, weights, bias, verify)


@draws("matmul", "gemm", "quantized_matmul", "linear")
def matrices(draw, name):
    kinds = {"gemm": KINDS[:1], "quantized_matmul": KINDS[3:]}.get(name, KINDS)
    kind, ranks = draw.choice(*kinds), [draw.choice(1, 2, 2, 2, 3, 4) for _ in "ab"]
    ranks[1] = 2 if name == "linear" else ranks[1]
    if name == "quantized_matmul":  # Its bias needs columns.
        ranks[1] = max(ranks[1], 2)
    batch = draw.rng.integers(1, 4, 2)
    rows, depth, columns = perhaps_empty(draw, draw.shape(3, size=400_000))
    if draw.rng.random() < 0.1:  # One long side, as the kernels for extreme shapes need.
        rows, depth, columns = draw.rng.permutation(
            [draw.extent(600, 9000), *draw.shape(2, size=99)]
        )
    options, turned = {}, [False, name == "linear"]
    if name in ("matmul", "gemm"):
        turned = draw.flag(), draw.flag()
        options = dict(zip(("transpose_a", "transpose_b"), turned))
    if name == "gemm":
        options |= {"alpha": draw.choice(1.0, -2.5), "beta": draw.choice(1.0, 0.5, 0.0)}
    elif kind == "floats":
        options["precision"] = draw.choice(None, None, None, "bf16", "f16")
    shapes = []
    for rank, sides, is_turned in zip(ranks, [(rows, depth), (depth, columns)], turned):
        own = [int(n) if draw.choice(True, True, False) else 1 for n in batch]
        whole = *own, *(sides[::-1] if is_turned else sides)
        shapes.append(whole[-rank:] if rank > 1 else (depth,))

    def sums(*sides):
        return np.asarray(
            np.matmul(*(x.mT if t and x.ndim > 1 else x for x, t in zip(sides, turned)))
        )

    axis = None if ranks[1] == 1 else ranks[1] - 1 - turned[1]
    return Product(draw, name, shapes, sums, options).case(kind, axis)


def _sizes(draw, windows, groups=1, most=70):
    """The shape of a channels-last input, and the inputs and outputs of each group."""
    most = 270 if draw.rng.random() < 0.1 and groups == 1 else most
    batch, inputs, outputs = perhaps_empty(
        draw, (draw.extent(1, 3), draw.extent(1, most), draw.extent(1, most))
    )
    each = max(batch * groups * inputs * windows.taps.prod() * (1 + outputs // 30), 1)
    extents = windows.extents(draw, int(np.clip(300_000 // each, 12, 2000)))
    return (batch, *extents, groups * inputs), inputs, outputs


@draws("conv1d", "conv2d", "conv3d")
def convolution(draw, name):
    rank, kind = int(name[4]), draw.choice(*KINDS)
    windows, (layout, arranged) = Windows(draw, rank), layout_of(draw, rank)
    groups, types, options = draw.choice(1, 1, 1, 1, 2, 3, 19), FLOAT_TYPES, {"layout": layout}
    method = draw.choice("auto", "auto", "auto", "direct", "winograd", "fft")
    if rank == 2:
        options["ceil_mode"] = draw.choice(False, False, True)
    if rank == 2 and kind == "floats":
        options |= {"method": method, "precision": draw.choice(*[None] * 5, "bf16", "f16")}
        if method in ("winograd", "fft"):
            groups, windows.stride[:], windows.dilation[:] = 1, 1, 1
            options["precision"] = None
        if method == "winograd":
            windows.taps[:], types = (
                draw.choice((3, 3), (3, 3), (5, 5), (1, 3), (5, 1)),
                FLOAT_TYPES[:-1],
            )
    shape, inputs, outputs = _sizes(draw, windows, groups, {1: 70, 19: 2}.get(groups, 20))
    options |= windows.options("stride", "dilation") | {"groups": groups}
    more = windows.overhang(shape[1:-1]) * options.get("ceil_mode", False)
    depth = inputs * windows.taps.prod()

    def sums(x, weights):
        cells = windows.cells(channels_last(x, layout), more)
        weights = np.moveaxis(channels_last(weights, layout), -1, 1).reshape(groups, outputs, depth)
        rows = cells.reshape(np.prod(cells.shape[:-2]), groups, depth).swapaxes(0, 1)
        return (rows @ weights.mT).swapaxes(0, 1).reshape(*cells.shape[:-2], groups * outputs)

    shapes = arranged(shape), arranged((groups * outputs, *windows.taps.tolist(), inputs))
    is_wide = outputs >= 16 and (inputs >= 16 or windows.stride.min() == 2)
    is_tiled = rank == 2 and method != "direct" and (method != "auto" or is_wide)
    product = Product(draw, name, shapes, sums, options, arranged)
    return product.case(kind, 0, types=types, is_tiled=is_tiled)


@draws("depthwise_conv2d")
def depthwise(draw, name):
    windows, (layout, arranged) = Windows(draw, 2), layout_of(draw)
    copies, (shape, channels, _) = draw.choice(1, 1, 1, 2, 3), _sizes(draw, windows)

    def sums(x, weights):
        cells = np.repeat(windows.cells(channels_last(x, layout)), copies, -2)
        return np.einsum("nyxct,tc->nyxc", cells, weights.reshape(cells.shape[:-3:-1]))

    shapes = arranged(shape), (*windows.taps.tolist(), channels * copies)
    options = windows.options("stride", "dilation") | {"layout": layout}
    return Product(draw, name, shapes, sums, options, arranged).case(draw.choice(*KINDS), 2)


@draws("locally_connected2d")
def locally_connected(draw, name):
    windows, (layout, arranged) = Windows(draw, 2, dilated=False), layout_of(draw)
    batch, inputs, outputs = perhaps_empty(draw, draw.shape(3, size=100))
    shape = batch, *windows.extents(draw, 20), inputs
    counts = windows.cells(np.zeros(shape)).shape[1:3]

    def sums(x, weights):
        cells = windows.cells(channels_last(x, layout))
        weights = weights.reshape(*counts, outputs, cells.shape[-1], inputs)
        return np.einsum("nyxct,yxotc->nyxo", cells, weights)

    shapes = arranged(shape), (*counts, outputs, *windows.taps.tolist(), inputs)
    options = windows.options("stride") | {"layout": layout}
    return Product(draw, name, shapes, sums, options, arranged).of_floats(bias_rank=3)


@draws("conv_transpose2d")
def transposed(draw, name):
    windows, (layout, arranged) = Windows(draw, 2, dilated=False), layout_of(draw)
    (shape, inputs, outputs), taps = _sizes(draw, windows, most=40), windows.taps
    extra = draw.choice((0, 0), (0, 0), (1, 1), (0, 3))
    options = windows.options("stride") | {"layout": layout, "output_padding": extra}
    if windows.padding == "same":  # The output is `stride` times the input.
        widths, extra = windows.widths(windows.stride), extra + np.maximum(windows.stride - taps, 0)
    else:
        widths = windows.widths(taps)
        shape = shape[0], *(shape[1:3] + widths.sum(1)).tolist(), inputs

    def sums(x, weights):
        sides = channels_last(x, layout), channels_last(weights, layout)
        return scatter_taps(*sides, windows.stride, widths, extra)

    shapes = arranged(shape), arranged((outputs, *taps.tolist(), inputs))
    product = Product(draw, name, shapes, sums, options, arranged)
    return product.case(draw.choice(*KINDS), 0, is_tiled=min(inputs, 9 * outputs) >= 16)

"""Casts, quantization, and arrays made from numbers."""

import numpy as np
from references.elementwise import fixed_point
from support import ALL_TYPES, FLOATS, INTEGERS, NUMBERS, epsilon, exact, is_float, saturate

import lanewise as lw
from fuzzing import elements
from fuzzing.cases import Case, draws
from fuzzing.elements import OVERFLOWS, plain
from fuzzing.verifiers import rounded, same_as


def _whole(x):
    return np.frompyfunc(int, 1, 1)(np.nan_to_num(exact(x)))


@draws("cast", "depth_convert")
def cast(draw, name):
    x, dtype = elements.any_array(draw, elements.any_shape(draw)), draw.choice(*ALL_TYPES)
    values, overflow, shift = elements.stored(x), draw.choice(*OVERFLOWS), ()
    if dtype not in INTEGERS:
        want = values.astype(dtype)
    elif is_float(values.dtype):
        want = saturate(_whole(values), dtype)
    else:
        whole, old, new = exact(values), 8 * values.itemsize, np.iinfo(dtype).bits
        if name == "depth_convert" and old != new and values.dtype != bool:
            shift = (draw.extent(0, max(old, new) - 1),)
            whole = whole << shift[0] if new > old else whole >> shift[0]
        want = OVERFLOWS[overflow](whole, dtype)
    return Case(getattr(lw, name), (x, dtype, *shift), {"overflow": overflow}, same_as(want))


@draws("quantize")
def quantize(draw, name):
    shape = elements.any_shape(draw)
    x = elements.any_array(draw, shape, range(len(shape)), NUMBERS + FLOATS)
    like = elements.quantized(
        draw, shape, range(len(shape)), draw.choice(*elements.STORED, "int32")
    )
    q, dtype = like.quantization, like.numpy().dtype
    verify = rounded(elements.computed(x, "float32"), 0, dtype, q)
    return Case(lw.quantize, (x, q, dtype.name), {}, verify)


@draws("dequantize")
def dequantize(draw, name):
    shape, dtype = elements.any_shape(draw), draw.choice(*FLOATS)
    x = elements.quantized(draw, shape, range(len(shape)))
    return Case(
        lw.dequantize, (x, dtype), {}, same_as(elements.computed(x, "float32").astype(dtype))
    )


@draws("requantize")
def requantize(draw, name):
    shape, rng = elements.any_shape(draw, 1, 2, 4), draw.rng
    rule, dtype = (
        draw.choice("fixed_point", "integer", "float"),
        draw.choice(*INTEGERS[:3], "uint8"),
    )
    x, channels = plain(draw, shape, "int32"), shape[-1:] * draw.flag()
    bias = draw.choice(None, plain(draw, shape[-1:], "int32"))
    shifts = {"fixed_point": (-31, 31), "integer": (0, 63), "float": (0, 0)}[rule]
    numbers = {
        "multiplier": rng.random(channels) if rule == "float" else rng.integers(0, 2**31, channels),
        "shift": rng.integers(*shifts, channels, endpoint=True),
        "offset": plain(draw, channels, "int32"),
    }
    multiplier, shift, offset = (np.array(n, object) for n in numbers.values())
    if channels:  # An array's shifts are clamped to the rule's range.
        numbers["shift"] = np.where(
            rng.random(channels) < 0.2, plain(draw, channels, "int64"), numbers["shift"]
        )
        shift = exact(np.clip(numbers["shift"], *shifts))
    else:
        numbers = {key: np.asarray(n).item() for key, n in numbers.items()}
    v = exact(x if bias is None else saturate(exact(x) + exact(bias), "int32"))
    if rule == "fixed_point":
        want = np.frompyfunc(fixed_point, 3, 1)(v, multiplier, shift) + offset
    elif rule == "integer":
        want = (v + offset) * multiplier >> shift
    else:
        product = np.rint(v.astype("float32") * multiplier.astype("float32"))
        want = exact(saturate(_whole(product), "int32")) + offset
    low, high = draw.choice((None, None), sorted(plain(draw, 2, dtype).tolist()))
    options = numbers | {"rule": rule, "min": low, "max": high, "dtype": dtype}
    return Case(lw.requantize, (x, bias), options, same_as(saturate(want, dtype).clip(low, high)))


@draws("full")
def full(draw, name):
    shape = elements.any_shape(draw)
    like = elements.any_array(draw, (1,))
    value, q = elements.stored(like), getattr(like, "quantization", None)
    verify = elements.moved(np.full(shape, elements.meaning(like)[0]), like)
    return Case(lw.full, (shape, value.item(), value.dtype.name), {"quantization": q}, verify)


@draws("arange")
def arange(draw, name):
    dtype, (count,) = draw.choice(*NUMBERS), draw.shape(1, 0)
    if dtype in INTEGERS:
        start, last = plain(draw, 2, dtype).tolist()
        count = min(count, abs(last - start))
        step = abs(last - start) // max(count, 1) * (1 if last > start else -1) or 1
        verify = same_as((start + np.arange(count).astype(object) * step).astype(dtype))
    else:
        start, step = draw.extent(0) / 4 - 9, draw.choice(1, -1) * draw.extent() / 8
        want = start + np.arange(count) * step
        verify = rounded(want, epsilon(elements.arithmetic(dtype)) * abs(want), dtype)
    return Case(lw.arange, (start, start + count * step, step, dtype), {}, verify)

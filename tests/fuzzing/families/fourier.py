import numpy as np
from support.dtypes import as_complex

import lanewise as lw
from fuzzing.cases import Case, draws
from fuzzing.layers import FLOAT_TYPES, rounded_from, roundoff

# The factors of a length are compiled in, so the lengths belong to the structure.
LENGTHS = *range(1, 34), 59, 64, 67, 96, 121, 128, 256
LONG = 512, 1000, 1031, 2187, 4096, 59 * 61, 1 << 15


@draws("fft", "ifft", "fft2", "ifft2")
def transform(draw, name):
    count, dtype = 1 + name.endswith("2"), draw.choice(*FLOAT_TYPES)
    rank = count + draw.choice(0, 1, 1, 2)
    axes = [draw.choice(-1, *range(-rank, 0))]
    axes += [draw.choice(*(i for i in range(rank) if i != axes[0] + rank))] if count == 2 else []
    lengths = [draw.choice(*LENGTHS, *LONG * (3 if count == 1 else 0)) for _ in axes]
    shape = [1] * rank
    others = sorted(set(range(rank)) - {axis % rank for axis in axes})
    extents = draw.shape(len(others), draw.choice(0, 1, 1), max(8000 // np.prod(lengths), 2))
    is_resized = draw.choice(False, False, True)
    own = [draw.extent(1, 2 * n) for n in lengths] if is_resized else lengths
    for axis, n in zip([*others, *axes], [*extents, *own]):
        shape[axis] = n
    options = {"norm": draw.choice("backward", "ortho", "forward", None)}
    options |= {"axis": axes[0]} if count == 1 else {"axes": axes}
    if is_resized:
        options |= {"n": lengths[0]} if count == 1 else {"s": lengths}
    x = draw.array((*shape, 2), dtype)
    want = getattr(np.fft, name)(as_complex(x), **options)
    # Each output shares the error of its whole transform.
    typical = np.sqrt((np.abs(want) ** 2).mean(tuple(axes), keepdims=True))[..., None]
    want = np.stack([want.real, want.imag], -1)
    verify = rounded_from(want, 40 * roundoff(dtype) * typical, dtype)
    return Case(getattr(lw, name), (x,), options, verify)

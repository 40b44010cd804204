"""Damage that suits any format: to bytes, and to single numbers and lists."""

import math

import numpy as np

SMALL = [-3, -2, -1, 0, 0, 1, 2, 3, 5, 17, 64]
LARGE = [255, 1000, 2**16, 2**31 - 1, -(2**31), 2**31, 2**32, 2**40, 2**62, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -0.0, -1.0, 0.5, 3.0, 1e-45, 1e-20, 1e9, 3e38, -3e38, math.inf, -math.inf, math.nan]
NAMES = ["", "\x1b[2J\n", "../../x", '"); */ $x^$ {0} %s', "\0", "\u202e\x9b", "n" * 5000]


def number(old, random):
    if isinstance(old, float):
        return random.choice(FLOATS)
    return random.choice(random.choice([SMALL, LARGE, [old - 1, old + 1, -old, 2 * old]]))


def wrapped(value, dtype):
    """`value` as a field of that type holds it."""
    with np.errstate(all="ignore"):
        kept = value if isinstance(value, float) else np.uint64(value % 2**64)
        return np.array(kept).astype(dtype).item()


def rearranged(items, random):
    """The list with an item less or more, or in another order."""
    items, at = list(items), random.randrange(len(items) or 1)
    shorter, longer = items[:at] + items[at + 1 :], items + items[at : at + 1]
    shuffled = random.sample(items, len(items))
    return random.choice([shorter, shorter, longer, longer, shuffled, shuffled, [], items[:9] * 20])


def numbers(items, dtype, random):
    items = list(items)
    if items and random.random() < 0.3:
        return rearranged(items, random)
    items = items or [wrapped(1, dtype)]
    places = range(len(items)) if random.random() < 0.2 else [random.randrange(len(items))]
    value = wrapped(number(items[places[0]], random), dtype)
    return [value if i in places else x for i, x in enumerate(items)]


def array(x, random):
    """Another array whose shape and data agree, so that it gets past the reader."""
    if random.random() < 0.2:
        return random.choice([x[None], x.ravel(), x.T, x.ravel()[:0], x.ravel()[:1].squeeze()])
    kind = np.dtype(x.dtype if x.dtype.kind in "biu" else np.float32)
    changed = numbers(x.astype(kind).ravel().tolist(), kind, random)
    with np.errstate(all="ignore"):
        y = np.array(changed, kind).astype(x.dtype)
    return y.reshape(x.shape) if y.size == x.size else y


def of_bytes(content, random):
    """Cut short, or with some bytes or aligned words changed."""
    if random.random() < 0.25:
        return content[: random.randrange(len(content))]
    changed = bytearray(content)
    for _ in range(random.choice([1, 1, 2, 8])):
        at = random.randrange(len(changed))
        if random.random() < 0.3:
            changed[at & ~3 : (at & ~3) + 4] = (number(at, random) % 2**32).to_bytes(4, "little")
        else:
            changed[at] ^= random.choice([1 << random.randrange(8), random.randrange(1, 256)])
    return bytes(changed)

"""Random ranks, extents, axes and types, as users bring them. `--seed` draws others.

The other suites vary the shapes that kernels were tuned on. This one finds the corners between.
"""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.bench.case import Case, Peer, Settings
from lanewise.bench.samples import TYPES, uniform, written
from lanewise.core.shapes import Shape

_ROWS = 16  # Of each family.
_OCTAVES = 10, 22.5  # Of the number of elements.


def cases(settings: Settings) -> Iterator[Case]:
    families = _broadcast, _view, _transpose, _reduction, _scan, _join, _take, _pad, _softmax
    for family in families:
        rng = random.Random(f"{settings.seed} {family.__name__}")
        yield from (family(rng, _shape(rng)) for _ in range(_ROWS))


def _shape(rng: random.Random) -> Shape:
    shares = [rng.expovariate(1) for _ in range(rng.randint(2, 4))]
    octaves = rng.uniform(*_OCTAVES) / sum(shares)
    return tuple(max(round(2 ** (share * octaves)), 2) for share in shares)


def _case(
    operator: str,
    name: str,
    shapes: Sequence[Shape],
    note: object,
    ours: Callable[..., Any],
    in_numpy: Callable[..., Any],
    in_torch: Callable[..., Any],
) -> Case:
    """`in_torch` takes the library first."""
    return Case(
        operator,
        f"{name} {' and '.join(map(written, shapes))} {note}".strip(),
        lambda: [uniform(shape, TYPES[name], 0, 11, i) for i, shape in enumerate(shapes)],
        ours,
        [
            Peer("numpy", operator, lambda _, *xs: in_numpy(*xs), is_reference=True),
            Peer("torch", operator, in_torch),
        ],
        tolerance=1e-3 * (TYPES[name].kind == "f"),  # The peers' long sums are running ones.
    )


def _type(rng: random.Random) -> str:
    return rng.choice(["u8", "i16", "i32", "f32", "f32", "f64"])


def _broadcast(rng: random.Random, shape: Shape) -> Case:
    other, name = tuple(rng.choice([n, 1]) for n in shape), rng.choice(["add", "multiply"])
    theirs = getattr(np, name), lambda torch, a, b: getattr(torch, name)(a, b)
    return _case(name, _type(rng), [shape, other], "", getattr(lw, name), *theirs)


def _view(rng: random.Random, shape: Shape) -> Case:
    """Arithmetic on a cropped or strided view."""
    index = tuple(rng.choice([np.s_[:], np.s_[1:], np.s_[::2]]) for _ in shape)
    note = f"[{', '.join(f'{x.start or 0}::{x.step or 1}' for x in index)}]"

    def doubled(add: Any, x: Any) -> Any:
        return add(view := x[index], view)

    calls = partial(doubled, lw.add), partial(doubled, np.add), lambda m, x: doubled(m.add, x)
    return _case("add to a view", _type(rng), [shape], note, *calls)


def _transpose(rng: random.Random, shape: Shape) -> Case:
    axes = plain = tuple(range(len(shape)))
    while axes == plain:
        axes = tuple(rng.sample(plain, len(plain)))
    theirs = lambda x: x.transpose(axes).copy(), lambda _, x: x.permute(axes).contiguous()
    return _case("transpose", _type(rng), [shape], axes, partial(lw.transpose, axes=axes), *theirs)


def _reduction(rng: random.Random, shape: Shape) -> Case:
    name, torch_name = rng.choice([("sum", "sum"), ("max", "amax"), ("argmax", "argmax")])
    axes = sorted(rng.sample(range(len(shape)), rng.randint(1, len(shape) - 1)))
    axis = axes[0] if name == "argmax" else tuple(axes)
    ours = partial(getattr(lw, name), axis=axis)
    theirs = lambda x: getattr(x, name)(axis), lambda _, x: getattr(x, torch_name)(axis)
    return _case(name, _type(rng), [shape], f"axis {axis}", ours, *theirs)


def _scan(rng: random.Random, shape: Shape) -> Case:
    axis = rng.randrange(len(shape))
    theirs = lambda x: x.cumsum(axis), lambda _, x: x.cumsum(axis)
    ours = partial(lw.cumsum, axis=axis)
    return _case("cumsum", _type(rng), [shape], f"axis {axis}", ours, *theirs)


def _join(rng: random.Random, shape: Shape) -> Case:
    axis = rng.randrange(len(shape))
    other = (*shape[:axis], rng.randint(1, shape[axis]), *shape[axis + 1 :])
    return _case(
        "concatenate",
        _type(rng),
        [shape, other],
        f"axis {axis}",
        lambda *xs: lw.concatenate(xs, axis),
        lambda *xs: np.concatenate(xs, axis),
        lambda torch, *xs: torch.cat(xs, axis),
    )


def _take(rng: random.Random, shape: Shape) -> Case:
    axis, name = rng.randrange(len(shape)), _type(rng)
    count = math.ceil(shape[axis] * rng.uniform(0.2, 1.5))
    theirs = lambda x, i: x.take(i, axis), lambda _, x, i: x.index_select(axis, i)
    note, ours = f"{count} along axis {axis}", partial(lw.take, axis=axis)
    case = _case("take", name, [shape], note, ours, *theirs)
    indices = partial(uniform, (count,), np.dtype("i8"), 0, shape[axis] - 1)
    return replace(case, inputs=lambda: [*case.inputs(), indices()])


def _pad(rng: random.Random, shape: Shape) -> Case:
    widths = tuple((n, n) for n in rng.choices([0, 0, 1, 3], k=len(shape)))
    flat = [n for pair in reversed(widths) for n in pair]
    theirs = lambda x: np.pad(x, widths), lambda torch, x: torch.nn.functional.pad(x, flat)
    return _case("pad", _type(rng), [shape], flat[::-2], lambda x: lw.pad(x, widths), *theirs)


def _softmax(rng: random.Random, shape: Shape) -> Case:
    axis = rng.randrange(len(shape))

    def in_numpy(x: Any) -> Any:
        powers = np.exp(x - x.max(axis, keepdims=True))
        return powers / powers.sum(axis, keepdims=True)

    ours, in_torch = partial(lw.softmax, axis=axis), lambda _, x: x.softmax(axis)
    return _case("softmax", "f32", [shape], f"axis {axis}", ours, in_numpy, in_torch)

"""Small random graphs under `lw.compile`, against the same operators called one by one.

Every step is correctly rounded and every sum is of small integers, so the values must be equal in
any order and on any device. A step is `step(pick, x, y)`: `pick` makes its static choices, and `y`
is some earlier value. The cases of a structure share a compiled function, and so its traces.
"""

import math
import random
from functools import cache, partial

import numpy as np
from support import is_float

import lanewise as lw
from fuzzing.cases import Case, draws
from fuzzing.verifiers import each_of, equal_to

TYPES = "float32", "float32", "float32", "float16", "float64", "int32", "int16", "uint8"
SEEDS = range(1 << 16)
BANK = np.random.default_rng(0).integers(-1, 2, 1 << 16).astype("float32")  # Of constants.


def _along(x, axis, item):
    return x[(*[slice(None)] * axis, item, ...)]


def _axis(pick, x):
    return pick(range(x.ndim))


def _fitted(pick, x, y, repeats=(False, False, True)):
    """Both cut to shapes that broadcast."""
    for back in range(1, min(x.ndim, y.ndim) + 1):
        common = min(x.shape[-back], y.shape[-back])
        if pick(repeats):
            y = _along(y, y.ndim - back, slice(1))
        else:
            x, y = (_along(v, v.ndim - back, slice(common)) for v in (x, y))
    return x, y


def _binary(pick, x, y):
    function = pick([lw.add, lw.subtract, lw.multiply, lw.maximum, lw.absdiff])
    return function(*_fitted(pick, x, y)[:: pick([1, -1])])


def _where(pick, x, y):
    x, y = _fitted(pick, x, y)
    return lw.where(lw.less(x, y), pick([x, 2]), y)


def _summable(x):
    return lw.round(lw.clip(x, -8, 8)) if is_float(x.dtype) else x


def _reduced(pick, x, y):
    axes = tuple(sorted({pick([_axis(pick, x), x.ndim - 1]) for _ in range(pick([1, 1, 2]))}))
    function = pick([lw.sum, lw.sum, lw.max, lw.min, lw.argmax])
    keepdims = pick([True, True, False])
    return function(_summable(x) if function is lw.sum else x, axes, keepdims=keepdims)


def _centred(pick, x, y):
    """A reduction that is broadcast back, as in a softmax or a norm."""
    axis = pick([-1, -1, _axis(pick, x)])
    function, values = pick([(lw.max, x), (lw.sum, _summable(x))])
    return pick([lw.subtract, lw.multiply])(x, function(values, axis, keepdims=True))


def _merged(pick, x, y):
    axis = _axis(pick, x)
    return lw.reshape(x, (*x.shape[:axis], -1, *x.shape[axis + 2 :]))


def _halved(pick, x, y):
    axis = _axis(pick, x)
    twice = lw.concatenate([x, lw.flip(x, axis)], axis)
    return lw.reshape(
        twice, (*x.shape[:axis], *(x.shape[axis], 2)[:: pick([1, -1])], *x.shape[axis + 1 :])
    )


def _joined(pick, x, y):
    axis, other = _axis(pick, x), y if y.ndim == x.ndim else pick(MAPS)(pick, x, x)
    for i in set(range(x.ndim)) - {axis}:
        common = min(x.shape[i], other.shape[i])
        x, other = (_along(v, i, slice(common)) for v in (x, other))
    return lw.concatenate(pick([[x, other], [other, x], [x, other, x]]), axis)


def _taken(pick, x, y):
    axis = _axis(pick, x)
    return lw.take(x, lw.cast(lw.reshape(y, -1)[:5], "int32"), axis)


def _constant(pick, x):
    """A row that broadcasts against `x`, and is captured or made from numbers."""
    count = x.shape[-1]
    row = pick([lambda: np.resize(BANK, int(count)), lambda: lw.arange(count, dtype="int32")])
    return lw.cast(row(), x.dtype)


def _term(x):
    return _summable(lw.cast(x, "float32"))


def _product(pick, x, y):
    left, right = (
        _along(_term(v), v.ndim - 1, slice(min(x.shape[-1], y.shape[-1]))) for v in (x, y)
    )
    return lw.matmul(left, lw.reshape(right, (-1, right.shape[-1]))[:21].T)


def _image(x):
    """Its elements, or some of them, as (N, H, W, C) with few channels."""
    x = lw.reshape(x, (-1, *(1, 1, *x.shape)[-3:])) if x.ndim != 4 else x
    x = x if x.shape[-1] <= 24 else lw.transpose(x, (0, 3, 2, 1))[..., :24]
    return x if str(x.dtype) == "float32" else lw.cast(x, "float32")


def _convolved(pick, x, y):
    x, side = _summable(_image(x)), pick([1, 1, 3])
    depth = int(x.shape[-1])
    count, groups = pick([(5, 1), (16, 1), (depth, depth)])
    weights = np.resize(BANK, (count, side, side, depth // groups))
    return lw.conv2d(x, weights, padding=side // 2, groups=groups, method="direct")


def _resized(pick, x, y):
    x, halves = _image(x), pick([1, 3, 4])
    shape = tuple((n * halves + 1) // 2 for n in x.shape[1:3])
    return lw.resize(x, shape=shape, method="nearest")


MAPS = [
    lambda pick, x, y: pick([lw.add, lw.multiply])(x, _constant(pick, x)),
    *[_binary] * 4,
    _where,
    lambda pick, x, y: pick([lw.abs, lw.negative, lw.relu, lw.floor, lw.copy])(x),
    lambda pick, x, y: pick([lw.add, lw.multiply, lw.minimum])(x, pick([1, 3])),
    lambda pick, x, y: lw.divide(x, lw.add(lw.sqrt(lw.abs(x)), 1)),
    lambda pick, x, y: lw.cast(x, pick(TYPES)),
]
VIEWS = [
    lambda pick, x, y: lw.transpose(x, np.roll(range(x.ndim), pick([1, -1])).tolist()),
    lambda pick, x, y: lw.flip(x, _axis(pick, x)),
    lambda pick, x, y: _along(x, _axis(pick, x), pick([np.s_[::2], np.s_[-3:], np.s_[::-3], -1])),
    lambda pick, x, y: lw.expand_dims(x, pick(range(x.ndim + 1))),
    lambda pick, x, y: lw.broadcast_to(x, (2, *x.shape)),
    _merged,
]
JOINS = [
    *[_joined] * 3,
    _halved,
    lambda pick, x, y: lw.stack([x, lw.abs(x)], pick(range(x.ndim + 1))),
    lambda pick, x, y: lw.pad(
        x, [pick([(0, 0), (0, 0), (1, 2)]) for _ in x.shape], pick(["constant", "edge"])
    ),
]
REDUCTIONS = [_reduced, _reduced, _centred, _centred]
IRREGULAR = [
    _taken,
    _product,
    lambda pick, x, y: lw.cumsum(_summable(x), _axis(pick, x)),
    lambda pick, x, y: lw.top_k(x, 1, _axis(pick, x))[pick([0, 1])],
]
IMAGES = [
    lambda pick, x, y: pick([lw.dilate, lw.erode])(
        _image(x), 3, border=pick(["replicate", "constant"])
    ),
    lambda pick, x, y: lw.max_pool2d(_image(x), 3, stride=pick([1, 2]), padding=1),
    _convolved,
    _resized,
]
# The steps of each kind of graph, and the most outputs.
KINDS = {
    "graph_of_maps": (MAPS + VIEWS, 1),
    "graph_of_reductions": (MAPS + REDUCTIONS * 3 + VIEWS[:3], 2),
    "graph_of_joins": (MAPS + JOINS * 2 + VIEWS, 2),
    "graph_of_shared_values": (MAPS * 2 + VIEWS + REDUCTIONS + JOINS + IRREGULAR, 4),
    "graph_of_products": (MAPS + REDUCTIONS + VIEWS[:3] + [_product] * 7, 2),
    "graph_of_images": (MAPS + IMAGES * 5 + REDUCTIONS + VIEWS[:3] + JOINS[2:], 3),
}


def _graph(name, seed, *inputs):
    (steps, outputs), values, pick = KINDS[name], list(inputs), random.Random(seed).choice
    for _ in range(pick(range(3, 9))):
        x = pick([values[-1]] * 3 + [pick(values)] * outputs)
        made = pick(steps)(pick, x, pick(values))
        values.append(made if made.ndim else lw.reshape(made, 1))
    return [values[-1], *(pick(values) for _ in range(pick(range(outputs))))]


@cache
def _compiled(function, *static):
    return lw.compile(lambda *inputs: function(*static, *inputs))


def _case(function, static, inputs):
    checks = [equal_to(np.asarray(x)) for x in function(*static, *inputs)]
    return Case(_compiled(function, *static), inputs, {}, each_of(*checks))


@draws(*KINDS)
def graph(draw, name):
    shape, dtype = draw.shape(draw.choice(1, 2, 2, 3, 3, 4)), draw.choice(*TYPES)
    shapes = shape, draw.choice(shape, shape[::-1], shape[-1:])
    inputs = [draw.array(own, dtype, extreme=draw.rng.random() < 0.2) for own in shapes]
    return _case(_graph, (name, draw.choice(*SEEDS)), tuple(inputs))


class Network:
    """Layers and their epilogues, with weights that are constants or cut from an input."""

    def __init__(self, seed, channels, bank):
        self.pick, self.channels = random.Random(seed).choice, channels
        self.bank, self.layout = self.pick([BANK, BANK, bank]), self.pick(["NHWC", "NHWC", "NCHW"])
        self.axis = self.layout.index("C")

    def weights(self, *shape):
        start = self.pick(range(99))
        return self.bank[start : start + math.prod(shape)].reshape(shape)

    def per_channel(self):
        return self.weights(self.channels, *[1] * (3 - self.axis))

    def filters(self, count, depth):
        side = self.pick([1, 1, 3] if depth > 1 else [3, 3, 5])
        shape = (side, side, depth) if self.axis == 3 else (depth, side, side)
        options = {"stride": self.pick([1, 1, 2]), "padding": side // 2, "layout": self.layout}
        return (self.weights(count, *shape), self.pick([None, self.weights(count)])), options

    def convolution(self, x):
        depth, self.channels = self.channels, self.pick([2, 8, 19, 32, 48])
        args, options = self.filters(self.channels, depth)
        if self.pick([True, False, False]):
            side = options.pop("padding")
            x = lw.pad(x, [(side, side) if axis in "HW" else (0, 0) for axis in self.layout])
        return lw.conv2d(x, *args, **options, method="direct")

    def depthwise(self, x):
        args, options = self.filters(self.channels, 1)
        return lw.conv2d(x, *args, **options, groups=self.channels)

    def pooling(self, x):
        return lw.max_pool2d(x, 3, stride=self.pick([1, 2]), padding=1, layout=self.layout)

    def linear(self, x):
        depth, self.channels = self.channels, self.pick([3, 16, 33])
        order = [0, 1, 2, 3] if self.axis == 3 else [0, 2, 3, 1]
        y = lw.linear(lw.transpose(x, order), self.weights(self.channels, depth))
        return lw.transpose(y, np.argsort(order).tolist())

    def branches(self, x):
        depth = self.channels
        self.channels += 5
        shape = (5, 1, 1, depth) if self.axis == 3 else (5, depth, 1, 1)
        side = lw.conv2d(x, self.weights(*shape), layout=self.layout)
        return lw.concatenate([x, side][:: self.pick([1, -1])], self.axis)

    def epilogue(self, y, x):
        space = tuple(self.layout.index(axis) for axis in "HW")
        options = [
            lw.relu,
            partial(lw.leaky_relu, slope=2),
            lambda y: lw.multiply(y, self.per_channel()),
            lambda y: lw.subtract(*[y, self.per_channel()][:: self.pick([1, -1])]),
            lambda y: lw.add(y, x) if x.shape == y.shape else y,
            lambda y: lw.multiply(y, lw.sign(lw.max(y, space, keepdims=True))),
            lambda y: lw.dequantize(lw.quantize(y, lw.Quantization(1, 3), "int8")),
        ]
        return self.pick(options)(y)


def _network(seed, channels, x, bank):
    net = Network(seed, channels, bank)
    pick, values = net.pick, [x if net.axis == 3 else lw.transpose(x, (0, 3, 1, 2))]
    layers = [net.convolution] * 3 + [net.depthwise] * 2 + [net.pooling, net.linear, net.branches]
    for depth in range(pick([1, 2, 3, 4])):
        y = pick(layers)(values[-1])
        for _ in range(pick([0, 1, 1, 2])):
            y = net.epilogue(y, values[-1])
        values.append(lw.clip(y, pick([0, -6]), 6) if depth % 2 else y)  # Sums stay exact.
    return [values[-1], *[pick(values)] * pick([0, 0, 1])]


@draws("graph_of_layers")
def layers(draw, name):
    channels, (height, width) = draw.choice(2, 3, 16, 24), draw.shape(2, size=400)
    x = draw.rng.integers(-3, 4, (draw.extent(1, 2), height, width, channels)).astype("float32")
    return _case(_network, (draw.choice(*SEEDS), channels), (x, BANK))

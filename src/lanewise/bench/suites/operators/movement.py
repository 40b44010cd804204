"""Shape and data movement, each into new contiguous arrays."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.bench.case import Case, Peer, Settings, gpu_peer
from lanewise.bench.peers.routes import OnnxNode, onnx_peer
from lanewise.bench.samples import TYPES, floats, uniform, written
from lanewise.core.shapes import Shape

_SMALL, _FEATURES, _PHOTO = (1, 14, 14, 32), (4, 56, 56, 128), (1080, 1920, 3)
_Function = Callable[..., Any]


def cases(settings: Settings) -> Iterator[Case]:
    for family in _reshapes, _slices, _joins, _gathers, _lookups, _creations, _blocks:
        yield from family(settings)


def _case(
    operator: Any,
    name: str,
    shapes: Sequence[Shape],
    arguments: tuple[Any, ...],
    reference: _Function,
    peers: Sequence[Peer],
    note: str = "",
    **options: Any,
) -> Case:
    """Several shapes are one argument, a list. `reference` is NumPy's route too."""
    infos = [lw.TensorInfo(shape, TYPES[name]) for shape in shapes]
    result = operator.validate(infos if len(shapes) > 1 else infos[0], *arguments, **options)
    size = sum(math.prod(x.shape) for x in (result if isinstance(result, tuple) else [result]))
    call = partial(operator, **options) if options else operator
    return Case(
        operator.__name__,
        f"{name} {written(shapes[0])} {note}".strip(),
        lambda: [uniform(shape, TYPES[name], 0, 255, i) for i, shape in enumerate(shapes)],
        (lambda *xs: call(xs, *arguments)) if len(shapes) > 1 else lambda x: call(x, *arguments),
        [Peer("numpy", "copy", lambda np, *xs: reference(*xs)), *peers],
        reference,
        bytes_read=min(size, sum(map(math.prod, shapes))) * TYPES[name].itemsize,
        bytes_written=size * TYPES[name].itemsize,
    )


def _onnx(settings: Settings, op: str, *constants: Any, **attributes: Any) -> Peer:
    places = range(1, 1 + len(constants))
    return onnx_peer(settings, op, lambda x: OnnxNode(op, [x, *constants], attributes, places))


def _reshapes(settings: Settings) -> Iterator[Case]:
    def copying(operator: Any, shape: Shape, result: Shape, *arguments: Any) -> Case:
        peer = Peer("torch", "clone", lambda torch, x: x.view(result).clone())
        return _case(
            operator, "f32", [shape], arguments, lambda x: x.reshape(result).copy(), [peer]
        )

    def repeating(operator: Any, name: str, shape: Shape, argument: Shape) -> Case:
        tiles = operator is lw.tile
        counts = argument if tiles else tuple(n // m for n, m in zip(argument, shape))
        peers = [
            Peer("torch", "repeat", lambda torch, x: x.repeat(counts)),
            Peer("cv2", "repeat", lambda cv2, x: cv2.repeat(x, *counts)),
            _onnx(settings, "Tile" if tiles else "Expand", argument),
        ]
        if not tiles:
            peers.append(Peer("numpy", "full", lambda np, x: np.full(argument, x)))
            peers.append(gpu_peer("expand", lambda _, x: x.expand(argument).contiguous(), False))
        note = written(argument)
        return _case(
            operator, name, [shape], (argument,), lambda x: np.tile(x, counts), peers, note
        )

    for shape in map(settings.varied, [_SMALL, _FEATURES]):
        yield copying(lw.copy, shape, shape)
        yield copying(lw.reshape, shape, (-1, shape[3]), (-1, shape[3]))
        yield copying(lw.flatten, shape, (shape[0], -1))
        yield copying(lw.expand_dims, shape, (1, *shape), 0)
        yield copying(lw.squeeze, (1, *shape), shape, 0)
    yield repeating(lw.tile, "f32", settings.varied((16, 24)), (3, 4))
    yield repeating(lw.tile, "u8", settings.varied((270, 480)), (4, 4))
    rows, columns, pixels = map(settings.varied, [(48, 64), (1024, 768), (480 * 640, 3)])
    yield repeating(lw.broadcast_to, "f32", (1, rows[1]), rows)
    yield repeating(lw.broadcast_to, "f32", (columns[0], 1), columns)
    yield repeating(lw.broadcast_to, "u8", (1, 3), pixels)


def _slices(settings: Settings) -> Iterator[Case]:
    def sliced(operator: Any, name: str, shape: Shape, index: Any, note: str, *peers: Peer) -> Case:
        shape = settings.varied(shape, 2)
        starts, ends, steps = zip(*(part.indices(n) for part, n in zip(index, shape)))
        ends = tuple(-(2**62) if end < 0 else end for end in ends)
        flipped = [axis for axis, step in enumerate(steps) if step < 0]
        in_torch = Peer(
            "torch", "copy", lambda torch, x: x.flip(flipped) if flipped else x[index].contiguous()
        )
        routes = [in_torch, _onnx(settings, "Slice", starts, ends, range(len(ends)), steps), *peers]
        forms = {lw.flip: (tuple(flipped),), lw.slice: (starts, ends), lw.strided_slice: (index,)}
        return _case(
            operator, name, [shape], forms[operator], lambda x: x[index].copy(), routes, note
        )

    def parted(operator: Any, name: str, shape: Shape, axis: int, count: int, *peers: Peer) -> Case:
        shape = settings.varied(shape, count)
        step, splits = shape[axis] // count, operator is lw.split
        parts = [slice(i * step, (i + 1) * step) if splits else i for i in range(count)]
        indices = [(*[slice(None)] * axis, part) for part in parts]
        node = partial(OnnxNode, "Split", attributes={"axis": axis, "num_outputs": count})
        routes = [
            Peer("torch", "clone", lambda torch, x: [x[index].clone() for index in indices]),
            onnx_peer(settings, "Split", lambda x: node([x], outputs=count), lambda *ys: ys),
            *peers,
        ]

        def at_once(torch: Any, x: Any) -> Any:
            if splits:
                return torch.split_with_sizes_copy(x, [step] * count, axis)
            return x.movedim(axis, 0).clone(memory_format=torch.contiguous_format)

        routes.append(gpu_peer("one copy", at_once, chain=False))

        def reference(x: Any) -> Any:
            return [x[index].copy() for index in indices]

        arguments = (count, axis) if splits else (axis,)
        return _case(operator, name, [shape], arguments, reference, routes, f"axis {axis}")

    mirror = Peer("cv2", "flip", lambda cv2, x: cv2.flip(x, 1))
    swap = Peer("cv2", "cvtColor", lambda cv2, x: cv2.cvtColor(x, cv2.COLOR_BGR2RGB))
    halve = Peer(
        "cv2", "resize", lambda cv2, x: cv2.resize(x, None, None, 0.5, 0.5, cv2.INTER_NEAREST)
    )
    yield sliced(lw.slice, "f32", (64, 64), np.s_[8:56, 8:56], "crop")
    yield sliced(lw.slice, "u8", _PHOTO, np.s_[100:1000, 300:1500], "crop")
    yield sliced(lw.slice, "f32", (25200, 85), np.s_[:, :4], "columns")
    for name, shape in ("f32", (64, 64)), ("f32", (1080, 1920)), ("u8", _PHOTO):
        yield sliced(lw.strided_slice, name, shape, np.s_[::2, ::2], "halved", halve)
        yield sliced(lw.flip, name, shape, np.s_[:, ::-1], "columns", mirror)
    yield sliced(lw.flip, "u8", (480, 640, 3), np.s_[:, :, ::-1], "channels", swap)
    yield parted(lw.split, "f32", _SMALL, 3, 2)
    yield parted(lw.split, "f32", (8, 128, 1152), 2, 3)
    yield parted(lw.unstack, "f32", (4, 32, 32), 0, 4)
    yield parted(lw.unstack, "u8", _PHOTO, 2, 3, Peer("cv2", "split", lambda cv2, x: cv2.split(x)))


def _joins(settings: Settings) -> Iterator[Case]:
    def joined(operator: Any, name: str, shapes: list[Shape], axis: int) -> Case:
        common = settings.varied(shapes[0])
        if operator is lw.stack:
            shapes = [common] * len(shapes)
        else:
            shapes = [(*common[:axis], x[axis], *common[axis + 1 :]) for x in shapes]
        function = operator.__name__
        in_numpy = getattr(np, function)

        def node(*xs: Any) -> OnnxNode:
            parts = [np.expand_dims(x, axis) if operator is lw.stack else x for x in xs]
            return OnnxNode("Concat", parts, {"axis": axis})

        peers = [
            Peer("torch", function, lambda torch, *xs: getattr(torch, function)(xs, axis)),
            onnx_peer(settings, "Concat", node),
        ]
        if axis == 2:
            peers.append(Peer("cv2", "merge", lambda cv2, *xs: cv2.merge(xs)))
        elif operator is lw.stack:
            peers.append(Peer("numpy", "array", lambda np, *xs: np.array(xs)))
        note = f"and {len(shapes) - 1} more, axis {axis}"
        return _case(operator, name, shapes, (axis,), lambda *xs: in_numpy(xs, axis), peers, note)

    yield joined(lw.concatenate, "f32", [_SMALL] * 2, 3)
    yield joined(lw.concatenate, "f32", [(1, 56, 56, n) for n in (64, 128, 32, 32)], 3)
    yield joined(lw.concatenate, "f32", [(512, 1024)] * 3, 0)
    yield joined(lw.concatenate, "u8", [(480, 640, 3), (480, 640, 1)], 2)
    yield joined(lw.stack, "f32", [(32, 32)] * 4, 0)
    yield joined(lw.stack, "f32", [(224, 224, 3)] * 8, 0)
    yield joined(lw.stack, "u8", [_PHOTO[:2]] * 3, 2)


def _gathers(settings: Settings) -> Iterator[Case]:
    def numbers(*shape: int) -> Any:
        return uniform(shape, TYPES["f32"], 0, 1, len(shape))

    def taken(shape: Shape, count: int, axis: int) -> Case:
        shape, (count,) = settings.varied(shape), settings.varied([count])
        nbytes = 4 * math.prod(shape) // shape[axis] * count
        return Case(
            "take",
            f"f32 {written(shape)}, {count} along axis {axis}",
            lambda: [numbers(*shape), uniform((count,), np.dtype("i8"), 0, shape[axis] - 1)],
            lambda x, i: lw.take(x, i, axis),
            [
                Peer("numpy", "take", lambda np, x, i: x.take(i, axis)),
                Peer("torch", "index_select", lambda torch, x, i: x.index_select(axis, i)),
                onnx_peer(settings, "Gather", lambda *xs: OnnxNode("Gather", xs, {"axis": axis})),
            ],
            lambda x, i: x.take(i, axis),
            bytes_read=nbytes,
            bytes_written=nbytes,
        )

    def added(x: Any, indices: Any, updates: Any) -> Any:
        result = x.copy()
        np.add.at(result, indices[:, 0], updates)
        return result

    def scattered(shape: Shape, count: int) -> Case:
        shape, (count,) = settings.varied(shape), settings.varied([count])
        node = partial(OnnxNode, "ScatterND", attributes={"reduction": "add"})
        return Case(
            "scatter_nd",
            f"f32 {written(shape)}, add {count}",
            lambda: [
                numbers(*shape),
                uniform((count, 1), np.dtype("i8"), 0, shape[0] - 1),
                numbers(count, *shape[1:]),
            ],
            lambda x, i, updates: lw.scatter_nd(x, i, updates, "add"),
            [
                Peer("numpy", "add.at", lambda np, *xs: added(*xs), chain=True),
                Peer("torch", "index_add", lambda torch, x, i, u: x.index_add(0, i[:, 0], u)),
                onnx_peer(settings, "ScatterND", lambda *xs: node(xs)),
            ],
            added,
            bytes_read=4 * (shape[0] + count) * math.prod(shape[1:]),
            bytes_written=4 * math.prod(shape),
            tolerance=1e-6,
        )

    yield taken((100, 64), 32, 0)
    yield taken((30522, 384), 1024, 0)
    yield taken((512, 1000), 300, 1)
    yield taken((50000, 3), 100000, 0)
    yield scattered((64, 32), 48)
    yield scattered((4096, 128), 8192)
    yield scattered((65536,), 262144)


def _lookups(settings: Settings) -> Iterator[Case]:
    """Single elements of a square, each by its own index."""

    def case(operator: Any, side: int, indices: Shape, op: str, reference: _Function) -> Case:
        axis = {"axis": -1} if operator is lw.take_along_axis else {}
        return Case(
            operator.__name__,
            f"f32 {side}x{side}",
            lambda: [*floats((side, side)), uniform(indices, np.dtype("i8"), 0, side - 1)],
            operator,
            [
                Peer("numpy", "indexing", lambda np, *xs: reference(*xs)),
                onnx_peer(settings, op, lambda *xs: OnnxNode(op, xs, axis)),
                gpu_peer("gather", lambda _, x, i: x.gather(1, i), False)
                if axis
                else gpu_peer("indexing", lambda _, x, i: x[i.unbind(1)], False),
            ],
            reference,
            bytes_read=4 * side**2 + 8 * math.prod(indices),
            bytes_written=4 * side**2,
        )

    along = partial(np.take_along_axis, axis=-1)
    for side in settings.varied((64, 512)):
        yield case(lw.take_along_axis, side, (side, side), "GatherElements", along)
        yield case(lw.gather_nd, side, (side**2, 2), "GatherND", lambda x, i: x[tuple(i.T)])


def _creations(settings: Settings) -> Iterator[Case]:
    on = {} if settings.device == "cpu" else {"device": settings.device}

    def made(function: str, n: int, *numbers: Any) -> Case:
        def theirs(library: Any) -> Any:
            return getattr(library, function)(*numbers, dtype=library.float32, **placed(library))

        def placed(library: Any) -> dict[str, str]:
            return {"device": "cuda"} if on and library is not np else {}

        ours = partial(getattr(lw, function), *numbers, "float32", **on)
        peers = [Peer(library, function, theirs) for library in ("numpy", "torch")]
        return Case(
            function, f"f32 {n}", list, ours, peers, partial(theirs, np), bytes_written=4 * n
        )

    for n in settings.varied((4096, 1 << 21)):
        yield made("full", n, (n,), 1.5)
        yield made("arange", n, 0, n / 2, 0.5)


def _blocks(settings: Settings) -> Iterator[Case]:
    def moved(operator: Any, shape: Shape, layout: str, factors: Shape, axes: Shape) -> Case:
        result = operator.validate(lw.TensorInfo(shape, "float32"), 2, layout=layout).shape

        def in_torch(torch: Any, x: Any) -> Any:
            return x.view(factors).permute(axes).reshape(result)

        def reference(x: Any) -> Any:
            return x.reshape(factors).transpose(axes).reshape(result)

        def node(x: Any) -> OnnxNode:
            return OnnxNode("Transpose", [x.reshape(factors)], {"perm": axes})

        peers = [
            Peer("torch", "permute", in_torch),
            onnx_peer(settings, "Transpose", node, lambda y: y.reshape(result)),
        ]
        if layout == "NCHW" and operator in (lw.space_to_depth, lw.reorg, lw.depth_to_space):
            op = "DepthToSpace" if operator is lw.depth_to_space else "SpaceToDepth"
            peers.append(_onnx(settings, op, blocksize=2))
        return _case(operator, "f32", [shape], (2,), reference, peers, layout, layout=layout)

    for n, h, w, c in (settings.varied(shape, 2) for shape in [_SMALL, (1, 640, 640, 3)]):
        image, blocks = (n, h, w, c), (n, h // 2, 2, w // 2, 2, c)
        deep, batch = (n, h // 2, w // 2, 4 * c), (4 * n, h // 2, w // 2, c)
        yield moved(lw.space_to_depth, image, "NHWC", blocks, (0, 1, 3, 2, 4, 5))
        yield moved(lw.depth_to_space, deep, "NHWC", (*deep[:3], 2, 2, c), (0, 1, 3, 2, 4, 5))
        yield moved(lw.space_to_batch, image, "NHWC", blocks, (2, 4, 0, 1, 3, 5))
        yield moved(lw.batch_to_space, batch, "NHWC", (2, 2, n, *batch[1:]), (2, 3, 0, 4, 1, 5))
    for c, side in map(settings.varied, [(64, 13), (16, 160)]):
        planes, blocks = (1, c, 2 * side, 2 * side), (1, c, side, 2, side, 2)
        yield moved(lw.reorg, planes, "NCHW", blocks, (0, 3, 5, 1, 2, 4))
    h, w = settings.varied((360, 640))
    deep, factors = (1, 12, h, w), (1, 2, 2, 3, h, w)
    yield moved(lw.depth_to_space, deep, "NCHW", factors, (0, 3, 4, 1, 5, 2))
    for n, h, w, c in (settings.varied(shape, 2) for shape in [_SMALL, (8, 28, 28, 116)]):
        yield moved(lw.channel_shuffle, (n, h, w, c), "NHWC", (n * h * w, 2, c // 2), (0, 2, 1))
    yield moved(lw.channel_shuffle, (n, c, h, w), "NCHW", (n, 2, c // 2, h * w), (0, 2, 1, 3))

"""Running sums, ranking and detection."""

import importlib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.bench.case import Case, Peer, Prepared, Settings, gpu_peer
from lanewise.bench.peers.layouts import channels_first, channels_last
from lanewise.bench.peers.routes import OnnxNode, onnx_peer
from lanewise.bench.samples import written


def cases(settings: Settings) -> Iterator[Case]:
    for shape, axis in [((64, 64), 1), ((1, 1 << 20), 1), ((1021, 1031), 0)]:
        yield _cumsum(settings, settings.varied(shape), axis)
    for shape, k in [((1, 1000), 5), ((256, 1000), 5), ((8, 50257), 50)]:
        yield from _ranking(settings, settings.varied(shape), k)
    for side, count in map(settings.varied, [(13, 100), (52, 3000)]):
        yield _nms(settings, count)
        yield from _regions(settings, side)
        yield from _grids(side)
        yield from _detectors(count)


def _random(*shape: int) -> Any:
    return np.random.default_rng(shape).random(shape, np.float32)


def _boxes(count: int, reach: float) -> Any:
    low, size = _random(2, count, 2) * reach
    return np.hstack([low * 0.7, low * 0.7 + size * 0.25 + reach / 50])


def _cumsum(settings: Settings, shape: tuple[int, int], axis: int) -> Case:
    peers = [Peer(name, "cumsum", lambda m, x: m.cumsum(x, axis)) for name in ("numpy", "torch")]
    peers.append(onnx_peer(settings, "CumSum", lambda x: OnnxNode("CumSum", [x, axis], {}, [1])))
    label, ours = f"{written(shape)} axis {axis}", partial(lw.cumsum, axis=axis)
    return Case("cumsum", label, lambda: [_random(*shape)], ours, peers, tolerance=1e-4)


def _ranking(settings: Settings, shape: tuple[int, int], k: int) -> Iterator[Case]:
    def counted(np: Any, x: Any, targets: Any) -> Any:
        return (x > x[np.arange(len(x)), targets][:, None]).sum(1) < k

    label, peers = (
        f"{written(shape)} k={k}",
        [
            Peer(
                "numpy", "partition", lambda m, x: m.sort(m.partition(x, -k)[:, -k:])[:, ::-1], True
            ),
            Peer("torch", "topk", lambda m, x: m.topk(x, k)[0]),
            onnx_peer(settings, "TopK", lambda x: OnnxNode("TopK", [x, [k]], {}, [1], 2)),
        ],
    )
    yield Case("top_k", label, lambda: [_random(*shape)], lambda x: lw.top_k(x, k)[0], peers)
    ours, peers = partial(lw.in_top_k, k=k), [Peer("numpy", "compare, sum", counted, True)]
    peers.append(gpu_peer("compare, sum", lambda _, x, i: (x > x.gather(1, i[:, None])).sum(1) < k))
    yield Case("in_top_k", label, lambda: [_random(*shape), np.arange(shape[0])], ours, peers)


def _in_torchvision(name: str, options: Sequence[Any], _: Any, first: Any, second: Any) -> Any:
    first = channels_first(first).contiguous() if first.ndim == 4 else first
    function = getattr(importlib.import_module("torchvision.ops"), name)
    return partial(function, first, second, *options)


def _nms(settings: Settings, count: int) -> Case:
    def node(boxes: Any, scores: Any) -> OnnxNode:
        inputs = [boxes[None], scores[None, None], [count], np.array([0.5], np.float32)]
        return OnnxNode("NonMaxSuppression", inputs, {}, [2, 3])

    def opencv(cv2: Any, boxes: Any, scores: Any) -> Any:
        sized = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
        return cv2.dnn.NMSBoxes(sized, scores, 0, 0.5)

    peers = [onnx_peer(settings, "NMS", node, lambda y: y[:, 2]), Peer("cv2", "NMSBoxes", opencv)]
    peers.append(gpu_peer("torchvision", Prepared(partial(_in_torchvision, "nms", [0.5])), False))
    ours = partial(lw.nms, iou_threshold=0.5)
    return Case("nms", f"{count} boxes", lambda: [_boxes(count, 600), _random(count)], ours, peers)


def _regions(settings: Settings, side: int) -> Iterator[Case]:
    def inputs() -> list[Any]:
        return [_random(1, side, side, 256), np.pad(_boxes(side, side), [(0, 0), (1, 0)])]

    def pool(x: Any, rois: Any) -> OnnxNode:
        return OnnxNode("MaxRoiPool", [channels_first(x), rois], {"pooled_shape": [6, 6]})

    def align(x: Any, rois: Any) -> OnnxNode:
        given = [channels_first(x), rois[:, 1:], np.zeros(len(rois), np.int64)]
        return OnnxNode("RoiAlign", given, {"output_height": 7, "output_width": 7})

    for name, ours, node, options in [
        ("roi_pool", partial(lw.roi_pool, size=6), pool, (6,)),
        ("roi_align", partial(lw.roi_align, size=7, aligned=True), align, (7, 1.0, -1, True)),
    ]:
        peer = onnx_peer(settings, name, node, channels_last)
        theirs = Prepared(partial(_in_torchvision, name, options))
        peers = [peer, gpu_peer("torchvision", theirs, False, channels_last)]
        label = f"{side} regions of {side}x{side}x256"
        yield Case(name, label, inputs, ours, peers, tolerance=1e-4)


def _grid(base: Any, side: int, step: float) -> Any:
    x, y = np.meshgrid(*[np.arange(side, dtype=np.float32) * step] * 2)
    return (np.stack([x, y, x, y], -1)[:, :, None] + base).reshape(-1, 4)


def _moved(centre: Any, size: Any, deltas: Any) -> Any:
    middle, half = centre + deltas[:, :2] * size, np.exp(deltas[:, 2:]) * size / 2
    return np.hstack([middle - half, middle + half])


def _transformed(boxes: Any, deltas: Any) -> Any:
    size = boxes[:, 2:] - boxes[:, :2] + 1
    return _moved(boxes[:, :2] + size / 2, size, deltas).clip(0, 599)


def _survivors(boxes: Any, scores: Any, order: Any, threshold: float, extra: int = 0) -> Any:
    """The scores of the best 100 boxes that suppression leaves of those in `order`."""
    x1, y1, x2, y2 = boxes.T
    area, kept = (x2 - x1 + extra) * (y2 - y1 + extra), list[int]()
    while order.size and len(kept) < 100:
        i, order = order[0], order[1:]
        width = np.minimum(x2[i], x2[order]) - np.maximum(x1[i], x1[order]) + extra
        height = np.minimum(y2[i], y2[order]) - np.maximum(y1[i], y1[order]) + extra
        shared = np.maximum(width, 0) * np.maximum(height, 0)
        order = order[shared / (area[i] + area[order] - shared) <= threshold]
        kept.append(i)
    return scores[kept]


def _chained(name: str, label: str, inputs: Any, ours: Any, chain: Any, *in_torch: Any) -> Case:
    peers = [Peer("numpy", "chain", lambda _, *arrays: chain(*arrays), True)]
    peers += [gpu_peer("chain", call) for call in in_torch]
    return Case(name, label, inputs, ours, peers, tolerance=1e-5)


def _torch_yolo(_: Any, x: Any) -> Any:
    y = x.sigmoid()
    y.view(-1, 85)[:, 2:4] = x.view(-1, 85)[:, 2:4]
    return y


def _torch_grid(side: int, step: float, base: Any, torch: Any, x: Any) -> Any:
    """The shifts are made beforehand. Without a `base` of its own, that is the input."""
    shifts = torch.from_numpy(_grid(np.zeros((1, 4), np.float32), side, step)).to(x.device)[:, None]
    boxes = x if base is None else torch.from_numpy(base).to(x.device)
    return lambda: (shifts + boxes).view(-1, 4)


def _torch_priors(side: int, base: Any, torch: Any, x: Any) -> Any:
    """The operator gives each box its variances too."""
    boxes = _torch_grid(side, 1 / side, base, torch, x)
    variances = x.new_tensor([0.1, 0.1, 0.2, 0.2]).expand(side * side * len(base), 4)
    return lambda: (boxes(), variances.contiguous())[0]


def _torch_transformed(torch: Any, boxes: Any, deltas: Any) -> Any:
    low, high = boxes.split(2, 1)
    size = (high - low).add_(1)
    middle, twice = low.addcmul(size, deltas[:, :2] + 0.5), deltas[:, 2:].exp().mul_(size)
    return torch.cat([middle.sub(twice, alpha=0.5), middle.add(twice, alpha=0.5)], 1).clamp_(0, 599)


def _grids(side: int) -> Iterator[Case]:
    def yolo(x: Any) -> Any:
        y = 1 / (1 + np.exp(-x))
        y.reshape(-1, 85)[:, 2:4] = x.reshape(-1, 85)[:, 2:4]
        return y

    def proposals(scores: Any, deltas: Any, base: Any) -> Any:
        boxes, scores = _transformed(_grid(base, side, 1), deltas.reshape(-1, 4)), scores.ravel()
        return _survivors(boxes, scores, np.argsort(-scores)[:6000], 0.7, 1)

    label, count = f"{side}x{side}", side * side * 9
    squares = (
        0.5 + np.array([[-1], [-2]], np.float32) * np.array([1, 1, -1, -1], np.float32)
    ) / side
    yield _chained(
        "yolo",
        label,
        lambda: [_random(side, side, 255)],
        partial(lw.yolo, classes=80),
        yolo,
        _torch_yolo,
    )
    yield _chained(
        "compute_anchors",
        label,
        lambda: [_boxes(9, 99)],
        partial(lw.compute_anchors, shape=side),
        partial(_grid, side=side, step=1),
        Prepared(partial(_torch_grid, side, 1, None)),
    )
    yield _chained(
        "prior_box",
        label,
        lambda: [_random(1, side, side, 1)],
        lambda x: lw.prior_box(x, image_shape=side, min_sizes=(2, 4))[0],
        lambda _: _grid(squares, side, 1 / side),
        Prepared(partial(_torch_priors, side, squares)),
    )
    yield _chained(
        "bbox_transform",
        f"{count} boxes",
        lambda: [_boxes(count, 600), _random(count, 4)],
        partial(lw.bbox_transform, image_shape=600),
        _transformed,
        _torch_transformed,
    )
    yield _chained(
        "generate_proposals",
        label,
        lambda: [_random(1, side, side, 9), _random(1, side, side, 36), _boxes(9, 300)],
        lambda *x: lw.generate_proposals(*x, image_shape=600, post_nms=100, min_size=0)[1],
        proposals,
    )


def _detectors(count: int) -> Iterator[Case]:
    def inputs() -> list[Any]:
        return [_random(1, count, 4), _random(1, count, 21) ** 200, _boxes(count, 1)]

    def best(boxes: Any, scores: Any, threshold: float, extra: int = 0) -> Any:
        kept = []
        for own, column in zip(boxes, scores.T):
            order = np.flatnonzero(column > 0.05)
            kept.append(
                _survivors(own, column, order[np.argsort(-column[order])], threshold, extra)
            )
        return -np.sort(-np.concatenate(kept))[:100]

    def caffe(deltas: Any, scores: Any, priors: Any) -> Any:
        size = priors[:, 2:] - priors[:, :2]
        return best(
            [_moved(priors[:, :2] + size / 2, size, deltas[0])] * 20, scores[0, :, 1:], 0.45
        )

    def tflite(deltas: Any, scores: Any, anchors: Any) -> Any:
        boxes = _moved(
            anchors[:, :2], anchors[:, 2:], deltas[0] / np.array([10, 10, 5, 5], np.float32)
        )
        return best([boxes], scores[0].max(1, keepdims=True), 0.6)

    def limited(boxes: Any, scores: Any) -> Any:
        return best(boxes.reshape(count, 21, 4).swapaxes(0, 1)[1:], scores[0, :, 1:], 0.3, 1)

    label = f"{count} boxes, 21 classes"
    yield _chained(
        "detection_output",
        label,
        inputs,
        lambda *x: lw.detection_output(*x, score_threshold=0.05, keep_top_k=100)[1],
        caffe,
    )
    yield _chained(
        "detection_postprocess",
        label,
        inputs,
        lambda *x: lw.detection_postprocess(*x, score_threshold=0.05, iou_threshold=0.6)[1],
        tflite,
    )
    yield _chained(
        "box_nms_limit",
        label,
        lambda: [_boxes(count * 21, 600).reshape(1, count, 84), inputs()[1]],
        lambda *x: lw.box_nms_limit(*x)[1],
        limited,
    )

"""Operators that choose among boxes."""

import numpy as np
from references.boxes import WILD, moved, transformed
from support import assert_same, is_float

import lanewise as lw
from fuzzing.cases import Case, draws
from fuzzing.families.boxes import stored_boxes, tiled
from fuzzing.layers import (
    FLOAT_TYPES,
    NOT_FINITE,
    channels_last,
    layer_case,
    layout_of,
    perhaps_empty,
    real,
    rounded_from,
    sprinkled,
)
from fuzzing.verifiers import each_of, same_as

TYPES = *FLOAT_TYPES, "uint16"
NEAR = 2e-5  # Rounding may decide a comparison of overlaps or of faded scores that is this close.


class Suppression:
    """The reference. Once a decision `is_close`, any well-formed result passes."""

    def __init__(self, draw, *, extra=0, method="hard", eta=1.0, min_size=-np.inf):
        self.threshold = draw.choice(0.3001, 0.5001, 0.7001, 0.9001, 1.0)
        self.extra, self.method, self.eta, self.min_size = extra, method, eta, min_size
        self.is_close = False

    def _exceeds(self, values, limit):
        self.is_close |= bool((np.abs(values - limit) < NEAR * abs(limit)).any())
        return values > limit

    def _overlaps(self, box, others):
        def area(low, high):
            return np.maximum(high - low + self.extra, 0).prod(-1)

        shared = area(np.maximum(box[:2], others[:, :2]), np.minimum(box[2:], others[:, 2:]))
        return np.nan_to_num(
            shared / (area(box[:2], box[2:]) + area(*np.hsplit(others, 2)) - shared)
        )

    def survivors(self, boxes, scores, is_candidate, candidates=None, most=None):
        """Pairs of an index and a score."""
        order = np.argsort(-scores, kind="stable")
        left = order[is_candidate[order]][:candidates]
        sides = (boxes[left, 2:] - boxes[left, :2]).min(1) + self.extra
        left = left[~self._exceeds(-sides, -self.min_size)]
        kept, scores, worst, allowed = [], scores.copy(), np.zeros(len(boxes)), self.threshold
        while len(left) and len(kept) != most:
            best = left[scores[left].argmax()]
            kept.append((best, scores[best]))
            left = left[left != best]
            overlaps = self._overlaps(boxes[best], boxes[left])
            if self.method == "hard":
                worst[left] = np.maximum(worst[left], overlaps)
                allowed *= self.eta if allowed > 0.5 else 1
                left = left[~self._exceeds(worst[left], allowed)]
                continue
            self._exceeds(scores[left][scores[left] != scores[best]], scores[best])
            linear = 1 - overlaps * self._exceeds(overlaps, allowed)
            scores[left] *= linear if self.method == "linear" else np.exp(-(overlaps**2) / 0.5)
            left = left[self._exceeds(scores[left], 0.01)]
        return kept

    def detections(self, boxes, scores, is_candidate, total, background=None, **limits):
        """Rows of (*box, score, label, image, index), from (N, n, classes or 1, 4) boxes."""
        boxes, found = np.broadcast_to(boxes, (*scores.shape, 4)), []
        for n in range(len(scores)):
            rows = [
                (*boxes[n, i, c], score, c, n, i)
                for c in range(scores.shape[2])
                if c != background
                for i, score in self.survivors(
                    *(x[n, :, c] for x in (boxes, scores, is_candidate)), **{"most": total} | limits
                )
            ]
            rows.sort(key=lambda row: -row[4])
            if self.method != "hard":
                gaps = np.diff(np.log([row[4] for row in rows]))
                self.is_close |= bool(((gaps < 0) & (gaps > -NEAR)).any())
            found += rows[:total]
        return np.reshape(found, (-1, 8))

    def unless_close(self, verify):
        def well_formed(results):
            assert len({x.shape[0] for x in results}) == 1
            assert not np.isnan(real(results[1])).any()

        return well_formed if self.is_close else verify


def _scores(draw, shape, dtype):
    """Few values, so that there are ties, and all exact in every type."""
    steps = draw.rng.integers(0, 256, shape, "uint8")
    if not is_float(dtype):
        return lw.Tensor(steps, lw.Quantization(1 / 256, 16))
    return sprinkled(draw, ((steps - 16.0) / 256).astype(dtype), count=9)


def _raw_boxes(draw, shape, dtype):
    boxes = stored_boxes(draw, shape, dtype, reach=draw.rng.choice([8, 60]))
    return sprinkled(draw, boxes, [*NOT_FINITE, 1e10, -1e10, -1, 0], count=9)


def _deltas(draw, suppression, shape, dtype):
    """Boxes decoded from wild deltas overflow in float32, so they have no one right answer."""
    if not is_float(dtype):
        return lw.Tensor(draw.array(shape, "int8"), lw.Quantization(0.01))
    deltas = sprinkled(draw, draw.rng.uniform(-1, 1, shape).astype(dtype), WILD)
    suppression.is_close |= not (np.abs(real(deltas)) <= 1).all()
    return deltas


def _limit(draw):
    return [None, None, 0, draw.extent(), draw.extent(), 2**70][draw.rng.integers(6)]


def _work(dtype):
    return "float64" if dtype == "float64" else "float32"


def _stored(want, like, bound=0):
    """`like` is an array whose type and quantization the result has, or a type."""
    return rounded_from(
        want, bound, getattr(like, "dtype", like), getattr(like, "quantization", None)
    )


def _verify(rows, boxes, scores):
    numbers = _stored(rows[:, :4], boxes, 1e-4), _stored(rows[:, 4], scores, NEAR)
    return each_of(*numbers, *(same_as(np.int64(rows[:, i])) for i in (5, 6)))


def _batch(draw, most=140):
    return perhaps_empty(draw, (draw.extent(1, 3), draw.extent(1, most), draw.extent(1, 4)))


@draws("nms")
def nms(draw, name):
    dtype, count = draw.choice(*TYPES), draw.extent(0, 1100)
    boxes, scores = _raw_boxes(draw, [count], dtype), _scores(draw, count, dtype)
    suppression, least, most = Suppression(draw), draw.choice(-np.inf, 0, 0.5), _limit(draw)
    kept = suppression.survivors(real(boxes), real(scores), real(scores) >= least, most=most)

    def verify(got):
        assert_same(np.lexsort([got, -real(scores)[got]]), np.arange(len(got)))
        if not suppression.is_close:
            assert_same(got, np.int64([i for i, _ in kept]))

    options = {"score_threshold": least, "max_outputs": most}
    return Case(lw.nms, (boxes, scores, suppression.threshold), options, verify)


@draws("box_nms_limit")
def box_nms_limit(draw, name):
    dtype, method = draw.choice(*TYPES), draw.choice("hard", "linear", "gaussian")
    shape, inclusive = _batch(draw, 140 if method == "hard" else 40), draw.flag()
    boxes, scores = _raw_boxes(draw, shape, dtype), _scores(draw, shape, dtype)
    suppression = Suppression(draw, extra=inclusive, method=method)
    total, background = _limit(draw), draw.choice(None, 0, 2)
    options = {"score_threshold": 0.25, "iou_threshold": suppression.threshold, "method": method}
    options |= {"max_detections": total, "background": background, "inclusive": inclusive}
    rows = suppression.detections(
        real(boxes), real(scores), real(scores) > 0.25, total, background if shape[2] > 1 else None
    )
    flat = (boxes if is_float(dtype) else boxes.numpy()).reshape(*shape[:2], 4 * shape[2])
    flat = flat if is_float(dtype) else lw.Tensor(flat, boxes.quantization)
    verify = suppression.unless_close(_verify(rows, boxes, scores))
    return Case(lw.box_nms_limit, (flat, scores), options | {"min_score": 0.01}, verify)


@draws("generate_proposals")
def generate_proposals(draw, name):
    dtype, (layout, arranged) = draw.choice(*TYPES), layout_of(draw)
    images, *cells, each = perhaps_empty(draw, (draw.extent(1, 3), *draw.shape(3, size=200)))
    suppression = Suppression(draw, extra=1, min_size=draw.choice(0, 4.5))
    scores = _scores(draw, arranged((images, *cells, each)), dtype)
    deltas = _deltas(draw, suppression, arranged((images, *cells, 4 * each)), dtype)
    anchors, image = stored_boxes(draw, [each], dtype, reach=20), (draw.extent(), draw.extent())
    grid, before, after = tiled(real(anchors), cells, 2), _limit(draw), _limit(draw)
    change = channels_last(real(deltas), layout).reshape(images, *grid.shape)
    boxes = transformed(grid, change, [image[1] - 1, image[0] - 1])[:, :, None]
    values = channels_last(real(scores), layout).reshape(images, len(grid), 1)
    rows = suppression.detections(boxes, values, ~np.isnan(values), after, candidates=before)
    options = {"image_shape": image, "spatial_scale": 0.5, "pre_nms": before, "post_nms": after}
    options |= {"iou_threshold": suppression.threshold, "min_size": suppression.min_size}
    verify = each_of(
        _stored(rows[:, [6, 0, 1, 2, 3]], _work(dtype), 1e-4), _stored(rows[:, 4], scores)
    )
    verify = suppression.unless_close(verify)
    return layer_case(draw, name, [scores, deltas], [anchors], options | {"layout": layout}, verify)


@draws("detection_output")
def detection_output(draw, name):
    dtype, shape, is_shared = draw.choice(*TYPES), _batch(draw), draw.flag()
    suppression = Suppression(draw, eta=draw.choice(1.0, 0.95))
    scores, priors = _scores(draw, shape, dtype), stored_boxes(draw, shape[1:2], dtype, reach=20)
    deltas = _deltas(draw, suppression, (*shape[: 3 - is_shared], 4), dtype)
    spread = np.float32(draw.rng.uniform(0.1, 0.3, priors.shape))
    variances = draw.choice(None, np.float32([0.1, 0.1, 0.2, 0.2]), spread)
    change = real(deltas)[:, :, None] if is_shared else real(deltas)
    change = change if variances is None else change * variances[..., None, :]
    corners, coding = real(priors)[:, None], draw.choice("center_size", "corner", "corner_size")
    size = corners[..., 2:] - corners[..., :2]
    boxes = {
        "center_size": moved(corners[..., :2] + size / 2, size, change),
        "corner": corners + change,
        "corner_size": corners + change * np.tile(size, 2),
    }[coding]
    total, before, background = _limit(draw), _limit(draw), draw.choice(None, 0, 2)
    values = real(scores)
    rows = suppression.detections(
        boxes, values, values > 0.25, total, background, candidates=before
    )
    options = {"coding": coding, "score_threshold": 0.25, "iou_threshold": suppression.threshold}
    options |= {
        "top_k": before,
        "keep_top_k": total,
        "background": background,
        "eta": suppression.eta,
    }
    verify = suppression.unless_close(_verify(rows, _work(dtype), _work(dtype)))
    return layer_case(draw, name, [deltas, scores], [priors, variances], options, verify)


@draws("detection_postprocess")
def detection_postprocess(draw, name):
    dtype, shape, suppression = draw.choice(*TYPES), _batch(draw), Suppression(draw)
    scores, anchors = _scores(draw, shape, dtype), stored_boxes(draw, shape[1:2], dtype, reach=20)
    deltas, values = _deltas(draw, suppression, (*shape[:2], 4), dtype), real(scores)
    boxes = moved(*np.hsplit(real(anchors), 2), real(deltas) / [10, 10, 5, 5])[:, :, None]
    method, each = draw.choice("fast", "regular"), draw.choice(1, 2)
    total, most = _limit(draw), _limit(draw)
    if method == "regular":
        rows = suppression.detections(boxes, values, values >= 0.25, total, most=most)
    else:
        best = values.max(2, keepdims=True, initial=-np.inf)
        rows = suppression.detections(boxes, best, best >= 0.25, total)
        own = values[*np.int64(rows[:, 6:].T)]
        labels = np.argsort(-own, kind="stable")[:, :each]
        rows = np.repeat(rows, labels.shape[1], 0)
        rows[:, 4], rows[:, 5] = np.take_along_axis(own, labels, 1).ravel(), labels.ravel()
    options = {"score_threshold": 0.25, "iou_threshold": suppression.threshold, "method": method}
    options |= {
        "max_detections": total,
        "classes_per_detection": each,
        "detections_per_class": most,
    }
    verify = suppression.unless_close(_verify(rows, _work(dtype), _work(dtype)))
    return layer_case(draw, name, [deltas, scores], [anchors], options, verify)

import numpy as np
from references import features, flow, hog
from references.images import WHITE, noise
from references.pixels import turns
from support import assert_same, assert_within

import lanewise as lw
from fuzzing.cases import Case, draws, perhaps_constant
from fuzzing.images import BORDERS, LEVELS, ULP, each_image, image_shape
from fuzzing.verifiers import assert_rounded, close_to, each_of, same_as

WILD = np.float32([np.nan, np.inf, -np.inf, 3e38, -3e38, 2**31, -(2**31), 1e19, -50])


def picture(draw, reach, least=(1, 1), types=LEVELS, **shapes):
    """Noise with flat parts, and a border. A valid one takes `reach` pixels from each side."""
    dtype, border = draw.choice(*types), draw.choice(*BORDERS, "valid")
    least = np.add(least, 2 * reach * (border == "valid"))
    image = noise(draw.rng, image_shape(draw, least=least, **shapes), dtype)
    start, stop = sorted(draw.rng.integers(image.size, size=2))
    image.flat[start : stop * draw.rng.integers(2)] = 0
    return image, {"border": border, "value": noise(draw.rng, (), dtype).item()}


def of_one_channel(reference, image, *args, **options):
    found = each_image(reference, image, *args, **options)
    return found[..., None] if image.ndim == 4 else found


@draws("canny")
def canny(draw, name):
    size, norm = draw.choice(3, 3, 5, 7), draw.choice("l1", "l2")
    image, border = picture(draw, size // 2 + 1)
    # Few levels give many ties, and squares that float32 holds exactly.
    step = np.array(WHITE[image.dtype.name] / 8).astype(image.dtype)
    step = step if image.dtype.kind == "f" else np.array(1 if size > 3 else 16, image.dtype)
    image = (image / WHITE[image.dtype.name] * 8).astype(np.uint8) * step
    border["value"] = step.item() * int(draw.rng.integers(8))
    ends = np.sort(draw.rng.integers(0, 4 ** (size - 1), 2) + 0.25) * step.item()
    rule = draw.choice("opencv", "acl") if image.dtype.kind != "f" else "opencv"
    options = {"size": size, "norm": norm, "rule": rule, **border}
    want = of_one_channel(features.canny, image, *ends, **options)
    return Case(lw.canny, (image, *ends.tolist()), options, same_as(want))


def harris_options(draw):
    sizes = {"gradient_size": draw.choice(3, 3, 5, 7), "block_size": draw.choice(1, 3, 3, 5, 13)}
    return sizes | {"sensitivity": draw.rng.uniform(0, 0.2)}, sum(n // 2 for n in sizes.values())


@draws("harris_response")
def harris_response(draw, name):
    options, reach = harris_options(draw)
    image, border = picture(draw, reach, size=1200)
    both = each_image(lambda x: np.stack(features.response(x, **options, **border), -1), image)
    verify = close_to(both[..., 0], 1e-5 * both[..., 1] + 1e-12, "float32")
    return Case(lw.harris_response, (image,), options | border, verify)


@draws("harris_corners")
def harris_corners(draw, name):
    options, reach = harris_options(draw)
    image, border = picture(draw, reach + 1, ranks=(2,), size=1200)
    threshold, options = float(draw.rng.choice([0, 2.0**-20, 2.0**-12, np.inf])), options | border
    distance = draw.choice(0, float(draw.rng.choice([1, 2.5, 3, 5, 8.5, 40, 1e9, np.inf])))

    def verify(got):
        response = lw.harris_response(lw.asarray(image, draw.device), **options).numpy()
        marks = features.peaks(response, border["border"])  # Beyond the edge it is 0.
        want = features.strongest(marks, threshold, distance, (len(image) - len(marks)) // 2)
        each_of(*map(same_as, want))(got)

    return Case(lw.harris_corners, (image, threshold), options | {"min_distance": distance}, verify)


@draws("fast_corners")
def fast_corners(draw, name):
    (image, _), suppress = picture(draw, 3, draw.choice((1, 1), (7, 7)), ranks=(2,)), draw.flag()
    if image.dtype.kind == "f":
        image.flat[draw.rng.integers(image.size, size=3)] = WILD[:3]
    threshold = float(draw.rng.choice([0, 1 / 16, 1 / 4, 1, 2])) * WHITE[image.dtype.name]
    verify = each_of(*map(same_as, features.fast(image, threshold, suppress)))
    return Case(lw.fast_corners, (image, threshold), {"suppress": suppress}, verify)


@draws("hog_gradient")
def hog_gradient(draw, name):
    (image, border), signed = picture(draw, 1), draw.flag()
    dx, dy = (of_one_channel(lambda x, i=i: hog.gradient(x, **border)[i], image) for i in (0, 1))
    length, share = np.hypot(dx, dy), turns(dx, dy, signed)

    def verify(got):
        if image.dtype.kind == "f":
            assert_rounded(got[0], length, 3 * ULP * length, "float32")
            return assert_rounded(got[1], 2 * np.pi * share, 1e-6, "float32")
        assert_within(got[0], length, 0.5)
        want = (256 if signed else 360) * share
        return assert_rounded(got[1], want - 256 * (want - got[1] > 255), 1e-3, "uint8")

    return Case(lw.hog_gradient, (image,), {"signed": signed, **border}, verify)


def hog_options(draw):
    cell = np.array(draw.choice((8, 8), (8, 8), (4, 4), (5, 6), (2, 3), (3, 19)))
    block, stride = (tuple((cell * [draw.choice(1, 2, 3) for _ in "yx"]).tolist()) for _ in "bs")
    return {
        "cell": tuple(cell.tolist()),
        "block": block,
        "block_stride": stride,
        "bins": draw.choice(1, 5, 9, 9, 18),
        "norm": draw.choice("l1", "l2", "l2_hys"),
        "clip": draw.rng.uniform(0.1, 0.5),
        "signed": draw.flag(),
    }


@draws("hog")
def descriptor(draw, name):
    options = hog_options(draw)
    image, border = picture(draw, 1, draw.choice((1, 1), options["block"], options["block"]))
    want = each_image(hog.describe, image, **options, **border)
    return Case(lw.hog, (image,), options | border, close_to(want, 1e-4 * (1 + want), "float32"))


def same_detections(found):
    rows = np.reshape(sorted(found, key=lambda row: -row[0]), (-1, 5))
    return each_of(same_as(np.int32(rows[:, 1:])), same_as(np.float32(rows[:, 0])))


@draws("hog_detect")
def hog_detect(draw, name):
    """Small integers make sums exact, so ties and scores at the threshold count too."""
    rng, depth, dtype = draw.rng, draw.choice(1, 5, 36), draw.choice("float32", "float16")
    weights = rng.integers(-2, 3, (draw.choice(1, 3, 5), draw.choice(1, 2, 3), depth)).astype(dtype)
    blocks = rng.integers(0, 3, (*draw.shape(2, low=0, size=250), depth)).astype(dtype)
    gap, (bias, threshold) = rng.integers(1, 12, 2), rng.integers(-4, 4, 2).tolist()
    block, stride, gap = (
        tuple(x.tolist()) for x in (2 * gap, gap * draw.choice(1, 2, [1, 3]), gap)
    )
    options = {"block": block, "block_stride": gap, "stride": stride, "threshold": threshold}
    verify = same_detections(hog.search(blocks, weights, bias, threshold, block, gap, stride))
    return perhaps_constant(draw, Case(lw.hog_detect, (blocks, weights, bias), options, verify))


@draws("hog_detect_multi")
def hog_detect_multi(draw, name):
    image, border = picture(draw, 1, draw.choice((1, 1), (40, 40)), ranks=(2, 3))
    distance, models, scores = draw.choice(0, float(draw.rng.choice([9, 30.5, np.inf]))), [], {}
    for index in range(draw.choice(1, 2)):
        options = hog_options(draw)
        blocks = hog.describe(image, **options, **border)
        weights = draw.array((draw.choice(1, 2), draw.choice(1, 3), blocks.shape[2]), "float32")
        models.append(lw.HogModel(weights, 0.1, **options))
        found = hog.search(blocks, weights, 0.1, -np.inf, options["block"], options["block_stride"])
        shift = border["border"] == "valid"
        scores |= {(x + shift, y + shift, *size, index): score for score, x, y, *size in found}
    slack = 1e-4 * max(abs(x.weights).sum() for x in models)

    def verify(got):
        """Near ties may fall either way, so this checks what the list must satisfy."""
        kept = np.column_stack([got[0], got[2]])
        assert_within(got[1], [scores[*row] for row in kept.tolist()], slack)
        assert_same(got[1], -np.sort(-got[1][got[1] > 0]))
        assert len(np.unique(kept, axis=0)) == len(kept)
        for window, score in scores.items():
            gaps = np.hypot(*(kept[:, :2] - window[:2]).T)
            near = (kept[:, 4] == window[4]) & (gaps < max(distance, 0.5))
            assert near.sum() == 1 or gaps[near].all()
            assert score < slack or (got[1][near] > score - slack).any()

    return Case(lw.hog_detect_multi, (image, models), {"min_distance": distance, **border}, verify)


@draws("optical_flow_lk")
def optical_flow(draw, name):
    """One level is held to the reference, and a pyramid to the true move. Wild points are lost."""
    rng, dtype, levels = draw.rng, draw.choice(*LEVELS), draw.choice(1, 1, 3)
    window = draw.choice((9, 9), (21, 21), *[(5, 7), (7, 17)] * (levels == 1))
    least = (7, 8) if levels == 1 else (2 * window[0] + 9,) * 2
    shape, shift = image_shape(draw, ranks=(2, 3), least=least, size=600), rng.uniform(-0.6, 0.6, 2)
    a, b = flow.scene(shape, dtype=dtype), flow.scene(shape, shift, dtype)
    points = flow.inner_points(rng, shape, draw.extent(0, 9), 1 if levels == 1 else window[0])
    border = {"border": draw.choice(*BORDERS), "value": WHITE[dtype] // 2}
    options = {"window": window, "levels": levels, **border}
    want, slack, count = points + shift, 0.5, len(points)
    if levels == 1:
        options |= {"iterations": 2, "termination": "iterations", "min_eigenvalue": 1e-4}
        want = np.reshape([flow.follow(a, b, x, window, 2, **border) for x in points], (-1, 2))
        slack = 1e-2
    wild = flow.inner_points(rng, shape, 6)
    wild[np.arange(6), rng.integers(2, size=6)] = rng.choice(WILD, 6)
    given = np.vstack([points, wild])
    if draw.flag():
        given, options["estimates"] = np.vstack([points, np.ones_like(wild)]), given

    def verify(got):
        positions, tracked = got
        assert (positions.dtype, positions.shape, tracked.dtype) == ("float32", given.shape, bool)
        assert not tracked[count:].any()
        assert tracked[:count][((points > 3) & (points < np.flip(shape[:2]) - 4)).all(1)].all()
        assert_within(positions[tracked], want[tracked[:count]], slack)

    return Case(lw.optical_flow_lk, (a, b, given), options, verify)

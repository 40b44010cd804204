"""Canny's edges, and the hysteresis that joins them up."""

import numpy as np
import pytest
from references.features import canny, flooded
from references.images import noise
from support import assert_same, crossing, guarded, variants

import lanewise as lw
from lanewise.graph.primitives import custom
from lanewise.schedules.vision.hysteresis import STRONG, WEAK, hysteresis

SIZES = [(1, 1), (1, 9), (8, 1), (2, 3), (9, 9), (11, 63), (10, 64), (13, 129), (140, 45)]


@lw.compile
def joined(marks):
    return custom(hysteresis, [marks], [(marks.shape, marks.dtype)])[0]


CASES = [
    ("uint8", (), 300, 800, {}),
    ("uint8", (3,), 400.5, 750, {"norm": "l2", "border": "reflect"}),
    ("uint8", (), 2000, 6000, {"size": 5, "norm": "l2", "rule": "acl"}),
    ("uint8", (), 20000, 80000, {"size": 7, "border": "valid"}),
    ("uint8", (), 100, 600, {"norm": "l2", "border": "constant", "value": 200, "rule": "acl"}),
    ("uint16", (1,), 70000, 200000, {"border": "constant", "value": 999}),
    ("float32", (4,), 1.5, 3, {"norm": "l2", "border": "symmetric"}),
]


@pytest.mark.parametrize("case", crossing(CASES, CASES[0]), ids=str)
def test_canny(run, rng, case):
    dtype, channels, lower, upper, options = case
    for shape in SIZES[4:] if options.get("border") == "valid" else SIZES:
        image = noise(rng, shape + channels, dtype)
        want = canny(image, lower, upper, **options)
        assert_same(run(lw.canny, image, lower, upper, **options), want)
    assert 0 < np.count_nonzero(canny(image, upper, upper, **options)) < np.count_nonzero(want)


def test_a_perfect_step_is_one_pixel_wide_unless_the_rule_is_acls(run):
    step = np.repeat(np.uint8([[0, 0, 0, 200, 200, 200]]), 6, axis=0)
    line = np.repeat(np.uint8([[0, 0, 255, 0, 0, 0]]), 6, axis=0)
    assert_same(run(lw.canny, step, 50, 150), line)
    assert_same(run(lw.canny, step.T.copy(), 50, 150), line.T)
    assert not run(lw.canny, step, 50, 150, rule="acl").any()
    assert not run(lw.canny, step, 800, np.inf).any()


@pytest.mark.cross_section
def test_hysteresis_follows_a_chain_through_the_whole_image(run):
    snake = np.zeros((301, 299), np.uint8)
    snake[:, ::2] = snake[0, 1::4] = snake[-1, 3::4] = WEAK
    for marks in snake, snake.T.copy():
        assert not run(joined, marks[None]).any()
        for start in (0, 0), (-1, -1):
            seeded = marks.copy()
            seeded[start] = STRONG
            assert_same(run(joined, seeded[None])[0], (marks != 0) * np.uint8(255))


@pytest.mark.cross_section
def test_hysteresis_joins_nothing_across_the_ends_of_rows_or_images(run, rng):
    for shape in (3, 1, 200), (3, 200, 1), (2, 129, 64), (2, 65, 127), (1, 400, 300):
        # Near this density, clusters are at their most tangled.
        marks = rng.choice(np.uint8([0, WEAK, STRONG]), shape, p=[0.6, 0.398, 0.002])
        assert_same(run(joined, marks), np.stack([flooded(x == WEAK, x == STRONG) for x in marks]))


def test_each_image_of_a_batch_has_its_own_edges(run, rng):
    batch = noise(rng, (3, 20, 33, 3), "uint8")
    want = np.stack([canny(image, 300, 900) for image in batch])
    assert_same(run(lw.canny, batch, 300, 900), want[..., None])


def test_any_layout_is_read_and_written_within_its_bounds(rng):
    image = noise(rng, (15, 77), "uint8")
    want = canny(image, 300, 800)
    for view in *variants(image), guarded(image, "start"), guarded(image, "end"):
        assert_same(lw.canny(view, 300, 800), want)
    for out in guarded(image, "start"), guarded(image, "end"), np.empty_like(image)[::-1]:
        lw.canny(image, 300, 800, out=out)
        assert_same(out, want)


def test_canny_follows_a_blur_inside_compile(run, rng):
    image = noise(rng, (30, 80), "uint8")
    got = run(lw.compile(lambda x: lw.canny(lw.gaussian_blur(x), 100, 300)), image)
    assert_same(got, canny(lw.gaussian_blur(image), 100, 300))


@pytest.mark.parametrize("shape", [(0, 0), (0, 20), (20, 0), (0, 5, 5, 1)])
def test_an_empty_image_has_no_edges(run, shape):
    assert run(lw.canny, np.empty(shape, np.uint8), 1, 2).shape == shape


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lower": 200}, "no more than upper"),
        ({"lower": -1}, "lower"),
        ({"upper": np.nan}, "upper"),
        ({"size": 9}, "size"),
        ({"norm": "max"}, "norm"),
        ({"rule": "pillow"}, "rule"),
        ({"border": "valid"}, "at least 5x5"),
        ({"image": np.zeros((4, 4, 5), np.uint8)}, "channels"),
        ({"image": np.zeros(4, np.uint8)}, "axes"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(lw.ValidationError, match=message):
        lw.canny(**{"image": np.zeros((4, 4), np.uint8), "lower": 50, "upper": 150} | options)

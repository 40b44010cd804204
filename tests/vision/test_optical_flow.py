import numpy as np
import pytest
from references.flow import follow, inner_points, scene
from support import crossing, guarded, padded, reversed_, strided

import lanewise as lw


@pytest.mark.parametrize(
    "kind",
    crossing(
        [
            ("uint8", (), (9, 9), "replicate"),
            ("uint8", (), (21, 21), "constant"),
            ("uint16", (3,), (5, 7), "reflect"),
            ("float32", (4,), (7, 3), "symmetric"),
        ],
        ("uint8", (), (9, 9), "replicate"),
    ),
    ids=str,
)
def test_steps_match_the_reference(run, rng, kind):
    dtype, channels, window, border = kind
    value = 90 * (border == "constant")
    for size in [(7, 8), (16, 17), (33, 31), (40, 65)]:
        a, b = (scene(size + channels, shift, dtype) for shift in [(0, 0), (0.6, -0.4)])
        points = inner_points(rng, size, 12, margin=1)
        options = {"levels": 1, "iterations": 3, "termination": "iterations", "min_eigenvalue": 0}
        got, tracked = run(
            lw.optical_flow_lk, a, b, points, window=window, border=border, value=value, **options
        )
        want = np.array([follow(a, b, point, window, 3, border, value) for point in points])
        assert (got.dtype, tracked.dtype) == (np.float32, bool)
        assert tracked.sum() >= 9
        np.testing.assert_allclose(got[tracked], want[tracked], atol=5e-3)


@pytest.mark.parametrize("termination", ["both", "epsilon", "iterations"])
def test_a_pyramid_finds_a_long_move(run, rng, termination):
    shape, shift = (120, 150), (7.3, -5.6)
    points = inner_points(rng, shape, 30, margin=25)
    frames = scene(shape), scene(shape, shift)
    got, tracked = run(lw.optical_flow_lk, *frames, points, window=9, termination=termination)
    assert tracked.all()
    assert np.abs(got - points - shift).max() < 0.3


def test_ready_pyramids_and_estimates(run, rng):
    shape, shift = (64, 80), (12.2, 9.7)
    a, b, points = scene(shape), scene(shape, shift), inner_points(rng, shape, 9, margin=20)
    options = {"window": 9, "estimates": points + np.float32([12, 9])}
    want, _ = run(lw.optical_flow_lk, a, b, points, levels=2, **options)
    assert np.abs(want - points - shift).max() < 0.3
    pyramids = [run(lw.gaussian_pyramid, frame, 2) for frame in (a, b)]
    np.testing.assert_array_equal(run(lw.optical_flow_lk, *pyramids, points, **options)[0], want)
    rounded, _ = run(lw.optical_flow_lk, *pyramids, points, rounded=True, **options)
    np.testing.assert_array_equal(rounded, np.rint(want).astype(np.int32), strict=True)


def test_levels_of_another_scale(run, rng):
    points, shift = inner_points(rng, (60, 60), 9, margin=18), (6, -3)
    a, b = ([x, x[::3, ::3].copy()] for x in (scene((60, 60)), scene((60, 60), shift)))
    got, _ = run(lw.optical_flow_lk, a, b, points, window=9, scale=1 / 3)
    assert np.abs(got - points - shift).max() < 0.1


def test_a_large_epsilon_ends_the_search_after_one_step(run):
    a, b, point = scene((30, 30)), scene((30, 30), (1.5, 1)), np.float32([15, 15])
    got, _ = run(lw.optical_flow_lk, a, b, point[None], window=9, levels=1, epsilon=9)
    np.testing.assert_allclose(got[0], follow(a, b, point, (9, 9), 1), atol=1e-3)


@pytest.mark.parametrize(
    ("options", "first", "end"),
    [({}, -1, 30), ({"whole_window": True}, 4, 25), ({"border": "valid"}, 5, 24)],
)
def test_points_are_lost_at_the_edges(run, options, first, end):
    a, x = scene((20, 30)), np.arange(-3.5, 33, dtype=np.float32)
    points = np.stack([x, np.full_like(x, 10)], 1)
    _, tracked = run(lw.optical_flow_lk, a, a, points, window=9, levels=1, **options)
    np.testing.assert_array_equal(tracked, (first <= x) & (x < end))


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (30, 30)])
def test_a_flat_image_or_a_lone_edge_tracks_nothing(run, shape):
    a = np.broadcast_to(np.arange(shape[1]) // 15 * 99, shape).astype(np.uint8, order="C")
    points = np.float32([[0, 0], [15, 15]])
    got, tracked = run(lw.optical_flow_lk, a, a, points, window=9)
    np.testing.assert_array_equal(got, points)
    assert not tracked.any()


def test_each_image_of_a_batch_has_its_own_points(run, rng):
    a, b = (np.stack([scene((30, 40, 1), (i * k, i)) for i in range(3)]) for k in (0, 1))
    points = np.stack([inner_points(rng, (30, 40), 5) for _ in range(3)])
    got = run(lw.optical_flow_lk, a, b, points, window=9, levels=1)
    for i in range(3):
        want = run(lw.optical_flow_lk, a[i], b[i], points[i], window=9, levels=1)
        np.testing.assert_array_equal(got[0][i], want[0])
        np.testing.assert_array_equal(got[1][i], want[1])
    got = run(lw.optical_flow_lk, a, b, points[:, :0], window=9, levels=1)
    assert [x.shape for x in got] == [(3, 0, 2), (3, 0)]


def test_layouts_threads_and_wild_points_change_nothing(rng, set_threads):
    a, b = scene((37, 45)), scene((37, 45), (1, 1))
    points = rng.uniform(-3, 48, (900, 2)).astype(np.float32)
    points[:4] = [[np.nan, 5], [5, np.inf], [-3e38, 5], [5, 1e19]]
    estimates = points.copy()
    estimates[4:8], points[4:8] = points[:4], 20
    options = {"window": 9, "levels": 1, "estimates": estimates}
    want = lw.optical_flow_lk(a, b, points, **options)
    assert not want[1][:8].any()
    set_threads(1)
    at_pages = [lambda x, side=side: guarded(x, side) for side in ("start", "end")]
    for layout in [padded, strided, reversed_, *at_pages]:
        got = lw.optical_flow_lk(layout(a), layout(b), layout(points), **options)
        np.testing.assert_array_equal(got[0], want[0])
        np.testing.assert_array_equal(got[1], want[1])


def test_nan_pixels_lose_only_the_points_that_see_them(run):
    a, b = scene((30, 60), dtype="float32"), scene((30, 60), (0.5, 0), "float32")
    a[15, 10] = b[15, 30] = np.nan
    points = np.float32([[10, 15], [20, 15], [30, 15], [40, 15]])
    _, tracked = run(lw.optical_flow_lk, a, b, points, window=9, levels=1)
    assert tracked.tolist() == [False, True, False, True]


def test_it_compiles_and_configures_and_a_new_size_compiles_nothing(run, device, compiled):
    a, b, points = scene((50, 60)), scene((50, 60), (1, 2)), np.float32([[20, 20], [30, 25]])
    want, _ = run(lw.optical_flow_lk, a, b, points, window=9, levels=2)
    compiled.clear()
    run(lw.optical_flow_lk, scene((70, 81)), scene((70, 81)), points[:1], window=9, levels=2)
    assert not compiled
    moves = lw.compile(lambda a, b, p: lw.optical_flow_lk(a, b, p, window=9, levels=2)[0] - p)
    np.testing.assert_array_equal(run(moves, a, b, points), want - points)
    infos = [lw.TensorInfo(x.shape, x.dtype) for x in (a, b, points)]
    kernel = lw.optical_flow_lk.configure(*infos, window=9, levels=2, device=device)
    np.testing.assert_array_equal(run(kernel, a, b, points)[0], want)


IMAGE = np.zeros((50, 50), np.uint8)


@pytest.mark.parametrize(
    "bad",
    [
        {"a": IMAGE.astype(np.int32)},
        {"a": []},
        {"a": IMAGE[:0]},
        {"b": IMAGE[1:]},
        {"b": IMAGE.astype(np.float32)},
        {"b": [IMAGE]},
        {"points": np.zeros((4, 3))},
        {"points": np.zeros(2)},
        {"estimates": np.zeros((3, 2))},
        {"window": 8},
        {"window": 201},
        {"levels": 0},
        {"scale": 0.7},
        {"epsilon": -1},
        {"min_eigenvalue": np.nan},
        {"iterations": -1},
        {"termination": "never"},
        {"border": "wrap"},
    ],
    ids=lambda bad: next(iter(bad)),
)
def test_bad_arguments_are_named(bad):
    with pytest.raises(lw.ValidationError, match=f"`{next(iter(bad))}`"):
        lw.optical_flow_lk(**{"a": IMAGE, "b": IMAGE, "points": np.zeros((4, 2))} | bad)


def test_frames_may_be_channels_of_a_colour_image(rng):
    a, b = (scene((60, 80, 3), shift)[..., 1] for shift in [(0, 0), (1.5, -1)])
    points = inner_points(rng, a.shape, 5, margin=12)
    got, want = (lw.optical_flow_lk(*x, points)[0] for x in [(a, b), (a.copy(), b.copy())])
    np.testing.assert_array_equal(got, want)

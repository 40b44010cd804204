"""The harness checks results, chooses peers and reports rightly. Nothing here asserts a time."""

import json
import re
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import operators

import lanewise as lw
from lanewise.bench import harness, report, samples, suites
from lanewise.bench.case import Case, Peer, Prepared, Settings, gpu_peer
from lanewise.bench.limits import Limit, Limits
from lanewise.bench.networks import mobilenet, resnet
from lanewise.bench.peers import torch_compile
from lanewise.bench.peers.libraries import Libraries
from lanewise.bench.race import Race, Row, Time, difference
from lanewise.zoo import ResNet

SETTINGS = Settings(lw.get_num_threads(), quick=True, models=Path("models"))
SUM = Case(
    "add",
    "f32",
    lambda: [np.arange(64, dtype=np.float32)],
    lambda x: lw.add(x, x),
    [Peer("numpy", "add", lambda np, x: x + x)],
    lambda x: 2 * x,
    turn_seconds=0.001,
)


@pytest.fixture(autouse=True)
def default_threads():
    yield
    lw.set_num_threads(0)


def raced(case, libraries=None):
    return Race(case, SETTINGS, libraries or Libraries(SETTINGS)).run()


def row(operator, speedup, chain=False, share=0.1):
    return Row(operator, "", 1, [Time("numpy", "", chain, speedup)], {}, Limit("copy", share))


def test_a_wrong_or_failing_peer_is_dropped_and_listed():
    others = [
        Peer("numpy", "wrong", lambda np, x: x),
        Peer("numpy", "failing", lambda np, x: x.reshape(7)),
        Peer("numpy", "prepared", Prepared(lambda np, x: lambda: x * 2)),
    ]
    result = raced(replace(SUM, peers=[*SUM.peers, *others]))
    assert {peer.route for peer in result.peers} == {"add", "prepared"}
    assert list(result.dropped) == ["numpy wrong", "numpy failing"]


def test_an_inexact_peer_is_shown_but_does_not_count():
    rough = Peer("numpy", "rough", lambda np, x: x, is_inexact=True)
    result = raced(replace(SUM, peers=[rough, *SUM.peers]))
    assert [[x.route for x in y] for y in (result.peers, result.inexact)] == [["add"], ["rough"]]
    assert re.search("NumPy add; inexact: .* NumPy rough", report.row_line(result))


def test_a_peer_aside_is_checked_and_shown_but_does_not_count():
    aside = SUM.peers[0]._replace(route="other", is_aside=True)
    wrong = Peer("numpy", "wrong", lambda np, x: x, is_aside=True)
    result = raced(replace(SUM, peers=[aside, wrong]))
    assert (result.speedup, list(result.dropped)) == (None, ["numpy wrong"])
    assert re.search("no peer; aside: .* NumPy other", report.row_line(result))


def test_peers_that_tune_start_only_when_their_row_is_timed():
    started = []
    peer = Peer("numpy", "add", Prepared(lambda _, x: started.append(x) or (lambda: x + x)))
    race = Race(replace(SUM, peers=[peer], peers_tune=True), SETTINGS, Libraries(SETTINGS))
    assert not started
    assert race.run().speedup


def test_a_peer_for_gpus_stays_out_of_a_race_on_the_cpu():
    libraries = Libraries(SETTINGS)
    result = raced(replace(SUM, peers=[gpu_peer("add", lambda _, x: x + x)]), libraries)
    assert not (result.peers or result.dropped or libraries.modules)


def test_a_missing_library_is_named_and_left_out(monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    libraries = Libraries(SETTINGS)
    result = raced(replace(SUM, peers=[Peer("cv2", "add", None)]), libraries)
    assert result.speedup is None
    assert "left out" in libraries.notes["cv2"]


def test_a_wrong_result_of_ours_is_an_error_and_the_rest_go_on(monkeypatch, tmp_path):
    wrong = replace(SUM, label="wrong", reference=lambda x: x)
    monkeypatch.setattr(suites, "load", lambda *_: [wrong, SUM])
    monkeypatch.setitem(sys.modules, "lanewise.bench.chart", None)
    assert not harness.run(["mine"], re.compile(""), SETTINGS, tmp_path)
    written = json.loads((tmp_path / "mine.json").read_text())
    assert [row["label"] for row in written["rows"]] == ["f32"]
    assert "add wrong: against the NumPy reference" in written["errors"][0]


def test_each_contender_of_an_in_place_case_starts_from_the_inputs():
    idle = Peer("numpy", "idle", lambda np, x: x)
    case = Case(
        "fill",
        "",
        lambda: [np.ones((4, 4))],
        lambda x: lw.fill_border(x, 1, border="constant"),
        [idle],
        in_place=True,
    )
    assert "numpy idle" in raced(case).dropped


@pytest.mark.parametrize(
    ("result", "options", "agrees"),
    [
        ([[1, 100]], {}, True),
        ([2, 100], {}, False),
        ([2, 100], {"steps": 1}, True),
        ([1.5, 100], {"tolerance": 0.01}, True),
        ([3, 100], {"tolerance": 0.01}, False),
        ([np.nan, 100], {"tolerance": 0.01}, False),
        ([1, 100, 0], {}, False),
    ],
)
def test_difference(result, options, agrees):
    problem = difference(np.array(result), np.array([1, 100]), replace(SUM, **options))
    assert (problem is None) == agrees


def test_means_weigh_operators_equally_and_keep_chains_apart():
    rows = [row("a", 2), row("a", 2), row("a", 2, share=0.9), row("b", 8, chain=True, share=0.85)]
    assert report.summary(rows) == pytest.approx(
        {
            "rows": 4,
            "rows_at_limit": 2,
            "plain_mean": 4,
            "against_operators": 2,
            "against_chains": 8,
            "under_limit": 2,
            "worst": 2,
        }
    )


@pytest.mark.parametrize(
    ("work", "kind"),
    [
        ({"bytes_read": 5000, "bytes_written": 5000}, "copy"),
        ({"bytes_read": 5000, "bytes_written": 8}, "read"),
        ({"bytes_read": 8, "flops": 10**15}, "fma"),
    ],
)
def test_limits(device, work, kind):
    limit = Limits(SETTINGS._replace(device=device)).of(replace(SUM, **work))
    assert limit.kind == ("copy" if kind == "read" and device != "cpu" else kind)
    assert limit.seconds > 0


def test_sampling_uses_every_plane_equally():
    planes = [plane for _, plane in samples.spread(SETTINGS, range(16), 3)]
    assert {planes.count(plane) for plane in samples.PLANES} == {6}


@pytest.mark.parametrize("name", suites.names())
def test_a_suite_has_rows_with_distinct_names(name):
    titles = [(case.operator, case.label) for case in suites.load(name, SETTINGS)]
    assert len(set(titles)) == len(titles) > 0


def test_the_smallest_foundation_row_of_each_operator_is_right():
    cases = sorted(
        suites.load("foundation", SETTINGS), key=lambda case: -case.bytes_read - case.bytes_written
    )
    for case in {case.operator: case for case in cases}.values():
        peers = [peer for peer in case.peers if peer.library == "numpy"]
        result = raced(replace(case, peers=peers, turn_seconds=0))
        assert result.peers
        assert not result.dropped


def test_the_flops_of_resnet_are_the_published_ones():
    assert [round(resnet.flops(depth) / 2e9, 1) for depth in (18, 50)] == [1.8, 4.1]


def test_random_weights_give_sane_logits_that_pytorch_shares(rng):
    torch = pytest.importorskip("torch")
    weights, images = resnet.random_weights(18), rng.standard_normal((1, 64, 64, 3), np.float32)
    expected = resnet.folded(weights, 18).in_torch(torch.from_numpy(images).permute(0, 3, 1, 2))()
    assert 0.1 < expected.std() < 10
    np.testing.assert_allclose(ResNet(weights)(images), expected.numpy(), atol=1e-3)


def test_mobilenet_is_the_same_in_pytorch_and_as_an_onnx_file(rng, tmp_path):
    torch = pytest.importorskip("torch")
    network, images = mobilenet.folded(), rng.standard_normal((1, 3, 224, 224), np.float32)
    weights = sum(x.weights.size + x.bias.size for x in [network, *network.layers])
    assert round(weights / 1e6, 1) == 3.5
    expected = network.in_torch(torch.from_numpy(images), channels_last=True)().numpy()
    assert 0.1 < expected.std() < 10
    (path := tmp_path / "network.onnx").write_bytes(network.as_onnx(1))
    np.testing.assert_allclose(lw.load(path).run({"input": images})["output"], expected, atol=1e-3)


def test_the_sample_for_torch_compile_names_rows_that_exist():
    titles = [f"{x.operator} {x.label}" for n in suites.names() for x in suites.load(n, SETTINGS)]
    assert [x for x in torch_compile.SAMPLE if not any(re.fullmatch(x, y) for y in titles)] == []


def test_several_processes_give_the_rows_in_their_order(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "lanewise.bench.chart", None)
    pattern = re.compile("^compute_anchors|^yolo 13")
    assert harness.run(["operators"], pattern, SETTINGS._replace(jobs=2), tmp_path)
    written = json.loads((tmp_path / "operators.json").read_text())
    names = [row["operator"] for row in written["rows"]]
    assert names == ["yolo", "compute_anchors", "compute_anchors"]
    assert all(row["peers"] for row in written["rows"])
    assert "numpy" in written["versions"]


def test_every_operator_has_a_row():
    measured = {case.operator for name in suites.names() for case in suites.load(name, SETTINGS)}
    assert operators().keys() <= measured


@pytest.mark.parametrize("suite", ["foundation", "operators", "matrix", "vision", "pipelines"])
def test_a_seed_draws_other_shapes_for_the_same_operators(suite):
    own, drawn, again = (suites.load(suite, SETTINGS._replace(seed=n)) for n in (0, 1, 1))
    assert [x.operator for x in own] == [x.operator for x in drawn]
    assert [x.label for x in drawn] == [x.label for x in again]
    assert np.mean([x.label != y.label for x, y in zip(own, drawn)]) > 0.9


@pytest.mark.parametrize(
    ("interface", "is_traced"), [("eager", 0), ("compiled", 1), ("configured", 1)]
)
def test_a_case_goes_through_the_chosen_interface(interface, is_traced):
    seen = set()
    case = replace(SUM, ours=lambda x: seen.add(type(x)) or lw.add(x, x))
    settings = SETTINGS._replace(interface=interface)
    assert Race(case, settings, Libraries(settings)).run().first_call > 0
    assert (seen != {np.ndarray}) == is_traced

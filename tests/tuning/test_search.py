"""The search, on a clock that the tests control."""

from unittest import mock

import numpy as np
import pytest
from support import relative_error

import lanewise as lw
from lanewise.backends import backend_for, cache
from lanewise.cli import main
from lanewise.schedules import tuning_file
from lanewise.schedules.contraction import contract
from lanewise.schedules.operands import View
from lanewise.tuning import racing, search
from lanewise.tuning.workload import Binding

INFOS = lw.TensorInfo((20, 50), "float32"), lw.TensorInfo((50, 70), "float32")
PACKING = "packing of float32 M=20 N=70 K=50 B=1"


@pytest.fixture
def clock(monkeypatch, tuning_path, rng):
    """`clock.factor(records)` scales the time of a binding, and `clock.bound` lists those."""

    class Clock:
        factor, noise, whole_factor = staticmethod(lambda records: 1), 0.0, None

        def seconds(self, binding, factor):
            records = [x.answer for asked in binding.asked.values() for x in asked.values()]
            if records not in self.bound:
                self.bound.append(records)
            return 1e-3 * factor(records) * (1 + self.noise * rng.uniform(-1, 1))

    def launch_seconds(binding):
        return [clock.seconds(binding, clock.factor) / len(binding.nodes)] * len(binding.nodes)

    clock = Clock()
    clock.bound = []
    monkeypatch.setattr(Binding, "launch_seconds", launch_seconds)
    monkeypatch.setattr(
        Binding, "seconds", lambda x, _: clock.seconds(x, clock.whole_factor or clock.factor)
    )
    monkeypatch.setattr(racing, "_launch_seconds", lambda _: 0)
    own = tuning_path.with_name("searches")

    def entry(key, kind):
        with mock.patch.object(cache, "directory", lambda: own):
            return cache.Entry(key, kind)

    monkeypatch.setattr("lanewise.tuning.progress.cache", mock.Mock(Entry=entry))
    return clock


def both_packed_takes(factor):
    return lambda records: factor if "packed=both" in records else 1


def tuned(device="cpu", **options):
    return lw.tune(lw.matmul.configure(*INFOS, device=device), **{"mode": "rapid", **options})


def stored(device="cpu"):
    return dict(tuning_file.entries(backend_for(device)))


def test_the_quickest_is_stored_and_then_used(clock, monkeypatch, rng):
    a, b = (rng.normal(size=x.shape).astype("float32") for x in INFOS)
    lw.matmul(a, b)
    clock.factor, clock.noise = both_packed_takes(0.5), 0.05
    report = tuned()
    assert stored()[PACKING] == report.stored[PACKING] == "packed=both"
    assert report.gain == pytest.approx(2, rel=0.1) and report.is_finished and not report.refused
    assert "both packed" in str(report).splitlines()[2]

    copies, packed_left = [], contract.packed_left
    monkeypatch.setattr(contract, "packed_left", lambda *x: copies.append(1) or packed_left(*x))
    assert relative_error(lw.matmul(a, b), a.astype(float) @ b) < 1e-6
    assert copies


def test_an_entry_goes_when_the_default_beats_it(clock):
    tuning_file.update(backend_for("cpu"), {PACKING: "packed=both", "another": "one"})
    clock.factor = lambda records: 1 if "packed=nothing" in records else 2
    assert tuned().gain == 2
    assert stored() == {"another": "one"}


@pytest.mark.parametrize(("factor", "noise"), [(1, 0.3), (0.98, 0), (0.95, 0.5)])
def test_the_default_stays_within_the_noise(clock, factor, noise):
    clock.factor, clock.noise = both_packed_takes(factor), noise
    report = tuned()
    assert (stored(), report.gain) == ({}, 1) and report.trials > 5


def test_a_layer_s_gain_that_the_whole_does_not_show_is_dropped(clock):
    clock.factor, clock.whole_factor = both_packed_takes(0.5), both_packed_takes(1.1)
    assert tuned().gain == 1 and not stored()


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_a_wrong_candidate_never_counts(clock, monkeypatch, dtype):
    def with_a_wrong_row(plan, left, row_axes):
        packed = packed_left(plan, left, row_axes)
        contract.copy(plan, packed.cropped(0, 19, 1), View.cropped(left, 0, 0, 1))
        return packed

    packed_left, clock.factor = contract.packed_left, both_packed_takes(0.1)
    monkeypatch.setattr(contract, "packed_left", with_a_wrong_row)
    kernel = lw.matmul.configure(*(lw.TensorInfo(x.shape, dtype) for x in INFOS))
    report = lw.tune(kernel, mode="rapid")
    assert (report.refused, stored()) == (1, {})
    assert not any("packed=both" in records for records in clock.bound)


def test_an_interrupted_search_goes_on(clock):
    def factor(records):
        if len(clock.bound) == 6 and not interrupted:
            interrupted.extend(clock.bound[1:5])
            raise KeyboardInterrupt
        return both_packed_takes(0.5)(records)

    clock.factor, interrupted = factor, []
    with pytest.raises(KeyboardInterrupt):
        tuned()
    assert not stored()
    clock.bound.clear()
    assert tuned().gain == 2
    assert sum(records in clock.bound for records in interrupted) <= 2  # The leaders alone.


def test_a_search_goes_on_from_what_it_has_stored(clock, monkeypatch):
    def next_trials(self):
        return original(self) if len(self.sites[0].trials) < 6 else {}

    original, clock.factor = search.Search._next_trials, both_packed_takes(0.5)
    with monkeypatch.context() as patch:
        patch.setattr(search.Search, "_next_trials", next_trials)
        assert not tuned().is_finished and stored() == {PACKING: "packed=both"}
    clock.bound.clear()
    report = tuned()
    assert report.is_finished and stored() == {PACKING: "packed=both"}
    assert all("packed=both" in records for records in clock.bound)
    assert max(x.time.ms for x in report.results) == pytest.approx(1)


def test_a_search_without_time_changes_nothing(clock):
    clock.factor = both_packed_takes(0.5)
    report = tuned(budget=1e-6)
    assert (report.trials, report.is_finished, stored()) == (0, False, {})


def test_the_sign_test_rarely_mistakes_noise_for_a_gain(rng):
    old, new = rng.lognormal(0, 0.2, (2, 15, 4000))
    assert racing.wins(old, new, 0).mean() < 0.01
    assert racing.wins(old, new / 2, 0.03).mean() > 0.99


@pytest.mark.parametrize(
    "options", [{"mode": "quick"}, {"budget": 0}, {"budget": "1"}, {"inputs": [np.ones(3)]}]
)
def test_bad_arguments(tuning_path, options):
    with pytest.raises(lw.ValidationError):
        tuned(**options)


def test_on_the_real_clock(tuning_path, device, rng):
    report = tuned(device, budget=3)
    a, b = (rng.normal(size=x.shape).astype("float32") for x in INFOS)
    assert report.before.ms >= report.after.ms > 0 and not report.refused
    assert stored(device) == {**report.stored}
    assert relative_error(lw.matmul(a, b, device=device).numpy(), a.astype(float) @ b) < 1e-6


def test_the_command_for_shapes(clock, tmp_path, capsys):
    clock.factor = both_packed_takes(0.5)
    (shapes := tmp_path / "shapes.csv").write_text("M;N;K;B\r\n20;70;50;1\r\n", "utf-8-sig")
    assert main(["tune", "--gemm", str(shapes), "--mode", "rapid", "-o", str(tmp_path)]) == 0
    text = capsys.readouterr().out
    assert "20,70,50,1: 1 ms before, 0.5 ms after (2.00x)" in text and "by votes" in text
    assert (tmp_path / "shapes.tuning.txt").read_text() == text
    assert (tmp_path / "shapes.tuning.png").read_bytes().startswith(b"\x89PNG")


def test_the_command_for_a_model(clock, tmp_path, capsys, rng):
    from onnx import numpy_helper, parser, save

    model = parser.parse_model("""<ir_version: 9, opset_import: ["": 18]>
        g (float[N, 50] x) => (float[N, 70] y) { t = MatMul(x, w) y = Relu(t) }""")
    w, x = (rng.normal(size=info.shape).astype("float32") for info in INFOS[::-1])
    model.graph.initializer.append(numpy_helper.from_array(w, "w"))
    save(model, path := tmp_path / "layer.onnx")
    clock.factor = both_packed_takes(0.5)
    assert main(["tune", str(path), "--batch", "20", "--mode", "rapid"]) == 0
    assert stored() == {f"{PACKING}, constant": "packed=both"}
    assert (
        relative_error(lw.load(path).run({"x": x})["y"], np.maximum(x.astype(float) @ w, 0)) < 1e-6
    )
    assert main(["tune"]) == 1 and "just one of" in capsys.readouterr().err

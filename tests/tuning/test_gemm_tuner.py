"""`lanewise tune --analyze` on ACL's benchmark files of both generations."""

import io
import json
import random
from pathlib import Path

import pytest

from lanewise.cli import main

NATIVE, RHS, BOTH = (f"benchmark_cl_gemm_{x}" for x in ("native", "reshaped_rhs_only", "reshaped"))
PACKING = "OpenCLTimer/gemm_reshape_rhs_matrix_nt GWS[8,16,1] #0"
PRODUCT = "OpenCLTimer/gemm_mm_reshaped_only_rhs_nt GWS[8,32,1] LWS[4,2,1] #1"
SELECTION = "gemm_type_selection.json"


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("runs/deeper").mkdir(parents=True)


def benchmark(test=NATIVE, args="64,32,128,1,2,4,8,--type=f32", times=None, errors=()):
    times = {PRODUCT: [1.0, 2.0]} if times is None else times
    measurements = {key: {"raw": raw, "unit": "ms"} for key, raw in times.items()}
    command = f"bin/any --example_args={args} --iterations=3 --instruments=OPENCL_TIMER_MS "
    tests = {test: {"errors": errors, "measurements": measurements}}
    return json.dumps({"CommandLine": command, "tests": tests})


def save(*texts, extension="gemmtuner_benchmark"):
    for number, text in enumerate(texts):
        Path(f"runs/deeper/{number}.{extension}").write_text(text)


def analyze(*options):
    return main(["tune", "--analyze", "runs", "-o", "out", *options])


def outputs():
    return {path.name: path.read_text() for path in Path("out").glob("*")}


def output(name):
    return json.loads(outputs()[name])


def entry(config, packing, kernel):
    names = "GEMMConfig", "OpenCL_Timer_ms_reshape", "OpenCL_Timer_ms_kernel"
    return dict(zip(names, (config, packing, kernel)))


def test_new_generation():
    packed = {PACKING: [0.125, 0.375], PRODUCT: [1.0, 2.0]}
    save(
        benchmark(f"./bin/{RHS}", "64,32,128,1,2,4,8,2,1,0,0,--type=f32", packed),
        benchmark(NATIVE, "64,32,128,1,2,4,8,--type=f32", {PRODUCT: [1.625]}),
        benchmark(BOTH, "64,32,128,1,2,4,8,2,4,0,1,2,1,--type=f16", {PRODUCT: [3, 5]}),
    )
    assert main(["tune", "--benchmark_results", "runs", "--output_dir", "out"]) == 0
    assert {name: output(name) for name in outputs()} == {
        # With its packing, the product that takes 1.5 ms is the slower.
        SELECTION: {"64,32,128,1,f32": "Native", "64,32,128,1,f16": "Reshaped"},
        "gemm_config_native.json": {"64,32,128,1,f32": [entry("2,4,8", "0", "1.625")]},
        "gemm_config_reshapedonlyrhs.json": {
            "64,32,128,1,f32": [entry("2,4,8,2,True,False,False", "0.25", "1.5")]
        },
        "gemm_config_reshaped.json": {
            "64,32,128,1,f16": [entry("2,4,8,2,4,False,True,False,True", "0", "4.0")]
        },
    }


def test_old_generation():
    save(benchmark(RHS, "64,32,128,1,2,4,8,2,1,0"), benchmark(BOTH, "9,8,7,6,2,4,8,2,4,0,1,1"))
    assert analyze() == 0
    header = "M,N,K,B,Strategy,GEMMConfig,opencl_timer_ms\n"
    assert outputs() == {
        "ReshapedOnlyRHS": header + "64,32,128,1,ReshapedOnlyRHS,2-4-8-2-True-False,1.5\n",
        "Reshaped": header + "9,8,7,6,Reshaped,2-4-8-2-4-False-True-True,1.5\n",
    }


def test_generations_in_one_folder_stay_apart(capsys):
    save(benchmark(), benchmark(args="64,32,128,1,2,4,8"))
    assert analyze() == 0
    assert set(outputs()) == {"Native", SELECTION, "gemm_config_native.json"}
    assert capsys.readouterr().out.count("(1 vote, ") == 2


@pytest.mark.parametrize("extension", ["gemm_benchmark", "mlgo_benchmark"])
def test_later_drivers_and_quantized_programs(extension):
    fused = "benchmark_cl_gemmlowp_reshaped_rhs_only_fused_output_stage_fixedpoint"
    options = "--type=qasymm8,--tuner-mode=rapid"
    save(
        benchmark(fused, f"1,2,3,4,2,4,8,2,1,1,{options}"),
        benchmark("benchmark_cl_gemmlowp_reshaped", f"5,6,7,8,2,4,8,2,4,0,1,1,0,{options}"),
        extension=extension,
    )
    assert analyze() == 0
    assert output(SELECTION)["5,6,7,8,qasymm8"] == "Reshaped"
    expected = {"1,2,3,4,qasymm8": [entry("2,4,8,2,True,True,False", "0", "1.5")]}
    assert output("gemm_config_reshapedonlyrhs.json") == expected


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("options", "kept"), [([], 1), (["-t", "0.25"], 2), (["-D"], 8)])
def test_what_is_saved(seed, options, kept, capsys):
    # Each step of m0 costs 0.125 ms.
    runs = [(f"9,9,9,1,{m0},4,4,--type=f32", {PRODUCT: [m0 / 8]}) for m0 in range(1, 9)]
    save(*(benchmark(NATIVE, *run) for run in random.Random(seed).sample(runs, 8)))
    assert analyze(*options) == 0
    configs = [x["GEMMConfig"] for x in output("gemm_config_native.json")["9,9,9,1,f32"]]
    assert configs == [f"{m0},4,4" for m0 in range(1, kept + 1)]
    assert ("All votes for Native:\n      1  1,4,4" in capsys.readouterr().out) == ("-D" in options)


def test_without_an_output_folder_it_only_reports(capsys):
    save(benchmark(args="64,32,128,1,2,4,8,--type=\x1b[2J"))
    assert main(["tune", "-b", "runs"]) == 0
    assert "64,32,128,1,\\x1b[2J\n    Native     1.5000 ms  2,4,8\n" in capsys.readouterr().out
    assert list(Path().iterdir()) == [Path("runs")]


def test_a_failed_run_never_wins(capsys):
    fast = benchmark(args="1,1,1,1,2,2,2,--type=f32", times={PRODUCT: [0]}, errors=["refused"])
    save(benchmark(times={}), fast, benchmark())
    assert analyze() == 0
    assert output("gemm_config_native.json") == {"64,32,128,1,f32": [entry("2,4,8", "0", "1.5")]}
    assert capsys.readouterr().err.count("skipped") == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (benchmark()[:50], "is cut short"),
        ("[]", "'tests' is missing"),
        ('{"tests": {"a": {}, "b": {}}}', "there are 2 tests"),
        (benchmark("benchmark_cl_conv"), "the test is 'benchmark_cl_conv'"),
        (benchmark().replace("CommandLine", "Line"), "'CommandLine' is missing"),
        (benchmark().replace("example_args", "args"), "has no --example_args"),
        (benchmark(RHS, "1,1,1,1,2,4,8,2,1,0,0"), "transpose_rhs without --type"),
        (benchmark(RHS, "1,1,1,1,2,4,8,2,1,0,--type=f32"), "export_to_cl_image_rhs with --type"),
        (benchmark(args="1,x,1,1,2,4,8"), "N is 'x'"),
        (benchmark(args="1,1,1,1,0,4,8"), "m0 is '0'"),
        (benchmark(args="1,1,1,1,2,4,8", times={PACKING: [1], PRODUCT: [1]}), "2 measurements"),
        (benchmark(times={"Wall clock/Wall clock time": [1]}), "expected only OpenCLTimer"),
        (benchmark(times={PRODUCT: 1}), "'raw' is missing"),
        *(
            (benchmark(times={PRODUCT: raw}), "one or more times")
            for raw in ([], ["1"], [True], [-1], [float("nan")], [10**400])
        ),
    ],
    ids=lambda x: x[-30:],
)
def test_a_bad_file_is_named_and_nothing_is_written(text, cause, capsys):
    save(benchmark(), text)
    assert analyze() == 1
    message = capsys.readouterr().err
    assert "1.gemmtuner_benchmark" in message and cause in message
    assert not Path("out").exists()


def test_nothing_to_analyze(capsys):
    assert main(["tune", "-b", "absent"]) == 1 and "no such folder" in capsys.readouterr().err
    assert analyze() == 1 and "has no benchmark files" in capsys.readouterr().err
    save(benchmark(times={}))
    assert analyze() == 1 and "every run in runs failed" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("is_terminal", "answer", "options", "replaces"),
    [
        (True, "Y\n", [], True),
        (True, "n\n", [], False),
        (True, "", [], False),
        (False, "y\n", [], False),
        (False, "", ["--force"], True),
    ],
)
def test_replacing_takes_a_yes(is_terminal, answer, options, replaces, monkeypatch):
    keyboard = io.StringIO(answer)
    keyboard.isatty = lambda: is_terminal
    monkeypatch.setattr("sys.stdin", keyboard)
    save(benchmark())
    Path("out").mkdir()
    Path("out/gemm_config_native.json").write_text("mine")
    assert analyze(*options) == (0 if replaces else 1)
    if replaces:
        assert list(output("gemm_config_native.json")) == list(output(SELECTION))
    else:
        assert outputs() == {"gemm_config_native.json": "mine"}


def test_a_full_disk_leaves_no_output(monkeypatch, capsys):
    def write_bytes(path, content):
        path.write_text("half")
        if path.name != SELECTION:
            raise OSError("No space left on device")

    save(benchmark())
    monkeypatch.setattr(Path, "write_bytes", write_bytes)
    assert analyze() == 1 and "No space left" in capsys.readouterr().err
    assert outputs() == {}

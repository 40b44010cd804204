"""Turns ACL's benchmark files into results. Each file is one run of one shape and configuration."""

import json
import math
import re
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from lanewise.core.errors import Error
from lanewise.tuning.measurement import Measurement
from lanewise.tuning.selection import Result

Generation = Literal["old", "new"]
_T = TypeVar("_T")

_EXTENSIONS = (".gemmtuner_benchmark", ".gemm_benchmark", ".mlgo_benchmark")
_STRATEGIES = {
    "benchmark_cl_gemm_native": "Native",
    "benchmark_cl_gemm_reshaped_rhs_only": "ReshapedOnlyRHS",
    "benchmark_cl_gemm_reshaped": "Reshaped",
    "benchmark_cl_gemmlowp_reshaped_rhs_only_fused_output_stage_fixedpoint": "ReshapedOnlyRHS",
    "benchmark_cl_gemmlowp_reshaped": "Reshaped",
}
# What follows M,N,K,B in `--example_args`: block sizes, and then switches.
_BLOCKS = {
    "Native": ["m0", "n0", "k0"],
    "ReshapedOnlyRHS": ["m0", "n0", "k0", "h0"],
    "Reshaped": ["m0", "n0", "k0", "v0", "h0"],
}
_SWITCHES = {
    "Native": [],
    "ReshapedOnlyRHS": ["interleave_rhs", "transpose_rhs"],
    "Reshaped": ["interleave_lhs", "interleave_rhs", "transpose_rhs"],
}
_JSON_NAMES: dict[type, str] = {dict: "an object", list: "a list", str: "a string"}


class Benchmarks(NamedTuple):
    """What a folder holds. Generations stay apart, since they do not time the same work."""

    results: dict[Generation, list[Result]]
    failed: list[Path]  # Runs that gave no time, as when the device refused the configuration.


def read_folder(folder: Path) -> Benchmarks:
    """Read every benchmark file in `folder` and below it."""
    if not folder.is_dir():
        raise Error(f"cannot read benchmarks from {folder}: there is no such folder")
    found = Benchmarks({}, [])
    for path in sorted(x for x in folder.rglob("*") if x.suffix in _EXTENSIONS and not x.is_dir()):
        if run := _read_file(path):
            generation, result = run
            found.results.setdefault(generation, []).append(result)
        else:
            found.failed.append(path)
    if not found.results and found.failed:
        raise Error(f"every run in {folder} failed or has no measurements, as {found.failed[0]}")
    if not found.results:
        raise Error(f"{folder} has no benchmark files; expected *{', *'.join(_EXTENSIONS)}")
    return found


def _read_file(path: Path) -> tuple[Generation, Result] | None:
    try:
        # As floats, even the largest integers can be checked and averaged.
        return _run(json.loads(path.read_text(encoding="utf-8-sig"), parse_int=float))
    except (UnicodeDecodeError, json.JSONDecodeError, RecursionError) as error:
        raise Error(f"{path} is not JSON in UTF-8, or is cut short: {error}") from None
    except ValueError as error:
        raise Error(f"{path}: {error}") from None
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}") from error


def _run(document: object) -> tuple[Generation, Result] | None:
    """The file's generation and result, or None if its run failed."""
    tests = _member(document, "tests", dict)
    if len(tests) != 1:
        raise ValueError(f"there are {len(tests)} tests; expected one")
    [name] = tests
    test, program = _member(tests, name, dict), name.rpartition("/")[2]
    if program not in _STRATEGIES:
        raise ValueError(f"the test is {program!r}; expected one of {', '.join(_STRATEGIES)}")
    if test.get("errors") or not test.get("measurements"):
        return None
    options = _options(_member(document, "CommandLine", str))
    generation: Generation = "new" if "type" in options else "old"
    measurements = _member(test, "measurements", dict)
    if generation == "old" and len(measurements) > 1:
        raise ValueError(f"there are {len(measurements)} measurements; expected one, or a --type")
    shape, config = _shape_and_config(program, options)
    packing, kernel = _times(measurements)
    time = Measurement(packing + kernel)
    return generation, Result(shape, _STRATEGIES[program], config, time, packing, kernel)


def _member(parent: object, name: str, kind: type[_T]) -> _T:
    value = parent.get(name) if isinstance(parent, dict) else None
    if not isinstance(value, kind):
        raise ValueError(f"{name!r} is missing, or is not {_JSON_NAMES[kind]}")
    return value


def _options(command: str) -> dict[str, str]:
    """The command's options, with those such as `,--type=f32` that end its `--example_args`."""
    words = re.split(r"\s+|,(?=--)", command.strip())[1:]
    pairs = (word.partition("=") for word in words)
    return {name.lstrip("-"): value for name, _, value in pairs}


def _shape_and_config(program: str, options: dict[str, str]) -> tuple[str, str]:
    """Both as the new output spells them: `64,32,128,1,f32` and `2,4,8,2,True,False,False`."""
    if "example_args" not in options:
        raise ValueError("'CommandLine' has no --example_args")
    values, strategy = options["example_args"].split(","), _STRATEGIES[program]
    sizes, switches = ["M", "N", "K", "B", *_BLOCKS[strategy]], _SWITCHES[strategy]
    if "type" in options and strategy != "Native":
        if "gemmlowp" in program and len(values) == len(sizes + switches):
            values.append("0")  # The quantized programs use no images, so they lack this switch.
        switches = [*switches, "export_to_cl_image_rhs"]
    if len(values) != len(sizes + switches):
        expected = f"{','.join(sizes + switches)} {'with' if 'type' in options else 'without'}"
        raise ValueError(f"--example_args has {len(values)} values; expected {expected} --type")
    row = dict(zip(sizes + switches, values))
    fields = [str(_integer(name, row[name], least=1)) for name in sizes]
    fields += [str(_integer(name, row[name], least=0) == 1) for name in switches]
    data_type = [options["type"]] if "type" in options else []
    return ",".join(fields[:4] + data_type), ",".join(fields[4:])


def _integer(name: str, text: str, least: int) -> int:
    if not text.isdecimal() or int(text) < least:
        raise ValueError(f"{name} is {text!r}; expected a whole number of at least {least}")
    return int(text)


def _times(measurements: dict[str, Any]) -> tuple[float, float]:
    """The mean times of the packing kernel and of the product. Of several, the last counts."""
    packing = kernel = 0.0
    for key, measurement in measurements.items():
        timed = re.match(r"OpenCLTimer/(\S+)", key)
        if not timed:
            raise ValueError(f"{key!r} is measured; expected only OpenCLTimer's kernels")
        samples = _member(measurement, "raw", list)
        if not samples or not all(isinstance(x, float) and 0 <= x < math.inf for x in samples):
            raise ValueError(f"'raw' of {key!r} is not a list of one or more times")
        if "reshape" in timed[1].split("_"):
            packing = sum(samples) / len(samples)
        else:
            kernel = sum(samples) / len(samples)
    return packing, kernel

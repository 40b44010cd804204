"""Run a model on arrays, images or folders of them, and summarize or save its outputs."""

import argparse
import os
import time

import lanewise as lw
from lanewise.batch.files import ARRAYS, PHOTOS, files_in
from lanewise.batch.job import Row
from lanewise.cli import inputs, jobs, outputs
from lanewise.cli.options import add_device_and_threads, add_precision
from lanewise.cli.terminal import printable


def declare(parser: argparse.ArgumentParser) -> None:
    inputs.declare(
        parser,
        "quantized arrays hold stored values. With a folder, rows of JSON or --ray, the model "
        "runs once for each file, and each NAME=FILE goes to every run",
    )
    jobs.declare(parser, "; or a .npz file for the outputs of one run, or .npy for just one")
    add_device_and_threads(parser)
    add_precision(parser)


def run(arguments: argparse.Namespace) -> int:
    lw.set_num_threads(arguments.threads)
    has_folder = any(map(os.path.isdir, arguments.inputs))
    if has_folder or jobs.writes_rows(arguments.out) or arguments.ray is not None:
        return _run_on_each(arguments)
    return _run_once(arguments)


def _run_once(arguments: argparse.Namespace) -> int:
    model = lw.load(arguments.model, arguments.device, precision=arguments.precision)
    if arguments.out:
        outputs.check_suffix(arguments.out, len(model.outputs))
        jobs.check_destination(arguments.out, arguments.force)
    given = inputs.reader(arguments, model.inputs).read(inputs.sources(arguments, model.inputs))
    if missing := [f"{x!r} ({info})" for x, info in model.inputs.items() if x not in given]:
        raise lw.Error(f"no file is given for the input {' or '.join(missing)}")
    start = time.perf_counter()
    results = model.run(given)
    name, seconds = printable(arguments.model.name), time.perf_counter() - start
    print(f"{name} on {arguments.device}: compiled and ran in {seconds:.2f} s")
    if arguments.out:
        outputs.save(arguments.out, results, arguments.force)
    outputs.show(results, model.outputs)
    return 0


def _run_on_each(arguments: argparse.Namespace) -> int:
    from lanewise.batch.inference import Inference

    jobs.check(arguments)
    model = lw.load(arguments.model, arguments.device, precision=arguments.precision)
    sources = inputs.sources(arguments, model.inputs)
    reader = inputs.reader(arguments, model.inputs)
    files = files_in([path for name, path in sources if name is None], PHOTOS | ARRAYS)
    if not files:
        raise lw.Error("there is nothing to make rows of; give files or folders without NAME=")
    shared = reader.read((name, path) for name, path in sources if name is not None)

    def show(row: Row) -> None:
        print(f"\n{printable(row.file)}")
        outputs.show(row.result["outputs"], model.outputs)

    return jobs.run(arguments, Inference(model, reader, shared), files, show)

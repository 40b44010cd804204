"""The long run over damaged model files. A failure is printed with its seed, to replay."""

import argparse
import faulthandler
import multiprocessing
import os
import resource
import signal
import sys
import tempfile
import traceback
from collections import Counter
from multiprocessing.connection import wait
from pathlib import Path

os.environ["LANEWISE_TUNING_FILE"] = os.devnull
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its threads' buffers would count as ours.
sys.path.insert(0, str(Path(__file__).parent / "formats"))

import damaged_onnx
from damaged_models import outcome, written

import lanewise as lw

MOST_BYTES = 2 << 30
BATCH = 250  # Files for one process.


def work(seeds, folder, seconds, pipe):
    """Sends each seed's outcome, so that the first one missing names a crash."""
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    lw.set_num_threads(2)
    for seed in seeds:
        signal.setitimer(signal.ITIMER_PROF, seconds)  # Unhandled, so it ends native code too.
        signal.alarm(10 * seconds)
        try:
            pipe.send(outcome(written(seed, folder)))
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            pipe.send(f"FAILED in {Path(place.filename).name}:{place.lineno} with {error!r:.200}")


def outcomes(seeds, jobs, seconds, folder):
    """Each seed and its outcome. After a crash a new process takes the rest of the batch."""
    context, running = multiprocessing.get_context("fork"), {}
    size = min(BATCH, -(-len(seeds) // jobs))
    batches = [list(seeds[i : i + size]) for i in range(0, len(seeds), size)]
    while batches or running:
        while batches and len(running) < jobs:
            batch, (ours, theirs) = batches.pop(0), context.Pipe(duplex=False)
            own = Path(tempfile.mkdtemp(dir=folder))
            process = context.Process(target=work, args=(batch, own, seconds, theirs), daemon=True)
            process.start()
            theirs.close()
            running[ours] = process, batch
        for pipe in wait(running):
            process, batch = running[pipe]
            try:
                result = pipe.recv()
            except EOFError:
                running.pop(pipe)[0].join()
                if not batch:
                    continue
                code = process.exitcode
                result = f"FAILED by {signal.strsignal(-code) if code < 0 else f'status {code}'}"
                batches[:0] = [batch] * (len(batch) > 1)
            yield batch.pop(0), result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=5000)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0, help="of the first file")
    parser.add_argument("--seconds", type=int, default=60, help="of processor time, for one file")
    parser.add_argument("--replay", type=int, metavar="SEED", help="and keep the file")
    arguments, counts = parser.parse_args(), Counter()
    if arguments.replay is not None:
        print(path := written(arguments.replay, Path(tempfile.mkdtemp())), flush=True)
        faulthandler.enable()
        faulthandler.dump_traceback_later(arguments.seconds, exit=True)
        resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
        return print(outcome(path))
    damaged_onnx.originals()  # Once, for all the workers.
    seeds = range(arguments.seed, arguments.seed + arguments.files)
    with tempfile.TemporaryDirectory() as folder:
        for seed, result in outcomes(seeds, arguments.jobs, arguments.seconds, folder):
            if result.startswith("FAILED"):
                print(f"--replay {seed} {result}", flush=True)
            counts["failed" if result.startswith("FAILED") else result] += 1
    print(f"{len(seeds)} files: {', '.join(f'{n} {what}' for what, n in counts.most_common())}")
    return bool(counts["failed"])


if __name__ == "__main__":
    sys.exit(main())

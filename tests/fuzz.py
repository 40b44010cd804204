"""The long run of the operator fuzzer. A failure is printed as NAME:STRUCTURE:CASE, to replay.

Each structure takes another of the targets that this processor can run.
"""

import argparse
import faulthandler
import itertools
import os
import re
import subprocess
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

os.environ.setdefault("POCL_SIGFPE_HANDLER", "0")
os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")
os.environ["LANEWISE_TUNING_FILE"] = os.devnull

from fuzzing.cases import generators
from fuzzing.checking import check

from lanewise.backends.cpu.targets import runnable_targets

HANG_SECONDS = 180


def work(names, structures, arguments):
    """Says what it is about to do, so that a crash can be named."""
    for structure, name in itertools.product(structures, names):
        for number in range(arguments.cases):
            if time.time() > arguments.until:
                return
            print(f"START {name}:{structure}:{number}", flush=True)
            faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
            try:
                check(name, structure, number, arguments.devices)
            except Exception as error:
                cause = " ".join(traceback.format_exception_only(error)[-1].split())
                print(f"FAILED {name}:{structure}:{number} {cause[:300]}", flush=True)
                break


def supervise(structure, part, target):
    """Returns the cases that one process has run, and its failures."""
    command = [sys.executable, *sys.argv, f"--work={structure},{part}"]
    environment = {"LANEWISE_TARGET": target} | os.environ
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True)
    lines = done.stdout.splitlines()
    failures = [x for x in lines if x.startswith("FAILED")]
    if done.returncode:
        failures.append(f"CRASHED with status {done.returncode} after {lines[-1:]}")
    for failure in failures:
        print(f"{environment['LANEWISE_TARGET']}: {failure}", flush=True)
    return sum(x.startswith("START") for x in lines), len(failures)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="of operators, or of families")
    parser.add_argument("--seed", type=int, default=1, help="the first structure")
    parser.add_argument("--structures", type=int, default=10, help="for each operator")
    parser.add_argument("--cases", type=int, default=25, help="for each structure")
    parser.add_argument("--devices", nargs="+", default=["cpu"])
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=float("inf"), help="stop by then")
    parser.add_argument("--replay", metavar="NAME:STRUCTURE:CASE")
    parser.add_argument("--work", help=argparse.SUPPRESS)
    parser.add_argument("--until", type=float, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    faulthandler.enable()
    if arguments.replay:
        name, *numbers = arguments.replay.split(":")
        return check(name, *map(int, numbers), arguments.devices)
    named = ((name, f"{name} {x.__module__}") for name, x in generators().items())
    names = [name for name, text in named if re.search(arguments.only, text)]
    if arguments.work:
        structure, part = map(int, arguments.work.split(","))
        return work(names[part :: arguments.jobs], [structure], arguments)
    sys.argv.append(f"--until={(until := time.time() + arguments.seconds)}")
    targets = runnable_targets()[::-1]

    def run(job):
        return supervise(*job, targets[job[0] % len(targets)]) if time.time() < until else (0, 0)

    structures = range(arguments.seed, arguments.seed + arguments.structures)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        counts = list(pool.map(run, itertools.product(structures, range(arguments.jobs))))
    cases, failures = map(sum, zip(*counts))
    print(f"{cases} cases of {len(names)} kinds on {arguments.devices}, {failures} failures")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())

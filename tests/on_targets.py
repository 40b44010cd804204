"""Runs a cross-section of the tests on other targets: `python tests/on_targets.py [TARGET ...]`.

Integer results must be those of this processor's best target, bit for bit. AArch64 is emulated, by
the interpreter that .ci/setup-aarch64 makes and LANEWISE_AARCH64_PYTHON names.
"""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from support import QEMU_PROCESSORS

from lanewise.backends.cpu.targets import host_target, runnable_targets
from lanewise.backends.cpu.threads import processors

OLDER_X86 = ["x86_64-baseline", "x86_64-avx2", "x86_64-avx-vnni"]

NETWORKS = ["formats/test_small_networks.py"]
# Markers, and the files whose kernels differ most between targets.
CHOSEN = """
    acl_vectors cross_section test_blocks test_integer_products test_term_forms test_winograd_layers
"""
OPERATORS = [
    *("ops", "passes", "protocol", "vision", "acl/test_acl_vectors.py", "test_elementary.py"),
    *("-k", f"({' or '.join(CHOSEN.split())}) and not opencl"),
]
# These differ from aarch64-i8mm and x86_64-avx2 only in how they multiply bytes.
NEAR_OTHERS = ["aarch64-dotprod", "x86_64-avx-vnni"]
PRODUCTS = ["ops/test_integer_products.py", "ops/test_term_forms.py", "-k", "not opencl"]


def passes(target, *options, chosen=OPERATORS):
    environment, python, quicker = {"LANEWISE_TARGET": target}, sys.executable, []
    if target not in runnable_targets():
        environment["QEMU_CPU"] = QEMU_PROCESSORS[target]
        python = os.environ["LANEWISE_AARCH64_PYTHON"]
        quicker = [f"--native-compiler={sys.executable}"]
    # The networks go through the emulated process's own LLVM.
    for tests in NETWORKS, chosen + quicker:
        done = subprocess.run(
            [python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *options, *tests],
            cwd=Path(__file__).parent,
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if done.returncode:
            print(f"{target} failed, with status {done.returncode}:\n{done.stdout}", flush=True)
            return False
        print(f"{target}: {done.stdout.splitlines()[-1]}", flush=True)
    return True


def main():
    best, runnable = host_target().name, runnable_targets()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET")
    parser.add_argument("--fuzz", action="store_true", help="run the quick fuzzer on each instead")
    usual = [name for name in (*QEMU_PROCESSORS, *OLDER_X86) if name != best]
    possible = {*runnable, *QEMU_PROCESSORS}
    named = parser.parse_args().targets
    targets = named or [name for name in usual if name in possible]
    if not possible.issuperset(targets):
        parser.error(f"the targets that can run here are {', '.join(sorted(possible))}")
    if set(targets) - set(runnable) and not os.environ.get("LANEWISE_AARCH64_PYTHON"):
        parser.error("LANEWISE_AARCH64_PYTHON is not set")
    if parser.parse_args().fuzz:
        return all(passes(x, chosen=["fuzzing", "-k", "on_the_cpu"]) for x in targets)
    with TemporaryDirectory() as folder, ThreadPoolExecutor(processors()) as pool:
        if not passes(best, f"--record-integers={folder}"):
            return False

        def agrees(target):
            chosen = PRODUCTS if target in NEAR_OTHERS and target not in named else OPERATORS
            return passes(target, f"--compare-integers={folder}", chosen=chosen)

        # The long ones first, so that the processors finish together.
        return all(list(pool.map(agrees, sorted(targets, key=NEAR_OTHERS.__contains__))))


if __name__ == "__main__":
    sys.exit(not main())

"""Python in another process, and the Python that a call enters."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import lanewise as lw

# The least of qemu's processors for each target. Only "max" has i8mm, and pauth is slow to emulate.
QEMU_PROCESSORS = {
    "aarch64-neon": "cortex-a53",
    "aarch64-dotprod": "neoverse-n1",
    "aarch64-i8mm": "max,pauth=off,sve=off,sme=off",
}


def start_python(code, **environment):
    """A fresh interpreter on `code`, which has `np` and `lw` and can import the tests' helpers."""
    source = "import numpy as np\nimport lanewise as lw\n" + textwrap.dedent(code)
    path = [str(Path(__file__).parents[1]), str(Path(lw.__file__).parents[1]), *sys.path]
    environment = {name: str(value) for name, value in environment.items()}
    return subprocess.Popen(
        [sys.executable, "-X", "faulthandler", "-c", source],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(path)} | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def output_of(process):
    """What a process printed, once it has succeeded."""
    try:
        output, errors = process.communicate(timeout=300)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    return output.strip()


def run_python(code, **environment):
    return output_of(start_python(code, **environment))


def python_calls(function, *args, **kwargs):
    """How many Python functions a call enters."""
    events = []
    sys.setprofile(lambda frame, event, argument: events.append(event))
    try:
        function(*args, **kwargs)
    finally:
        sys.setprofile(None)
    return events.count("call")

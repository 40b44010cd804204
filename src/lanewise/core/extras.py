"""The optional dependencies, and how to install those that are missing."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from lanewise.core.errors import Error


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Around an import: if it fails, raise an `Error` that says what to run."""
    try:
        yield
    except ImportError as error:
        problem = f"{purpose} needs the `{extra}` extra ({error})"
        raise Error(f"{problem}; run: {install_command(extra)}") from error


def install_command(extra: str) -> str:
    """A shell command that adds `extra` to the environment of this interpreter.

    It names the extra's requirements, since the clone or wheel that we came from may be gone.
    """
    from importlib import metadata  # Both are slow to import.

    from packaging.requirements import Requirement

    try:
        ours = metadata.distribution("lanewise")
    except metadata.PackageNotFoundError:  # A clone on PYTHONPATH.
        return shlex.join([sys.executable, "-m", "pip", "install", f".[{extra}]"])
    wanted = []
    for requirement in map(Requirement, ours.requires or ()):
        marker, requirement.marker = requirement.marker, None
        if marker and marker.evaluate({"extra": extra}) and not marker.evaluate({"extra": ""}):
            wanted.append(str(requirement))
    if (ours.read_text("INSTALLER") or "").strip() == "uv":  # Its environments have no pip.
        return shlex.join(["uv", "pip", "install", "--python", sys.executable, *wanted])
    return shlex.join([sys.executable, "-m", "pip", "install", *wanted])

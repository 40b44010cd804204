"""The command line. Each command is a module, which imports what it needs only when it runs."""

import argparse
import atexit
import gc
import importlib
import os
import sys
from collections.abc import Sequence

from lanewise import __version__
from lanewise.cli.terminal import complain
from lanewise.core.errors import Error

_COMMANDS = "classify", "run", "profile", "tune", "export", "bench", "info"


def build_parser(names: Sequence[str] = _COMMANDS) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lanewise", description="Fast vision and neural-network operators."
    )
    parser.add_argument("--version", action="version", version=f"lanewise {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name in names:
        module = importlib.import_module(f"{__name__}.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.set_defaults(run=module.run)
        module.declare(command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    if argv is None:
        argv = sys.argv[1:]
        atexit.register(gc.freeze)  # The last collection would take 30 ms, for nothing.
    named = [x for x in argv[:1] if x in _COMMANDS]  # Importing the others would delay it.
    arguments = build_parser(named or _COMMANDS).parse_args(argv)
    try:
        status: int = arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader has seen enough. Python would flush again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (Error, OSError, MemoryError) as error:
        complain(str(error))
        return 1
    except KeyboardInterrupt:
        return 130
    return status

"""The command line. Each command is a module, which imports what it needs only when it runs."""

import argparse
import os
import sys
from collections.abc import Sequence

from lanewise import __version__
from lanewise.cli import bench, classify, export, info, profile, run, tune
from lanewise.cli.terminal import complain
from lanewise.core.errors import Error

_COMMANDS = {
    "classify": classify,
    "run": run,
    "profile": profile,
    "tune": tune,
    "export": export,
    "bench": bench,
    "info": info,
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lanewise", description="Fast vision and neural-network operators."
    )
    parser.add_argument("--version", action="version", version=f"lanewise {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in _COMMANDS.items():
        module.declare(commands.add_parser(name, help=module.__doc__, description=module.__doc__))
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    arguments = build_parser().parse_args(argv)
    try:
        status: int = _COMMANDS[arguments.command].run(arguments)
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

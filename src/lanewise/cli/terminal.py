"""Prints text that came from files and their names, which must not steer the terminal."""

import sys

from lanewise.core.text import visible


def printable(text: str) -> str:
    """`text` on one line, with escapes for control characters and what the output cannot encode."""
    encoding = sys.stdout.encoding or "utf-8"
    return visible(text).encode(encoding, "backslashreplace").decode(encoding)


def complain(message: str) -> None:
    print(f"lanewise: {printable(message)}", file=sys.stderr)

"""Prints text that came from files and their names, which must not steer the terminal."""

import sys


def printable(text: str) -> str:
    """`text` on one line, with escapes for control characters and what the output cannot encode."""
    plain = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    encoding = sys.stdout.encoding or "utf-8"
    return plain.encode(encoding, "backslashreplace").decode(encoding)


def complain(message: str) -> None:
    print(f"lanewise: {printable(message)}", file=sys.stderr)

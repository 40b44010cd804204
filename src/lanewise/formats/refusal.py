"""Turns whatever a damaged file causes into our own error, with its names as plain text."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager

from lanewise.core.errors import Error, OutOfMemoryError
from lanewise.core.text import visible
from lanewise.formats.limits import LimitError, tallying

MISFITS = ArithmeticError, AttributeError, LookupError, TypeError, ValueError
"""What Python raises for a value of the wrong kind, size or place."""


@contextmanager
def reading(subject: object, kind: str) -> Iterator[None]:
    """Nothing verifies a file beforehand, so damage shows only where it is met."""
    try:
        with tallying():
            yield
    except LimitError as error:
        raise LimitError(visible(f"{subject}: {error}")) from None
    except MemoryError as error:
        raise OutOfMemoryError(visible(f"there is no room to read {subject}")) from error
    except (Error, struct.error, *MISFITS) as error:
        raise Error(visible(f"{subject} is a damaged {kind}: {error}")) from error

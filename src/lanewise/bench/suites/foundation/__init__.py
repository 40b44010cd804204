"""Eager operators over 4K to 16M elements, against NumPy, OpenCV and PyTorch.

Every call returns a new result, as a user's would. The data keeps clear of overflow, where the
libraries differ, so that no peer pays for saturation that it does not have.
"""

from collections.abc import Iterator

from lanewise.bench.case import Case, Settings
from lanewise.bench.suites.foundation import borders, elementwise, movement, reductions


def cases(settings: Settings) -> Iterator[Case]:
    for family in elementwise, movement, reductions, borders:
        yield from family.cases(settings)

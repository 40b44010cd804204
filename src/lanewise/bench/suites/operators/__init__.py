"""Every operator outside the foundation suite, small and large, against the fastest of all peers.

Calls are eager, or configured where there are weights. Each module here is a family.
"""

import importlib
import pkgutil
from collections.abc import Iterator

from lanewise.bench.case import Case, Settings


def cases(settings: Settings) -> Iterator[Case]:
    for module in pkgutil.iter_modules(__path__):
        yield from importlib.import_module(f"{__name__}.{module.name}").cases(settings)

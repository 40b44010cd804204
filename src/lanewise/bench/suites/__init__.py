"""Each module here is a suite. Its `cases(settings)` yields `Case`s and `Figure`s.

Listing them must be cheap: a case builds its inputs, and imports its peers, only when it runs.
"""

import importlib
import pkgutil
from collections.abc import Iterator

from lanewise.bench.case import Case, Figure, Settings
from lanewise.core.errors import require_choice


def names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


def load(name: str, settings: Settings) -> list[Case | Figure]:
    require_choice("suite", name, names())
    return list(importlib.import_module(f"{__name__}.{name}").cases(settings))


def families(package: str, settings: Settings) -> Iterator[Case]:
    """The cases of every module of a package."""
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
        yield from importlib.import_module(f"{package}.{module.name}").cases(settings)

"""How hard a search tries."""

from typing import NamedTuple


class Mode(NamedTuple):
    options: int | None
    """How many options of each choice are tried. None is all."""
    leads: int
    """How many good trials are explored further: another tile brings other splits to try."""
    repeats: int
    """How often a trial is measured before it may count as the best."""


MODES = {"rapid": Mode(5, 1, 2), "normal": Mode(20, 2, 2), "exhaustive": Mode(None, 4, 3)}

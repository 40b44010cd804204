"""How many threads CPU kernels use."""

import math
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

from lanewise.core.errors import as_integer, invalid

MOST_THREADS = 256
# By controller. Version 2 names none.
_QUOTA_FILES = {"": ["cpu.max"], "cpu": ["cpu.cfs_quota_us", "cpu.cfs_period_us"]}

on_change: list[Callable[[], None]] = []
_chosen = 0


def set_num_threads(count: int) -> None:
    """Use `count` threads, the caller's included. 0 restores the default."""
    global _chosen
    count = _checked("count", as_integer("count", count, minimum=0))
    if count == 0 or count != _chosen:  # The default may have changed.
        _chosen = count
        for notify in on_change:
            notify()


def get_num_threads() -> int:
    """The number set, else LANEWISE_NUM_THREADS, else the processors that this process may use."""
    if _chosen:
        return _chosen
    named = os.environ.get("LANEWISE_NUM_THREADS", "").strip() or "0"
    if not named.isdecimal():
        raise invalid("LANEWISE_NUM_THREADS", f"is {named!r}", "a whole number")
    return _checked("LANEWISE_NUM_THREADS", int(named)) or min(processors(), MOST_THREADS)


def _checked(argument: str, count: int) -> int:
    if count > MOST_THREADS:
        raise invalid(argument, f"is {count}", f"at most {MOST_THREADS} threads")
    return count


def processors() -> int:
    """How many this process may use."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(allowed or 1, _own_quota() or MOST_THREADS)


@cache
def _own_quota() -> int | None:
    membership = ""
    with suppress(OSError):
        membership = os.fsdecode(Path("/proc/self/cgroup").read_bytes())
    return container_quota(Path("/sys/fs/cgroup"), membership)


def container_quota(root: Path, membership: str) -> int | None:
    """The processors that a process's control groups grant, rounded up, under version 2 or 1.

    `membership` is its /proc/self/cgroup. A quota binds all groups below it, so the least counts.
    """
    groups = {"": PurePosixPath("/"), "cpu": PurePosixPath("/")}
    for controllers, path in re.findall(r"^\d+:([^:]*):(/.*)$", membership, re.MULTILINE):
        groups |= dict.fromkeys(controllers.split(","), PurePosixPath(path))
    quotas = []
    for controller, files in _QUOTA_FILES.items():
        for group in groups[controller], *groups[controller].parents:
            folder = root / controller / group.relative_to("/")
            with suppress(OSError, ValueError):
                quota, period = map(int, " ".join((folder / f).read_text() for f in files).split())
                if quota > 0:
                    quotas.append(math.ceil(quota / period))
    return min(quotas, default=None)

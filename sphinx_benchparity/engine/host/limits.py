"""Find how much of the machine's memory and cores we may use."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from ...worker.trial import cores

_SHARE = 0.25
_GROUPS, _MEMBERSHIPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def room_for_launchers() -> int:
    """Return how many bytes of memory all idle launchers together may use."""
    limits = _limits("memory", ["memory.limit_in_bytes"], ["memory.max"])
    return int(_SHARE * min([psutil.virtual_memory().available, *(size for (size,) in limits)]))


def usable_cores() -> int:
    """Return how many cores we can keep busy. A cgroup's CPU quota is rounded up to whole cores."""
    quotas = _limits("cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"], ["cpu.max"])
    return min([cores.allowed(), *(math.ceil(quota / period) for quota, period in quotas)])


def _limits(controller: str, in_v1: list[str], in_v2: list[str]) -> Iterator[list[int]]:
    """Yield the limits that `controller` sets in this process's cgroup and in each of its parents.

    `in_v1` and `in_v2` name the files to read under each version of cgroups. The root is read too,
    since a container may see its own group there, whatever path `_MEMBERSHIPS` gives.
    """
    paths: dict[str, str] = {}
    with suppress(OSError):
        for line in _MEMBERSHIPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            paths |= dict.fromkeys(controllers.split(","), path.lstrip("/"))
    for hierarchy, files in ((controller, in_v1), ("", in_v2)):
        our_group = Path(paths.get(hierarchy, ""))
        for group in (our_group, *our_group.parents):
            with suppress(OSError, ValueError):  # A file is missing, or says "max".
                texts = ((_GROUPS / hierarchy / group / name).read_text() for name in files)
                numbers = [int(word) for text in texts for word in text.split()]
                if min(numbers) > 0:  # Version 1 has -1 for no quota.
                    yield numbers

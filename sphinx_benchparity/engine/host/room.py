"""How much memory idle interpreters may hold."""

from contextlib import suppress
from pathlib import Path

import psutil

_SHARE = 0.25
_GROUPS = Path("/sys/fs/cgroup")


def room_for_launchers() -> int:
    return int(_SHARE * min(psutil.virtual_memory().available, *_limits(), 2**63))


def _limits() -> list[int]:
    """Of the control groups that we are in, as in a container or a Slurm job."""
    files, limits = [], []
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            for group in (Path(name.lstrip("/")), *Path(name.lstrip("/")).parents):
                if not controllers:
                    files.append(_GROUPS / group / "memory.max")
                elif "memory" in controllers:
                    files.append(_GROUPS / "memory" / group / "memory.limit_in_bytes")
    for file in files:
        with suppress(OSError, ValueError):  # It is missing, or says "max".
            limits.append(int(file.read_text()))
    return limits

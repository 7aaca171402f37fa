"""Reads the CPU time of the processes that a variant started."""

from __future__ import annotations

import os
import sys
import time
from collections import defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path

if sys.platform != "win32":
    import resource

# Positions in `stat`, after the name.
_PARENT, _USER, _SYSTEM, _REAPED_USER, _REAPED_SYSTEM = 1, 11, 12, 13, 14
_TASKS = Path("/proc/self/task")  # It has two links, and one more for each thread.


def exist() -> bool:
    """Return whether this process has a child. This is quick, unlike listing the children."""
    if sys.platform != "linux":
        processes = sys.modules.get("multiprocessing")
        return bool(processes and processes.active_children())
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def is_alone() -> bool:
    """Return whether this process is known to have no other thread, and no child."""
    return sys.platform == "linux" and _TASKS.stat().st_nlink == 3 and not exist()


@cache
def has_coarse_clock() -> bool:
    """Return whether the clock for CPU time ticks in steps of a millisecond or more.

    Load on the machine cannot make the steps look larger, since waiting for a core adds no CPU
    time.
    """
    readings = [time.process_time() for _ in range(50)]
    return not any(0 < later - earlier < 1e-3 for earlier, later in zip(readings, readings[1:]))


def are_uncounted() -> bool:
    """Return whether `cpu_times` leaves out a running child. Only Linux can count those."""
    return sys.platform != "linux" and exist()


def cpu_times() -> tuple[float, float]:
    """Return the user and system time of all children, ended or alive."""
    if sys.platform == "win32":
        return 0, 0
    ended, (user, system) = resource.getrusage(resource.RUSAGE_CHILDREN), living_cpu_times()
    return ended.ru_utime + user, ended.ru_stime + system


def living_cpu_times() -> tuple[float, float]:
    user = system = 0.0
    for pid, fields in _descendants() if sys.platform == "linux" and exist() else ():
        with suppress(OSError):
            # `stat` counts in ticks of 10 ms, so it only splits the exact total into user and
            # system.
            total = time.clock_gettime(~pid << 3 | 2)  # The id that clock_getcpuclockid gives.
            user_ticks, system_ticks = int(fields[_USER]), int(fields[_SYSTEM])
            in_system = total * system_ticks / (user_ticks + system_ticks or 1)
            tick = 1 / os.sysconf("SC_CLK_TCK")
            user += total - in_system + int(fields[_REAPED_USER]) * tick
            system += in_system + int(fields[_REAPED_SYSTEM]) * tick
    return user, system


def _descendants() -> list[tuple[int, list[bytes]]]:
    by_parent = defaultdict(list)
    for folder in Path("/proc").iterdir():
        if folder.name.isdigit():
            with suppress(OSError, IndexError):
                fields = (folder / "stat").read_bytes().rpartition(b")")[2].split()
                by_parent[int(fields[_PARENT])].append((int(folder.name), fields))
    found = by_parent[os.getpid()]
    for pid, _ in found:  # The list grows as we go.
        found += by_parent[pid]
    return found

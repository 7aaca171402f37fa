"""Begins a trial on the core where the last one ended.

Left alone, each worker keeps to a core of its own, and cores differ: in their clock, and in what
their sibling thread is doing. That would pass for a difference between the variants. Following
the last trial, and not a fixed core, lets the kernel still steer us away from other load.
Waiting for an idle core costs more than it gains, and random stack or heap offsets only widen the
intervals, so we do neither.
"""

from __future__ import annotations

import os
import sys
from contextlib import suppress

from .. import linux


def current() -> int | None:
    return linux.call_libc("sched_getcpu")


def allowed() -> int:
    """Return how many cores this process may run on, which affinity and cpusets limit."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def move_to(core: int | None) -> None:
    """Move this process to `core`, but leave it free to use every core that it could before."""
    if sys.platform == "linux" and core in (mask := os.sched_getaffinity(0)):
        with suppress(OSError):
            os.sched_setaffinity(0, {core})
            os.sched_setaffinity(0, mask)

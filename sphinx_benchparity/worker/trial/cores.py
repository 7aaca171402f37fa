"""Starts each trial on the CPU core where the previous trial ended, in whichever worker.

Left alone, each worker stays on a core of its own. Cores differ in their clock speed, and in the
load on their sibling hyperthread, which would look like a difference between the variants. The core
is not fixed, so the kernel can still move a trial away from other load.

We do not wait for an idle core, which costs more than it gains. Nor do we randomise stack or heap
offsets, which only widens the intervals.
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

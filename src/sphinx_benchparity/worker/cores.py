"""Begin a trial on the core where the last one ended.

Left alone, each worker keeps to a core of its own, and cores differ: in their clock, and in what
their sibling thread is doing. That would pass for a difference between the variants. Following
the last trial, and not a fixed core, lets the kernel still steer us away from other load.
"""

from __future__ import annotations

import ctypes
import os
import sys
from contextlib import suppress

_LIBC = ctypes.CDLL(None) if sys.platform == "linux" else None


def current() -> int | None:
    return int(_LIBC.sched_getcpu()) if _LIBC else None


def move_to(core: int | None) -> None:
    """Move there without being bound there: the trial may use every core that it could before."""
    if sys.platform == "linux" and core in (allowed := os.sched_getaffinity(0)):
        with suppress(OSError):
            os.sched_setaffinity(0, {core})
            os.sched_setaffinity(0, allowed)

"""Where a process's code lands in memory, which can change its speed by several percent.

Forks inherit their launcher's luck, so no number of blocks would show it. A launcher that starts
quickly is therefore replaced for every block, which puts the luck into the interval. One that
starts slowly is kept, and gets the same layout as every other.
"""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager

QUICK_IMPORT = 0.3  # Seconds.
_QUERY, _ADDR_NO_RANDOMIZE = 0xFFFFFFFF, 0x40000


@contextmanager
def fixed() -> Iterator[None]:
    """For processes started in here. Some containers refuse it, and then nothing changes."""
    if sys.platform != "linux":
        yield
        return
    personality = ctypes.CDLL(None).personality
    usual = personality(_QUERY)
    personality(usual | _ADDR_NO_RANDOMIZE)
    try:
        yield
    finally:
        personality(usual)

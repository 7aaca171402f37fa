"""Where a process's code lands in memory, which can change its speed by several percent.

Forks inherit their launcher's luck, so no number of blocks would show it. A launcher that starts
quickly is therefore replaced for every block, which puts the luck into the interval. One that
starts slowly is kept, and gets the same layout as every other.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from ...worker import libc

QUICK_IMPORT = 0.3  # Seconds.
_QUERY, _ADDR_NO_RANDOMIZE = 0xFFFFFFFF, 0x40000


@contextmanager
def fixed() -> Iterator[None]:
    """For processes started in here. Some containers refuse it, and then nothing changes."""
    usual = libc.call("personality", _QUERY) or 0
    libc.call("personality", usual | _ADDR_NO_RANDOMIZE)
    try:
        yield
    finally:
        libc.call("personality", usual)

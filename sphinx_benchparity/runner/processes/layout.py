"""Where a process's code lands in memory, which can change its speed by several percent.

Forks inherit their launcher's luck, so no number of blocks would show it. Launchers that are
forked from therefore all get the same layout. A new interpreter for each block gets a random one,
which puts the luck into the interval.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from ...worker import libc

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

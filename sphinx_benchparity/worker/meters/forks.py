"""Measures and removes the two ways in which a fork's memory differs from a plain script's.

A fork starts with none of its libraries' pages mapped, and it copies each of its launcher's pages
on the first write to that page.
"""

from __future__ import annotations

import ctypes
import mmap
import re
from contextlib import suppress
from pathlib import Path

from .. import linux
from ..clock import clocks
from . import memory

_PROBE_PAGES = 64
_probe = bytearray(b"x") * (_PROBE_PAGES * mmap.PAGESIZE)  # A fork inherits it.
_POPULATE_READ, _POPULATE_WRITE, _COLLAPSE = 22, 23, 25  # For madvise, since Linux 5.14 and 6.1.
_mapped: list[tuple[int, int]] = []  # Runs of pages, each with its address and its size.


class Pages:
    """The memory pages of this process, which a fork shares with its launcher at first."""

    def __init__(self, is_fork: bool) -> None:
        self.is_fork = self._is_shared = is_fork
        self._seconds_per_fault = 0.0
        if is_fork:
            self._shared = memory.held() // mmap.PAGESIZE
            started = clocks.monotonic()
            _probe[:: mmap.PAGESIZE] = bytes(_PROBE_PAGES)
            self._seconds_per_fault = (clocks.monotonic() - started) / _PROBE_PAGES

    def copy_shared(self) -> None:
        if not self._is_shared:
            return
        self._is_shared = False
        map_launchers_files()
        with suppress(OSError):
            for start, end, has_huge_pages in linux.private_mappings():
                for run, size in linux.present_runs(start, end):
                    if linux.advise(run, size, _POPULATE_WRITE):
                        linux.rewrite(run, size)
                    if has_huge_pages:  # Copying has split them, which slows reading.
                        linux.advise(run, size, _COLLAPSE)

    def cost_of(self, page_faults: int) -> float:
        """Estimate the seconds that `page_faults` cost, if each copied a page of the launcher's.

        Return 0 if this process shares no pages with a launcher.
        """
        return page_faults * self._seconds_per_fault if self._is_shared else 0

    def cost_of_copies(self, page_faults: int) -> float:
        """Estimate the seconds lost to copying the launcher's pages since the last call.

        Unlike `cost_of`, this counts no more faults than pages were really copied. It is slow,
        since it reads `/proc/self/smaps_rollup`.
        """
        if not self._is_shared:
            return 0
        with suppress(OSError, IndexError):
            rollup = Path("/proc/self/smaps_rollup").read_text()
            shared = int(re.findall(r"Shared_Dirty:\s*(\d+) kB", rollup)[0]) * 1024 // mmap.PAGESIZE
            page_faults, self._shared = min(page_faults, max(self._shared - shared, 0)), shared
        return self.cost_of(page_faults)


def note_mapped_pages() -> None:
    """Record which pages of its libraries a launcher has in memory, for its forks to map too."""
    with suppress(OSError):
        _mapped[:] = [run for span in linux.file_mappings() for run in linux.present_runs(*span)]


def map_launchers_files() -> None:
    for run, size in _mapped:
        if linux.advise(run, size, _POPULATE_READ):
            for page in range(run, run + size, mmap.PAGESIZE):
                ctypes.string_at(page, 1)

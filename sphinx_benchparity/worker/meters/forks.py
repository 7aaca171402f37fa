"""The two ways in which a fork's memory differs from a plain script's."""

from __future__ import annotations

import ctypes
import mmap
import os
import re
from contextlib import suppress
from pathlib import Path

from ..clock import clocks
from . import pages

_PROBE_PAGES = 64
_probe = bytearray(b"x") * (_PROBE_PAGES * mmap.PAGESIZE)  # A fork inherits it.


def map_parents_files() -> None:
    """A fork starts with none of its libraries resident. Touch the pages that its parent has."""
    with suppress(OSError):
        for start, end in pages.file_mappings():
            for run in re.finditer(rb"\x01+", pages.present(start, end, os.getppid())):
                for page in range(*run.span()):
                    ctypes.string_at(start + page * mmap.PAGESIZE, 1)


class CopyWatch:
    """A fork copies each page of its parent on the first write to it. A plain script does not."""

    def __init__(self) -> None:
        started = clocks.monotonic()
        _probe[:: mmap.PAGESIZE] = bytes(_PROBE_PAGES)
        self._seconds_per_page: float = (clocks.monotonic() - started) / _PROBE_PAGES
        self._shared: int | None = None

    def begin(self) -> None:
        self._shared = _shared_pages()

    def seconds_lost(self, page_faults: int) -> float:
        """At most what copies cost a timed region with these faults, since the last look."""
        before, self._shared = self._shared, _shared_pages()
        copied = page_faults if before is None or self._shared is None else before - self._shared
        return max(min(copied, page_faults), 0) * self._seconds_per_page


def _shared_pages() -> int | None:
    with suppress(OSError, IndexError):
        told = Path("/proc/self/smaps_rollup").read_text()
        return int(re.findall(r"Shared_Dirty:\s*(\d+) kB", told)[0]) * 1024 // mmap.PAGESIZE
    return None

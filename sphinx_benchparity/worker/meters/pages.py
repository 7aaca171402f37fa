"""Which pages of a process are in memory, as Linux tells it."""

from __future__ import annotations

import mmap
from pathlib import Path

_ENTRY = 8  # Bytes per page in `pagemap`. The highest bit says that the page is present.
_PRESENT = bytes(byte >> 7 for byte in range(256))


def file_mappings() -> list[tuple[int, int]]:
    """The address ranges of this process that are readable views of ordinary files."""
    found = []
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        span, permissions, _, _, _, *path = line.split(maxsplit=5)
        is_file = path and path[0].startswith(b"/") and not path[0].startswith(b"/dev/")
        if is_file and permissions.startswith(b"r"):
            start, end = span.split(b"-")
            found.append((int(start, 16), int(end, 16)))
    return found


def present(start: int, end: int, pid: int | str = "self") -> bytes:
    """A 1 or a 0 for each page in that range of addresses."""
    first, last = start // mmap.PAGESIZE, (end - 1) // mmap.PAGESIZE
    with Path(f"/proc/{pid}/pagemap").open("rb", buffering=0) as file:
        file.seek(first * _ENTRY)
        return file.read((last - first + 1) * _ENTRY)[_ENTRY - 1 :: _ENTRY].translate(_PRESENT)

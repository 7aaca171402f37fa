"""Makes the Linux calls that the standard library lacks, and reads which pages are in memory."""

from __future__ import annotations

import ctypes
import mmap
import re
import sys
from pathlib import Path

_LIBRARY = ctypes.CDLL(None) if sys.platform == "linux" else None
_ENTRY = 8  # Bytes per page in `pagemap`. The highest bit says that the page is present.
_PRESENT = bytes(byte >> 7 for byte in range(256))


def call_libc(name: str, *arguments: int) -> int | None:
    """Call the C library's function `name`. Return None if it is missing, or this is not Linux."""
    function = getattr(_LIBRARY, name, None)  # musl has no mallopt or malloc_trim.
    return int(function(*arguments)) if function else None


def advise(start: int, size: int, advice: int) -> int:
    """Call madvise, and return zero on success.

    `call_libc` cannot do this, since it passes C ints, which are too small for an address.
    """
    assert _LIBRARY
    return int(_LIBRARY.madvise(ctypes.c_void_p(start), ctypes.c_size_t(size), advice))


def file_mappings() -> list[tuple[int, int]]:
    """Return the address ranges of this process that are readable views of ordinary files."""
    found = []
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        span, permissions, _, _, _, *path = line.split(maxsplit=5)
        is_file = path and path[0].startswith(b"/") and not path[0].startswith(b"/dev/")
        if is_file and permissions.startswith(b"r"):
            start, end = span.split(b"-")
            found.append((int(start, 16), int(end, 16)))
    return found


def private_mappings() -> list[tuple[int, int, bool]]:
    """Return `(start, end, has_huge_pages)` for each address range that is copied on write."""
    pattern = rb"^(\w+)-(\w+) rw.p .*?^Anonymous: +(\d+) kB.*?^AnonHugePages: +(\d+) kB"
    found = re.findall(pattern, Path("/proc/self/smaps").read_bytes(), re.MULTILINE | re.DOTALL)
    return [(int(a, 16), int(b, 16), bool(int(huge))) for a, b, used, huge in found if int(used)]


def present(start: int, end: int) -> bytes:
    """Return a byte for each page in the range of addresses: 1 if it is in memory, or else 0."""
    first, last = start // mmap.PAGESIZE, (end - 1) // mmap.PAGESIZE
    with Path("/proc/self/pagemap").open("rb", buffering=0) as file:
        file.seek(first * _ENTRY)
        return file.read((last - first + 1) * _ENTRY)[_ENTRY - 1 :: _ENTRY].translate(_PRESENT)


def present_runs(start: int, end: int) -> list[tuple[int, int]]:
    """Return the address and the size of each run of pages that are in memory."""
    spans = (run.span() for run in re.finditer(rb"\x01+", present(start, end)))
    return [(start + a * mmap.PAGESIZE, (b - a) * mmap.PAGESIZE) for a, b in spans]


def rewrite(start: int, size: int) -> None:
    """Write one byte of each page back unchanged, so that a forked process gets its own copy."""
    view = memoryview((ctypes.c_char * size).from_address(start)).cast("B")[:: mmap.PAGESIZE]
    view[:] = view

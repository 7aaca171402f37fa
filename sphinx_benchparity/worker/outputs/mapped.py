"""Data that was only mapped from a file. Reading it is work that the timed region did not do."""

from __future__ import annotations

from ..meters import pages

_FEWEST_BYTES = 4096  # Looking at each of many tiny arrays would take long.


def is_unread(address: int, size: int) -> bool:
    """Whether these bytes are a view of a file, and most of them were never touched."""
    if size < _FEWEST_BYTES:
        return False
    try:
        present = pages.present(address, address + size)
        return present.count(1) < len(present) / 2 and any(
            start <= address < end for start, end in pages.file_mappings()
        )
    except OSError:  # Only Linux tells.
        return False

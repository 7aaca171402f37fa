"""Detects cheaply whether a file has changed, by its size and its timestamps.

Every Sphinx build imports this module, so keep it small.
"""

from __future__ import annotations

from os import stat  # Bound now, since a rehearsal replaces `os.stat` to watch its calls.
from pathlib import Path
from typing import Optional

Signature = Optional[tuple[int, int, int]]


def signature(path: str | Path) -> Signature:
    """Return a value that changes whenever the file does, or None if there is no such file."""
    try:
        status = stat(path)  # noqa: PTH116 - runs for every import, so it must be quick
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns

"""Reads the host memory of this process. It is never read while timing."""

from __future__ import annotations

import gc
import mmap
import re
import sys
from contextlib import suppress
from pathlib import Path

from .. import libc

_STATUS = Path("/proc/self/status")
_M_MMAP_THRESHOLD = -3
_PR_SET_THP_DISABLE = 41


def return_freed_blocks_at_once() -> None:
    """Make resident memory follow live memory. This slows allocation severalfold."""
    libc.call("mallopt", _M_MMAP_THRESHOLD, 64 * 1024)
    libc.call("prctl", _PR_SET_THP_DISABLE, 1, 0, 0, 0)  # Huge pages come in steps of 2 MiB.


def has_exact_peak() -> bool:
    """Return whether the kernel keeps a peak that we can reset. If not, the runner samples."""
    if sys.platform != "linux":
        return False
    try:
        reset_peak()
        peak()
    except (OSError, LookupError):
        return False
    return True


def settle(generation: int = 2) -> None:
    gc.collect(generation)
    libc.call("malloc_trim", 0)


def reset_peak() -> None:
    Path("/proc/self/clear_refs").write_text("5")


def resident() -> int:
    return _status("VmRSS")


def mapped_files() -> int:
    return _status("RssFile")


def peak() -> int:
    return _status("VmHWM")


def level() -> int:
    """Return the resident bytes without mapped files, which come and go with the page cache."""
    return _status("RssAnon") + _status("RssShmem")


def held() -> int:
    """Return about what `level` does, also on kernels without its fields. Return 0 if unknown."""
    with suppress(OSError):
        with open("/proc/self/statm", "rb", buffering=0) as file:  # noqa: PTH123 - it must be quick
            resident, shared = map(int, file.read(200).split()[1:3])
        return (resident - shared) * mmap.PAGESIZE
    return 0


def _status(field: str) -> int:
    return int(re.findall(rf"^{field}:\s*(\d+) kB", _STATUS.read_text(), re.MULTILINE)[0]) * 1024

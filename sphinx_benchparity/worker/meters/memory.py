"""Reads this process's memory use, and makes it repeatable for the memory pass.

No memory is read while a trial is being timed.
"""

from __future__ import annotations

import ctypes
import gc
import mmap
import re
import sys
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from itertools import repeat
from pathlib import Path

from .. import linux
from ..clock import clocks
from ..devices.device import Device
from ..reports import MemoryBasis
from . import Meter

_STATUS = Path("/proc/self/status")
_M_MMAP_THRESHOLD = -3
_PR_SET_THP_DISABLE = 41
_SMALL_SIZES = range(512, 0, -16)  # The size classes of Python's own allocator.
_MALLOC_SIZES = (2**15, 2**12, *range(1032, 0, -16))  # Up to 1032, glibc keeps a list per size.
_BATCH = 2**15  # Bytes to allocate between two readings of the memory in use.
# Free pools serve every size class, so the first class must grow the heap by more than an arena.
# The other classes need only new pools.
_FIRST_GROWTH, _LATER_GROWTH = 2**20 + 2**18, 2**15
_MOST_BYTES = 2**34  # In case the heap grows in a way that we do not see.


def return_freed_blocks_at_once() -> None:
    """Make malloc return large freed blocks to the system at once, and turn off huge pages.

    Resident memory then tracks the memory that is really in use, but allocation is several times
    slower.
    """
    linux.call_libc("mallopt", _M_MMAP_THRESHOLD, 64 * 1024)
    linux.call_libc("prctl", _PR_SET_THP_DISABLE, 1, 0, 0, 0)  # Huge pages come in steps of 2 MiB.


def has_exact_peak() -> bool:
    """Return whether the kernel lets us read and reset this process's peak of resident memory.

    If not, the runner has to sample the memory from outside.
    """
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
    linux.call_libc("malloc_trim", 0)


def reset_peak() -> None:
    Path("/proc/self/clear_refs").write_text("5")


def peak() -> int:
    return _status("VmHWM")


def level() -> int:
    """Return the resident bytes without mapped files, which come and go with the page cache."""
    return _status("RssAnon") + _status("RssShmem")


def held() -> int:
    """Return this process's resident bytes that are not shared, or 0 if that is unknown.

    This is close to `level()`, but also works on kernels whose `/proc/self/status` lacks RssAnon.
    """
    with suppress(OSError):
        with open("/proc/self/statm", "rb", buffering=0) as file:  # noqa: PTH123 - it must be quick
            resident, shared = map(int, file.read(200).split()[1:3])
        return (resident - shared) * mmap.PAGESIZE
    return 0


def _status(field: str) -> int:
    return int(re.findall(rf"^{field}:\s*(\d+) kB", _STATUS.read_text(), re.MULTILINE)[0]) * 1024


def fill_holes() -> int:
    """Use up the heap's free space for good, and return the resident bytes that this has added.

    An import or a warm-up leaves holes in pages that stay resident. A trial would fill the holes
    first, and its peak would depend on how many there are.
    """
    before = _status("VmRSS")
    _fill_with_python_objects()
    _fill_with_malloc()
    return _status("VmRSS") - before


def _fill_with_python_objects() -> None:
    allocate = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)(
        ("PyObject_Malloc", ctypes.pythonapi)
    )
    for size in _SMALL_SIZES:
        enough = held() + (_FIRST_GROWTH if size == _SMALL_SIZES[0] else _LATER_GROWTH)
        for _ in range(_MOST_BYTES // _BATCH):
            deque(map(allocate, repeat(size, _BATCH // size)), maxlen=0)
            if held() >= enough:
                break


def _fill_with_malloc() -> None:
    """Allocate until glibc takes from the top of its heap, which it does only when no hole fits."""
    library = ctypes.CDLL(None)
    if not hasattr(library, "malloc_trim"):  # Not glibc.
        return
    library.malloc.restype = library.sbrk.restype = ctypes.c_void_p
    top = library.sbrk(0)
    for size in _MALLOC_SIZES:
        for _ in range(_MOST_BYTES // size):
            if (library.malloc(size) or top) >= top:
                break


class PeakMeter(Meter):
    """Measures how far host and GPU memory peak above their levels at the start of the trial."""

    def __init__(
        self, device: Device, exact: bool, our_memory: int, at_end: Callable[[], None]
    ) -> None:
        """Read the starting levels of memory. Host memory is read only if `exact` is true.

        `our_memory` is the resident bytes that this tool adds to those of a plain script.
        """
        self.values: dict[str, float] = {}
        self._device = device
        self._at_end = at_end
        device.settle()
        device.release()
        self._gpu_levels = device.levels()
        self.basis = MemoryBasis([])
        if exact:
            self.basis = MemoryBasis([], _status("VmRSS"), our_memory, _status("RssFile"))

    def reset(self) -> None:
        """Discard the peaks so far, and free the garbage that the variant's set-up has left."""
        self.values.clear()
        self.basis.regions.clear()
        self.basis.given_back.clear()
        settle(generation=1)  # A full collection takes long, and finds older objects.
        self._device.release()

    def start(self) -> None:
        self._device.reset_peaks()
        if self.basis.level is not None:
            reset_peak()
        self._started = clocks.date()

    def stop(self) -> None:
        peaks: Counter[str] = Counter()
        given_back = 0
        for backend, levels in self._device.levels().items():
            highest, at_first = backend.peaks(), self._gpu_levels.get(backend, {})
            peaks.update({name: size - at_first.get(name, 0) for name, size in highest.items()})
            given_back += max(highest.get("gpu_reserved", 0) - levels.get("gpu_reserved", 0), 0)
        if self.basis.level is not None:
            host_peak = peak()
            peaks["host_memory"] = host_peak - self.basis.level
            peaks["host_footprint"] = host_peak - self.basis.ours
        for name, value in peaks.items():
            self.values[name] = max(self.values.get(name, 0), value)
        self.basis.given_back.append(given_back)
        self._at_end()
        self.basis.regions.append((self._started, clocks.date()))

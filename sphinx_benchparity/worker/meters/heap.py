"""Use up the heap's free space, so that whatever a trial allocates is new memory.

An import or a warm-up leaves holes in pages that stay resident. A trial would fill the holes first,
and its peak would depend on how many there are. What fills them here is never freed.
"""

from __future__ import annotations

import ctypes
from collections import deque
from itertools import repeat

from . import memory

_SMALL_SIZES = range(512, 0, -16)  # The size classes of Python's own allocator.
_MALLOC_SIZES = (2**15, 2**12, *range(1032, 0, -16))  # Up to 1032, glibc keeps a list per size.
_BATCH = 2**15  # Bytes to allocate between two readings of the memory in use.
# Free pools serve every size class, so the first class must grow the heap by more than an arena.
# The other classes need only new pools.
_FIRST_GROWTH, _LATER_GROWTH = 2**20 + 2**18, 2**15
_MOST_BYTES = 2**34  # In case the heap grows in a way that we do not see.


def fill_holes() -> None:
    _fill_with_python_objects()
    _fill_with_malloc()


def _fill_with_python_objects() -> None:
    allocate = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)(
        ("PyObject_Malloc", ctypes.pythonapi)
    )
    for size in _SMALL_SIZES:
        enough = memory.held() + (_FIRST_GROWTH if size == _SMALL_SIZES[0] else _LATER_GROWTH)
        for _ in range(_MOST_BYTES // _BATCH):
            deque(map(allocate, repeat(size, _BATCH // size)), maxlen=0)
            if memory.held() >= enough:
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

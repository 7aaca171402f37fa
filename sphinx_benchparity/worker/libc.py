"""Makes the Linux calls that the standard library lacks. On other systems, `call` returns None."""

from __future__ import annotations

import ctypes
import sys

_LIBRARY = ctypes.CDLL(None) if sys.platform == "linux" else None


def call(name: str, *arguments: int) -> int | None:
    function = getattr(_LIBRARY, name, None)  # musl has no mallopt or malloc_trim.
    return int(function(*arguments)) if function else None


def advise(start: int, size: int, advice: int) -> int:
    """Call madvise, whose arguments do not fit into a C int. Return zero on success."""
    assert _LIBRARY
    return int(_LIBRARY.madvise(ctypes.c_void_p(start), ctypes.c_size_t(size), advice))

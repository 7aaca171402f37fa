"""The Linux calls that the standard library lacks. Elsewhere they do nothing, and give None."""

from __future__ import annotations

import ctypes
import sys

_LIBRARY = ctypes.CDLL(None) if sys.platform == "linux" else None


def call(name: str, *arguments: int) -> int | None:
    function = getattr(_LIBRARY, name, None)  # musl has no mallopt or malloc_trim.
    return int(function(*arguments)) if function else None


def advise(start: int, size: int, advice: int) -> int:
    """madvise, whose arguments do not fit into a C int. Zero means success."""
    assert _LIBRARY
    return int(_LIBRARY.madvise(ctypes.c_void_p(start), ctypes.c_size_t(size), advice))

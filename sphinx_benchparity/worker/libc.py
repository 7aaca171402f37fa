"""The Linux calls that the standard library lacks. Elsewhere they do nothing, and give None."""

from __future__ import annotations

import ctypes
import sys

_LIBRARY = ctypes.CDLL(None) if sys.platform == "linux" else None


def call(name: str, *arguments: int) -> int | None:
    function = getattr(_LIBRARY, name, None)  # musl has no mallopt or malloc_trim.
    return int(function(*arguments)) if function else None

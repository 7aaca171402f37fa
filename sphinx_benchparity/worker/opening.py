"""Which files the user's code opens. Only imports and warm-ups are watched, so no timed region is.

An audit hook would see more, but it can never be removed again.
"""

from __future__ import annotations

import builtins
import functools
import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

# Shared, since a module may keep the `open` that it found on import, as numpy does.
_listeners: list[Callable[[str, bool], None]] = []


@contextmanager
def watching(note: Callable[[str, bool], None]) -> Iterator[None]:
    """`note` gets each path, and whether it is opened for writing."""
    opens = builtins.open, io.open, Path.open
    builtins.open, io.open, Path.open = map(_noting, opens)  # type: ignore[method-assign]
    _listeners.append(note)
    try:
        yield
    finally:
        _listeners.pop()
        builtins.open, io.open, Path.open = opens  # type: ignore[method-assign]


def _noting(original: Any) -> Any:
    @functools.wraps(original)
    def noting_open(*arguments: Any, **options: Any) -> Any:
        for note in _listeners:
            file = arguments[0] if arguments else options.get("file")
            mode = arguments[1] if arguments[1:] else options.get("mode", "r")
            if isinstance(file, (str, bytes, os.PathLike)):
                note(os.fsdecode(file), not set(str(mode)).isdisjoint("wax+"))
        return original(*arguments, **options)

    return noting_open

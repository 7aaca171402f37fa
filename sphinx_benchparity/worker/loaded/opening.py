"""Which files the user's code opens. Only imports and warm-ups are watched, so no timed region is.

An audit hook would see more, but it can never be removed again, and it slows `id()` and logging.
"""

from __future__ import annotations

import builtins
import io
import os
import pathlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..spying import Spy

# Python 3.10's pathlib keeps a reference of its own.
_PATHLIB = [vars(pathlib)["_NormalAccessor"]] if sys.version_info[:2] == (3, 10) else []
_OPEN = Spy(open, [builtins, io, *_PATHLIB])


@contextmanager
def watching(note: Callable[[str, bool], None]) -> Iterator[None]:
    """`note` gets each path, and whether it is opened for writing."""

    def listener(file: object = None, mode: object = "r", *_: object, **__: object) -> None:
        if isinstance(file, (str, bytes, os.PathLike)):
            note(os.fsdecode(file), not set(str(mode)).isdisjoint("wax+"))

    with _OPEN.watching(listener):
        yield

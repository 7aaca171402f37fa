"""Whose code is running, as the stack tells."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Iterator
from functools import cache
from types import FrameType

from ..paths import OUR_PACKAGE, is_installed, is_standard

_NOBODYS = "<", str(OUR_PACKAGE)  # The names of generated code start with a bracket.


def callers() -> Iterator[FrameType]:
    """Yield the frames, innermost first, without our own and those of the standard library."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        file = frame.f_code.co_filename
        if not file.startswith(_NOBODYS) and not is_standard(file):
            yield frame


def is_called_by_the_project() -> bool:
    frame = next(callers(), None)
    return bool(frame and is_the_projects(frame.f_code.co_filename))


@cache
def is_the_projects(file: str) -> bool:
    return not is_installed(file) and not file.startswith(_NOBODYS)

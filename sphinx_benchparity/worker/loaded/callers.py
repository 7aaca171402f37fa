"""Tells from the stack whose code is running."""

from __future__ import annotations

import os
import sys
import traceback
from collections.abc import Iterator
from functools import cache
from types import FrameType

from ..paths import OUR_PACKAGE, is_installed, is_standard

_NOT_USER_CODE = "<", f"{OUR_PACKAGE}{os.sep}"  # The file names of generated code start with "<".


def callers() -> Iterator[FrameType]:
    """Yield the frames, innermost first, without our own and those of the standard library."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        file = frame.f_code.co_filename
        if not file.startswith(_NOT_USER_CODE) and not is_standard(file):
            yield frame


def is_called_by_the_project() -> bool:
    frame = next(callers(), None)
    return bool(frame and is_project_file(frame.f_code.co_filename))


@cache
def is_project_file(file: str) -> bool:
    return not is_installed(file) and not file.startswith(_NOT_USER_CODE)

"""Whose code is running, as the stack tells."""

from __future__ import annotations

import sys
import traceback
from functools import cache
from pathlib import Path
from types import FrameType

from .imports import is_installed, is_standard

_OUR_PACKAGE = str(Path(__file__).parents[2])


def callers() -> list[FrameType]:
    """Innermost first, without our own frames and those of the standard library."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    files = ((frame, frame.f_code.co_filename) for frame in frames)
    return [
        f for f, file in files if not file.startswith(("<", _OUR_PACKAGE)) and not is_standard(file)
    ]


@cache
def is_the_projects(file: str) -> bool:
    return not is_installed(file) and not file.startswith(("<", _OUR_PACKAGE))

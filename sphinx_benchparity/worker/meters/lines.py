"""Finds which of the project's lines hold memory, as far as tracemalloc can see."""

from __future__ import annotations

import gc
import linecache
import sys
import tracemalloc
from collections import Counter
from collections.abc import Callable
from functools import cache

from ..loaded.callers import is_project_file
from ..reports import Line, LinesReport

_FRAMES = 30
_GROWTH, _LEAST_GROWTH = 1.2, 2**18  # A snapshot is slow, so it waits for this much more memory.


def lines_of(trial: Callable[[], object]) -> LinesReport:
    report, largest = LinesReport(), 0

    def on_event(*_: object) -> None:
        nonlocal largest
        if (size := tracemalloc.get_traced_memory()[0]) > largest * _GROWTH + _LEAST_GROWTH:
            largest, report.at_peak = size, _by_line()

    tracemalloc.start(_FRAMES)
    sys.setprofile(on_event)
    try:
        trial()
    finally:
        sys.setprofile(None)
    gc.collect()
    report.left = _by_line()
    tracemalloc.stop()
    return report


def _by_line() -> dict[Line, int]:
    """Return the bytes by line. What a library allocates counts for the line that called it."""
    sizes: Counter[tuple[str, int]] = Counter()
    in_project = cache(is_project_file)
    for statistic in tracemalloc.take_snapshot().statistics("traceback"):
        frame = next(
            (frame for frame in reversed(statistic.traceback) if in_project(frame.filename)), None
        )
        if frame:
            sizes[frame.filename, frame.lineno] += statistic.size
    return {
        (*place, linecache.getline(*place).strip()): size for place, size in sizes.most_common(50)
    }

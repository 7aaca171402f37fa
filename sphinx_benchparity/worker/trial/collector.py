"""Leave the garbage collector to the variant, and notice if the variant switches it off."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from ..loaded.imports import is_installed
from ..spying import Spy

_DISABLE = Spy(gc.disable, gc)


class Collector:
    """It is paused between trials. Our own work there would otherwise set off collections that a
    plain script pays for in its next trial."""

    def __init__(self) -> None:
        self.was_switched_off = False
        self._enabled = gc.isenabled()
        self._older_collections = _older_collections()
        gc.disable()

    def has_promoted(self) -> bool:
        """Whether any trial's objects may have reached the oldest generation."""
        return _older_collections() > self._older_collections

    @contextmanager
    def running(self, watch: bool) -> Iterator[None]:
        if self._enabled:
            gc.enable()
        with _DISABLE.watching(self._note_pause) if watch else nullcontext():
            yield
        self._enabled = gc.isenabled()
        gc.disable()

    def _note_pause(self) -> None:
        """Libraries pause the collector for moments, so only the project's own pauses count."""
        self.was_switched_off |= not is_installed(sys._getframe(2).f_code.co_filename)


def _older_collections() -> int:
    return sum(each["collections"] for each in gc.get_stats()[1:])

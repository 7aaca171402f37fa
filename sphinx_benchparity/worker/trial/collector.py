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
        gc.disable()

    @contextmanager
    def running(self, warmup: bool) -> Iterator[None]:
        if self._enabled:
            gc.enable()
        with _DISABLE.watching(self._note_pause) if warmup else nullcontext():
            yield
        self._enabled = gc.isenabled()
        gc.disable()

    def _note_pause(self) -> None:
        """Libraries pause the collector for moments, so only the project's own pauses count."""
        self.was_switched_off |= not is_installed(sys._getframe(2).f_code.co_filename)

"""Whether a variant switched garbage collection off."""

from __future__ import annotations

import gc
import sys

from .imports import is_installed


class CollectorWatch:
    """Libraries pause the collector for moments, so only the project's own pauses count."""

    def __init__(self) -> None:
        self._paused = False
        disable = gc.disable

        def noting_disable() -> None:
            self._paused |= not is_installed(sys._getframe(1).f_code.co_filename)
            disable()

        gc.disable = noting_disable

    def was_off(self) -> bool:
        """Since the last call."""
        paused, self._paused = self._paused, False
        return paused or not gc.isenabled() or not gc.get_threshold()[0]

"""Pauses the garbage collector between trials.

Our own work would otherwise set off collections that a plain script pays for in a trial.
"""

import gc


class Collector:
    def __init__(self) -> None:
        self._older_collections = _older_collections()
        self.pause()
        self._enabled_at_first = self._enabled

    def has_promoted(self) -> bool:
        """Return whether a trial may have left garbage that only a full collection would free."""
        return _older_collections() > self._older_collections

    def pause(self) -> None:
        self._enabled = gc.isenabled()
        gc.disable()

    def resume(self, as_at_first: bool = False) -> None:
        if self._enabled_at_first if as_at_first else self._enabled:
            gc.enable()


def _older_collections() -> int:
    return sum(generation["collections"] for generation in gc.get_stats()[1:])

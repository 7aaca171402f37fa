"""Reads time, memory, profiles and settings around a timed region."""

from __future__ import annotations


class Meter:
    """Measures something, like time, between `start` and `stop`, over one or more such spans."""

    def start(self) -> None:
        raise NotImplementedError

    def stop(self) -> None:
        raise NotImplementedError

    def reset(self) -> None:
        """Discard the readings so far, which were taken outside the timed region."""

    def begin_phase(self, name: str) -> None:
        """Start a phase of the region. Only times are split into phases."""

    def divide(self, calls: int, batch_seconds: float | None = None) -> None:
        """Divide the readings by `calls`, so that they are per call.

        `batch_seconds`, if given, replaces the meter's own time for all the calls, as when a GPU
        has timed them. This default does nothing, and is for meters under which `trial.repeat`
        makes only one call.
        """

"""Reads time, memory, profiles and settings around a timed region."""

from __future__ import annotations


class Meter:
    """Reads something between `start` and `stop`. Several such parts add up."""

    def start(self) -> None:
        raise NotImplementedError

    def stop(self) -> None:
        raise NotImplementedError

    def reset(self) -> None:
        """Forget what was read so far, since it was no part of the timed region."""

    def begin_phase(self, name: str) -> None:
        """Start a phase of the region. Only times are split into phases."""

    def divide(self, calls: int, batch_seconds: float | None = None) -> None:
        """Make the readings per call. `batch_seconds` is a time from another clock or a GPU.

        A meter for which `trial.repeat` makes only one call has nothing to do.
        """

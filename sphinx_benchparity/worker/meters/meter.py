"""The interface that every meter of a timed region implements."""

from __future__ import annotations

from typing import Protocol


class Meter(Protocol):
    def start(self) -> None: ...
    def stop(self) -> None: ...
    def reset(self) -> None:
        """Forget what was read so far, since it was no part of the timed region."""

    def begin_phase(self, name: str) -> None: ...
    def divide(self, calls: int, batch_seconds: float | None = None) -> None:
        """Make the readings per call. `batch_seconds` is a time from another clock or a GPU."""

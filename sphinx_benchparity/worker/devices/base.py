"""The interface to one device library. The defaults suit a library that queues no work."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

# Triton's do_bench overwrites as much. That is more than any L2 cache holds, and it keeps the GPU
# busy while the call is launched.
CACHE_FILLER_BYTES = 256 * 2**20


class Events:
    """Times calls by the GPU's own clock, on the current stream, with one library's functions."""

    def __init__(
        self,
        overwrite_cache: Callable[[], object],
        new_event: Callable[[], Any],
        milliseconds_between: Callable[[Any, Any], float],
    ) -> None:
        self.overwrite_cache = overwrite_cache
        self._new_event, self._milliseconds_between = new_event, milliseconds_between

    def record(self) -> Any:
        event = self._new_event()
        event.record()
        return event

    def seconds_between(self, start: Any, end: Any) -> float:
        """Wait for `end`, and return the time since `start`."""
        end.synchronize()
        return float(self._milliseconds_between(start, end)) / 1000


class Backend:
    library = ""
    can_reset_peak = True

    def wait(self) -> None:
        """Wait until all queued work is done. This runs inside the timed region."""

    def has_missed_work(self) -> bool:
        """Return whether there is work that `wait` did not know of. The next `wait` covers it."""
        return False

    def seed(self, seed: int) -> None:
        pass

    def release(self) -> None:
        """Give cached memory back to the device."""

    def clear_workspaces(self) -> None:
        """Free the workspaces that cuBLAS keeps, which count as allocated memory."""

    def retries(self) -> int:
        """Return how often the allocator has had to free its cache, because the GPU was full."""
        return 0

    def mark_levels(self) -> None:
        """Note how much memory is in use at the start of a trial."""

    def reset_peaks(self) -> None:
        """Start new peaks, at the start of a timed region."""

    def peaks(self) -> dict[str, float]:
        """Return the peak memory since `reset_peaks`, above the level at `mark_levels`."""
        return {}

    def given_back(self) -> int:
        """Return the bytes by which the allocator now holds less than at its peak."""
        return 0

    def levels(self) -> dict[str, float]:
        return {}

    def used_gpu(self) -> bool:
        """Return whether the variant has ever put anything on the GPU."""
        return False

    def forget_use(self) -> None:
        """Make `used_gpu` answer for the next case alone."""
        self.reset_peaks()

    def gpu_uuid(self) -> str:
        """Return the UUID of the GPU that work goes to by default, or "" if it is not known."""
        return ""

    def events(self) -> Events | None:
        return None

"""Waits for a device's queued work, and reads its memory.

Each supported library, like torch or JAX, has a file here with a subclass of `Backend`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

# Triton's do_bench overwrites as much. That is more than any L2 cache holds, and it keeps the GPU
# busy while the call is launched.
CACHE_FILLER_BYTES = 256 * 2**20


class Events(NamedTuple):
    """Times calls by the GPU's own clock, on the current stream, with one library's functions."""

    overwrite_cache: Callable[[], object]
    new_event: Callable[[], Any]
    milliseconds_between: Callable[[Any, Any], float]

    def record(self) -> Any:
        event = self.new_event()
        event.record()
        return event

    def record_on_cold_cache(self) -> Any:
        self.overwrite_cache()
        return self.record()

    def seconds_between(self, start: Any, end: Any) -> float:
        """Wait for `end`, and return the time since `start`."""
        end.synchronize()
        return float(self.milliseconds_between(start, end)) / 1000


class Backend:
    """The interface to one device library. The default methods are for one that queues no work."""

    library = ""
    can_reset_peak = True

    def wait(self) -> None:
        """Wait until all queued work is done. This runs inside the timed region."""

    def has_missed_work(self) -> bool:
        """Return whether `wait` may have missed queued work, as on a second GPU.

        If so, the next call of `wait` also waits for that work.
        """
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

    def levels(self) -> dict[str, int]:
        """Return the present bytes of "gpu_memory" and "gpu_reserved", as far as they are known."""
        return {}

    def reset_peaks(self) -> None:
        """Reset the peaks of GPU memory to the present use, as a timed region starts."""

    def peaks(self) -> dict[str, int]:
        """Return the highest bytes of "gpu_memory" and "gpu_reserved" since `reset_peaks`."""
        return {}

    def used_gpu(self) -> bool:
        """Return whether the variant has ever put anything on the GPU."""
        return False

    def forget_use(self) -> None:
        """Forget any use of the GPU so far, so that `used_gpu` reports only on the next case."""
        self.reset_peaks()

    def gpu_uuid(self) -> str:
        """Return the UUID of the GPU that work goes to by default, or "" if it is not known."""
        return ""

    def events(self) -> Events | None:
        return None

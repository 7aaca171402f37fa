"""What a worker asks of a device. These defaults are right for the CPU."""

from __future__ import annotations


class Device:
    name = "cpu"

    def discover(self) -> bool:
        """Look for GPUs that have come into use, and tell whether there were any."""
        return False

    def synchronize(self) -> None:
        """Wait for all queued work."""

    def release(self) -> None:
        """Give cached memory back, so that an idle worker does not starve the next."""

    def reset_peaks(self) -> None:
        pass

    def peaks(self) -> dict[str, float]:
        """Peak memory above the level at `reset_peaks`."""
        return {}

    def levels(self) -> dict[str, float]:
        return {}

    def left_idle(self) -> bool:
        """Whether this is a GPU that the variant has never used."""
        return False

    def check_honoured(self) -> None:
        """Refuse a trial that ran on another device than the one that the record will name."""

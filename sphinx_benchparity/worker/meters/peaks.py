"""The meter of the memory pass: the peaks during the timed region."""

from __future__ import annotations

from collections.abc import Callable

from ..clock import clocks
from ..devices.device import Device
from ..reports import MemoryBasis
from . import memory


class PeakMeter:
    """Made at the trial's start, since a peak counts from the level there."""

    def __init__(self, device: Device, exact: bool, ours: int, at_end: Callable[[], None]) -> None:
        """`ours` is the resident memory that a plain script would not have."""
        self.values: dict[str, float] = {}
        self._device = device
        self._at_end = at_end
        device.mark_levels()
        self.basis = MemoryBasis([])
        if exact:
            self.basis = MemoryBasis([], memory.resident(), ours, memory.mapped_files())

    def reset(self) -> None:
        """The set-up has ended, so its temporaries are given back."""
        self.values.clear()
        self.basis.regions.clear()
        self.basis.given_back.clear()
        memory.settle(generation=1)  # A full collection takes long, and finds older objects.
        self._device.release()

    def start(self) -> None:
        self._device.reset_peaks()
        if self.basis.level is not None:
            memory.reset_peak()
        self._started = clocks.date()

    def stop(self) -> None:
        peaks = self._device.peaks()
        if self.basis.level is not None:
            peak = memory.peak()
            peaks["host_memory"] = peak - self.basis.level
            peaks["host_footprint"] = peak - self.basis.ours
        for name, value in peaks.items():
            self.values[name] = max(self.values.get(name, 0), value)
        self.basis.given_back.append(self._device.given_back())
        self._at_end()
        self.basis.regions.append((self._started, clocks.date()))

    def begin_phase(self, name: str) -> None:
        pass

    def divide(self, calls: int, own_time: float | None = None) -> None:
        """`trial.repeat` makes only one call for this meter."""

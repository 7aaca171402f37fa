"""The meter of the memory pass, which reads the peaks during the timed region."""

from __future__ import annotations

from collections.abc import Callable

from ..clock import clocks
from ..devices.device import Device
from ..reports import MemoryBasis
from . import memory


class PeakMeter:
    """Reads peaks of memory above the level at its creation, which is the trial's start."""

    def __init__(
        self, device: Device, exact: bool, our_memory: int, at_end: Callable[[], None]
    ) -> None:
        """Note the levels. `our_memory` is the resident bytes that a plain script would lack."""
        self.values: dict[str, float] = {}
        self._device = device
        self._at_end = at_end
        device.mark_levels()
        self.basis = MemoryBasis([])
        if exact:
            self.basis = MemoryBasis([], memory.resident(), our_memory, memory.mapped_files())

    def reset(self) -> None:
        """Forget the peaks so far, and free the temporaries of the set-up, which has just ended."""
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

    def divide(self, calls: int, batch_seconds: float | None = None) -> None:
        """Do nothing, since `trial.repeat` makes only one call for this meter."""

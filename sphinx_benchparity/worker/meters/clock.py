"""The timed region, and the stopwatch, which is the only meter of the timing pass."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable
from typing import Protocol

from ..backends.base import Device

if sys.platform != "win32":
    import resource


class Meter(Protocol):
    def start(self) -> None: ...
    def stop(self) -> None: ...
    def reset(self) -> None: ...


class Region:
    """Meters the whole call, unless the variant marks out parts of it with `trial.timed()`."""

    def __init__(self, meter: Meter, barrier: Callable[[], None]) -> None:
        self._meter = meter
        self._barrier = barrier
        self._marked = False
        self._inside = False

    def begin_call(self) -> None:
        self._barrier()
        self._meter.start()

    def end_call(self) -> None:
        if not self._marked:
            self._meter.stop()
        elif self._inside:
            raise RuntimeError("trial.timed() was entered and never left. Use it in a `with`.")

    def __enter__(self) -> None:
        if self._inside:
            raise RuntimeError("trial.timed() blocks cannot be nested")
        self._inside = True
        if not self._marked:
            self._marked = True
            self._meter.stop()
            self._meter.reset()
            self._barrier()
        self._meter.start()

    def __exit__(self, *_: object) -> None:
        self._meter.stop()
        self._inside = False


class Stopwatch:
    def __init__(self, device: Device) -> None:
        self._device = device
        self.reset()

    def reset(self) -> None:
        self.values = {"time": 0.0, "user_time": 0.0, "system_time": 0.0}

    def start(self) -> None:
        self._device.discover()
        self._device.synchronize()
        self._cpu_times = _cpu_times()
        self._started = time.perf_counter()

    def stop(self) -> None:
        self._device.synchronize()
        stopped = time.perf_counter()
        user, system = _cpu_times()
        if self._device.discover():  # The region woke another GPU, which may still be busy.
            self._device.synchronize()
            stopped = time.perf_counter()
        self.values["time"] += stopped - self._started
        self.values["user_time"] += user - self._cpu_times[0]
        self.values["system_time"] += system - self._cpu_times[1]


def _cpu_times() -> tuple[float, float]:
    """User and system time of this process and of its children that have ended."""
    if sys.platform == "win32":
        return os.times().user, os.times().system
    own = resource.getrusage(resource.RUSAGE_SELF)
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return own.ru_utime + children.ru_utime, own.ru_stime + children.ru_stime

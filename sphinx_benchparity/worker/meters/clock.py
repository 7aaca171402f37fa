"""The timed region, and the stopwatch, which is the only meter of the timing pass."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable
from typing import Protocol

from ..backends.base import Device
from . import children

if sys.platform != "win32":
    import resource


class Meter(Protocol):
    def start(self) -> None: ...
    def stop(self) -> None: ...
    def reset(self) -> None: ...
    def begin_phase(self, name: str) -> None: ...


class Region:
    """Meters the whole call, unless the variant marks out parts of it with `trial.timed()`."""

    def __init__(self, meter: Meter, barrier: Callable[[], None]) -> None:
        self._meter = meter
        self._barrier = barrier
        self._marked = False
        self._inside = False
        self._has_phases = False

    def begin_call(self) -> None:
        self._barrier()
        self._meter.start()

    def end_call(self) -> None:
        if not self._marked:
            self._meter.stop()
        elif self._inside:
            raise RuntimeError("trial.timed() was entered and never left. Use it in a `with`.")

    def begin_phase(self, name: str) -> None:
        if self._marked and not self._inside:
            raise RuntimeError("trial.phase() must be called inside trial.timed()")
        self._has_phases = True
        self._meter.begin_phase(name)

    def __enter__(self) -> None:
        if self._has_phases and not self._marked:
            raise RuntimeError("trial.phase() must be called inside trial.timed()")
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
        self.phases: dict[str, float] = {}
        self.compiled = False
        self._phase = ""

    def begin_phase(self, name: str) -> None:
        self._device.synchronize()
        now = time.perf_counter()
        self._end_phase(now)
        self._phase, self._phase_started = name, now

    def _end_phase(self, now: float) -> None:
        if name := self._phase:
            self.phases[name] = self.phases.get(name, 0) + now - self._phase_started
        self._phase = ""

    def start(self) -> None:
        self._device.discover()
        self._device.synchronize()
        self._graphs = _graphs_compiled()
        self._children = children.cpu_times()  # First, since finding them takes CPU time.
        self._own = _cpu_times()
        self._started = time.perf_counter()

    def stop(self) -> None:
        self._device.synchronize()
        stopped = time.perf_counter()
        if self._device.discover():  # The region woke another GPU, which may still be busy.
            self._device.synchronize()
            stopped = time.perf_counter()
        own, of_children = _cpu_times(), children.cpu_times()
        self._end_phase(stopped)
        self.values["time"] += stopped - self._started
        for index, name in enumerate(("user_time", "system_time")):
            self.values[name] += own[index] - self._own[index]
            self.values[name] += max(of_children[index] - self._children[index], 0)
        self.compiled |= _graphs_compiled() > self._graphs


def _cpu_times() -> tuple[float, float]:
    """User and system time of this process."""
    if sys.platform == "win32":
        return os.times().user, os.times().system
    own = resource.getrusage(resource.RUSAGE_SELF)
    return own.ru_utime, own.ru_stime


def _graphs_compiled() -> int:
    counters = getattr(sys.modules.get("torch._dynamo.utils"), "counters", {})
    return int(counters.get("stats", {}).get("unique_graphs", 0))

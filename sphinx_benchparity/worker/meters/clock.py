"""The timed region, and the stopwatch, which is the only meter of the timing pass."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable
from typing import Any, Protocol

from ..device import Device
from ..repeating import Batch, batch_of
from ..unfinished import refuse_if_lazy
from . import children

if sys.platform != "win32":
    import resource

_MISPLACED_PHASE = "trial.phase() must be called inside trial.timed(), and not with trial.repeat()"
_ONE_REPEAT = (
    "trial.repeat() is a trial's whole timed region. Call it once, with no trial.timed(), "
    "on a function that does all the work"
)


class Meter(Protocol):
    def start(self) -> None: ...
    def stop(self) -> None: ...
    def reset(self) -> None: ...
    def begin_phase(self, name: str) -> None: ...
    def divide(self, calls: int, device_time: float | None = None) -> None:
        """What was metered was a batch of calls, which a GPU may have timed itself."""


class Region:
    """Meters the whole call, unless the variant marks out parts with `timed()` or `repeat`."""

    def __init__(
        self, meter: Meter, barrier: Callable[[], None], repeat: Callable[[Batch, Meter], Any]
    ) -> None:
        self._meter = meter
        self._barrier = barrier
        self._repeat = repeat
        self._marked_by = ""
        self._inside = False
        self._has_phases = False

    def begin_call(self) -> None:
        self._barrier()
        self._meter.start()

    def end_call(self) -> None:
        if not self._marked_by:
            self._meter.stop()
        elif self._inside:
            raise RuntimeError("trial.timed() was entered and never left. Use it in a `with`.")

    def begin_phase(self, name: str) -> None:
        if self._marked_by and not self._inside:
            raise RuntimeError(_MISPLACED_PHASE)
        self._has_phases = True
        self._meter.begin_phase(name)

    def repeat(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self._marked_by:
            raise RuntimeError(_ONE_REPEAT)
        self._mark("repeat")
        result = self._repeat(batch_of(function, args, kwargs), self._meter)
        for part in result if type(result) is tuple else [result]:
            refuse_if_lazy(part)
        return result

    def __enter__(self) -> None:
        if self._inside:
            raise RuntimeError("trial.timed() blocks cannot be nested")
        if self._marked_by == "repeat":
            raise RuntimeError(_ONE_REPEAT)
        self._inside = True
        if not self._marked_by:
            self._mark("timed")
        self._meter.start()

    def __exit__(self, *_: object) -> None:
        self._meter.stop()
        self._inside = False

    def _mark(self, how: str) -> None:
        if self._has_phases:
            raise RuntimeError(_MISPLACED_PHASE)
        self._marked_by = how
        self._meter.stop()
        self._meter.reset()
        self._barrier()


class Stopwatch:
    def __init__(self, device: Device) -> None:
        self._device = device
        self.reset()

    def reset(self) -> None:
        self.values = {"time": 0.0, "user_time": 0.0, "system_time": 0.0}
        self.phases: dict[str, float] = {}
        self.calls = 0
        self.compiled = False
        self._phase = ""

    def start(self) -> None:
        self._device.settle()
        self._graphs = _graphs_compiled()
        self._children = children.cpu_times()  # First, since finding them takes CPU time.
        self._own = _cpu_times()
        self._started = time.perf_counter()

    def stop(self) -> None:
        self._device.wait()
        stopped = time.perf_counter()
        own = _cpu_times()
        if self._device.has_missed_work():
            self._device.wait()
            stopped, own = time.perf_counter(), _cpu_times()
        of_children = children.cpu_times()
        self._end_phase(stopped)
        self.values["time"] += stopped - self._started
        for index, name in enumerate(("user_time", "system_time")):
            self.values[name] += own[index] - self._own[index]
            self.values[name] += max(of_children[index] - self._children[index], 0)
        self.compiled |= _graphs_compiled() > self._graphs

    def begin_phase(self, name: str) -> None:
        self._device.wait()
        now = time.perf_counter()
        self._end_phase(now)
        self._phase, self._phase_started = name, now

    def divide(self, calls: int, device_time: float | None = None) -> None:
        if device_time is not None:
            self.values["time"] = device_time
        self.values = {name: value / calls for name, value in self.values.items()}
        self.calls = calls

    def _end_phase(self, now: float) -> None:
        if name := self._phase:
            self.phases[name] = self.phases.get(name, 0) + now - self._phase_started
        self._phase = ""


def _cpu_times() -> tuple[float, float]:
    """User and system time of this process."""
    if sys.platform == "win32":
        return os.times().user, os.times().system
    own = resource.getrusage(resource.RUSAGE_SELF)
    return own.ru_utime, own.ru_stime


def _graphs_compiled() -> int:
    counters = getattr(sys.modules.get("torch._dynamo.utils"), "counters", {})
    return int(counters.get("stats", {}).get("unique_graphs", 0))

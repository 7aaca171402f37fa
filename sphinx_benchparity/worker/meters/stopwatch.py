"""Times a region, and notes what may have disturbed it. The timing pass has no other meter."""

from __future__ import annotations

import gc
import operator
import sys

from ..clock import clocks
from ..devices.device import Device
from . import Meter, children, compilers, settings

if sys.platform != "win32":
    import resource

_CPU_TIMES = () if sys.platform == "win32" else ("user_time", "system_time")  # Its tick is 16 ms.
_OTHER_THREADS, _READING_CLOCKS = 0.05, 2e-5  # CPU time that is negligible: a share, and seconds.


class Stopwatch(Meter):
    def __init__(self, device: Device) -> None:
        self._device = device
        self._now = clocks.timer
        is_real = sys.platform == "linux" and self._now is clocks.real_timer
        self._can_see_waits = is_real and device.kind == "cpu" and not children.has_coarse_clock()
        self.reset()

    def reset(self) -> None:
        self.values = dict.fromkeys(("time", *_CPU_TIMES), 0.0)
        self.phases: dict[str, float] = {}
        self.modes: dict[str, str] = {}
        self._thread_time = 0.0
        self._knows_waits = self._can_see_waits
        self.calls = self.page_faults = 0
        self.skipped_imports = 0.0  # Seconds that the launcher's early imports saved the region.
        self.compiled = self.gc_off = False
        self._phase = ""

    def start(self) -> None:
        self._device.settle()
        self._compilations, self._skipped = compilers.compilations(), clocks.skipped_imports
        self._children_at_start = children.cpu_times()  # First, since finding them takes CPU time.
        self._usage_at_start, self._thread_at_start = _usage(), clocks.thread()
        self._started = self._now()

    def stop(self) -> None:
        self._device.wait()
        stopped = self._now()
        of_thread, usage = clocks.thread() - self._thread_at_start, _usage()
        if self._device.has_missed_work():
            self._device.wait()
            stopped, usage = self._now(), _usage()
        of_children = children.cpu_times()
        self._end_phase(stopped)
        self.values["time"] += stopped - self._started
        *of_process, faults, sleeps = map(operator.sub, usage, self._usage_at_start)
        for index, name in enumerate(_CPU_TIMES):
            self.values[name] += of_process[index]
            self.values[name] += max(of_children[index] - self._children_at_start[index], 0)
        has_threads = sum(of_process) - of_thread > _OTHER_THREADS * of_thread + _READING_CLOCKS
        if sleeps or has_threads or of_children != self._children_at_start:
            self._knows_waits = False
        self._thread_time += of_thread
        self.page_faults += faults
        self.skipped_imports += clocks.skipped_imports - self._skipped
        self.compiled |= compilers.compilations() > self._compilations
        self.gc_off |= not gc.isenabled() or not gc.get_threshold()[0]
        self.modes = settings.modes()

    @property
    def time_on_core(self) -> float:
        """The measured time minus any time spent waiting for a CPU core, or 0 if that is unknown.

        It is known only if a single thread did all the work, and never slept.
        """
        return min(self._thread_time, self.values["time"]) if self._knows_waits else 0

    def begin_phase(self, name: str) -> None:
        self._device.wait()
        now = self._now()
        self._end_phase(now)
        self._phase, self._phase_started = name, now

    def divide(self, calls: int, batch_seconds: float | None = None) -> None:
        if batch_seconds is not None:
            self.values["time"] = batch_seconds
        self._thread_time /= calls
        self.values = {name: value / calls for name, value in self.values.items()}
        self.calls = calls

    def _end_phase(self, now: float) -> None:
        if name := self._phase:
            self.phases[name] = self.phases.get(name, 0) + now - self._phase_started
        self._phase = ""


def page_faults() -> int:
    return _usage()[2]


def _usage() -> tuple[float, float, int, int]:
    """Return the user time, system time, minor page faults and sleeps of this process."""
    if sys.platform == "win32":
        return 0, 0, 0, 0
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_utime, usage.ru_stime, usage.ru_minflt, usage.ru_nvcsw

"""The stopwatch, which is the only meter of the timing pass."""

from __future__ import annotations

import gc
import math
import sys

from ..clock import clocks
from ..devices.device import Device
from . import children, compilers, settings

if sys.platform != "win32":
    import resource

_CPU_TIMES = () if sys.platform == "win32" else ("user_time", "system_time")  # Its steps are 16 ms.
_ONE_THREAD = 1.05  # A process's CPU time is at most this many times that of its only busy thread.


class Stopwatch:
    def __init__(self, device: Device) -> None:
        self._device = device
        self._now = clocks.timer
        is_real = sys.platform == "linux" and self._now is clocks.real_timer
        self._knows_waits = is_real and device.kind == "cpu" and not children.has_coarse_clock()
        self.reset()

    def reset(self) -> None:
        self.values = dict.fromkeys(("time", *_CPU_TIMES), 0.0)
        self.phases: dict[str, float] = {}
        self.modes: dict[str, str] = {}
        # The time less any waits for a core. It is NaN unless one thread worked without sleeping.
        self.time_on_core = 0.0 if self._knows_waits else math.nan
        self.calls = 0
        self.page_faults = 0
        self.skipped_imports = 0.0  # The seconds that a plain script's region would have more.
        self.compiled = self.gc_off = False
        self._phase = ""

    def start(self) -> None:
        self._device.settle()
        self._compilations, self._skipped = compilers.compilations(), clocks.skipped_imports
        self._children = children.cpu_times()  # First, since finding them takes CPU time.
        self._own, self._of_thread = _usage(), clocks.thread()
        self._started = self._now()

    def stop(self) -> None:
        self._device.wait()
        stopped = self._now()
        of_thread, own = clocks.thread() - self._of_thread, _usage()
        if self._device.has_missed_work():
            self._device.wait()
            stopped, own = self._now(), _usage()
        of_children = children.cpu_times()
        self._end_phase(stopped)
        self.values["time"] += stopped - self._started
        for index, name in enumerate(_CPU_TIMES):
            self.values[name] += own[index] - self._own[index]
            self.values[name] += max(of_children[index] - self._children[index], 0)
        has_helpers = sum(own[:2]) - sum(self._own[:2]) > _ONE_THREAD * of_thread + 2e-5
        is_alone = not has_helpers and of_children == self._children and own[3] == self._own[3]
        self.time_on_core += min(stopped - self._started, of_thread) if is_alone else math.nan
        self.page_faults += own[2] - self._own[2]
        self.skipped_imports += clocks.skipped_imports - self._skipped
        self.compiled |= compilers.compilations() > self._compilations
        self.gc_off |= not gc.isenabled() or not gc.get_threshold()[0]
        self.modes = settings.modes()

    def begin_phase(self, name: str) -> None:
        self._device.wait()
        now = self._now()
        self._end_phase(now)
        self._phase, self._phase_started = name, now

    def divide(self, calls: int, own_time: float | None = None) -> None:
        if own_time is not None:
            self.values["time"] = own_time
        self.time_on_core = min(self.time_on_core, self.values["time"]) / calls
        self.values = {name: value / calls for name, value in self.values.items()}
        self.calls = calls

    def _end_phase(self, now: float) -> None:
        if name := self._phase:
            self.phases[name] = self.phases.get(name, 0) + now - self._phase_started
        self._phase = ""


def page_faults() -> int:
    return _usage()[2]


def _usage() -> tuple[float, float, int, int]:
    """Return this process's user time, system time, minor page faults, and number of sleeps."""
    if sys.platform == "win32":
        return 0, 0, 0, 0
    own = resource.getrusage(resource.RUSAGE_SELF)
    return own.ru_utime, own.ru_stime, own.ru_minflt, own.ru_nvcsw

"""Profiles a trial: its time by function and by torch operator, and its memory by line.

Only the trials that need a profile import this.
"""

from __future__ import annotations

import gc
import linecache
import re
import sys
import tracemalloc
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any

from ..clock import clocks
from ..devices.device import Device
from ..loaded.imports import file_of
from ..paths import WORKER_FOLDER, is_project_file
from ..reports import FunctionsReport, Line, LinesReport, OperatorsReport
from . import Meter

_COMMUNICATION = re.compile(r"^(nccl|xccl|gloo|c10d)", re.IGNORECASE)
_PROFILERS_OWN = re.compile(
    r"Activity Buffer Request|Lazy Function Loading|Runtime Triggered Module Loading"
    r"|Command Buffer Full|Buffer Flush|Instrumentation"
)
_FRAMES = 30
_GROWTH, _LEAST_GROWTH = 1.2, 2**18  # A snapshot is slow, so it waits for this much more memory.


class FunctionProfiler(Meter):
    """Measures the time that a trial spends in each Python function, with cProfile."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self.reset()

    def reset(self) -> None:
        import cProfile  # It imports `profile`, which a file of the project may shadow.

        # With no entries for built-ins, their time stays with the function that called them.
        self._profile = cProfile.Profile(builtins=False)
        self._time = self._waited = 0.0
        self._calls = 1

    def start(self) -> None:
        self._device.settle()
        self._started = clocks.timer()
        self._profile.enable(builtins=False)  # Python 3.14 would turn them back on.

    def stop(self) -> None:
        self._profile.disable()
        returned = clocks.timer()
        self._device.settle()
        self._waited += clocks.timer() - returned
        self._time += clocks.timer() - self._started

    def divide(self, calls: int, batch_seconds: float | None = None) -> None:
        self._calls = calls

    def summary(self, function: object) -> FunctionsReport:
        modules = {file_of(module): name for name, module in list(sys.modules.items())}
        name_of = cache(lambda code: _name(code, modules))
        report = FunctionsReport(self._time / self._calls, times=defaultdict(float))
        for entry in self._profile.getstats():
            code = entry.code
            if not isinstance(code, CodeType) or code.co_filename.startswith(WORKER_FOLDER):
                continue
            name = name_of(code)
            report.times[name] += entry.inlinetime / self._calls
            report.totals[name] = report.totals.get(name, 0) + entry.totaltime / self._calls
            if is_project_file(code.co_filename):
                report.project_functions.append(name)
            for call in entry.calls or ():
                if isinstance(call.code, CodeType):
                    callers = report.callers.setdefault(name_of(call.code), {})
                    callers[name] = callers.get(name, 0) + call.totaltime
        if self._device.queues_work:
            report.times["device:(waiting for queued work)"] = self._waited / self._calls
        report.entry = name_of(function.__code__) if hasattr(function, "__code__") else ""
        return report


def _name(code: CodeType, modules: dict[str, str]) -> str:
    file = code.co_filename
    module = modules.get(file) or (re.sub(r"<frozen |[<>]", "", file) if "<" in file else "")
    return f"{module or Path(file).stem}:{getattr(code, 'co_qualname', code.co_name)}"


class OperatorProfiler(Meter):
    """Counts the calls of each torch operator, and sums the time by kind of work, like "copies"."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._profiler = sys.modules["torch"].profiler
        kinds = ["CPU", device.kind.upper()] if device.kind in ("cuda", "xpu") else ["CPU"]
        self._activities = [getattr(self._profiler.ProfilerActivity, kind) for kind in kinds]
        self.reset()

    def reset(self) -> None:
        self._profiles: list[Any] = []

    def start(self) -> None:
        self._device.settle()
        self._profiles.append(self._profiler.profile(activities=self._activities))
        self._profiles[-1].start()

    def stop(self) -> None:
        self._device.settle()
        self._profiles[-1].stop()

    def summary(self) -> OperatorsReport:
        operators: Counter[str] = Counter()
        activities: dict[str, float] = defaultdict(float)
        for event in (event for profile in self._profiles for event in profile.events()):
            on_device = event.device_type.name != "CPU"
            # An annotation is a label around other work. Only gloo's has no events inside it.
            if getattr(event, "is_user_annotation", False) and not event.name.startswith("gloo"):
                continue
            if kind := activity(event.name, on_device):
                self_time = event.self_device_time_total if on_device else event.self_cpu_time_total
                activities[kind] += self_time / 1e6
            if not on_device and re.fullmatch(r"\w+::\w+", event.name):
                operators[event.name] += 1
        return OperatorsReport(dict(operators), dict(activities))


def activity(name: str, on_device: bool) -> str | None:
    """Classify an event of torch's profiler by its name, as "copies", "kernel launch" or such.

    Return None for the profiler's own events. Also return None for waits on the GPU, since the
    GPU's events already count that time.
    """
    if _PROFILERS_OWN.match(name):
        return None
    if _COMMUNICATION.search(name):
        return "communication"
    if on_device:
        return "copies" if name.startswith(("Memcpy", "Memset")) else "device compute"
    if re.match(r"(cu|cuda|hip)(Graph|Module|ExtModule)?Launch", name):
        return "kernel launch"
    if re.match(r"(cu|cuda|hip)(\w+Synchronize|Memcpy)", name):
        return None
    return "copies" if name == "aten::copy_" else "host compute"


def lines_of(trial: Callable[[], object]) -> LinesReport:
    """Run `trial`, and find the project's lines that hold memory, as far as tracemalloc can see."""
    report, largest = LinesReport(), 0

    def on_event(*_: object) -> None:
        nonlocal largest
        if (size := tracemalloc.get_traced_memory()[0]) > largest * _GROWTH + _LEAST_GROWTH:
            largest, report.at_peak = size, _by_line()

    tracemalloc.start(_FRAMES)
    sys.setprofile(on_event)
    try:
        trial()
    finally:
        sys.setprofile(None)
    gc.collect()
    report.left = _by_line()
    tracemalloc.stop()
    return report


def _by_line() -> dict[Line, int]:
    """Return the bytes still allocated by each of the 50 project lines that hold the most.

    What a library allocates counts for the project's line that called the library.
    """
    sizes: Counter[tuple[str, int]] = Counter()
    for statistic in tracemalloc.take_snapshot().statistics("traceback"):
        frames = (f for f in reversed(statistic.traceback) if is_project_file(f.filename))
        if frame := next(frames, None):
            sizes[frame.filename, frame.lineno] += statistic.size
    return {
        (*place, linecache.getline(*place).strip()): size for place, size in sizes.most_common(50)
    }

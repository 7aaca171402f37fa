"""The meter that tells which Python functions a trial spends its time in."""

from __future__ import annotations

import cProfile
import re
import sys
from collections import defaultdict
from functools import cache
from pathlib import Path
from types import CodeType

from ..clock import clocks
from ..devices.device import Device
from ..loaded.callers import is_project_file
from ..loaded.imports import file_of
from ..reports import FunctionsReport

_HARNESS = str(Path(__file__).parents[1])


class FunctionProfiler:
    def __init__(self, device: Device) -> None:
        self._device = device
        self.reset()

    def reset(self) -> None:
        # With no entries for built-ins, their time stays with the function that called them.
        self._profile = cProfile.Profile(builtins=False)
        self._time = 0.0
        self._waited = 0.0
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

    def begin_phase(self, name: str) -> None:
        pass

    def divide(self, calls: int, batch_seconds: float | None = None) -> None:
        self._calls = calls

    def summary(self, function: object) -> FunctionsReport:
        modules = {file_of(module): name for name, module in list(sys.modules.items())}
        name_of = cache(lambda code: _name(code, modules))
        report = FunctionsReport(self._time / self._calls, times=defaultdict(float))
        for entry in self._profile.getstats():
            if not isinstance(entry.code, CodeType) or entry.code.co_filename.startswith(_HARNESS):
                continue
            name = name_of(entry.code)
            report.times[name] += entry.inlinetime / self._calls
            report.totals[name] = report.totals.get(name, 0) + entry.totaltime / self._calls
            if is_project_file(entry.code.co_filename):
                report.project_functions.append(name)
            for call in entry.calls or ():
                if isinstance(call.code, CodeType):
                    callers = report.callers.setdefault(name_of(call.code), {})
                    callers[name] = callers.get(name, 0) + call.totaltime
        if self._device.queues_work:
            report.times["device:(waiting for queued work)"] = self._waited / self._calls
        code = getattr(function, "__code__", None)
        report.entry = name_of(code) if code else ""
        return report


def _name(code: CodeType, modules: dict[str, str]) -> str:
    file = code.co_filename
    module = modules.get(file) or (re.sub(r"<frozen |[<>]", "", file) if "<" in file else "")
    return f"{module or Path(file).stem}:{getattr(code, 'co_qualname', code.co_name)}"

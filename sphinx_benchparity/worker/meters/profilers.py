"""The meters of the profile pass: cProfile for Python functions, torch.profiler for operators."""

from __future__ import annotations

import cProfile
import re
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path
from types import CodeType
from typing import Any

from ..backends.base import Device
from ..imports import file_of
from ..protocol import TrialReport

_HARNESS = str(Path(__file__).parents[1])


class FunctionProfiler:
    def __init__(self, device: Device) -> None:
        self._device = device
        self.reset()

    def reset(self) -> None:
        # With no entries for built-ins, their time stays with the function that called them.
        self._profile = cProfile.Profile(builtins=False, subcalls=False)
        self._time = 0.0
        self._waited = 0.0

    def begin_phase(self, name: str) -> None:
        pass

    def start(self) -> None:
        self._device.synchronize()
        self._started = time.perf_counter()
        self._profile.enable()

    def stop(self) -> None:
        self._profile.disable()
        returned = time.perf_counter()
        self._device.synchronize()
        self._waited += time.perf_counter() - returned
        self._time += time.perf_counter() - self._started

    def summary(self, function: object) -> TrialReport:
        modules = {file_of(module): name for name, module in list(sys.modules.items())}
        own_times: dict[str, float] = defaultdict(float)
        for entry in self._profile.getstats():
            if isinstance(entry.code, CodeType) and not entry.code.co_filename.startswith(_HARNESS):
                own_times[_name(entry.code, modules)] += entry.inlinetime
        if self._device.name != "cpu":
            own_times["device:(waiting for queued work)"] = self._waited
        code = getattr(function, "__code__", None)
        entry_name = _name(code, modules) if code else ""
        return TrialReport({"time": self._time}, entry=entry_name, times=dict(own_times))


def _name(code: CodeType, modules: dict[str, str]) -> str:
    file = code.co_filename
    module = modules.get(file) or (re.sub(r"<frozen |[<>]", "", file) if "<" in file else "")
    return f"{module or Path(file).stem}:{getattr(code, 'co_qualname', code.co_name)}"


class OperatorProfiler:
    def __init__(self, device: Device) -> None:
        self._device = device
        self._profiler = sys.modules["torch"].profiler
        self._activities = [self._profiler.ProfilerActivity.CPU]
        if device.name.startswith("cuda"):
            self._activities.append(self._profiler.ProfilerActivity.CUDA)
        self.reset()

    def reset(self) -> None:
        self._profiles: list[Any] = []

    def begin_phase(self, name: str) -> None:
        pass

    def start(self) -> None:
        self._device.synchronize()
        self._profiles.append(self._profiler.profile(activities=self._activities))
        self._profiles[-1].start()

    def stop(self) -> None:
        self._device.synchronize()
        self._profiles[-1].stop()

    def summary(self) -> TrialReport:
        operators: Counter[str] = Counter()
        activities: dict[str, float] = defaultdict(float)
        for event in (event for profile in self._profiles for event in profile.events()):
            if getattr(event, "is_user_annotation", False) and not _COMMUNICATION.search(
                event.name
            ):
                continue  # A label around other work, like Optimizer.step.
            on_device = event.device_type.name != "CPU"
            if kind := activity(event.name, on_device):
                own = event.self_device_time_total if on_device else event.self_cpu_time_total
                activities[kind] += own / 1e6
            if not on_device and re.fullmatch(r"\w+::\w+", event.name):
                operators[event.name] += 1
        return TrialReport(operators=dict(operators), times=dict(activities))


_COMMUNICATION = re.compile(r"^(nccl|gloo|c10d)", re.IGNORECASE)


def activity(name: str, on_device: bool) -> str | None:
    """What an event's own time was spent on; None for waiting, which would count work twice."""
    if _COMMUNICATION.search(name):
        return "communication"
    if on_device:
        return "copies" if name.startswith(("Memcpy", "Memset")) else "device compute"
    if re.match(r"cu(da)?(Graph)?Launch", name):
        return "kernel launch"
    if re.match(r"cu(da)?(\w+Synchronize|Memcpy)", name):
        return None
    return "copies" if name == "aten::copy_" else "host compute"

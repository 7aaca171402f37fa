"""The meter that counts torch's operators, and tells what their time goes to."""

from __future__ import annotations

import re
import sys
from collections import Counter, defaultdict
from typing import Any

from ..devices.device import Device
from ..reports import OperatorsReport

_COMMUNICATION = re.compile(r"^(nccl|xccl|gloo|c10d)", re.IGNORECASE)
_PROFILERS_OWN = re.compile(
    r"Activity Buffer Request|Lazy Function Loading|Runtime Triggered Module Loading"
    r"|Command Buffer Full|Buffer Flush|Instrumentation"
)


class OperatorProfiler:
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

    def begin_phase(self, name: str) -> None:
        pass

    def divide(self, calls: int, batch_seconds: float | None = None) -> None:
        """Do nothing, since `trial.repeat` makes only one call for this meter."""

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
    """Return the kind of work in an event, or None for waiting, which would count work twice."""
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

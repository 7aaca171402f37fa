"""A case's first trials, which are untimed and show what each variant reads and does."""

import json
import os
import sys
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ...worker.protocol import RunTrial
from ...worker.reports import RehearsalReport, TrialReport
from ..processes.launchers import WATCHED
from ..processes.ranks import StoppedError
from ..spending import TRACING, WARM_UPS
from .workers import Workers

_TRACER = Path(__file__).parents[1] / "processes" / "tracer.py"
_QUICK_TRIAL = 0.05  # Seconds.


class SystemCall(NamedTuple):
    """A system call that opened a path."""

    file: str
    flags: int
    by_python: bool


class Rehearsal:
    def __init__(self, workers: Workers) -> None:
        self.schedule, self._workers = workers.schedule, workers
        self.reports: dict[str, list[RehearsalReport]] = {}  # By variant, for each trial.
        self.had_kept_workers = False

    def run(self, trials: Callable[[], int] = lambda: 1) -> None:
        """Give each variant `trials()` trials, or up to three if it uses `trial.repeat`.

        Only a later trial shows what a set-up does every time, and how long the first call on a new
        input takes.
        """
        schedule, firsts, slow = self.schedule, self._workers.first_reports, set()
        later: dict[str, list[RehearsalReport]] = {name: [] for name in schedule.active}
        self.had_kept_workers = bool(self._workers.kept.waiting)

        def more_trials() -> int:
            return 0 if schedule.benchmark.runs_once else max(trials(), 3) - 1

        for round_, name in self._workers.turns(WATCHED, schedule.active, more_trials, "rehearsal"):
            first = firsts[name]
            assert isinstance(first, RehearsalReport)
            if (first.repeats and name not in slow) or round_ + 1 < trials():
                request = RunTrial("rehearsal", schedule.seed("rehearsal", round_ + 1))
                processes, started = schedule.processes[name], time.monotonic()
                with schedule.guard(name):
                    later[name] += schedule.run(
                        processes, request, RehearsalReport, None, WARM_UPS
                    )[:1]
                slow.update([name] if time.monotonic() - started > _QUICK_TRIAL else [])
        for name in schedule.active:
            if isinstance(first := firsts[name], RehearsalReport):
                self.reports[name] = [first, *later[name]]
        schedule.has_children = any(reports[-1].has_children for reports in self.reports.values())

    def allows_holding(self) -> bool:
        """Return whether all variants can be held inside `trial.repeat` at the same time."""
        benchmark, last = self.schedule.benchmark, [trials[-1] for trials in self.reports.values()]
        if not (last and benchmark.warmups and self.schedule.resident):
            return False
        return all(e.repeats and not e.changes_input and not e.uses_outside for e in last)

    def trace(self, name: str) -> tuple[list[SystemCall], list[SystemCall]]:
        """Rehearse a variant again, under a slow trace of all its processes.

        Return what its import opened, and what it had opened by the end. Raise StoppedError if
        that fails.
        """
        if not can_trace():
            raise StoppedError("that needs Linux 5.5 or later, on x86-64 or ARM64")
        schedule = self.schedule
        (logs := schedule.processes[name].scratch / uuid.uuid4().hex).mkdir()
        wrapper = sys.executable, "-I", str(_TRACER), str(logs)
        with schedule.spending.on(TRACING), self._workers.alone(name, WATCHED, wrapper) as traced:
            on_import = _logged(logs)
            for request in schedule.processes[name].history:
                schedule.run(traced, request, TrialReport)
            return on_import, _logged(logs)


def can_trace() -> bool:
    if sys.platform != "linux":
        return False
    from ..processes import tracer

    return tracer.is_supported()


def _logged(logs: Path) -> list[SystemCall]:
    lines = (line for log in logs.iterdir() for line in log.read_bytes().splitlines(True))
    calls = (SystemCall(*json.loads(line)) for line in lines if line.endswith(b"\n"))
    return [call for call in calls if call.file and not call.flags & os.O_PATH]

"""The rehearsal: a case's untimed first step, which chooses devices and inspects each variant."""

import json
import os
import sys
import time
import uuid
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ...worker.protocol import Devices, FindDevices, RunTrial
from ...worker.reports import RehearsalReport, TrialReport
from ..events import STARTING, TRACING, WARM_UPS
from ..host.nvml import GpuProbe
from ..host.placement import place
from ..processes.launchers import WATCHED
from ..processes.ranks import COUNTS_GPUS, Launch, StoppedError
from .workers import Workers

_TRACER = Path(__file__).parents[1] / "processes" / "tracer.py"
_QUICK_TRIAL = 0.05  # Seconds.
_Question = tuple[Launch, tuple[str, ...]]  # An interpreter, and the libraries to ask for devices.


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

    def choose_devices(self) -> None:
        """Choose each variant's device, and count other programs' processes on the GPUs."""
        schedule, bench = self.schedule, self.schedule.bench
        self._find_devices()
        if any(devices.has_unusable_gpu for devices in bench.devices.values()):
            for processes in schedule.processes.values():  # Make torch's is_available() false.
                environment = processes.launch.environment | {COUNTS_GPUS: "0"}
                processes.launch = replace(processes.launch, environment=environment)
        names = [n for n in schedule.processes if n in {*bench.placement.devices, *schedule.active}]
        bench.placement = placement = place(schedule.benchmark, names, bench.devices, bench.nvml)
        schedule.observer.note_placement(placement)
        schedule.devices |= placement.devices
        if placement.gpus and schedule.ranks > len(placement.gpus):
            reason = f"needs {schedule.ranks} GPUs, and this machine has {len(placement.gpus)}"
            schedule.stopped = dict.fromkeys(schedule.processes, StoppedError(reason, skipped=True))
        if placement.device != "cpu" and not bench.kept.waiting:
            # Count while none of our processes is on the GPU, since process ids from another
            # namespace do not show which are ours.
            bench.launchers.close(only_unforkable=True)
            handles = placement.handles[: schedule.ranks]
            bench.gpu_processes = GpuProbe(bench.nvml, handles).processes()

    def run(self, trials: Callable[[], int] = lambda: 1) -> None:
        """Run `trials()` untimed trials of each variant, and store the reports in `self.reports`.

        A variant that uses `trial.repeat` gets at least three trials, unless they are slow. Only a
        trial after the first shows what the set-up does every time, and how long the first call on
        a new input takes.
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
                started = time.monotonic()
                with schedule.guard(name):
                    later[name].append(schedule.run(name, request, RehearsalReport, WARM_UPS)[0])
                if time.monotonic() - started > _QUICK_TRIAL:
                    slow.add(name)
        for name in schedule.active:
            if isinstance(first := firsts[name], RehearsalReport):
                self.reports[name] = [first, *later[name]]
        schedule.has_children = any(reports[-1].has_children for reports in self.reports.values())

    def allows_holding(self) -> bool:
        """Return whether a block can be one trial per variant, which waits inside `trial.repeat`.

        Such a trial is called "held": it times one batch of calls in each round. Every variant must
        use `trial.repeat`, and none may change its input, write a file, or hold a socket or a lock.
        """
        benchmark, last = self.schedule.benchmark, [trials[-1] for trials in self.reports.values()]
        if not (last and benchmark.warmups and self.schedule.resident):
            return False
        return all(r.repeats and not r.changes_input and not r.uses_outside for r in last)

    def trace(self, name: str) -> tuple[list[SystemCall], list[SystemCall]]:
        """Rehearse a variant again, and log the paths that it and its child processes open.

        Return two lists: the system calls made before the first trial, and all the system calls.
        Tracing is slow. Raise StoppedError if it is unsupported or the variant fails.
        """
        if not can_trace():
            raise StoppedError("that needs Linux 5.5 or later, on x86-64 or ARM64")
        schedule = self.schedule
        (logs := schedule.bench.launchers.supervisor.scratch / uuid.uuid4().hex).mkdir()
        wrapper = sys.executable, "-I", str(_TRACER), str(logs)
        with schedule.spending.on(TRACING), self._workers.alone(name, WATCHED, wrapper) as traced:
            on_import = _logged(logs)
            for request in schedule.processes[name].history:
                schedule.run(name, request, TrialReport, extra_worker=traced)
            return on_import, _logged(logs)

    def _find_devices(self) -> None:
        """Ask each variant's libraries, like torch, which devices they can use.

        The answers are stored in `bench.devices`, so later cases need not ask again.
        """
        schedule, bench, benchmark = self.schedule, self.schedule.bench, self.schedule.benchmark
        block, placed = WATCHED if schedule.plan.rehearses else 0, bench.placement.devices
        unknown = (name for name in schedule.in_workers if name not in {*placed, *bench.devices})
        asked = [name for name in unknown if benchmark.device_for(benchmark.variant(name)) != "cpu"]
        answers: dict[_Question, Devices] = {}
        for group in filter(None, [asked] if schedule.resident else [[name] for name in asked]):
            loads_all = schedule.resident and not placed
            self._workers.load(schedule.active if loads_all else group, block)
            with schedule.spending.on(STARTING):
                self._ask(schedule.shuffled(group), block, answers)
            if not schedule.resident:
                bench.launchers.close(only_unforkable=True)

    def _ask(self, names: list[str], block: int, answers: dict[_Question, Devices]) -> None:
        """Ask the named variants' workers for their devices, concurrently.

        Variants with the same `Launch` and the same libraries share one entry in `answers`.
        """
        schedule, questions, askers = self.schedule, {}, {}
        for name in names:
            processes = schedule.processes[name]
            assert processes.loaded
            if libraries := schedule.observer.device_libraries(name, processes.loaded.file):
                questions[name] = question = processes.launch, tuple(libraries)
                if question not in answers and question not in askers:
                    with schedule.guard(name):
                        worker = processes.start_worker(self._workers.need(name, block))
                        worker.send(FindDevices(libraries))
                        askers[question] = processes
        for question, processes in askers.items():
            with schedule.guard(processes.name):
                answers[question] = processes.ask(None, Devices, "looking for devices")[0]
        self._workers.end(names)
        schedule.bench.devices |= {n: answers[q] for n, q in questions.items() if q in answers}


def can_trace() -> bool:
    if sys.platform != "linux":
        return False
    from ..processes import tracer

    return tracer.is_supported()


def _logged(logs: Path) -> list[SystemCall]:
    lines = (line for log in logs.iterdir() for line in log.read_bytes().splitlines(True))
    calls = (SystemCall(*json.loads(line)) for line in lines if line.endswith(b"\n"))
    return [call for call in calls if call.file and not call.flags & os.O_PATH]

"""Measure one variant at another commit and in the working tree, taking turns."""

import os
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from ..declaration.keys import Benchmark, CaseValues, Declaration, Variant
from ..model.record import Hardware, Record
from ..worker.protocol import Job, RunTrial
from ..worker.reports import ProbeReport
from .events import Listener
from .host import nvml
from .measurement import Measurement
from .passes.memory import NOTABLE_SHARE
from .passes.workers import Workers
from .processes.launch import Launch
from .processes.ranks import StoppedError
from .processes.revisions import Export
from .processes.sides import Side
from .processes.software import Software
from .processes.sources import in_environment
from .processes.supervisor import Supervisor

# Whether a case that loaded and read these files may have changed.
MayDiffer = Callable[[CaseValues, set[Path], set[Path]], bool]


class Finding(NamedTuple):
    record: Record
    untimed: Literal["", "unchanged", "new", "refused"] = ""  # Why the record has no samples.
    reason: str = ""


def measure_change(
    declaration: Declaration,
    pair: Benchmark,
    cases: Sequence[CaseValues],
    hardware: Hardware,
    listener: Listener,
    export: Export,
    may_differ: MayDiffer,
) -> Generator[Finding, None, None]:
    """`pair` has the variant twice, and its baseline is to run in the export."""
    with export.lending(), Supervisor() as supervisor, nvml.connect() as library:
        change = _Change(
            declaration, pair, supervisor, library, listener, _export=export, _may_differ=may_differ
        )
        for done, values in enumerate(cases):
            change.progress = done, len(cases)
            yield change.finding(values, hardware)


@dataclass(kw_only=True)
class _Change(Measurement):
    _export: Export
    _may_differ: MayDiffer

    def finding(self, values: CaseValues, hardware: Hardware) -> Finding:
        self._untimed: tuple[Literal["", "unchanged", "new", "refused"], str] = "", ""
        record = self.record(values, hardware)
        return Finding(record, *self._untimed)

    @property
    def _is_stored(self) -> bool:
        return False

    def _sources_of(self, variant: Variant, software: Software) -> Side:
        folder, is_old = self._declaration.folder, variant is self._benchmark.baseline
        self._export.make_folder(folder)
        if is_old:
            self._entry = self._export.entry_of(variant, folder)
            if self._entry:
                self._export.lend(self._entry)
        return Side(self._tracker, folder, self._export, software, is_old)

    def _launch(self, variant: Variant, values: CaseValues) -> tuple[Launch, Job]:
        """The old side also reads that commit's data, and its child processes get its code."""
        launch, job = super()._launch(variant, values)
        if variant is not self._benchmark.baseline:
            return launch, job
        for path in self._named_files(launch, job):
            if path.suffix in (".py", ".sh") and self._tracker.is_governed(path):
                self._export.lend(path, as_copy=True)  # Python would follow a link to its folder.
        inherited = launch.environment.get("PYTHONPATH", "")
        entries = filter(None, [*self._export.import_path(launch.folder, inherited), inherited])
        environment = launch.environment | {"PYTHONPATH": os.pathsep.join(entries)}
        return replace(
            launch, folder=self._export.twin(launch.folder), environment=environment
        ), job

    def _named_files(self, launch: Launch, job: Job) -> list[Path]:
        named = (*job.command, *job.prepare)
        paths = (Path(os.path.normpath(launch.folder / name)) for name in named)
        return [p for p in paths if p.is_relative_to(self._export.root) and os.path.isfile(p)]  # noqa: PTH113 - never raises

    def _is_worth_timing(self, workers: Workers, values: CaseValues) -> bool:
        schedule = workers.schedule
        names = [variant.name for variant in self._benchmark.variants]
        old, new = (side for side in self._sources.values() if isinstance(side, Side))
        is_followed = self._probe(workers, values) and self._benchmark.baseline.in_worker
        if names[1] in schedule.stopped:
            return False
        stop, export = schedule.stopped.get(names[0]), self._export
        is_new = self._entry and self._entry not in export.files
        refusal = new.refusal or ("" if is_new and old.lacks_a_file else old.refusal)
        if refusal := refusal or self._built_program():
            self._untimed = "refused", refusal
        elif is_new and old.lacks_a_file:
            self._untimed = "new", "lacks a module that it needs"
        elif stop and (stop.not_found or is_new):
            self._untimed = "new", stop.reason
        elif is_new and self._entry not in export.lent:
            self._untimed = "new", "may have had another name"
        elif is_new and all(path.name == "conftest.py" for path in old.code & export.files):
            self._untimed = "new", "uses none of the project's code"
        elif not stop and is_followed:
            may_differ = self._may_differ(values, old.code | new.code, old.data | new.data)
            self._untimed = ("", "") if may_differ else ("unchanged", "")
        return not stop and not self._untimed[0]

    def _probe(self, workers: Workers, values: CaseValues) -> bool:
        """Runs each side once. Returns whether its work was in processes that we can follow."""
        self._report(values, "looking for changes", "", 0)
        schedule, is_followed = workers.schedule, True
        for _, name in workers.turns(0, schedule.in_workers, lambda: 1):
            with schedule.guard(name):
                request = RunTrial("probe", schedule.seed("probe"))
                reports = schedule.run(schedule.processes[name], request, ProbeReport)
                is_followed &= all(each.children_share < NOTABLE_SHARE for each in reports)
                if isinstance(side := self._sources[name], Side):
                    side.note_libraries(schedule.processes[name].pids)
        return is_followed

    def _built_program(self) -> str:
        """The name of a command's program, if only the working tree has built it."""
        processes = self._processes[self._benchmark.variants[1].name]
        launch, job = processes.launch, processes.job
        if not job.command or Path(program := job.command[0]).name == program:
            return ""
        path, export = Path(os.path.normpath(launch.folder / program)), self._export
        if not path.is_relative_to(export.root) or in_environment(path, export.root):
            return ""
        twin = export.twin(path)
        is_own = twin.resolve().is_relative_to(export.copy) and not Path(program).is_absolute()
        return "" if is_own and (twin.exists() or job.prepare) else f"the program {program}"

    def _tell_of_stop(self, case: CaseValues, name: str, stop: StoppedError) -> None:
        """Only this case is lost. What is new or refused has a line in the report instead."""
        side = self._sources[name]
        is_expected = name == self._benchmark.baseline.name and (
            stop.not_found or (isinstance(side, Side) and side.refusal)
        )
        if not is_expected:
            super()._tell_of_stop(case, name, replace(stop, wrong_test=False))

"""Measure one variant in two checkouts, taking turns."""

import os
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from functools import partial
from pathlib import Path
from typing import Protocol

from msgspec import structs

from ..checkouts.tree import Tree
from ..declaration.keys import Benchmark, CaseValues, Variant
from ..model.record import METHOD, Case, Inputs, OwnMetric, Record, Run
from ..worker.protocol import Job, RunTrial
from ..worker.reports import LinesReport, ProbeReport, TrialReport
from .host.opens import OpenWatch, as_source, places_to_watch
from .measurement import Measurement
from .passes.allocations import lines
from .passes.peaks_and_leaks import NOTABLE_SHARE
from .passes.profile import profiles
from .passes.workers import Workers
from .processes.checkout_sources import Side
from .processes.launch import Launch
from .processes.ranks import StoppedError
from .processes.sources import in_environment


@dataclass
class Probe:
    """What untimed trials on each side have shown. The other commit comes first."""

    case: CaseValues
    sides: list[Side]
    stops: list[StoppedError | None]
    is_followed: bool  # Whether we saw all that it read.


class Judge(Protocol):
    def trials_to_probe(self, so_far: Probe) -> int: ...
    def is_worth_timing(self, probe: Probe) -> bool: ...
    def is_settled(self, so_far: Record) -> bool: ...
    def passes_to_explain(self, so_far: Record) -> set[str]: ...


@dataclass
class Finding:
    record: Record
    lines: list[LinesReport] = field(default_factory=list)  # By side, where memory has grown.


@dataclass(kw_only=True)
class CommitMeasurement(Measurement):
    trees: Sequence[Tree]

    def findings(
        self, pair: Benchmark, cases: Sequence[CaseValues], judge: Judge
    ) -> Generator[Finding, None, None]:
        """`pair` has the variant twice, once for each of the trees."""
        self._judge = judge
        with closing(self.records(pair, cases)) as records:
            yield from (Finding(record, self._lines) for record in records)

    def _start(self) -> None:
        super()._start()
        self._opened: set[Path] = set()  # Of all cases, since imports are made once.
        self._places = [places_to_watch(tree.copy, ()) for tree in self.trees]

    def _record(self, values: CaseValues) -> Record:
        self._lines: list[LinesReport] = []
        self._watches = list(map(OpenWatch, self._places))
        try:
            return super()._record(values)
        finally:
            for watch in self._watches:
                watch.end()

    @property
    def _is_stored(self) -> bool:
        return False

    def _tree_of(self, variant: Variant) -> Tree:
        return self.trees[variant is not self._benchmark.baseline]

    def _launch(self, variant: Variant, values: CaseValues) -> tuple[Launch, Job]:
        """Each side also reads its own data, and starts its own programs."""
        launch, job = super()._launch(variant, values)
        tree = self._tree_of(variant)

        def in_checkout(argument: str) -> str:
            path = Path(os.path.normpath(launch.folder / argument))
            with suppress(OSError, ValueError):  # Not every argument can be a path.
                if os.sep in argument and path.exists() and in_environment(path, tree.root):
                    return str(path)
                if Path(argument).is_absolute() and tree.twin(path).exists():
                    return str(tree.twin(path))
            return argument

        job.command, job.prepare = (list(map(in_checkout, c)) for c in (job.command, job.prepare))
        return replace(launch, folder=tree.twin(launch.folder), tree=str(tree.copy)), job

    def _is_worth_timing(self, workers: Workers, values: CaseValues) -> bool:
        self._report(values, "looking for changes", "", 0)
        schedule, has_children = workers.schedule, False
        sides = {n: side for n in self._processes if isinstance(side := self._sources[n], Side)}
        so_far = Probe(values, list(sides.values()), [], is_followed=False)
        trials = partial(self._judge.trials_to_probe, so_far)
        workers.skips_warm_ups = bool(self._suite)  # It has many cases, and most are unchanged.
        for _, name in workers.turns(0, schedule.active, trials):
            with schedule.guard(name):
                has_children |= self._probe(workers, name, sides[name])
        workers.skips_warm_ups = False
        opened = [watch.end() for watch in self._watches]
        for tree, paths in zip(self.trees, opened, strict=True):
            self._opened |= {
                found for each in paths or () if (found := tree.original(as_source(each)))
            }
        for side in sides.values():
            side.note_opened_by_others(self._opened)
        is_followed = self._benchmark.baseline.in_worker and not has_children
        stops = list(map(schedule.stopped.get, sides))
        schedule.is_settled = lambda *so_far: self._judge.is_settled(self._so_far(*so_far))
        return self._judge.is_worth_timing(Probe(values, list(sides.values()), stops, is_followed))

    def _probe(self, workers: Workers, name: str, side: Side) -> bool:
        """Returns whether child processes did much of the work."""
        schedule, processes = workers.schedule, workers.schedule.processes[name]
        request = RunTrial("probe", schedule.seed("probe"))
        reports = schedule.run(processes, request, TrialReport)
        side.note_libraries(processes.pids)
        if processes.job.command and os.sep in (program := processes.job.command[0]):
            side.note_program(Path(os.path.normpath(processes.launch.folder / program)))
        shares = (each.children_share for each in reports if isinstance(each, ProbeReport))
        return any(share >= NOTABLE_SHARE for share in shares)

    def _explain(self, workers: Workers, case: Case) -> None:
        if len(workers.schedule.in_workers) < 2 or self._benchmark.runs_once:
            return
        wanted = self._judge.passes_to_explain(self._so_far(case, self._metrics))
        if "profile" in wanted:
            for name, profile in profiles(workers, None).items():
                case.runs[name].profile = profile
        if "lines" in wanted:
            found = lines(workers)
            self._lines = [found[name] for name in case.runs if name in found]

    def _so_far(self, case: Case, metrics: Mapping[str, OwnMetric]) -> Record:
        """Just enough of a record to judge it."""
        runs = case.runs or {name: Run("measured") for name in self._processes}
        return Record(
            key="",
            created=datetime.now(timezone.utc),
            commit=None,
            dirty=False,
            device=self._placement.device if self._placement else "cpu",
            hardware=self._hardware,
            baseline=self._benchmark.baseline.name,
            params={},
            stacks={},
            metrics=dict(metrics),
            inputs=Inputs(METHOD, {}, {}, {}),
            cases=[structs.replace(case, runs=runs)],
        )

    def _tell_of_stop(self, case: CaseValues, name: str, stop: StoppedError) -> None:
        """The judge tells of it, unless another attempt succeeds."""

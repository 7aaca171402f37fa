"""Comparing the working tree with another commit. Nothing is stored."""

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from ..declaration.keys import Benchmark, CaseValues, Variant
from ..freshness.commits import Differences
from ..model.errors import UserError
from ..model.masking import masked, masked_case
from ..model.metrics import BUILT_IN, Budget
from ..model.record import case_key
from ..results.change import Change, Entry, Standing, confidence_for, standing_of
from ..results.comparing import make_row
from ..results.dataset import Dataset
from ..results.profile import explanations
from ..results.query import Query
from ..results.result import Result, State, judged
from ..results.rows import Row
from ..runner.change import Finding, MayDiffer, measure_change
from ..runner.events import Listener
from ..runner.host import hardware
from ..runner.host.lock import machine_lock
from ..runner.host.placement import UnavailableError
from ..runner.processes import revisions
from ..runner.processes.supervisor import Supervisor
from . import Project

_TIME = BUILT_IN["time"]
_FOR_A_PROFILE: dict[str, Any] = {
    "blocks": 1,
    "rounds": 1,
    "adds_rounds": False,
    "precision": None,
    "passes": ("profile",),
}


class _Job(NamedTuple):
    declared: Benchmark
    pair: Benchmark  # One of its variants, with the same at the other commit as the baseline.
    cases: list[CaseValues]


def compare_with(
    project: Project,
    revision: str,
    query: Query,
    budget: Budget,
    everything: bool,
    listener: Listener,
) -> Change:
    """With `everything`, it also times what is unchanged."""
    with Supervisor() as keeper:  # It deletes its scratch folder however we end.
        try:
            folder = project.declaration.folder
            export = revisions.export(folder, revision, keeper.scratch, is_whole_state=True)
        except UserError as error:
            raise UserError(f"the call {error}") from None
        is_plain_name = not re.search(r"^HEAD|^[0-9a-f]{7,}$|[~^@]", revision)
        name = revision if is_plain_name else export.commit[:8]
        jobs = list(_jobs(project, query, name, budget))
        if not jobs:
            raise UserError("these benchmarks are read from files, so there is nothing to run.")
        listener.plan(len(jobs))
        with machine_lock(lambda: listener.note("Waiting for another measurement to end.")):
            comparing = _Comparing(project, export, name, everything, listener)
            return Change(name, budget, comparing.entries(jobs), comparing.differences.lock_files)


def _jobs(project: Project, query: Query, revision: str, budget: Budget) -> Iterator[_Job]:
    for benchmark in project.declaration.select(query.names):
        for variant in () if benchmark.imported else benchmark.variants:
            if not query.variants or variant.name in query.variants:
                pair = _pair(benchmark, variant, revision, budget)
                yield _Job(benchmark, pair, query.cases_of(benchmark))


def _pair(benchmark: Benchmark, variant: Variant, revision: str, budget: Budget) -> Benchmark:
    """A variant that may differ from its baseline must still agree with its own past."""
    outputs = "ignore" if benchmark.outputs_for(variant) == "ignore" else "match"
    new = replace(variant, budget={}, outputs="")
    old = replace(new, name=f"{variant.name} at {revision}", label=revision)
    pair = replace(benchmark, variants=(old, new), budget={"time": budget}, outputs=outputs)
    pair = replace(pair, passes=(), stops_early=False)  # Its widened intervals need more blocks.
    if benchmark.precision or budget.unit != "%" or budget.amount <= 0:
        return pair
    # A noisy row gets more blocks, or its widened interval could hide a clear regression.
    return replace(pair, precision=budget.amount / 100 * 2 / 3, most_blocks=3 * benchmark.blocks)


@dataclass
class _Comparing:
    _project: Project
    _export: revisions.Export
    _revision: str
    _everything: bool
    _listener: Listener

    def __post_init__(self) -> None:
        self._hardware = hardware.hardware()
        self._machine = hardware.label(None, self._hardware)
        self.differences = Differences(
            self._project.declaration, self._export.root, self._export.copy
        )

    def entries(self, jobs: list[_Job]) -> list[Entry]:
        found = [(job, each) for job in jobs for each in self._findings(job)]
        timed = sum(
            isinstance(each, Finding) and bool(each.record.cases[0].timing) for _, each in found
        )
        return [
            each if isinstance(each, Entry) else self._entry(job, each, confidence_for(timed))
            for job, each in found
        ]

    def _findings(self, job: _Job) -> list[Finding | Entry]:
        """A case that was not run at all has its entry at once."""

        def may_differ(case: CaseValues, code: set[Path], data: set[Path]) -> bool:
            return self._everything or self.differences.touch(job.declared, case, code, data)

        if pinned := job.pair.baseline.revision:
            reason = f"it always runs the revision {pinned}"
            return [self._untimed(job, case, "unchanged", reason) for case in job.cases]
        try:
            return list(self._measured(job, may_differ))
        except UnavailableError as error:
            return [self._untimed(job, case, "skipped", str(error)) for case in job.cases]

    def _measured(self, job: _Job, may_differ: MayDiffer) -> list[Finding]:
        name = job.pair.name + (
            "" if job.declared.has_one_variant else f"/{job.pair.variants[1].name}"
        )
        where = self._hardware, self._listener, self._export
        pair, declaration = replace(job.pair, name=name), self._project.declaration
        with closing(measure_change(declaration, pair, job.cases, *where, may_differ)) as findings:
            return list(findings)

    def _entry(self, job: _Job, finding: Finding, confidence: float) -> Entry:
        case, revision = finding.record.cases[0].values, self._revision
        if finding.untimed == "refused":
            reason = f"it uses {finding.reason}, which cannot come from {revision}"
            return self._untimed(job, case, "refused", reason)
        if finding.untimed:
            reason = f"at {revision}, it {finding.reason}" if finding.reason else ""
            return self._untimed(job, case, finding.untimed, reason)
        row = self._rows(job.pair, finding, confidence)[1]
        entry = Entry(row, standing_of(row), not job.declared.has_one_variant)
        if row.run and row.run.status == "measured" and row.lacks_baseline and row.baseline_run:
            how = "" if entry.standing == "failed before" else "was skipped: "
            reason = f"at {revision}, it {how}{row.baseline_run.reason}"
            return self._untimed(job, case, entry.standing, reason)
        if entry.standing == "slower" and row.variant.in_worker:
            return self._explained(job, entry)
        return entry

    def _explained(self, job: _Job, entry: Entry) -> Entry:
        case = [each for each in job.cases if case_key(each) == case_key(entry.row.values)]
        profiled = _Job(job.declared, replace(job.pair, **_FOR_A_PROFILE), case)
        (finding,) = self._measured(profiled, lambda *_: True)
        found = explanations(self._rows(profiled.pair, finding, confidence_for(1)))
        return replace(entry, explanation=replace(found[0], row=entry.row) if found else None)

    def _rows(self, pair: Benchmark, finding: Finding, confidence: float) -> list[Row]:
        record = finding.record
        result = judged(self._machine, Dataset(record.baseline, record.cases, record), [])
        values = record.cases[0].values
        return [make_row(pair, result, values, each, _TIME, confidence) for each in pair.variants]

    def _untimed(self, job: _Job, case: CaseValues, standing: Standing, reason: str) -> Entry:
        states: dict[str, State] = {"unchanged": "unchanged", "new": "new", "skipped": "skipped"}
        state = states.get(standing, "failed")
        reason = masked(reason)
        result = Result(self._machine, state, reason)
        row = Row(job.pair, result, masked_case(case), job.pair.variants[1], _TIME, state, reason)
        return Entry(row, standing, not job.declared.has_one_variant)

"""Run a comparison of the working tree with another commit. No record is stored."""

import os
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..checkouts import kept, revisions
from ..checkouts.building import BuildError
from ..checkouts.untracked import state_of
from ..declaration.keys import Declaration
from ..engine.events import Listener
from ..engine.host import hardware
from ..engine.host.lock import machine_lock
from ..engine.host.placement import UnavailableError
from ..engine.samples import Measured
from ..freshness.git import GitError
from ..model.errors import UserError, unknown
from ..model.masking import masked
from ..model.metrics import BUILT_IN
from ..model.record import Hardware, case_key
from ..model.text import some
from ..results.query import Query
from ..runner.following import Runner
from .causes import Suspects
from .entries import Timed, entries_of, left_out, untimed_entry
from .jobs import CompareJob, CompareOptions, jobs_of
from .judging import CaseJudge, Judging, RemedyError, UntilSettled
from .probe import Untimed
from .report import CompareReport, ReportEntry, confidence_for
from .sides import Sides
from .suites import collect_suites, tests_left_out


def compare_with(
    declaration: Declaration,
    revision: str,
    query: Query,
    options: CompareOptions,
    listener: Listener,
) -> CompareReport:
    try:
        root = revisions.root_of(declaration.folder)
        try:
            base = revisions.base_of(root, revision)
        except UserError as error:
            raise UserError(f"the command {error}") from None
        if all(each.imported for each in declaration.select(query.names)):
            raise UserError("these benchmarks are read from files, so there is nothing to run.")
        report = CompareReport(base.name, base.remark, [])
        with machine_lock(listener.note), kept.claimed(root) as claim:
            try:
                sides = Sides(declaration, claim, base, listener)
                collect_suites(sides, query.names, options)
                query.check(sides.declaration.select(query.names))
                jobs = list(jobs_of(sides.declaration, query, base.name, options))
                listener.plan({job.name: len(job.cases) for job in jobs})
                return _compared(report, sides, jobs, query, listener)
            except BuildError as error:
                return replace(report, obstacle=error.reason, log=error.log)
    except GitError as error:
        raise UserError(f"git cannot check out {revision!r}: {error}") from None


def _compared(
    report: CompareReport, sides: Sides, jobs: list[CompareJob], query: Query, listener: Listener
) -> CompareReport:
    shared = [*sides.new.shared, *filter(Path.is_file, sides.old.linked | sides.new.linked)]
    before = state_of(shared)
    rows_left = sum(len(job.cases) * len(job.budgets) for job in jobs)
    found: list[Timed | ReportEntry] = []
    host = hardware.hardware()
    with closing(Runner(sides.declaration, listener, trees=(sides.old, sides.new))) as runner:
        for job in jobs:
            for each in _findings(job, sides, runner, rows_left, host):
                found.append(each)
                rows_left -= 0 if isinstance(each, Timed) else len(job.budgets)
    sides.old.lend(set())
    timed = [each for each in found if isinstance(each, Timed)]
    rows = [row for each in timed for row in each.job.rows(each.record) if row.comparison]
    _check_metrics(jobs[0].options, timed)
    confidence = confidence_for(len(rows))
    entries = [
        entry
        for each in found
        for entry in (entries_of(each, confidence) if isinstance(each, Timed) else [each])
    ]
    written = {sides.new.name_of(path) for path, _ in before.items() ^ state_of(shared).items()}
    if edited := some(sorted(written)):
        told = f"the shared {edited} changed during the run, so one side may have seen the other's"
        return replace(report, obstacle=f"{told} work. Share only files that are not written")
    has_one_interpreter = not jobs[0].options.base_python
    pins = sides.differences.pins if has_one_interpreter else []
    return replace(
        report,
        entries=[*entries, *left_out(sides, jobs, query)],
        pins=pins,
        tests=sorted(sides.changed_tests),
        tests_left_out=list(map(masked, tests_left_out(sides, jobs))) if query == Query() else [],
    )


def _findings(
    job: CompareJob, sides: Sides, runner: Runner, rows: int, host: Hardware
) -> list[Timed | ReportEntry]:
    """Time each case of a job. Where a side cannot run one, rearrange the checkouts and retry."""
    if pinned := job.variant.revision:
        told = Untimed("unchanged", f"it always runs the revision {pinned}")
        return [untimed_entry(job, case, told) for case in job.cases]
    judging = Judging(job, sides, confidence_for(rows), host)
    pair = replace(job.pair, name=job.name)
    stopping = UntilSettled(is_settled=judging.is_settled)
    follow = partial(CaseJudge, judging, runner)
    found: dict[bytes, Timed | ReportEntry] = {}
    while waiting := [case for case in job.cases if case_key(case) not in found]:
        judging.arrange(runner.close)
        try:
            for measured, judge in runner.run(pair, waiting, follow, stopping=stopping):
                sides.note_changed_tests()
                found[case_key(judge.values)] = _finding(measured, judge)
        except RemedyError as error:
            error.remedy()
        except UnavailableError as error:
            skipped = Untimed("skipped", f"{error}. To compare on the CPU, give --device cpu")
            found = {case_key(case): untimed_entry(job, case, skipped) for case in waiting} | found
    return [found[case_key(case)] for case in job.cases]


def _finding(measured: Measured, judge: CaseJudge) -> Timed | ReportEntry:
    job, sides = judge.probe.job, judge.probe.sides
    if not (untimed := judge.untimed):
        record = judge.record_of(measured)
        return Timed(job, record, measured.lines, judge.probe.doubt(), Suspects(judge.probe))
    if untimed.traceback:
        detail = untimed.traceback.replace(f"{sides.new.copy}{os.sep}", "")
        judge.runner.listener.failure(f"{job.name!r}: {untimed.reason}", detail)
    return untimed_entry(job, judge.values, untimed)


def _check_metrics(options: CompareOptions, timed: list[Timed]) -> None:
    """A metric that no benchmark reports would pass for ever."""
    known = {row.metric.name for each in timed for row in each.job.rows(each.record)}
    known |= {name for name, metric in BUILT_IN.items() if metric.on_gpu}  # A CPU has no such row.
    for name in (*options.metrics, *options.budgets) if timed else ():
        if name not in known:
            raise UserError(unknown("metric", name, known | set(timed[0].record.metrics)))

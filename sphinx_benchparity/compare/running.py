"""Run a comparison of the working tree with another commit. No record is stored."""

import signal
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from ..checkouts import kept, revisions
from ..checkouts.building import BuildError
from ..checkouts.untracked import state_of
from ..declaration.keys import Declaration
from ..engine.events import Listener
from ..engine.host.lock import machine_lock
from ..freshness.git import GitError
from ..model.errors import OutOfTimeError, UserError, unknown
from ..model.masking import masked
from ..model.metrics import BUILT_IN
from ..model.text import some
from ..results.query import Query
from ..runner.following import Runner
from .entries import Timed, entries_of, left_out
from .jobs import CompareJob, CompareOptions, jobs_of
from .report import CompareReport, confidence_for
from .sides import Sides
from .suites import collect_suites, tests_left_out
from .turns import Turns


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
        if all(benchmark.imported for benchmark in declaration.select(query.names)):
            raise UserError("these benchmarks are read from files, so there is nothing to run.")
        report = CompareReport(base.name, base.remark, [])
        deadline = time.monotonic() + options.time_limit
        with machine_lock(listener.note, deadline), kept.claimed(root) as claim:
            try:
                sides = Sides(declaration, claim, base, listener, deadline - time.monotonic())
                collect_suites(sides, query.names, options)
                query.check(sides.declaration.select(query.names))
                jobs = list(jobs_of(sides.declaration, query, base.name, options))
                return _compared(report, sides, jobs, query, listener)
            except BuildError as error:
                return replace(report, obstacle=error.reason, log=error.log)
            except OutOfTimeError:
                return replace(report, obstacle="--time-limit ended before a suite was collected")
    except OutOfTimeError:
        return replace(report, obstacle="another measurement held this machine until --time-limit")
    except GitError as error:
        raise UserError(f"git cannot check out {revision!r}: {error}") from None


def _compared(
    report: CompareReport, sides: Sides, jobs: list[CompareJob], query: Query, listener: Listener
) -> CompareReport:
    shared = [*sides.new.shared, *filter(Path.is_file, sides.old.linked | sides.new.linked)]
    before = state_of(shared)
    runner = Runner(sides.declaration, listener, trees=(sides.old, sides.new))
    turns = Turns(sides, jobs, runner)
    try:
        with closing(runner):
            turns.run()
        if query == Query():
            report = replace(report, tests_left_out=list(map(masked, tests_left_out(sides, jobs))))
    except OutOfTimeError:
        report = replace(report, is_out_of_time=True)
    except KeyboardInterrupt:
        report = replace(report, interrupted_with=128 + signal.SIGINT)
    except SystemExit as stop:  # The command turns SIGTERM into this.
        report = replace(report, interrupted_with=int(stop.code or 1))
    sides.old.overlay(set())
    written = {sides.new.name_of(path) for path, _ in before.items() ^ state_of(shared).items()}
    if edited := some(sorted(written)):
        why = f"the shared {edited} changed during the run, so one side may have seen the other's"
        return replace(report, obstacle=f"{why} work. Share only files that are not written")
    findings = list(turns.findings())
    timed = [found for found in findings if isinstance(found, Timed)]
    # A case that was not reached may have a metric that the others lack.
    if all(isinstance(found, Timed) or found.status != "not reached" for found in findings):
        _check_metrics(jobs[0].options, timed)
    confidence = confidence_for(sum(bool(row.comparison) for case in timed for row in case.rows))
    entries = [
        entry
        for found in findings
        for entry in (entries_of(found, confidence) if isinstance(found, Timed) else [found])
    ]
    return replace(
        report,
        entries=[*entries, *left_out(sides, jobs, query)],
        pins=[] if jobs[0].options.base_python else sides.differences.pins,
        tests=sorted(sides.changed_tests),
    )


def _check_metrics(options: CompareOptions, timed: list[Timed]) -> None:
    """Refuse a metric that no benchmark reports, since it would pass for ever."""
    known = {row.metric.name for case in timed for row in case.rows}
    known |= {name for name, metric in BUILT_IN.items() if metric.on_gpu}  # A CPU has no such row.
    for name in (*options.metrics, *options.budgets) if timed else ():
        if name not in known:
            raise UserError(unknown("metric", name, known | set(timed[0].record.metrics)))

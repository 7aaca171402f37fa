"""Make the report's entries for what was timed, what was not, and what is no longer declared."""

import fnmatch
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ..checkouts.tree import Overlay
from ..declaration.keys import Benchmark, CaseValues, Variant
from ..engine.plan import Tally
from ..model.masking import masked, masked_case
from ..model.metrics import BUILT_IN
from ..model.record import Record
from ..results.query import Query
from ..results.result import Result, State
from ..results.rows import Row
from ..worker.reports import LinesReport
from ..worker.suites.values import place_of
from .causes import Suspects, benchmarks_in
from .jobs import CompareJob
from .probe import Untimed
from .report import EntryStatus, ReportEntry, entry_status
from .sides import Sides

_MUCH_SLOWER, _LEAST_EXTRA = 2, 0.002  # For a first call: a factor, and seconds.
_STATES: dict[EntryStatus, State] = {  # Of an untimed row. Any other status is "skipped".
    "unchanged": "unchanged",
    "new": "new",
    "failed": "failed",
    "not compared": "failed",
    "broken": "failed",
}


@dataclass(frozen=True)
class Timed:
    """Holds the results of timing one case so far."""

    job: CompareJob
    values: CaseValues
    record: Record
    lines: list[LinesReport]  # Memory by line of code, old and then new, if memory has grown.
    doubt: str
    suspects: Suspects
    overlay: Overlay  # The working-tree files that were copied into the other commit's checkout.
    paused: Tally | None  # Where to resume, if the case needs more blocks.

    @cached_property
    def rows(self) -> list[Row]:
        return self.job.rows(self.record)

    @property
    def speedup(self) -> float:
        """Return the working tree's lowest speed-up over the other commit, among the metrics."""
        return min((row.speedup.value for row in self.rows if row.speedup), default=1)


def entries_of(timed: Timed, confidence: float) -> Iterator[ReportEntry]:
    job, record, doubt, suspects = timed.job, timed.record, timed.doubt, timed.suspects
    is_one_of_several = not job.declared.has_one_variant
    for row in job.rows(record, confidence):
        status = entry_status(row)
        shown_as = "in doubt" if doubt and status == "within" else status
        entry = ReportEntry(row, shown_as, is_one_of_several, doubt)
        if status == "over":
            cause = suspects.cause_of(job.row(record, row.metric.meter), timed.lines)
            entry = replace(entry, cause=cause, changed_files=suspects.files)
        yield entry
        if status in ("other outputs", "failed", "skipped") or row.lacks_baseline:
            return  # The case's other metrics would say the same.
    first = None if "first_call" in job.budgets else job.row(record, "first_call")
    if first and _is_much_slower(first, job.row(record, "time")):
        yield ReportEntry(first, "in doubt", is_one_of_several, "later calls may reuse its work")


def _is_much_slower(row: Row, later: Row | None) -> bool:
    """Return whether the first call (`row`) slowed down much more than later calls (`later`)."""
    if not row.ratio or not row.difference or row.change != "higher":
        return False
    usual = max(later.ratio.value, 1) if later and later.ratio else 1
    return row.ratio.value > _MUCH_SLOWER * usual and row.difference.value > _LEAST_EXTRA


def untimed_entry(job: CompareJob, case: CaseValues, untimed: Untimed) -> ReportEntry:
    row = _untimed_row(job.machine, job.pair, job.pair.variants[1], case, untimed)
    return ReportEntry(row, untimed.status, not job.declared.has_one_variant)


def left_out(sides: Sides, jobs: list[CompareJob], query: Query) -> Iterator[ReportEntry]:
    """Yield report entries for the benchmarks that the working tree does not declare.

    These are the benchmarks, variants and cases that were removed since the other commit, and new
    benchmark tests that nobody has added to the declaration.
    """
    before, now = sides.differences.old_declaration, sides.declaration.benchmarks
    for old in before.benchmarks.values() if before else ():
        names = {old.name, old.suite.name if old.suite else old.name}
        if old.imported or not any(fnmatch.filter(names, glob) for glob in query.names or "*"):
            continue
        new = now.get(old.name)
        reason = f"only {sides.revision} {'has' if old.suite else 'declares'} it"
        removed = Untimed("removed", reason)
        for variant in (v for v in old.variants if not query.variants or v.name in query.variants):
            is_kept = new and any(_is_alike(variant, other) for other in new.variants)
            kept = new.cases() if new else []
            gone = [case for case in query.cases_of(old) if case not in kept] if is_kept else [{}]
            if old.suite and is_kept:  # An object among the parameters may have changed.
                gone = [c for c in gone if place_of(c, kept)[1] != place_of(c, old.cases())[1]]
            for case in gone:
                row = _untimed_row(jobs[0].machine, old, variant, case, removed)
                yield ReportEntry(row, removed.status, not old.has_one_variant)
    for test in _undeclared_tests(sides) if query == Query() else ():
        unnamed = replace(jobs[0].declared, name=test, title=test)
        undeclared = Untimed("not declared", "add it to the declaration")
        row = _untimed_row(jobs[0].machine, unnamed, Variant(test, test=test), {}, undeclared)
        yield ReportEntry(row, undeclared.status, is_one_of_several=False)


def _is_alike(old: Variant, new: Variant) -> bool:
    return old.name == new.name or (old.target, old.params) == (new.target, new.params)


def _undeclared_tests(sides: Sides) -> Iterator[str]:
    folder, tree, benchmarks = sides.declaration.folder, sides.new, sides.declaration.benchmarks
    variants = (variant for benchmark in benchmarks.values() for variant in benchmark.variants)
    tests = (variant.test.partition("[")[0].partition("::") for variant in variants if variant.test)
    declared = {(tree.name_of(folder / file), name) for file, _, name in tests}
    for file in sorted(sides.differences.names) if declared else ():
        if fnmatch.fnmatchcase(Path(file).name, "*test*.py"):
            added = benchmarks_in(tree.copy / file) - benchmarks_in(sides.old.copy / file)
            yield from (f"{file}::{name}" for name in sorted(added) if (file, name) not in declared)


def _untimed_row(
    machine: str, benchmark: Benchmark, variant: Variant, case: CaseValues, untimed: Untimed
) -> Row:
    state, reason = _STATES.get(untimed.status, "skipped"), masked(untimed.reason)
    result = Result(machine, state, reason)
    return Row(benchmark, result, masked_case(case), variant, BUILT_IN["time"], state, reason)

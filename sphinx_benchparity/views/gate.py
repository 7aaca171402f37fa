"""Find what is wrong with a report, for a build's warnings and for `benchparity check`."""

import json
from collections.abc import Iterator
from dataclasses import replace

from ..declaration.keys import Benchmark
from ..declaration.page_code import BUILD_AGAIN
from ..model.errors import Problem
from ..model.text import counted, some
from ..results.report import Report
from ..results.result import Result
from ..results.rows import Row, case_of, grouped
from ..results.status import Status
from .caveat_texts import text_of
from .document import plain
from .wording import comparison

EXPORT_AGAIN = "Run the tool that made the timings, and save its file."


def problems_of(report: Report, strict: bool = False) -> list[Problem]:
    found = [problem for status in alike_as_one(report) for problem in problems_of_status(status)]
    found += skipped_suites(report)
    if strict:
        found += (Problem("budget", message) for message in skipped_in_suites(report))
    rows = report.binding_rows
    judged = {budget_of(row) for row in rows if row.verdict}
    # A baseline that ran out of memory, as declared, leaves nothing to judge. But a budget that no
    # case can judge would pass for ever.
    rows = [
        r for r in rows if r.verdict or not r.baseline_out_of_memory or budget_of(r) not in judged
    ]
    rows += report.binding(report.over_budget)
    found += [problem for row in rows if (problem := problem_of_row(row, strict))]
    return list(dict.fromkeys(found))


def alike_as_one(report: Report) -> Iterator[Status]:
    """Yield the statuses, merging a suite's benchmarks that are missing or stale for one reason."""
    for first, *others in grouped(report.statuses, _merge_key).values():
        if (suite := first.benchmark.suite) and others:
            title = f"{counted(1 + len(others), 'benchmark')} of {suite.name}"
            first = replace(first, benchmark=replace(first.benchmark, name=suite.name, title=title))
        yield first


def _merge_key(status: Status) -> str | int:
    """Return a key that the benchmarks of a suite share if one message can serve for them."""
    suite, has_failed = status.benchmark.suite, any(r.state == "failed" for r in status.results)
    if not suite or has_failed or status.damaged or status.benchmark.uncollected:
        return id(status)
    return repr((suite.name, [(r.machine, r.state, r.stale[:1]) for r in status.results]))


def skipped_suites(report: Report) -> Iterator[Problem]:
    """Yield a problem for each suite in which nothing ran."""
    by_suite = grouped(report.rows, lambda row: row.benchmark.suite and row.benchmark.suite.name)
    for name, rows in by_suite.items():
        benchmarks = {row.benchmark.name for row in rows}
        is_whole = name and len(benchmarks) == len(report.declaration.select([name]))
        if is_whole and all(row.run and row.run.status == "skipped" for row in rows):
            reasons = some(dict.fromkeys(row.reason.removesuffix(".") for row in rows), 8)
            is_pytest = rows[0].benchmark.suite and rows[0].benchmark.suite.pytest
            flag = " If it needs a flag, add that to its args." if is_pytest else ""
            yield Problem("missing", f"all of the suite {name!r} was skipped: {reasons}.{flag}")


def skipped_in_suites(report: Report) -> Iterator[str]:
    skipped = (r for r in report.rows if r.benchmark.suite and r.run and r.run.status == "skipped")
    for (name, why), rows in grouped(skipped, lambda row: (row.benchmark.name, row.reason)).items():
        cases = f" in {counted(len(grouped(rows, case_of)), 'case')}" if rows[0].values else ""
        yield f"{name!r} was skipped{cases}: {why.removesuffix('.')}."


def budget_of(row: Row) -> tuple[str | None, ...]:
    """Identify the budget that the row is judged against, which all its cases share."""
    return row.benchmark.name, row.machine, row.variant.name, row.metric.name


def problems_of_status(status: Status) -> Iterator[Problem]:
    yield from (Problem("failed", message) for message in status.damaged)
    for result in status.binding:
        if result.state in ("missing", "stale", "failed"):
            is_ = "failed" if result.state == "failed" else f"is {result.state}"
            on = f" on {result.machine}" if result.machine else ""
            run = "Run on a machine with a GPU" if status.benchmark.needs_gpu else "Run"
            run = "Run on that machine" if status.benchmark.machines else run
            remedy = f"{run}: {refresh_command(status.benchmark, result)}"
            remedy = BUILD_AGAIN if status.benchmark.unbuilt else remedy
            yield Problem(
                result.state,
                f"{status.benchmark.name!r} {is_}{on}: {result.reason.removesuffix('.')}. "
                + (EXPORT_AGAIN if status.benchmark.imported else remedy),
            )


def problem_of_row(row: Row, strict: bool = False) -> Problem | None:
    what = f"{row.place}: {row.metric.name} of {row.variant.name!r}"
    if row.result.dated:
        return None
    if row.run and row.verdict == "invalid":
        return Problem(
            "mismatch",
            f"{row.place}: the outputs of {row.variant.name!r} differ: {row.run.outputs_reason}. "
            + (row.run.outputs_remedy or "Make both do the same work, or widen the tolerance."),
        )
    is_judged = row.comparison or row.benchmark.has_one_variant
    if strict and row.doubts and is_judged and row.verdict != "over":
        doubts = " ".join(map(text_of, row.doubts))
        kinds = json.dumps(list(dict.fromkeys(doubt.kind for doubt in row.doubts)))
        return Problem(
            "budget", f"{what} is in doubt. {doubts} If that is intended, set accept = {kinds}."
        )
    if not row.budget:
        return None
    if row.verdict == "over":
        can_explain = row.metric.meter == "time" and row.variant.in_worker
        with_explain = " with 'benchparity explain'" if can_explain else ""
        remedy = f"Find the cause{with_explain}, or change the budget."
        return Problem("budget", f"{row.place}: {plain(comparison(row))}. {remedy}")
    if strict and row.verdict == "inconclusive":
        return Problem("budget", f"{row.place}: {plain(comparison(row, advice=True))}.")
    if strict and not row.verdict and row.result.state == "fresh":
        return Problem("budget", f"{what} has a budget that was skipped: {row.reason_and_remedy}.")
    return None


def refresh_command(benchmark: Benchmark, result: Result, names: str = "") -> str:
    label = f" --machine {result.machine}" if benchmark.machines else ""
    return f"benchparity cache refresh {names or benchmark.name}{label}"

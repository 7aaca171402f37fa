"""Find what is wrong with a report, like a stale record or an exceeded budget.

A `Problem` is for a build's warning or a failed check. A `Notice` is shown beside the result.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..declaration.page_code import BUILD_AGAIN
from ..model.errors import Problem
from ..model.text import at_case, capitalized, counted, sentence, some
from ..results.report import Report
from ..results.result import Result
from ..results.rows import Row, case_of, grouped, kinds_of_doubt
from ..results.status import Status
from .caveat_texts import gathered_caveats, text_of
from .document import Notice, Text, code, notice_of, plain
from .places import Places
from .provenance import refresh_command, when_measured
from .wording import comparison

_EXPORT_AGAIN = "Run the tool that made the timings, and save its file."
_TITLES = {"missing": "Not measured", "stale": "Out of date", "failed": "Measurement failed"}


def problems_of(report: Report, strict: bool = False) -> list[Problem]:
    found = [problem for status in _alike_as_one(report) for problem in problems_of_status(status)]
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


def _alike_as_one(report: Report) -> Iterator[Status]:
    """Yield each benchmark's status, but only one for a suite's benchmarks in the same state.

    Many benchmarks that are missing or stale for one reason then give one message.
    """
    for first, *others in grouped(report.statuses, _merge_key).values():
        if (suite := first.benchmark.suite) and others:
            title = f"{counted(1 + len(others), 'benchmark')} of {suite.name}"
            first = replace(first, benchmark=replace(first.benchmark, name=suite.name, title=title))
        yield first


def _merge_key(status: Status) -> str | int:
    """Return a key that is equal for a suite's benchmarks that are in one state for one reason."""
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
        if is_whole and all(row.was_skipped for row in rows):
            reasons = some(dict.fromkeys(row.reason.removesuffix(".") for row in rows), 8)
            is_pytest = rows[0].benchmark.suite and rows[0].benchmark.suite.pytest
            flag = " If it needs a flag, add that to its args." if is_pytest else ""
            yield Problem("missing", f"all of the suite {name!r} was skipped: {reasons}.{flag}")


def skipped_in_suites(report: Report) -> Iterator[str]:
    skipped = (row for row in report.rows if row.benchmark.suite and row.was_skipped)
    for (name, why), rows in grouped(skipped, lambda row: (row.benchmark.name, row.reason)).items():
        cases = f" in {counted(len(grouped(rows, case_of)), 'case')}" if rows[0].values else ""
        yield f"{name!r} was skipped{cases}: {why.removesuffix('.')}."


def budget_of(row: Row) -> tuple[str | None, ...]:
    """Return a key for the row's budget: the benchmark, machine, variant and metric.

    The key leaves out the case, because one budget covers all cases.
    """
    return row.benchmark.name, row.machine, row.variant.name, row.metric.name


def problems_of_status(status: Status) -> Iterator[Problem]:
    benchmark = status.benchmark
    yield from (Problem("failed", message) for message in status.damaged)
    for result in status.binding:
        if result.state in ("missing", "stale", "failed"):
            is_ = "failed" if result.state == "failed" else f"is {result.state}"
            lead = f"{benchmark.name!r} {is_}{result.on_machine}"
            run = "Run on a machine with a GPU" if benchmark.needs_gpu else "Run"
            run = "Run on that machine" if benchmark.machines else run
            remedy = f"{run}: {refresh_command(benchmark, result)}"
            remedy = BUILD_AGAIN if benchmark.unbuilt else remedy
            remedy = _EXPORT_AGAIN if benchmark.imported else remedy
            yield Problem(result.state, f"{lead}: {result.reason.removesuffix('.')}. {remedy}")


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
        remedy = f"If that is intended, set accept = {json.dumps(kinds_of_doubt([row]))}."
        return Problem("budget", f"{what} is in doubt. {doubts} {remedy}")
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


def dated(report: Report) -> Iterator[Notice]:
    for status in _alike_as_one(report):
        for result in status.results:
            if result.dated:
                yield Notice("A dated result", [_dated(status, result)], serious=False)


def notices(report: Report, advice: bool) -> Iterator[Notice]:
    """Yield notices of what is wrong with each result shown, even if the build does not warn."""
    yield from dated(report)
    states: dict[str, list[Text]] = {}
    for status in _alike_as_one(report):
        for result in status.results:
            if result.state != "fresh" and not result.dated:
                text = _state(status, result, advice)
                states.setdefault(_TITLES[result.state], []).append(text)
    yield from (Notice(title, items) for title, items in states.items())
    wrong = grouped(
        (row.as_declared for row in report.rows if row.as_declared.verdict == "invalid"),
        lambda row: (row.benchmark.name, row.machine, row.variant.name),
    )
    yield from notice_of("Outputs differ", (_mismatch(rows, report) for rows in wrong.values()))
    yield from notice_of("In doubt", gathered_caveats(report.rows, doubts=True, advice=advice))


def over_budget(report: Report, shows_verdicts: bool) -> Iterator[Notice]:
    """Yield a notice that lists the exceeded budgets that no table or summary already shows."""
    shown = {(*budget_of(row), case_of(row)) for row in report.rows if shows_verdicts}
    hidden = [row for row in report.over_budget if (*budget_of(row), case_of(row)) not in shown]
    places, items = Places([*report.rows, *hidden]), list[Text]()
    for first, *others in grouped(hidden, budget_of).values():
        where = capitalized(places.of(first))
        more = f" Likewise {places.where(others)}." if others else ""
        items.append([where and f"{where}: ", *comparison(first, brief=True), f".{more}"])
    if items:
        yield Notice("Over budget", items, once=True)


def _state(status: Status, result: Result, advice: bool) -> Text:
    text = f"{status.benchmark.title}{result.on_machine}: {result.reason.removesuffix('.')}. "
    if result.outdated:
        text += "Its figures may no longer hold. "
    if not advice:
        return [text.rstrip()]
    if status.benchmark.imported:
        return [text + _EXPORT_AGAIN]
    return [text + "To measure it, run ", code(refresh_command(status.benchmark, result)), "."]


def _dated(status: Status, result: Result) -> Text:
    sources = [part.record for part in result.parts.values() if part.path and part.record]
    where = f"{status.benchmark.title} on {result.machine}"
    if not any(part.path and part.outdated for part in result.parts.values()):
        return [f"{where}: {result.reason}."]
    return [f"{where} was measured on ", *when_measured(sources), ". The code has changed since."]


def _mismatch(wrong: Sequence[Row], report: Report) -> str:
    row = wrong[0]
    assert row.run
    others = [other for other in wrong if other.place != row.place]
    more = f" Likewise {Places(report.rows).where(others)}." if others else ""
    where = f"In {row.benchmark.title}{at_case(row.labelled)} on {row.machine}"
    what = f"{row.variant.label} does not give {row.benchmark.baseline.label}'s result"
    why = row.run.outputs_reason
    return sentence(f"{where}, {what}, so their costs are not compared: {why}") + more

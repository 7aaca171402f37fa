"""What is wrong with a report: warnings for a build, findings for a check, notices for a page."""

from collections.abc import Iterator

from ..model.errors import Problem
from ..store.status import Result, Status
from . import caveats, numbers, sentences
from .blocks import Notice, Text, code, sentence
from .provenance import refresh_command
from .rows import Row, case_of, grouped
from .selection import Report

_TITLES = {"missing": "Not measured", "stale": "Out of date", "failed": "Measurement failed"}
_EXPORT_AGAIN = "Run the tool that made the timings, and save its file."


def problems(report: Report, strict: bool = False) -> list[Problem]:
    found = [problem for status in report.statuses for problem in of_status(status)]
    found += [problem for row in report.binding_rows if (problem := of_row(row, strict))]
    return list(dict.fromkeys(found))


def of_status(status: Status) -> Iterator[Problem]:
    yield from (Problem("failed", message) for message in status.damaged)
    for result in status.binding:
        if result.state in ("missing", "stale", "failed"):
            is_ = "failed" if result.state == "failed" else f"is {result.state}"
            on = f" on {result.machine}" if result.machine else ""
            run = "Run on that machine" if status.benchmark.machines else "Run"
            remedy = f"{run}: {refresh_command(status.benchmark, result)}"
            yield Problem(
                result.state,
                f"{status.benchmark.name!r} {is_}{on}: {result.reason.removesuffix('.')}. "
                + (_EXPORT_AGAIN if status.benchmark.imported else remedy),
            )


def of_row(row: Row, strict: bool = False) -> Problem | None:
    what = f"{row.place}: {row.metric.name} of {row.variant.name!r}"
    if row.run and row.verdict == "invalid":
        return Problem(
            "mismatch",
            f"{row.place}: the outputs of {row.variant.name!r} differ: {row.run.outputs_reason}. "
            "Make both do the same work, or widen the tolerance.",
        )
    if not row.budget:
        return None
    if row.verdict == "over":
        with_explain = " with 'benchparity explain'" * (row.metric.base == "time")
        with_explain *= bool(row.variant.call)
        return Problem(
            "budget",
            f"{what} is {measured(row)}, over the budget of {row.budget.text}. "
            + f"Find the cause{with_explain}, or change the budget.",
        )
    if strict and row.verdict == "inconclusive":
        return Problem(
            "budget",
            f"{what} is {measured(row)}, inconclusive against the budget of {row.budget.text}: "
            f"{caveats.settling(row)}.",
        )
    if strict and not row.verdict and row.result.state == "fresh":
        return Problem("budget", f"{what} has a budget that was skipped: {row.reason}.")
    return None


def measured(row: Row) -> str:
    """The change with its interval, in the terms of the row's budget."""
    assert row.difference
    absolute = row.budget and not row.budget.relative
    texts = (
        numbers.difference(row.difference, row.metric.unit) if absolute else sentences.change(row)
    )
    return f"{texts[0]} ({sentences.interval(texts, row.difference)})"


def notices(report: Report) -> Iterator[Notice]:
    """For every result shown, whether or not it warns."""
    states: dict[str, list[Text]] = {}
    for status in report.statuses:
        for result in status.results:
            if result.state != "fresh":
                states.setdefault(_TITLES[result.state], []).append(_state(status, result))
    yield from (Notice(title, items) for title, items in states.items())
    wrong = grouped(
        (row for row in report.rows if row.verdict == "invalid"),
        lambda row: (row.place, row.variant.name),
    )
    if wrong:
        yield Notice("Outputs differ", [[_mismatch(rows[0])] for rows in wrong.values()])


def repeats(report: Report) -> list[str]:
    """Picking the best of several runs would be easy, so a reader is told that there were any."""
    return [
        f"This same code was measured {result.attempts} times on {result.machine}. "
        "The newest valid record is shown."
        for status in report.statuses
        for result in status.results
        if result.attempts > 1
    ]


def _state(status: Status, result: Result) -> Text:
    on = f" on {result.machine}" if result.machine else ""
    told = f"{status.benchmark.title}{on}: {result.reason.removesuffix('.')}. "
    if result.outdated:
        told += "Its figures may no longer hold. "
    if status.benchmark.imported:
        return [told + _EXPORT_AGAIN]
    return [told + "To measure it, run ", code(refresh_command(status.benchmark, result)), "."]


def _mismatch(row: Row) -> str:
    assert row.run
    where = f" at {case_of(row)}" if row.values else ""
    return sentence(
        f"In {row.benchmark.title}{where} on {row.machine}, {row.variant.label} does not give "
        f"{row.benchmark.baseline.label}'s result, so their costs are not compared: "
        f"{row.run.outputs_reason}"
    )

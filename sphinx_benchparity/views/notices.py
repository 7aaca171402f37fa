"""The boxes beside a result: what is wrong with it, and its caveats."""

from collections.abc import Iterator, Sequence

from ..model.text import sentence
from ..results.gate import EXPORT_AGAIN, refresh_command
from ..results.report import Report
from ..results.result import Result
from ..results.rows import Row, case_of, grouped, scopes
from ..results.status import Status
from .document import Notice, Text, code
from .provenance import when_measured

_TITLES = {"missing": "Not measured", "stale": "Out of date", "failed": "Measurement failed"}


def dated(report: Report) -> Iterator[Notice]:
    for status in report.statuses:
        for result in status.results:
            if result.dated:
                yield Notice("A dated result", [_dated(status, result)], serious=False)


def warnings(report: Report) -> Iterator[Notice]:
    """For every result shown, whether or not it warns."""
    yield from dated(report)
    states: dict[str, list[Text]] = {}
    for status in report.statuses:
        for result in status.results:
            if result.state != "fresh" and not result.dated:
                states.setdefault(_TITLES[result.state], []).append(_state(status, result))
    yield from (Notice(title, items) for title, items in states.items())
    wrong = grouped(
        (row for row in report.rows if row.verdict == "invalid"),
        lambda row: (row.place, row.variant.name),
    )
    if wrong:
        yield Notice("Outputs differ", [[_mismatch(rows[0])] for rows in wrong.values()])
    if doubts := gathered_caveats(report.rows, doubts=True):
        yield Notice("In doubt", [[text] for text in doubts])


def _state(status: Status, result: Result) -> Text:
    on = f" on {result.machine}" if result.machine else ""
    told = f"{status.benchmark.title}{on}: {result.reason.removesuffix('.')}. "
    if result.outdated:
        told += "Its figures may no longer hold. "
    if status.benchmark.imported:
        return [told + EXPORT_AGAIN]
    return [told + "To measure it, run ", code(refresh_command(status.benchmark, result)), "."]


def _dated(status: Status, result: Result) -> Text:
    sources = [part.record for part in result.parts.values() if part.path and part.record]
    where = f"{status.benchmark.title} on {result.machine}"
    if not any(part.path and part.outdated for part in result.parts.values()):
        return [f"{where}: {result.reason}."]
    return [f"{where} was measured on ", *when_measured(sources), ". The code has changed since."]


def _mismatch(row: Row) -> str:
    assert row.run
    where = f" at {case_of(row)}" if row.values else ""
    return sentence(
        f"In {row.benchmark.title}{where} on {row.machine}, {row.variant.label} does not give "
        f"{row.benchmark.baseline.label}'s result, so their costs are not compared: "
        f"{row.run.outputs_reason}"
    )


def gathered_caveats(rows: Sequence[Row], doubts: bool = False) -> list[str]:
    """Each plain caveat or each doubt once, saying where it holds unless that is everywhere."""
    found: dict[str, dict[str, None]] = {}
    measured, scope = [row for row in rows if row.measured], scopes(rows)
    for row in measured:
        for caveat in (each for each in row.caveats if each.is_doubt == doubts):
            found.setdefault(caveat.text, {})[scope(row)] = None
    for row in measured if not doubts else ():  # One metric's doubt may be harmless to another.
        for doubt in row.doubts:
            found.pop(doubt.text, None)
    everywhere = len(set(map(scope, measured)))
    return [
        text if len(where) == everywhere else f"{'; '.join(where)}: {text}"
        for text, where in found.items()
    ]

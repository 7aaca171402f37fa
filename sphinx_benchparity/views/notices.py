"""Build the boxes beside a result, which say what is wrong with it and list its caveats."""

from collections.abc import Iterator, Sequence

from ..model.text import at_case, capitalized, sentence
from ..results.report import Report
from ..results.result import Result
from ..results.rows import Row, case_of, grouped
from ..results.status import Status
from .caveat_texts import gathered_caveats
from .document import Notice, Text, code, notice_of
from .gate import EXPORT_AGAIN, alike_as_one, budget_of, refresh_command
from .places import Places
from .provenance import when_measured
from .wording import comparison

_TITLES = {"missing": "Not measured", "stale": "Out of date", "failed": "Measurement failed"}


def dated(report: Report) -> Iterator[Notice]:
    for status in alike_as_one(report):
        for result in status.results:
            if result.dated:
                yield Notice("A dated result", [_dated(status, result)], serious=False)


def warnings(report: Report, advice: bool) -> Iterator[Notice]:
    """Yield notices of what is wrong with each result shown, even if the build does not warn."""
    yield from dated(report)
    states: dict[str, list[Text]] = {}
    for status in alike_as_one(report):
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
    """Yield a notice of the broken budgets that the rest of the result does not show."""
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
    on = f" on {result.machine}" if result.machine else ""
    text = f"{status.benchmark.title}{on}: {result.reason.removesuffix('.')}. "
    if result.outdated:
        text += "Its figures may no longer hold. "
    if not advice:
        return [text.rstrip()]
    if status.benchmark.imported:
        return [text + EXPORT_AGAIN]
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

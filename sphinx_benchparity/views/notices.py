"""The boxes beside a result: what is wrong with it, and its caveats."""

from collections.abc import Iterator, Sequence

from ..model.text import case_text, joined, sentence, some
from ..results.report import Report
from ..results.result import Result
from ..results.rows import Row, case_of, grouped, machine_of, varies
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
    """For every result shown, whether or not it warns."""
    yield from dated(report)
    states: dict[str, list[Text]] = {}
    for status in alike_as_one(report):
        for result in status.results:
            if result.state != "fresh" and not result.dated:
                told = _state(status, result, advice)
                states.setdefault(_TITLES[result.state], []).append(told)
    yield from (Notice(title, items) for title, items in states.items())
    wrong = grouped(
        (row for row in report.rows if row.verdict == "invalid"),
        lambda row: (row.benchmark.name, row.machine, row.variant.name),
    )
    yield from notice_of("Outputs differ", (_mismatch(own, report) for own in wrong.values()))
    yield from notice_of("In doubt", gathered_caveats(report.rows, doubts=True, advice=advice))


def over_budget(report: Report, shows_verdicts: bool) -> Iterator[Notice]:
    """The broken budgets that the rest of the result does not tell of."""
    told = {(*budget_of(row), case_of(row)) for row in report.rows if shows_verdicts}
    untold = (row for row in report.over_budget if (*budget_of(row), case_of(row)) not in told)
    items: list[Text] = []
    for first, *others in grouped(untold, budget_of).values():
        title = first.benchmark.title if len(report.statuses) > 1 else ""
        machine = machine_of(first) if varies(report.rows, machine_of) else ""
        where = joined(title, machine, case_of(first))
        more = f" Likewise at {some(case_text(r.labelled, ' ') for r in others)}." if others else ""
        items.append([f"{where}: " if where else "", *comparison(first, brief=True), f".{more}"])
    if items:
        yield Notice("Over budget", items)


def _state(status: Status, result: Result, advice: bool) -> Text:
    on = f" on {result.machine}" if result.machine else ""
    told = f"{status.benchmark.title}{on}: {result.reason.removesuffix('.')}. "
    if result.outdated:
        told += "Its figures may no longer hold. "
    if not advice:
        return [told.rstrip()]
    if status.benchmark.imported:
        return [told + EXPORT_AGAIN]
    return [told + "To measure it, run ", code(refresh_command(status.benchmark, result)), "."]


def _dated(status: Status, result: Result) -> Text:
    sources = [part.record for part in result.parts.values() if part.path and part.record]
    where = f"{status.benchmark.title} on {result.machine}"
    if not any(part.path and part.outdated for part in result.parts.values()):
        return [f"{where}: {result.reason}."]
    return [f"{where} was measured on ", *when_measured(sources), ". The code has changed since."]


def _mismatch(wrong: Sequence[Row], report: Report) -> str:
    row = wrong[0]
    assert row.run
    where, reason = f" at {case_of(row)}" if row.values else "", row.run.outputs_reason
    if varies(wrong, case_of):
        among = [
            r for r in report.rows if r.benchmark is row.benchmark and r.machine == row.machine
        ]
        where = f" at {Places(among).covering(wrong) or 'every case'}"
        reason = f"at {case_of(row)}, {reason}"
    return sentence(
        f"In {row.benchmark.title}{where} on {row.machine}, {row.variant.label} does not give "
        f"{row.benchmark.baseline.label}'s result, so their costs are not compared: {reason}"
    )

"""Each machine's result over its records. It shows a course, and judges nothing."""

from collections.abc import Iterator, Mapping

from ..analysis.intervals import Estimate
from ..model.errors import UserError
from ..model.text import joined
from ..results.history import Entry, entries_of, version_changes
from ..results.report import Report
from ..results.rows import Row, case_of, grouped, machine_of
from .chart import Chart, Panel, Series
from .document import Block, Bullets, Paragraph, Text
from .plots import ChangeAxis


def history(report: Report, colour: Mapping[str, int]) -> Iterator[Block]:
    benchmark = report.statuses[0].benchmark
    if benchmark.imported:
        raise UserError(f"{benchmark.name!r} is read from files, so it has no history.")
    shown = [row for row in report.rows if row.machine and not row.is_baseline]
    entries = {name: entries_of(report, own) for name, own in grouped(shown, machine_of).items()}
    events = {machine: list(version_changes(own)) for machine, own in entries.items()}
    past = [row for own in entries.values() for entry in own for row in entry.rows]
    for of_metric in grouped(past, lambda row: row.metric.name).values():
        axis = ChangeAxis(of_metric)
        panels, told = [], []
        for (machine, case), own in grouped(
            of_metric, lambda r: (machine_of(r), case_of(r))
        ).items():
            title = joined(machine, case)
            lines = _series(entries[machine], own, axis, colour)
            ticks = [(n, f"{each.created:%Y-%m-%d}") for n, each in enumerate(entries[machine])]
            marks = [(at - 0.5, str(n)) for n, (at, _) in enumerate(events[machine], 1)]
            panels.append(Panel(title, lines, ticks, marks))
            told += [_course(title, line) for line in lines]
        description = f"History of {of_metric[0].metric.title} in {benchmark.title}."
        description = " ".join([description, f"{axis.label}:", *told])
        yield Chart("line", axis.label, panels, axis.reference, "Record", description=description)
    notes: list[Text] = [
        [f"Mark {n} on {machine}, {entries[machine][at].created:%Y-%m-%d}: {change}."]
        for machine, own in events.items()
        for n, (at, change) in enumerate(own, 1)
    ]
    if notes:
        yield Bullets(notes)
    if not past:
        yield Paragraph(["There is no history yet."], small=True)


def _series(
    entries: list[Entry], rows: list[Row], axis: ChangeAxis, colour: Mapping[str, int]
) -> list[Series]:
    position = {id(row): index for index, entry in enumerate(entries) for row in entry.rows}
    lines = []
    for name, own in grouped(rows, lambda row: row.variant.name).items():
        points: list[tuple[float, Estimate]] = [(position[id(r)], axis.estimate(r)) for r in own]
        label = own[0].variant.label + (" (in doubt)" if any(r.doubts for r in own) else "")
        lines.append(Series(label, colour[name], (), points))
    return lines


def _course(title: str, line: Series) -> str:
    first, last = line.points[0][1].value, line.points[-1][1].value
    return f"{line.label} on {title} went from {first:.3g} to {last:.3g}."

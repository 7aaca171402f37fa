"""Each machine's result over its records. It shows a course, and judges nothing."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from ..analysis.intervals import Estimate
from ..model.errors import UserError, some
from ..model.record import Record
from ..store import records
from ..store.status import Result, readable
from . import fairness
from .blocks import Block, Bullets, Paragraph, Text
from .charting import ChangeAxis
from .charts import Chart, Panel, Series
from .provenance import named_versions
from .rows import Row, case_of, grouped, machine_of, make_row
from .selection import Report


@dataclass(frozen=True)
class _Entry:
    created: datetime
    versions: dict[str, str]
    rows: list[Row]


def history(report: Report, colour: Mapping[str, int]) -> Iterator[Block]:
    benchmark = report.statuses[0].benchmark
    if benchmark.imported:
        raise UserError(f"{benchmark.name!r} is read from files, so it has no history.")
    shown = [row for row in report.rows if row.machine and not row.is_baseline]
    entries = {name: _entries(report, own) for name, own in grouped(shown, machine_of).items()}
    events = {machine: list(_changes(own)) for machine, own in entries.items()}
    past = [row for own in entries.values() for entry in own for row in entry.rows]
    for of_metric in grouped(past, lambda row: row.metric.name).values():
        axis = ChangeAxis(of_metric)
        panels, told = [], []
        for (machine, case), own in grouped(
            of_metric, lambda r: (machine_of(r), case_of(r))
        ).items():
            title = ", ".join(filter(None, [machine, case]))
            lines = _series(entries[machine], own, axis, colour)
            ticks = [(n, f"{each.created:%Y-%m-%d}") for n, each in enumerate(entries[machine])]
            marks = [(at - 0.5, str(n)) for n, (at, _) in enumerate(events[machine], 1)]
            panels.append(Panel(title, lines, ticks, marks))
            told += [_course(title, line) for line in lines]
        description = f"History of {of_metric[0].metric.title} in {benchmark.title}."
        description = " ".join([description, f"{axis.label}:", *told])
        yield Chart("line", description, axis.label, panels, axis.reference, "Record")
    notes: list[Text] = [
        [f"Mark {n} on {machine}, {entries[machine][at].created:%Y-%m-%d}: {change}."]
        for machine, own in events.items()
        for n, (at, change) in enumerate(own, 1)
    ]
    if notes:
        yield Bullets(notes)
    if not past:
        yield Paragraph(["There is no history yet."], small=True)


def _entries(report: Report, shown: list[Row]) -> list[_Entry]:
    benchmark, machine = shown[0].benchmark, machine_of(shown[0])
    paths = records.newest_first(report.declaration.results, benchmark.name, machine)
    entries = []
    for path, record in readable(paths[::-1], []):
        result = Result(machine, "fresh", "", record, path)
        rows = (
            make_row(benchmark, result, row.values, case, row.variant, row.metric)
            for row in shown
            for case in record.cases
            if case.values == row.values
        )
        # Without their samples, so that a long history fits in memory.
        light = Result(machine, "fresh")
        kept = [replace(r, result=light, case=None, observations=()) for r in rows if r.comparison]
        if kept:
            entries.append(_Entry(record.created, _versions(shown[0], record), kept))
    return entries


def _versions(row: Row, record: Record) -> dict[str, str]:
    """Those that the page names come first."""
    found: dict[str, set[str]] = {name: set() for name in named_versions(row.benchmark, record)}
    for variant in record.stacks:
        for name, version in fairness.versions_of(record, variant).items():
            found.setdefault(name, set()).add(version)
    driver = {"driver": record.hardware.driver} if record.hardware.driver else {}
    return driver | {
        name: "/".join(sorted(versions)) for name, versions in found.items() if versions
    }


def _changes(entries: list[_Entry]) -> Iterator[tuple[int, str]]:
    for index in range(1, len(entries)):
        old, new = entries[index - 1].versions, entries[index].versions
        changed = [f"{k} {old[k]} to {v}" for k, v in new.items() if old.get(k, v) != v]
        if changed:
            yield index, some(changed, 6)


def _series(
    entries: list[_Entry], rows: list[Row], axis: ChangeAxis, colour: Mapping[str, int]
) -> list[Series]:
    position = {id(row): index for index, entry in enumerate(entries) for row in entry.rows}
    lines = []
    for name, own in grouped(rows, lambda row: row.variant.name).items():
        points: list[tuple[float, Estimate]] = [(position[id(r)], axis.estimate(r)) for r in own]
        lines.append(Series(own[0].variant.label, colour[name], (), points))
    return lines


def _course(title: str, line: Series) -> str:
    first, last = line.points[0][1].value, line.points[-1][1].value
    return f"{line.label} on {title} went from {first:.3g} to {last:.3g}."

"""Plot how results changed from record to record on each machine. These plots give no verdict."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from ...analysis.intervals import Estimate
from ...model.errors import UserError
from ...model.text import joined
from ...results.history import Entry, changed_keys, changes_along
from ...results.report import Report
from ...results.rows import Row, by_metric, by_variant, case_of, grouped, machine_of
from ..document import Block, Bullets, Paragraph
from .chart import Chart, Panel, Series
from .parts import MOST_PANELS, ChangeAxis, Colours, LevelAxis, capped, label


def history(report: Report, colour: Colours, title: str) -> Iterator[Block]:
    benchmark = report.statuses[0].benchmark
    if benchmark.imported:
        raise UserError(f"{benchmark.name!r} is read from files, so it has no history.")
    by_place = report.history[benchmark.name]
    events: dict[tuple[str, str], int] = {}  # Each change's number, which all cases share.
    marks: dict[tuple[str, str], list[tuple[float, str]]] = defaultdict(list)
    for (machine, case), entries in by_place.items():
        for at, change in changes_along(entries):
            event = machine, f"{entries[at].created:%Y-%m-%d}: {change}"
            marks[machine, case].append((at - 0.5, str(events.setdefault(event, len(events) + 1))))
    past = [row for entries in by_place.values() for entry in entries for row in entry.rows]
    for of_metric in by_metric(past):
        axis = LevelAxis(of_metric) if benchmark.has_one_variant else ChangeAxis(of_metric)
        panels, texts = [], []
        for place, panel_rows in grouped(of_metric, lambda r: (machine_of(r), case_of(r))).items():
            lines = _series(by_place[place], panel_rows, axis, colour)
            ticks = [(n, f"{entry.created:%Y-%m-%d}") for n, entry in enumerate(by_place[place])]
            panels.append(Panel(joined(*place), lines, ticks, marks[place]))
            if len(panels) <= MOST_PANELS:
                texts += [_trend_text(joined(*place), line) for line in lines]
        description = f"History of {of_metric[0].metric.title} in {benchmark.title}."
        description = " ".join([description, f"{axis.label}:", *texts])
        chart = Chart("line", axis.label, panels, axis.reference, "Record", title=title)
        yield from capped(replace(chart, description=description, benchmarks=[benchmark.name]))
    if notes := [[f"Mark {n} on {machine}, {what}."] for (machine, what), n in events.items()]:
        yield Bullets(notes)
    if not past:
        yield Paragraph(["There is no history yet."], small=True)


def _series(
    entries: list[Entry], rows: list[Row], axis: ChangeAxis | LevelAxis, colour: Colours
) -> list[Series]:
    """Return each variant's line in a history plot, with a gap where its declaration changed."""
    position = {id(row): index for index, entry in enumerate(entries) for row in entry.rows}
    lines = []
    for name, variant_rows in by_variant(rows).items():
        stretches: list[list[tuple[float, Estimate]]] = []
        previous = None
        for row in variant_rows:
            entry = entries[position[id(row)]]
            if not previous or changed_keys(previous, entry, name):
                stretches.append([])
            stretches[-1].append((position[id(row)], axis.estimate(row)))
            previous = entry
        lines += [Series(label(variant_rows), name, colour[name], points) for points in stretches]
    return lines


def _trend_text(title: str, line: Series) -> str:
    first, last = line.points[0][1].value, line.points[-1][1].value
    course = f"went from {first:.3g} to {last:.3g}" if len(line.points) > 1 else f"was {first:.3g}"
    return f"{line.label} on {title} {course}."

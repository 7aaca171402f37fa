"""Several benchmarks in one table: benchmarks and cases down, variants across."""

import itertools
import math
from collections.abc import Iterator, Sequence
from statistics import fmean

from ..analysis.intervals import Estimate
from . import numbers, sentences, tables
from .blocks import (
    Block,
    Column,
    Paragraph,
    Table,
    Text,
    capitalized,
    listing,
    muted,
    remark,
    strong,
)
from .rows import Row, case_of, grouped, machine_of, varies

Line = dict[str, Row]  # By variant.

_KEY = (
    "A row's baseline shows its median, and the others their ratio to it with a 95% interval. "
    "A variant is marked best only if its interval against each of the others excludes no change."
)


def summary(rows: Sequence[Row]) -> Iterator[Block]:
    for of_metric in grouped(rows, lambda row: row.metric.name).values():
        lines = _lines(of_metric)
        winners = [row.variant.label for line in lines if (row := winner(line))]
        tally = [f"{label} in {winners.count(label)}" for label in dict.fromkeys(winners)]
        lead = f"Of {len(lines)} rows for {of_metric[0].metric.title}, " if len(lines) > 1 else ""
        if not any(row.comparison for row in of_metric):
            continue
        if not tally:
            yield Paragraph(
                [capitalized(f"{lead}no variant is clearly best" + " in any" * bool(lead)), "."]
            )
        elif not lead:
            yield Paragraph([strong(winners[0]), f" is best in {of_metric[0].metric.title}."])
        else:
            rest = " In the rest, no variant is clearly best." * (len(winners) < len(lines))
            yield Paragraph([f"{lead}the best is ", strong(listing(tally)), f".{rest}"])
    if outputs := sentences.outputs(rows):
        yield Paragraph([outputs])


def scorecards(rows: Sequence[Row]) -> Iterator[Block]:
    notes = []
    for of_metric in grouped(rows, lambda row: row.metric.name).values():
        if not any(row.measured for row in of_metric) and (why := _one_reason(of_metric)):
            yield Paragraph([why], small=True)
            continue
        lines = _lines(of_metric)
        labels = {row.variant.name: row.variant.label for row in reversed(of_metric)}
        names = list(grouped(of_metric, lambda row: row.variant.name))
        cells = [[[_name(line, rows)], *(_cell(line, name) for name in names)] for line in lines]
        for machine, own in grouped(of_metric, machine_of).items():
            where = f" on {machine}" * _several_machines(rows)
            complete = [line for line in _lines(own) if _complete(line, names)]
            if len(complete) > 1:
                cells.append(
                    [[strong(f"Geometric mean{where}")], *(_mean(complete, n) for n in names)]
                )
                covered = [_name(line, own) for line in complete]
                due = _lines([row for row in of_metric if machine_of(row) in (machine, "")])
                which = "every row" if len(complete) == len(due) else "; ".join(covered)
                notes.append(
                    f"The geometric mean{where} covers what every variant completed: {which}."
                )
        title = Column(capitalized(of_metric[0].metric.title))
        yield Table([title, *(Column(labels[name], numeric=True) for name in names)], cells)
    yield Paragraph([" ".join([_KEY, *dict.fromkeys(notes)])], small=True)


def _one_reason(rows: Sequence[Row]) -> str:
    """In place of a table that would say the same in every cell."""
    return "" if varies(rows, lambda row: row.reason) else sentences.unmeasured(rows)


def winner(line: Line) -> Row | None:
    runners = [row for row in line.values() if row.comparison or (row.is_baseline and row.measured)]
    if len(runners) < 2 or any(row.out_of_date or row.elsewhere for row in runners):
        return None
    beaten = {
        id(row)
        for row, other in itertools.permutations(runners, 2)
        if not row.clearly_better_than(other)
    }
    return next((row for row in runners if id(row) not in beaten), None)


def _lines(rows: Sequence[Row]) -> list[Line]:
    places = grouped(rows, lambda row: row.place).values()
    return [{row.variant.name: row for row in place} for place in places]


def _name(line: Line, among: Sequence[Row]) -> str:
    row = next(iter(line.values()))
    machine = machine_of(row) * _several_machines(among)
    return ", ".join(filter(None, [row.benchmark.title, case_of(row), machine]))


def _several_machines(rows: Sequence[Row]) -> bool:
    return varies((row for row in rows if row.machine), machine_of)


def _cell(line: Line, name: str) -> Text:
    if not (row := line.get(name)):
        return [remark("not measured: not a variant here")]
    figure = tables.ratio_text(row) or tables.difference_text(row)
    if row.is_baseline and row.median is not None:
        figure = [numbers.quantity(row.median, row.metric.unit)]
    best: Text = [strong("best")] if winner(line) is row else []
    parts = filter(None, [figure, best, tables.status_text(row)])
    return [span for part in parts for span in (" ", *part)][1:]


def _complete(line: Line, names: Sequence[str]) -> bool:
    """With the first column as its baseline, since ratios to different things have no mean."""
    if line.keys() != set(names) or not line[names[0]].is_baseline:
        return False
    others = [line[name] for name in names[1:]]
    return all(row.ratio and not row.out_of_date and not row.elsewhere for row in others)


def _mean(lines: Sequence[Line], name: str) -> Text:
    if not (ratios := [ratio for line in lines if (ratio := line[name].ratio)]):
        return [muted("baseline")]
    centre = fmean(math.log(ratio.value) for ratio in ratios)
    if not all(ratio.bounded for ratio in ratios):
        return tables.times_text(Estimate(centre).exp())
    # Rows are measured apart, so their margins add in squares, which errs on the wide side.
    margin = math.hypot(*(math.log(ratio.high / ratio.value) for ratio in ratios)) / len(ratios)
    return tables.times_text(Estimate(centre, centre - margin, centre + margin).exp())

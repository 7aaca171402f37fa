"""Several benchmarks in one table: benchmarks and cases down, variants across."""

from collections.abc import Iterator, Sequence

from ..model.text import capitalized, joined, listing
from ..results import numbers
from ..results.ranking import Line, is_complete, lines_of, mean_ratio, winner
from ..results.rows import Row, case_of, grouped, in_doubt, machine_of, varies
from . import summary, tables
from .document import Block, Column, Paragraph, Table, Text, muted, remark, strong
from .timing import timing_method

_MOST_NAMED = 12
_KEY = (
    "A row's baseline shows its median, and the others their ratio to it with a 95% interval. "
    "A variant is marked best only if its interval against each of the others excludes no change."
)


def summarise(rows: Sequence[Row]) -> Iterator[Block]:
    for of_metric in grouped(rows, lambda row: row.metric.name).values():
        lines = lines_of(of_metric)
        winners = [row.variant.label for line in lines if (row := winner(line))]
        tally = [f"{label} in {winners.count(label)}" for label in dict.fromkeys(winners)]
        lead = f"Of {len(lines)} rows for {of_metric[0].metric.title}, " if len(lines) > 1 else ""
        if not any(row.comparison for row in of_metric):
            continue
        if not tally:
            none = (
                f"{lead}no variant is clearly best in any."
                if lead
                else "No variant is clearly best."
            )
            yield Paragraph([none])
        elif not lead:
            yield Paragraph([strong(winners[0]), f" is best in {of_metric[0].metric.title}."])
        else:
            rest = " In the rest, no variant is clearly best." if len(winners) < len(lines) else ""
            yield Paragraph([f"{lead}the best is ", strong(listing(tally)), f".{rest}"])
    if outputs := summary.outputs(rows):
        yield Paragraph([outputs])


def scorecards(rows: Sequence[Row]) -> Iterator[Block]:
    notes, several = [], varies((row for row in rows if row.machine), machine_of)
    for of_metric in grouped(rows, lambda row: row.metric.name).values():
        if not any(map(tables.has_figure, of_metric)) and (why := _one_reason(of_metric)):
            yield Paragraph([why], small=True)
            continue
        lines = lines_of(of_metric)
        labels = {row.variant.name: row.variant.label for row in reversed(of_metric)}
        names = list(grouped(of_metric, lambda row: row.variant.name))
        cells = [[[_name(line, several)], *(_cell(line, name) for name in names)] for line in lines]
        for machine, own in grouped(of_metric, machine_of).items():
            where = f" on {machine}" if several else ""
            complete = [line for line in lines_of(own) if is_complete(line, names)]
            if len(complete) > 1:
                cells.append(
                    [[strong(f"Geometric mean{where}")], *(_mean(complete, n) for n in names)]
                )
                covered = [_name(line, False) for line in complete]
                due = lines_of([row for row in of_metric if machine_of(row) in (machine, "")])
                which = "every row" if len(complete) == len(due) else "; ".join(covered)
                if which != "every row" and len(covered) > _MOST_NAMED:
                    which = f"{len(complete)} of {len(due)} rows"
                sound = " with no doubt" if in_doubt(own) else ""
                covers = f"covers what every variant completed{sound}: {which}"
                notes.append(f"The geometric mean{where} {covers}.")
        title = Column(capitalized(of_metric[0].metric.title))
        yield Table([title, *(Column(labels[name], numeric=True) for name in names)], cells)
    if not rows:
        return
    told = [_KEY, *dict.fromkeys(notes), timing_method(rows), tables.oom_note(rows)]
    yield Paragraph([" ".join(filter(None, told))], small=True)


def _one_reason(rows: Sequence[Row]) -> str:
    """In place of a table that would say the same in every cell."""
    return "" if varies(rows, lambda row: row.reason) else summary.unmeasured(rows)


def _name(line: Line, with_machine: bool) -> str:
    row = next(iter(line.values()))
    return joined(row.benchmark.title, case_of(row), machine_of(row) if with_machine else "")


def _cell(line: Line, name: str) -> Text:
    if not (row := line.get(name)):
        return [remark("not measured: not a variant here")]
    figure = tables.ratio_text(row) or tables.difference_text(row)
    if row.is_baseline and row.median is not None:
        figure = [numbers.quantity(row.median, row.metric.unit)]
    if row.out_of_memory:
        figure = ["OOM"]
    best: Text = [strong("best")] if winner(line) is row else []
    parts = filter(None, [figure, best, tables.status_text(row)])
    return [span for part in parts for span in (" ", *part)][1:]


def _mean(lines: Sequence[Line], name: str) -> Text:
    mean = mean_ratio(lines, name)
    return tables.times_text(mean) if mean else [muted("baseline")]

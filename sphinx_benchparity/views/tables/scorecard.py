"""Several benchmarks in one table: benchmarks and cases down, variants across."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...model.text import capitalized, joined, listing
from ...results.ranking import Line, is_complete, lines_of, mean_ratio, winner
from ...results.rows import Row, case_of, grouped, in_doubt, machine_of, varies
from .. import numbers, summary
from ..document import Block, Column, Heading, Paragraph, Table, Text, muted, separated, strong
from ..outputs import outputs, with_error
from .cells import difference_text, figure_text, has_figure, ratio_text, status_text, times_text
from .method import method, oom_note, timing_method

_MOST_NAMED = 12
_KEY = (
    "A row's baseline shows its own figure, and the others their ratio to it with a 95% interval. "
    "A variant is marked best only if it is clearly better than each of the others."
)


def summarise(rows: Sequence[Row]) -> Iterator[Block]:
    rivals = (row for row in rows if not row.benchmark.has_one_variant)
    by_metric = grouped(rivals, lambda row: row.metric.name).values()
    told = [_winners(own) for own in by_metric if any(row.comparison for row in own)]
    if checked := outputs(rows):
        told[-1:] = [[*told[-1], f" {checked}"] if told else [checked]]
    yield from map(Paragraph, told)


def _winners(rows: Sequence[Row]) -> Text:
    """For one metric."""
    lines, title = lines_of(rows), rows[0].metric.title
    won = grouped(filter(None, map(winner, lines)), lambda row: row.variant.label)
    if len(lines) == 1 and won:
        ((label, own),) = won.items()
        return [strong(label), f" is best in {title}{with_error(own)}."]
    if len(lines) == 1:
        return ["No variant is clearly best."]
    lead = f"Of {len(lines)} rows for {title}, "
    if not won:
        return [f"{lead}no variant is clearly best in any."]
    tally = listing([f"{label} in {len(own)}{with_error(own)}" for label, own in won.items()])
    is_open = sum(map(len, won.values())) < len(lines)
    rest = " In the rest, no variant is clearly best." if is_open else ""
    return [f"{lead}the best is ", strong(tally), f".{rest}"]


def scorecards(rows: Sequence[Row], with_titles: bool = True) -> Iterator[Block]:
    """With no titles, it is the matrix of one benchmark's cases."""
    if not with_titles and rows[0].values:
        untitled = replace(rows[0].benchmark, title="", group="")
        rows = [replace(row, benchmark=untitled) for row in rows]
    several = varies((row for row in rows if row.machine), machine_of)
    groups, notes = grouped(rows, lambda row: row.benchmark.group), []
    for group, own in groups.items():
        blocks = list(_compared([row for row in own if not row.benchmark.has_one_variant], several))
        if alone := [row for row in own if row.benchmark.has_one_variant]:
            blocks.append(_own_figures(alone, several))
        if len(groups) > 1:  # Then the method is told once, after them all.
            notes += [each for each in blocks if isinstance(each, Paragraph) and each.is_method]
            blocks = [Heading(group or "Others"), *(each for each in blocks if each not in notes)]
        yield from blocks
    yield from notes[:1]
    if alone := [row for row in rows if row.benchmark.has_one_variant]:
        yield Paragraph([method(alone)], small=True, is_method=True)


def _own_figures(rows: Sequence[Row], several: bool) -> Table:
    """For benchmarks with one variant. They may be far apart, so each figure has its own unit."""

    def cell(row: Row | None) -> Text:
        if not row:
            return []
        scale = numbers.Scale.fitting([row.typical or 0], row.metric.unit)
        figure = list(figure_text(row, scale))
        figure[1:1] = [f" {scale.unit}"] if row.measured and scale.unit else []
        return separated(" ", [figure, status_text(row)])

    titles = {row.metric.name: capitalized(row.metric.title) for row in rows}
    places = grouped(rows, lambda row: row.place).values()
    lines = [{row.metric.name: row for row in own} for own in places]
    first = Column("Benchmark" if rows[0].benchmark.title else "Case")
    cells = [[[_name(line, several)], *(cell(line.get(name)) for name in titles)] for line in lines]
    return Table([first, *(Column(title, numeric=True) for title in titles.values())], cells)


def _compared(rows: Sequence[Row], several: bool) -> Iterator[Block]:
    notes = []
    for of_metric in grouped(rows, lambda row: row.metric.name).values():
        if not any(map(has_figure, of_metric)) and (why := _one_reason(of_metric)):
            yield Paragraph([why], small=True)
            continue
        lines = lines_of(of_metric)
        labels = {row.variant.name: row.variant.label for row in reversed(of_metric)}
        names = list(grouped(of_metric, lambda row: row.variant.name))
        cells = [[[_name(line, several)], *_cells(line, names)] for line in lines]
        for machine, own in grouped(of_metric, machine_of).items():
            where = f" on {machine}" if several else ""
            complete = [line for line in lines_of(own) if is_complete(line, names)]
            if len(complete) > 1:
                means = (_mean(complete, name) for name in names)
                cells.append([[strong(f"Geometric mean{where}")], *means])
                due = lines_of([row for row in of_metric if machine_of(row) in (machine, "")])
                if len(complete) < len(due):
                    sound = " with no doubt" if in_doubt(own) else ""
                    covers = f"what every variant completed{sound}: {_some_of(complete, due)}"
                    notes.append(f"The geometric mean{where} covers {covers}.")
        title = Column(capitalized(of_metric[0].metric.title))
        yield Table([title, *(Column(labels[name], numeric=True) for name in names)], cells)
    if not rows:
        return
    told = [_KEY, *dict.fromkeys(notes), timing_method(rows), oom_note(rows)]
    yield Paragraph([" ".join(filter(None, told))], small=True, is_method=not notes)


def _some_of(lines: Sequence[Line], every: Sequence[Line]) -> str:
    if len(lines) > _MOST_NAMED:
        return f"{len(lines)} of {len(every)} rows"
    return "; ".join(_name(line, False) for line in lines)


def _one_reason(rows: Sequence[Row]) -> str:
    """In place of a table that would say the same in every cell."""
    return "" if varies(rows, lambda row: row.reason) else summary.unmeasured(rows)


def _name(line: Line, with_machine: bool) -> str:
    row = next(iter(line.values()))
    title = row.benchmark.title.rpartition(".")[2] if row.benchmark.group else row.benchmark.title
    return joined(title, case_of(row), machine_of(row) if with_machine else "")


def _cells(line: Line, names: Sequence[str]) -> list[Text]:
    best = winner(line)
    return [_cell(line.get(name), best) for name in names]


def _cell(row: Row | None, best: Row | None) -> Text:
    if not row:
        return [muted("not a variant here")]
    figure = ratio_text(row) or difference_text(row)
    if (row.is_baseline or row.baseline_out_of_memory) and row.typical is not None:
        figure = [numbers.quantity(row.typical, row.metric.unit)]
    if row.out_of_memory:
        figure = ["OOM"]
    mark: Text = [strong("best")] if row is best else []
    return separated(" ", [figure, mark, status_text(row)])


def _mean(lines: Sequence[Line], name: str) -> Text:
    if mean := mean_ratio(lines, name):
        return [*times_text(mean), with_error([line[name] for line in lines])]
    return [muted("baseline")]

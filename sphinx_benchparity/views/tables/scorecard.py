"""Build the tables that have a column for each variant, and a row for each case or benchmark."""

from collections.abc import Iterator, Sequence

from ...model.text import capitalized, joined
from ...results.aggregates import mean_row
from ...results.ranking import Line, is_complete, lines_of, winner
from ...results.rows import Row, by_metric, by_variant, case_of, grouped, machine_of, varies
from .. import numbers, summary, wording
from ..document import Block, Column, Heading, Paragraph, Table, Text, muted, separated, strong
from ..places import titles_of
from ..plots.parts import change
from ..view import View
from ..wording import with_error
from . import cells, long


def scorecards(rows: Sequence[Row], view: View, with_titles: bool) -> Iterator[Block]:
    """Yield tables with a column for each variant, one for each group of benchmarks and metric.

    With `with_titles`, each row names its benchmark as well as its case.
    """
    groups = grouped(rows, lambda row: row.benchmark.group)
    for group, group_rows in groups.items():
        yield from [Heading(group or "Others")] if len(groups) > 1 else []
        for of_metric in by_metric(row for row in group_rows if not row.benchmark.has_one_variant):
            has_one_reason = not varies(of_metric, lambda row: row.reason)
            is_empty = has_one_reason and not any(map(cells.has_figure, of_metric))
            if not is_empty or not (why := summary.unmeasured(of_metric)):
                yield _matrix(of_metric, view, with_titles)
            elif "summary" not in view.parts:
                yield Paragraph([why], small=True)
        if alone := [row for row in group_rows if row.benchmark.has_one_variant]:
            yield long.table(alone, view)


def _matrix(rows: Sequence[Row], view: View, with_titles: bool) -> Table:
    """Build one metric's table, with a column for each variant and a row for each case."""
    titles, variants = titles_of(row.benchmark for row in rows), by_variant(rows)
    has_machines = varies((row for row in rows if row.machine), machine_of)
    baselines = {row.benchmark.baseline.name for row in rows}
    shared = baselines if len(baselines) == 1 else set()  # A shared one is marked in its title.
    body: list[list[Text]] = []
    for line in lines_of(rows):
        row = next(iter(line.values()))
        title = titles[row.benchmark.name] if with_titles or not row.values else ""
        title = title.rpartition(".")[2] if row.benchmark.group else title
        name = joined(title, case_of(row), machine_of(row) * has_machines)
        body.append([[name], *_cells(line, list(variants), view, not shared)])
    rivals = list(by_variant(row for row in rows if not row.is_baseline))
    for machine in grouped(rows, machine_of):
        due = lines_of([row for row in rows if machine_of(row) in (machine, "")])
        if (complete := [line for line in due if is_complete(line, rivals)])[1:]:
            share = f" of {len(complete)} of {len(due)} rows" * (len(complete) < len(due))
            label = strong(f"Geometric mean{share}{f' on {machine}' * has_machines}")
            body.append([[label], *(_mean(complete, name) for name in variants)])
    labels = (part[0].variant.label + " (baseline)" * (n in shared) for n, part in variants.items())
    columns = (Column(label, numeric=True) for label in labels)
    return Table([Column(capitalized(rows[0].metric.title)), *columns], body)


def _cells(line: Line, names: Sequence[str], view: View, marks_baseline: bool) -> Iterator[Text]:
    best, scale = winner(line), cells.scale_of(list(line.values()))
    for row in map(line.get, names):
        if not row:
            yield [muted("n/a")]
            continue
        figure = "OOM" * row.out_of_memory if row.typical is None else scale.quantity(row.typical)
        figure, gap = "about 0" if row.is_too_small else figure, row.difference
        choices = {
            "figure": figure,
            "change": change(row) if marks_baseline or not row.is_baseline else "",
            "ratio": numbers.times(row.ratio).value if row.ratio else "",
            "difference": numbers.difference(gap, row.metric.unit).value if gap else "",
        }
        asked = map(choices.get, view.columns or ("figure", "change"))
        first, *rest = list(filter(None, asked)) or [figure]
        details = joined(*rest, "best" * (row is best))
        text = [strong(first) if row is best else first, muted(details and f" ({details})")]
        yield separated(" ", [text, cells.status_text(row, view.has_verdicts)])


def _mean(lines: Sequence[Line], name: str) -> Text:
    if not (rows := [line[name] for line in lines if name in line and line[name].ratio]):
        return []
    words = wording.worded(mean_row(rows))
    return [*cells.with_interval(words.how, words.ends), with_error(rows)]

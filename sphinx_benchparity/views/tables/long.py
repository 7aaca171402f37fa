"""The result in tables: one for each metric, so that a column has one unit."""

from collections.abc import Callable, Iterator, Sequence

from ...model.text import capitalized
from ...results.rows import Row, case_of, grouped, machine_of, varies
from .. import summary
from ..document import Block, Column, Paragraph, Table, Text, muted
from ..numbers import Scale
from .cells import (
    figure_text,
    has_figure,
    ratio_column,
    scale_of_figures,
    status_column,
    status_text,
)
from .method import method


def tables(rows: Sequence[Row], summarised: bool) -> Iterator[Block]:
    recorded = [row for row in rows if row.result.data]
    shown = False
    for of_metric in grouped(recorded, lambda row: row.metric.name).values():
        if any(map(has_figure, of_metric)):
            shown = True
            # One figure alone is in the summary already.
            yield from [_table(of_metric)] if len(of_metric) > 1 or not summarised else []
        elif not summarised and (why := summary.unmeasured(of_metric)):
            yield Paragraph([why], small=True)
    if shown:
        yield Paragraph([method(recorded)], small=True, is_method=True)


def _table(rows: list[Row]) -> Table:
    metric = rows[0].metric
    level = scale_of_figures(rows)
    gap = Scale.fitting((row.difference.value for row in rows if row.difference), metric.unit)
    gap = level if metric.unit == "B" else gap

    def difference(row: Row) -> Text:
        if not row.difference:
            return [muted("baseline")] if row.is_baseline and not has_ratios else []
        if row.below_resolution:
            return [f"under {row.metric.resolution / gap.size:.3g}"]
        found = row.difference
        value, low, high, margin = gap.signed(found)
        if not found.bounded or found.is_constant:
            return [value]
        is_centred = abs((found.low + found.high) / 2 - found.value) <= found.half_width / 20
        return [value, muted(f" ± {margin}" if is_centred else f" ({low} to {high})")]

    has_ratios = any(row.ratio for row in rows)
    columns: list[tuple[Column, Callable[[Row], Text]]] = []
    if varies(rows, machine_of):
        columns.append((Column("Machine"), _once(rows, machine_of, machine_of)))
    if any(row.values for row in rows):
        columns.append((Column("Case"), _once(rows, case_of, lambda r: (r.machine, case_of(r)))))
    if not rows[0].benchmark.has_one_variant:
        columns.append((Column("Variant"), lambda row: [row.variant.label]))
    title = Column(level.titled(capitalized(metric.title)), numeric=True)
    columns.append((title, lambda row: figure_text(row, level)))
    if has_ratios:
        columns.append(ratio_column(rows))
    if any(row.difference for row in rows) and not metric.is_error:
        columns.append((Column(gap.titled("Difference"), numeric=True), difference))
    if any(map(status_text, rows)):
        columns.append((status_column(rows), status_text))
    return Table(
        [column for column, _ in columns], [[cell(r) for _, cell in columns] for r in rows]
    )


def _once(
    rows: list[Row], text: Callable[[Row], str], group: Callable[[Row], object]
) -> Callable[[Row], Text]:
    """Names a group of rows in its first row only."""
    firsts = {id(members[0]) for members in grouped(rows, group).values()}
    return lambda row: [text(row)] if id(row) in firsts else []

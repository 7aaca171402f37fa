"""A whole sweep in one table: a row per case and variant, and a column per metric."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...model.text import capitalized, value_text
from ...results.ranking import Line
from ...results.rows import Row, grouped, machine_of, varies
from .. import summary
from ..document import Block, Column, Paragraph, Table, Text, muted, separated, strong, table_of
from ..outputs import error_note
from .cells import (
    difference_text,
    figure_text,
    has_figure,
    ratio_column,
    scale_of_figures,
    status_column,
    status_text,
)
from .method import method

Cells = tuple[Column, list[Text]]


def wide_table(rows: Sequence[Row], summarised: bool) -> Iterator[Block]:
    """A table for each machine, since a GPU's units and metrics are not a CPU's."""
    recorded = [row for row in rows if row.result.data]
    for machine, own in grouped(recorded, machine_of).items():
        if varies(recorded, machine_of):
            yield Paragraph([strong(f"On {machine}")])
        yield from _on_one_machine(own, summarised)


def _on_one_machine(rows: Sequence[Row], summarised: bool) -> Iterator[Block]:
    shown, notes = [], []
    # A metric that the machine lacks, like GPU memory on a CPU, gets a line and no column.
    for own in grouped(rows, lambda row: row.metric.name).values():
        if any(map(has_figure, own)):
            shown += own
        elif not summarised:
            notes.append(summary.unmeasured(own))
    if shown:
        yield _table(shown)
    if told := " ".join(filter(None, [method(shown) if shown else "", *notes])):
        yield Paragraph([told], small=True, is_method=not any(notes))


def _table(shown: Sequence[Row]) -> Table:
    by_variant = grouped(shown, lambda row: (row.place, row.variant.name)).values()
    lines = [{row.metric.name: row for row in own} for own in by_variant]
    columns = list(_names([own[0] for own in by_variant]))
    by_metric = list(grouped(shown, lambda row: row.metric.name).values())
    for index, own in enumerate(by_metric):
        is_echo = any(summary.echoes(own, earlier) for earlier in by_metric[:index])
        columns += _figures(own, lines, compared=not is_echo and not own[0].metric.is_error)
    columns.append((status_column(shown), list(map(_status, lines))))
    return table_of(columns)


def _names(rows: Sequence[Row]) -> Iterator[Cells]:
    """A case is named in its first row only."""
    firsts = {id(own[0]) for own in grouped(rows, lambda row: row.place).values()}
    if varies(rows, lambda row: row.benchmark.name):
        yield Column("Benchmark"), [[r.benchmark.title] if id(r) in firsts else [] for r in rows]
    for key in dict.fromkeys(key for row in rows for key in row.values):
        values = (value_text(r.labelled.get(key, "")) if id(r) in firsts else "" for r in rows)
        yield Column(key), [[value] for value in values]
    labels = ("" if row.benchmark.has_one_variant else row.variant.label for row in rows)
    yield Column("Variant"), [[label] for label in labels]


def _figures(rows: Sequence[Row], lines: Sequence[Line], compared: bool) -> Iterator[Cells]:
    metric = rows[0].metric
    scale = scale_of_figures(rows)
    own = [line.get(metric.name) for line in lines]
    title = Column(scale.titled(capitalized(metric.title)), numeric=True)
    yield title, [figure_text(row, scale) if row else [] for row in own]
    if compared and any(row.ratio for row in rows):
        column, cell = ratio_column(rows)
        yield column, [cell(row) if row else [] for row in own]
    elif compared:  # As for a leak. Bare medians would pass for a ranking, even if they are noise.
        differences = [difference_text(row) if row else [] for row in own]
        yield Column("Difference", numeric=True), differences


def _status(line: Line) -> Text:
    """Once if it holds for every metric, and otherwise for each by name."""
    rows = list(line.values())
    texts = {row.metric.title: tuple(status_text(replace(row, errors=None))) for row in rows}
    told: list[Text] = [[muted(f"{title}: "), *text] for title, text in texts.items() if text]
    if len(set(texts.values())) == 1:
        told = [next(iter(texts.values()))]
    if not any(row.metric.is_error and row.measured for row in rows):  # No column shows it.
        told.append([error_note(rows)])
    return separated("; ", told)

"""Build the tables that have a row for each case and variant, and the table of scaling by ranks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ...model.metrics import BUILT_IN
from ...model.text import capitalized, joined, value_text
from ...results.aggregates import scalings
from ...results.rows import Row, by_metric, by_place, case_of, grouped, machine_of, varies
from .. import numbers, summary, wording
from ..document import Block, Column, Paragraph, Table, Text, muted, separated, strong, table_of
from ..places import titles_of
from ..view import View
from ..wording import error_note
from . import cells

Cells = tuple[Column, list[Text]]
_EFFICIENCY = (
    "An efficiency of 100% means that twice the ranks take half the time for the same total work. "
    "Cases do not take turns, so a change in the machine's speed between them looks like scaling."
)


def tables(rows: Sequence[Row], view: View) -> Iterator[Block]:
    """Yield a table for each metric, or in the wide layout a table of all metrics for each machine.

    Machines do not share a wide table, because a GPU and a CPU have different metrics.
    """
    recorded, is_wide = [row for row in rows if row.result.data], view.layout == "wide"
    for table_rows in grouped(recorded, machine_of).values() if is_wide else by_metric(recorded):
        if is_wide and varies(recorded, machine_of):
            yield Paragraph([strong(f"On {table_rows[0].machine}")])
        known = {row.metric.name for row in table_rows if cells.has_figure(row)}
        shown = [row for row in table_rows if row.metric.name in known]
        if shown[1:] or (shown and "summary" not in view.parts):  # The summary gives a lone figure.
            yield table(shown, view)
        for absent in by_metric(row for row in table_rows if row.metric.name not in known):
            if "summary" not in view.parts and (why := summary.unmeasured(absent)):
                yield Paragraph([why], small=True)


def table(rows: Sequence[Row], view: View) -> Table:
    """Build a table with a row for each case and variant, and columns for each metric."""
    lines = list(grouped(rows, lambda row: (row.place, row.variant.name)).values())
    columns = list(_names([line[0] for line in lines]))
    changing = {group[0].metric.name for group in summary.without_echoes(rows)}
    for group in by_metric(rows):
        metric = group[0].metric
        found = [next((r for r in line if r.metric.name == metric.name), None) for line in lines]
        for column, cell in _figures(group, view, metric.name in changing and not metric.is_error):
            columns.append((column, [cell(row) if row else [] for row in found]))
    has_verdicts = view.has_verdicts and any(row.as_declared.verdict for row in rows)
    notes = [_status(line, view) for line in lines]
    return table_of([*columns, (Column("Verdict" if has_verdicts else "Note"), notes)])


def _names(rows: Sequence[Row]) -> Iterator[Cells]:
    """Yield the columns that say which machine, benchmark, case and variant each row is about.

    A case is named only in its first row.
    """
    firsts = {id(case_rows[0]) for case_rows in by_place(rows)}
    titles = titles_of(row.benchmark for row in rows)

    def column(title: str, text: Callable[[Row], str]) -> Cells:
        return Column(title), [[text(row)] if id(row) in firsts else [] for row in rows]

    if varies(rows, machine_of):
        yield column("Machine", machine_of)
    if len(titles) > 1 or rows[0].benchmark.suite:
        yield column("Benchmark", lambda row: joined(titles[row.benchmark.name], case_of(row)))
    else:
        for key in rows[0].values:
            yield column(key, lambda row: value_text(row.labelled[key]))  # noqa: B023
    labels = ("" if row.benchmark.has_one_variant else row.variant.label for row in rows)
    yield Column("Variant"), [[label] for label in labels]


def _figures(
    rows: Sequence[Row], view: View, has_changes: bool
) -> Iterator[tuple[Column, Callable[[Row], Text]]]:
    """Yield one metric's columns, each with the function that fills it."""
    metric, scale = rows[0].metric, cells.scale_of(rows)
    has_amount = any(row.budget and not row.budget.relative for row in rows)
    names = view.columns or ("figure", "change", *["difference"] * has_amount)
    has_interval = any(cells.change_text(row)[1:] for row in rows)
    interval = " (95% interval)" if has_interval else ""
    # Without its figures, a column must still say which metric it is about.
    about = "" if "figure" in names else f" in {metric.title}"
    gap = replace(scale, unit="points") if metric.unit == "%" else scale
    choices: dict[str, tuple[str, Callable[[Row], Text]]] = {
        "figure": (scale.titled(capitalized(metric.title)), lambda r: cells.figure_text(r, scale)),
        "change": (f"Change{about}{interval}", cells.change_text),
        "ratio": (f"Ratio{about}", cells.ratio_text),
        "difference": (gap.titled(f"Difference{about}"), lambda r: cells.difference_text(r, scale)),
    }
    is_compared = has_changes and any(row.comparison for row in rows)
    for name in names if is_compared else ["figure"]:
        if name in choices:
            yield Column(choices[name][0], numeric=True), choices[name][1]


def _status(rows: Sequence[Row], view: View) -> Text:
    """Return the verdict cell for one variant in one case. `rows` has a row for each metric.

    If the metrics differ in their verdicts or warnings, each text is preceded by its metric's
    title.
    """
    texts = {
        row.metric.title: tuple(cells.status_text(replace(row, errors=None), view.has_verdicts))
        for row in rows
    }
    parts: list[Text] = [[muted(f"{title}: "), *text] for title, text in texts.items() if text]
    if len(set(texts.values())) == 1:
        parts = [next(iter(texts.values()))]
    if not any(row.metric.is_error and row.measured for row in rows):  # No column shows it.
        parts.append([error_note(rows)])
    return separated("; ", parts)


def scaling(rows: Sequence[Row]) -> Iterator[Block]:
    """Yield a table of how time scales with the number of ranks, if `ranks` is swept."""
    lines: list[list[Text]] = []
    for row, fewest, contrast, share in scalings(rows):
        name = joined(row.variant.label, case_of(row, without="ranks"))
        name = joined(name, machine_of(row) * varies(rows, machine_of))
        words = wording.in_words(contrast, BUILT_IN["time"])
        ranks = f"{fewest} to {row.values['ranks']}"
        efficiency = cells.estimate_text(numbers.written(share, "{:.0%}".format))
        lines.append([[name], [ranks], cells.with_interval(words.how, words.ends), efficiency])
    if lines:
        numeric = (Column(title, numeric=True) for title in ("Ranks", "Change", "Efficiency"))
        yield Table([Column("Variant"), *numeric], lines)
        yield Paragraph([_EFFICIENCY], small=True)

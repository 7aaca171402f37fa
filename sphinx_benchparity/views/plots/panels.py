"""Make the panels and labels of all plots. Labels mark flaws, as a plot may be copied alone."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from ...model.text import joined
from ...results.rows import Row, case_of, grouped, machine_of, varies
from ..document import Block, Paragraph, plain
from ..numbers import Scale
from ..outputs import error_note
from ..tables.cells import change_text
from .chart import Chart

Colours = Mapping[str, int]  # By variant.

MOST_PANELS = 12
_SERIOUS = ("in doubt", "outputs differ", "failed", "OOM")


def panels(
    rows: Sequence[Row], case: Callable[[Row], str] = case_of
) -> Iterator[tuple[str, list[Row]]]:
    several = varies(rows, machine_of)
    for (machine, text), panel in grouped(rows, lambda row: (machine_of(row), case(row))).items():
        stale = max(row.staleness for row in panel)
        yield joined(machine if several else "", text, stale), panel


def capped(chart: Chart) -> Iterator[Block]:
    """Yield the chart with at most `MOST_PANELS` panels, as drawing time grows superlinearly."""
    yield replace(chart, panels=chart.panels[:MOST_PANELS])
    if len(chart.panels) > MOST_PANELS:
        note = f"This plot shows the first {MOST_PANELS} of {len(chart.panels)} panels."
        yield Paragraph([note], small=True)


def flaw(row: Row) -> str:
    if row.verdict == "invalid":
        return "outputs differ"
    if row.out_of_memory:
        return "OOM"
    if not row.measured:
        return "failed" if row.has_failed else "not measured"
    return "in doubt" if row.doubts else ""


def label(rows: Sequence[Row]) -> str:
    """Return the label of the rows' one variant, with its flaws in brackets."""
    flaws = [flaw(row) for row in rows]
    marks = [
        mark if flaws.count(mark) == len(rows) else f"{mark} in {flaws.count(mark)} of {len(rows)}"
        for mark in _SERIOUS
        if mark in flaws
    ]
    marks += filter(None, [error_note(rows)])
    return f"{rows[0].variant.label} ({', '.join(marks)})" if marks else rows[0].variant.label


def change(row: Row) -> str:
    """Word a row's change as its table does, but without the interval."""
    return "" if row.metric.is_error else plain(change_text(row)[:1])


def caption(row: Row, scale: Scale) -> str:
    """Give a row's figure, and on a second line its change."""
    return f"{scale.quantity(row.level.value)}\n{change(row)}".strip() if row.level else ""

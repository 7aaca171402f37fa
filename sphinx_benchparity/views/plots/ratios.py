"""Plots of changes from the baseline, with their intervals."""

from collections.abc import Sequence

from ...model.text import joined
from ...results.rows import Row, grouped
from ..outputs import error_note
from ..places import Places
from .axes import CaseAxis, ChangeAxis
from .chart import Chart, Panel, Series
from .panels import Colours, by_variant, flaw, label, panels

_MOST_ROWS = 20  # In one panel of an overview.


def intervals(rows: list[Row], colour: Colours, _: str) -> Chart:
    axis = ChangeAxis(rows)

    def series(row: Row) -> Series:
        point = [(0.0, axis.estimate(row))]
        return Series(label([row]), colour[row.variant.name], (), point, axis.budget(row))

    shown = [Panel(title, list(map(series, own))) for title, own in panels(rows)]
    return Chart("ratio", axis.label, shown, axis.reference)


def sweep(rows: list[Row], colour: Colours, key: str) -> Chart:
    axis, cases = ChangeAxis(rows), CaseAxis(rows, key)
    labels = {name: label(own) for name, own in by_variant(rows).items()}

    def series(name: str, own: list[Row]) -> Series:
        points = [(cases.place(row), axis.estimate(row)) for row in sorted(own, key=cases.place)]
        budgets = {axis.budget(row) for row in own}
        budget = budgets.pop() if len(budgets) == 1 else None
        return Series(labels[name], colour[name], (), points, budget)

    ticks = cases.ticks()
    shown = [
        Panel(title, [series(*each) for each in by_variant(own).items()], ticks)
        for title, own in panels(rows, cases.panel)
    ]
    return Chart("line", axis.label, shown, axis.reference, cases.label, cases.logarithmic)


def overview(rows: list[Row], colour: Colours, _: str) -> Chart:
    """Several benchmarks in one panel, with a row for each and its variants side by side."""
    axis, places = ChangeAxis([row for row in rows if row.comparison]), Places(rows)
    lines = list(grouped(rows, lambda row: row.place).values())
    parts = (lines[start : start + _MOST_ROWS] for start in range(0, len(lines), _MOST_ROWS))
    shown = [_overview_panel(part, axis, places, colour) for part in parts]
    return Chart("overview", axis.label, shown, axis.reference)


def _overview_panel(
    lines: Sequence[list[Row]], axis: ChangeAxis, places: Places, colour: Colours
) -> Panel:
    series, ticks = [], []
    for index, own in enumerate(lines):
        name = places.name(own[0]) or own[0].benchmark.title
        ticks.append((index, name))
        for row in own:
            point = [(index, axis.estimate(row))] if row.comparison else []
            missing = "" if row.comparison or flaw(row) else "not compared"
            note = [(index, joined(flaw(row), missing, error_note([row]), row.staleness))]
            shade, budget = colour[row.variant.name], axis.budget(row)
            series.append(Series(row.variant.label, shade, (), point, budget, notes=note))
    return Panel("", series, ticks)

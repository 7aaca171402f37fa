"""Plot changes from the baseline."""

import math
from collections.abc import Sequence

from ...analysis.intervals import Estimate
from ...model.text import capitalized, joined
from ...results.rows import Row, by_place, by_variant, grouped
from ..places import Places
from ..tables.cells import scale_of
from ..view import View
from ..wording import error_note, worded
from .chart import Chart, Panel, Series
from .parts import MOST_PANELS, CaseAxis, ChangeAxis, Colours, caption, change, flaw, label, panels

_MOST_ROWS = 20  # In one panel.
_STRONGEST_AT_LEAST = math.log(2)  # So that a heatmap of small changes stays pale.


def intervals(rows: list[Row], colour: Colours, _: View) -> Chart:
    """Plot each change with its interval and its budget, for any number of benchmarks."""
    scales = {case_rows[0].place: scale_of(case_rows) for case_rows in by_place(rows)}
    rows = [row for row in rows if not row.is_baseline]
    axis, places, variants = ChangeAxis(rows), Places(rows), by_variant(rows)
    if len({colour[name] for name in variants}) < len(variants):  # Colours clash across benchmarks.
        colour = {name: index for index, name in enumerate(variants)}
    has_panels = len(places) == 1 or (len(variants) > 1 and len(places) <= MOST_PANELS)

    def series(row: Row) -> Series:
        name, text = row.variant.name, label([row])
        if not has_panels:  # If only one variant is compared, the title names it.
            marks = [text] if len(variants) > 1 else [flaw(row), error_note([row])]
            text = joined(places.name(row), *marks, row.staleness)
        points = [(0.0, axis.estimate(row))] if row.comparison else []
        words = caption(row, scales[row.place]) if row.comparison else flaw(row) or "not compared"
        return Series(text, name, colour[name], points, words, budget=axis.budget(row))

    if has_panels:
        groups = [(joined(places.name(g[0]), g[0].staleness), g) for g in by_place(rows)]
    else:
        title = rows[0].variant.label if len(variants) == 1 else ""
        groups = [(title, rows[start:][:_MOST_ROWS]) for start in range(0, len(rows), _MOST_ROWS)]
    shown = [Panel(title, list(map(series, group))) for title, group in groups]
    return Chart("ratio", axis.label, shown, axis.reference)


def sweep(rows: list[Row], colour: Colours, view: View) -> Chart:
    axis, cases = ChangeAxis(rows), CaseAxis(rows, view.x)
    labels = {name: label(group) for name, group in by_variant(rows).items()}

    def series(name: str, group: list[Row]) -> Series:
        points = [(cases.place(row), axis.estimate(row)) for row in sorted(group, key=cases.place)]
        budgets = {axis.budget(row) for row in group}
        budget = budgets.pop() if len(budgets) == 1 else None
        return Series(labels[name], name, colour[name], points, budget=budget)

    shown = [
        Panel(title, [series(*item) for item in by_variant(group).items()], cases.ticks())
        for title, group in panels(rows, cases.panel)
    ]
    return Chart("line", axis.label, shown, axis.reference, cases.label, cases.logarithmic)


def heatmap(rows: list[Row], _: Colours, view: View) -> Chart:
    """Plot the change from the baseline as a grid over two swept parameters.

    Each cell has a text, and a shade that runs from -1 (worse) to 1 (better).
    """
    rows = [row for row in rows if not row.is_baseline]
    paired = [*(rows[0].benchmark.paired or [{}])[0]]  # The keys of the declared `cases`.
    together = paired if len(paired) < len(rows[0].values) else []
    down = CaseAxis(rows, "", together if view.x in together else [view.x], together)
    across = CaseAxis(rows, view.x, down.keys, together)
    columns = {tick: index for index, (_, tick) in enumerate(across.ticks())}
    strongest = max(_STRONGEST_AT_LEAST, *map(abs, map(_gain, rows)))

    def series(line: Sequence[Row]) -> Series:
        cells = [(columns[across.tick(row)], row) for row in line]
        points = [(place, Estimate(_gain(row) / strongest)) for place, row in cells]
        notes = [(place, _cell(row)) for place, row in cells]
        return Series(down.tick(line[0]).replace("\n", " "), "", 0, points, notes=notes)

    shown = []
    for of_variant in by_variant(rows).values():
        for title, panel in panels(of_variant, lambda row: across.panel(row, besides=down.keys)):
            lines = grouped(sorted(panel, key=down.place), down.tick).values()
            title = joined(f"{label(panel)} against {panel[0].benchmark.baseline.label}", title)
            ticks = [(float(place), tick) for tick, place in columns.items()]
            shown.append(Panel(title, list(map(series, lines)), ticks))
    subject = f"{capitalized(rows[0].metric.title)}, by {across.label}"
    return Chart("heatmap", subject, shown, None, down.label)


def _cell(row: Row) -> str:
    """Return three versions of a heatmap cell's text, on three lines, from longest to shortest.

    The renderer uses the longest version that fits.
    """
    if flaw(row) or not row.comparison:
        return f"{joined(change(row), flaw(row)) or 'not compared'}\n{flaw(row) or 'n/a'}\n?"
    words, rises = worded(row), row.change != "lower"
    size, signs = words.amount.removesuffix("×"), "÷×" if words.is_factor else "-+"
    return f"{change(row) or words.how}\n{signs[rises] + size if size else '≈'}\n"


def _gain(row: Row) -> float:
    """Return how strongly to shade a heatmap's cell: the size of the log of the row's ratio.

    It is positive for a gain, negative for a loss, and 0 if the change is unclear or has a doubt.
    """
    if not row.comparison or row.doubts or not (words := worded(row)).is_change:
        return 0
    size = abs(math.log(row.ratio.value)) if row.ratio else _STRONGEST_AT_LEAST
    return size if words.kind == "better" else -size

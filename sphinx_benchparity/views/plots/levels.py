"""Plot what each variant measured, like its time, as boxes, percentiles, lines, bars or points.

The module `ratios` plots changes from the baseline.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from ...model.text import capitalized, joined, listing
from ...results.aggregates import totals
from ...results.ranking import best_first, best_tradeoffs
from ...results.rows import Row, by_metric, by_variant, case_of, grouped, varies
from ...results.tails import percentiles
from ..numbers import Scale
from ..tables.cells import scale_of
from ..view import View
from ..wording import error_note
from .chart import Chart, Panel, Point, Series
from .parts import CaseAxis, Colours, LevelAxis, caption, change, flaw, label, panels

_MOST_BARS = 24  # In one panel.
_TICKS = (50, 90, 99, 99.9, 99.99, 99.999)  # The percentiles that a tail plot names.


def distributions(kind: str, rows: list[Row], colour: Colours, _: View) -> Chart:
    axis = LevelAxis(rows)

    def series(row: Row) -> Series:
        stored = row.summary.scaled(1 / axis.scale.size).quartiles if row.summary else None
        samples = [sample.value / axis.scale.size for sample in row.observations]
        return replace(_in_a_row(row, axis, colour), samples=samples, quartiles=stored)

    shown = [Panel(name, list(map(series, panel_rows))) for name, panel_rows in panels(rows)]
    if any(row.summary for row in rows):  # Without samples, only a plain box can be drawn.
        return Chart("box", f"{axis.label}, from stored medians and quartiles", shown)
    return Chart(kind, axis.label, shown, from_zero=kind == "box")


def tails(rows: list[Row], colour: Colours, _: View) -> Chart:
    """Plot a distribution's percentiles, on an axis that spreads out the extreme ones."""
    metric, curves = rows[0].metric, {id(row): percentiles(row) for row in rows}
    values = (estimate.value for curve in curves.values() for estimate in curve.values())
    scale = Scale.fitting(values, metric.unit, metric.shown_in).for_axis()
    labels = {name: label(variant_rows) for name, variant_rows in by_variant(rows).items()}

    def place(percent: float) -> float:
        """Return a percentile's position on an axis that spaces p90, p99 and p99.9 evenly."""
        return -math.log10(100 - percent) if metric.better == "lower" else math.log10(percent)

    def series(row: Row) -> Series:
        points = [(place(p), value.scaled(1 / scale.size)) for p, value in curves[id(row)].items()]
        name = row.variant.name
        return Series(labels[name], name, colour[name], points)

    drawn = sorted({percent for curve in curves.values() for percent in curve})
    named = (p for p in drawn if max(p, round(100 - p, 3)) in _TICKS or p in (drawn[0], drawn[-1]))
    ticks = [(place(percent), f"p{percent:g}") for percent in named]
    shown = [Panel(name, list(map(series, panel_rows)), ticks) for name, panel_rows in panels(rows)]
    title = scale.titled(capitalized(metric.observed.replace("_", " ")))
    return Chart("line", f"{title}, {metric.better} is better", shown, None, "Percentile")


def lines(rows: list[Row], colour: Colours, view: View) -> Chart:
    axis, cases = LevelAxis(rows), CaseAxis(rows, view.x)
    shown = [
        Panel(name, _along(panel_rows, cases.place, rows, axis, colour), cases.ticks())
        for name, panel_rows in panels(rows, cases.panel)
    ]
    return Chart("line", axis.label, shown, None, cases.label, cases.logarithmic)


def bars(rows: list[Row], colour: Colours, view: View) -> Chart:
    """Plot a horizontal bar for each variant, or a group of columns for each case of a sweep."""
    axis, shown = LevelAxis(rows), []
    if not view.x and not varies(rows, case_of):
        shown = [Panel(t, [_in_a_row(r, axis, colour) for r in group]) for t, group in panels(rows)]
        return Chart("bar", axis.label, shown)
    cases, most = CaseAxis(rows, view.x), max(1, _MOST_BARS // len(by_variant(rows)))
    for name, panel_rows in panels(rows, cases.panel):
        ticks = list(grouped(sorted(panel_rows, key=cases.place), cases.tick))
        for start in range(0, len(ticks), most):
            places = {tick: place for place, tick in enumerate(ticks[start:][:most])}
            part = [row for row in panel_rows if cases.tick(row) in places]
            series = _along(part, lambda row: places[cases.tick(row)], rows, axis, colour)  # noqa: B023
            shown.append(Panel(name, series, list(enumerate(places))))
    return Chart("columns", axis.label, shown, None, cases.label)


def stacked(rows: list[Row], colour: Colours, view: View) -> Chart:
    """Stack each variant's metrics in one bar, and label the bar with their total."""
    sums = [(title, by_variant(group), totals(group)) for title, group in panels(rows)]
    scale = scale_of([row for *_, found in sums for row in found.values()] or rows)

    def series(parts: Sequence[Row], total: Row | None) -> Series:
        pieces = [
            Series(capitalized(row.metric.title), row.metric.name, number, [(0, level)])
            for number, row in enumerate(parts)
            if total and row.level and (level := row.level.scaled(1 / scale.size))
        ]
        name, text = parts[0].variant.name, caption(total, scale) if total else "not measured"
        return Series(
            label([total] if total else parts), name, colour[name], (), text, parts=pieces
        )

    shown = []
    for title, variants, found in sums:
        ranked = sorted(found, key=lambda name: best_first(found[name]))
        names = dict.fromkeys([*ranked, *variants]) if view.best_first else variants
        shown.append(Panel(title, [series(variants[name], found.get(name)) for name in names]))
    subject = capitalized(listing([group[0].metric.title for group in by_metric(rows)]))
    better = rows[0].metric.better
    return Chart("stacked", f"{scale.for_axis().titled(subject)}, {better} is better", shown)


def _in_a_row(row: Row, axis: LevelAxis, colour: Colours) -> Series:
    name, points = row.variant.name, [(0.0, axis.estimate(row))] if row.level else []
    return Series(label([row]), name, colour[name], points, caption(row, axis.scale) or flaw(row))


def _along(
    rows: Sequence[Row],
    place: Callable[[Row], float],
    all_rows: Sequence[Row],
    axis: LevelAxis,
    colour: Colours,
) -> list[Series]:
    """Return a line or a set of bars for each variant in one panel of a sweep's plot.

    `place` gives a row's position on the horizontal axis. Panels share one legend, so a label
    counts the variant's problems in `all_rows`, the rows of all panels.
    """
    series = []
    for name, variant_rows in by_variant(rows).items():
        variant_rows.sort(key=place)
        points = [(place(row), axis.estimate(row)) for row in variant_rows if row.level]
        notes = [(place(row), _note(row, axis.scale)) for row in variant_rows]
        text = label([row for row in all_rows if row.variant.name == name])
        series.append(Series(text, name, colour[name], points, notes=notes))
    return series


def _note(row: Row, scale: Scale) -> str:
    figure = f"{scale.number(row.level.value) if row.level else ''} {flaw(row)}".strip()
    return figure if row.is_baseline else f"{figure}\n{change(row)}".strip()


def tradeoff(rows: Sequence[Row], colour: Colours, _: View) -> Chart:
    """Plot each variant as a point, with the first metric on the x axis and the second on the y."""
    across, up = by_metric(rows)
    axes = LevelAxis(across), LevelAxis(up)

    def point(x: Row, y: Row, best: set[str]) -> Point:
        speed = next((change(row) for row in (x, y) if row.metric.is_speed), "")
        lines = [x.variant.label, speed, error_note([x, y]), flaw(x) or flaw(y)]
        name, text = x.variant.name, "\n".join(filter(None, lines))
        right, high = axes[0].estimate(x), axes[1].estimate(y)
        return Point(text, name, colour[name], x=right, y=high, is_best=name in best)

    shown, sentences = [], []
    for title, panel_rows in panels(rows):
        pairs = [(x, y) for x, y in by_variant(panel_rows).values()]
        lacking = listing([x.variant.label for x, y in pairs if not (x.level and y.level)])
        if pairs := [(x, y) for x, y in pairs if x.level and y.level]:
            best = best_tradeoffs(pairs)
            heading = joined(title, lacking and f"no valid figures for {lacking}")
            shown.append(Panel(heading, [point(x, y, best) for x, y in pairs]))
            labels = listing([x.variant.label for x, _ in pairs if x.variant.name in best])
            sentences += [f"Best trade-offs{title and f' at {title}'}: {labels}."] * bool(labels)
    metric = up[0].metric
    return Chart(
        "tradeoff",
        axes[1].label,
        shown,
        position_label=axes[0].label,
        description=" ".join(sentences),
        from_zero=metric.built_in or metric.is_speed,
        is_share=metric.unit == "%" and all((row.typical or 0) <= 100 for row in up),
    )

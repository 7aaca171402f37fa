"""Plots of absolute values: their distributions and tails, and lines and bars with intervals."""

import math
from collections.abc import Callable, Sequence

from ...model.text import capitalized
from ...results.rows import Row, case_of, grouped, varies
from ...results.tails import percentiles
from ..numbers import Scale
from ..outputs import with_error
from .axes import CaseAxis
from .chart import Chart, Panel, Series
from .panels import Colours, by_variant, flaw, label, panels

_MOST_BARS = 36  # In one panel.
_TICKS = (50, 90, 99, 99.9, 99.99, 99.999)  # The percentiles that a tail plot names.


def distributions(kind: str, rows: list[Row], colour: Colours, _: str) -> Chart:
    scale, title = _scale(rows)

    def series(row: Row) -> Series:
        samples = [each.value / scale.size for each in row.observations]
        stored = row.summary and row.summary.scaled(1 / scale.size)
        return Series(label([row]), colour[row.variant.name], samples, summary=stored)

    shown = [Panel(name, list(map(series, own))) for name, own in panels(rows)]
    if any(row.summary for row in rows):  # There is nothing to count, and no whisker to draw.
        return Chart("box", f"{title}, from stored medians and quartiles", shown)
    return Chart(kind, title, shown)


def tails(rows: list[Row], colour: Colours, _: str) -> Chart:
    """Plot a distribution's percentiles, on an axis that spreads out the extreme ones."""
    metric, curves = rows[0].metric, {id(row): percentiles(row) for row in rows}
    values = (estimate.value for curve in curves.values() for estimate in curve.values())
    scale = Scale.fitting(values, metric.unit)
    labels = {name: label(own) for name, own in by_variant(rows).items()}

    def place(percent: float) -> float:
        """p90, p99 and p99.9 are one step apart."""
        return -math.log10(100 - percent) if metric.better == "lower" else math.log10(percent)

    def series(row: Row) -> Series:
        points = [(place(p), each.scaled(1 / scale.size)) for p, each in curves[id(row)].items()]
        return Series(labels[row.variant.name], colour[row.variant.name], (), points)

    drawn = sorted({percent for own in curves.values() for percent in own})
    named = (p for p in drawn if max(p, round(100 - p, 3)) in _TICKS or p in (drawn[0], drawn[-1]))
    ticks = [(place(percent), f"p{percent:g}") for percent in named]
    shown = [Panel(name, list(map(series, own)), ticks) for name, own in panels(rows)]
    title = scale.titled(capitalized(metric.observed.replace("_", " ")))
    return Chart("line", f"{title}, {metric.better} is better", shown, None, "Percentile")


def lines(rows: list[Row], colour: Colours, key: str) -> Chart:
    axis, maker = CaseAxis(rows, key), _SeriesMaker(rows, colour)
    ticks = axis.ticks()
    shown = [
        Panel(name, maker.series(own, axis.place), ticks) for name, own in panels(rows, axis.panel)
    ]
    return Chart("line", maker.title, shown, None, axis.label, axis.logarithmic)


def bars(rows: list[Row], colour: Colours, key: str) -> Chart:
    maker = _SeriesMaker(rows, colour)
    if not key and not varies(rows, case_of):
        alone = [Panel(name, maker.series(own, lambda _: 0, True)) for name, own in panels(rows)]
        return Chart("bar", maker.title, alone, None)
    axis, shown = CaseAxis(rows, key), []
    most = max(1, _MOST_BARS // len(by_variant(rows)))
    for name, own in panels(rows, axis.panel):
        groups = list(grouped(sorted(own, key=axis.place), axis.tick).values())
        for start in range(0, len(groups), most):
            shown.append(_columns(name, groups[start : start + most], axis, maker))
    return Chart("columns", maker.title, shown, None, axis.label)


def resolution(rows: Sequence[Row]) -> float:
    """The metric's, in the unit of the axis."""
    return max(row.metric.resolution for row in rows) / _scale(rows)[0].size


class _SeriesMaker:
    def __init__(self, rows: Sequence[Row], colour: Colours) -> None:
        self._scale, title = _scale(rows)
        self.title = f"{title}, {rows[0].metric.better} is better"
        self._colour = colour
        self._labels = {name: label(own) for name, own in by_variant(rows).items()}

    def series(
        self, rows: Sequence[Row], place: Callable[[Row], float], alone: bool = False
    ) -> list[Series]:
        """`alone` is for bars that have their labels beside them, and no legend."""
        made = []
        for name, own in by_variant(sorted(rows, key=place)).items():
            per_unit = 1 / self._scale.size
            points = [(place(row), row.level.scaled(per_unit)) for row in own if row.level]
            notes = [(place(row), self._note(row)) for row in own]
            text = own[0].variant.label + with_error(own) if alone else self._labels[name]
            made.append(Series(text, self._colour[name], (), points, notes=notes))
        return made

    def _note(self, row: Row) -> str:
        number = self._scale.number(row.level.value) if row.level else ""
        return f"{number} {flaw(row)}".strip()


def _columns(name: str, groups: list[list[Row]], axis: CaseAxis, maker: _SeriesMaker) -> Panel:
    places = {axis.tick(own[0]): index for index, own in enumerate(groups)}
    rows = [row for own in groups for row in own]
    series = maker.series(rows, lambda row: places[axis.tick(row)])
    return Panel(name, series, [(index, tick) for tick, index in places.items()])


def _scale(rows: Sequence[Row]) -> tuple[Scale, str]:
    metric = rows[0].metric
    scale = Scale.fitting((row.typical or 0 for row in rows), metric.unit)
    return scale, scale.titled(capitalized(metric.title))

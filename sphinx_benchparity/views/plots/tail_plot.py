"""The tail plot: a distribution's percentiles, on an axis that spreads out the extreme ones."""

import math

from ...model.text import capitalized
from ...results.rows import Row
from ...results.tails import percentiles
from ..numbers import Scale
from .chart import Chart, Panel, Series
from .panels import Colours, by_variant, label, panels

_TICKS = (50, 90, 99, 99.9, 99.99, 99.999)


def tails(rows: list[Row], colour: Colours, _: str) -> Chart:
    metric, curves = rows[0].metric, {id(row): percentiles(row) for row in rows}
    scale = Scale.fitting(
        (each.value for own in curves.values() for each in own.values()), metric.unit
    )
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

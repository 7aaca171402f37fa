"""A chart as a figure: its panels, scales and legend."""

import math

from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..views.plots.chart import Chart, Panel
from . import scatter, shapes
from .looks import INK, wrapped

KINDS = {
    "box": shapes.box,
    "histogram": shapes.histogram,
    "ratio": shapes.ratio,
    "overview": shapes.overview,
    "line": shapes.line,
    "bar": shapes.bar,
    "columns": shapes.columns,
    "tradeoff": scatter.tradeoff,
}
_UPRIGHT = ("line", "columns")  # Their values run up. Those of the others run across.
_WIDTH = 5.8
_ROW_HEIGHT = {"box": 0.42, "ratio": 0.3, "bar": 0.36}


def draw(chart: Chart) -> Figure:
    heights = [_height(chart, panel) for panel in chart.panels]
    legend = _legend(chart)
    columns = 3 if max(map(len, legend), default=0) < 22 and len(legend) != 4 else 2
    height = sum(heights) + 0.3 + 0.25 * ((len(legend) + columns - 1) // columns)
    figure = Figure(figsize=(_WIDTH, height), layout="constrained")
    shared, upright = chart.kind in ("ratio", "overview"), chart.kind in _UPRIGHT
    grid = figure.subplots(len(heights), squeeze=False, height_ratios=heights, sharex=shared)
    for axes, panel in zip(grid[:, 0], chart.panels, strict=True):
        axes.set_title(wrapped(panel.title, 50))
        has_values = any(each.points or each.samples or each.summary for each in panel.series)
        has_values |= chart.kind == "tradeoff"
        if chart.log_values and has_values:
            (axes.set_yscale if upright else axes.set_xscale)("log")
        KINDS[chart.kind](axes, panel, chart)
        if chart.log_values and has_values:
            if chart.kind in ("bar", "columns"):
                _from_a_power_of_ten(axes, panel, upright)
            _plain_log_ticks(axes, upright)
        else:
            _widen(axes, 2 * chart.resolution, upright)
    grid[-1, 0].set_xlabel(wrapped(chart.position_label or chart.value_label, 55))
    if legend:
        labels = [wrapped(label, 30) for label in legend]
        figure.legend(list(legend.values()), labels, loc="outside upper center", ncols=columns)
    return figure


def _widen(axes: Axes, least: float, upright: bool) -> None:
    low, high = axes.get_ylim() if upright else axes.get_xlim()
    if (lacking := least - (high - low)) > 0:
        start = low - lacking / 2 if low else 0  # An axis that starts at zero stays there.
        (axes.set_ylim if upright else axes.set_xlim)(start, start + least)


def _from_a_power_of_ten(axes: Axes, panel: Panel, upright: bool) -> None:
    """A log axis has no zero, and a start just under the least value would leave it no bar."""
    least = min(each.value for series in panel.series for _, each in series.points)
    (axes.set_ylim if upright else axes.set_xlim)(10 ** math.floor(math.log10(least / 1.25)))


def _plain_log_ticks(axes: Axes, upright: bool) -> None:
    """matplotlib's own are TeX, which is switched off so that labels stay text."""
    axis = axes.yaxis if upright else axes.xaxis
    low, high = axes.get_ylim() if upright else axes.get_xlim()
    if high / low < 4:
        axis.set_major_locator(ticker.MaxNLocator(5))
    else:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high / low < 300 else (1,)))
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(ticker.NullFormatter())


def _height(chart: Chart, panel: Panel) -> float:
    title = 0.25 if panel.title else 0
    if chart.kind in _ROW_HEIGHT:
        return _ROW_HEIGHT[chart.kind] * len(panel.series) + title + 0.25
    if chart.kind == "overview":
        return max(0.17 * len(panel.series), 0.45 * len(panel.ticks)) + 0.35
    if chart.kind == "tradeoff":
        return 3.3 + title
    return (2.6 if chart.kind in _UPRIGHT else 1.9) + title


def _legend(chart: Chart) -> dict[str, Artist]:
    every = [series for panel in chart.panels for series in panel.series]
    entries: dict[str, Artist] = {}
    for series in every:
        if chart.kind in ("line", "overview"):
            entries[series.label] = Line2D([], [], **shapes.stroke(series))
        elif chart.kind in ("histogram", "columns"):
            entries[series.label] = Patch(**shapes.filling(series))
    if any(series.budget is not None for series in every):
        entries["Budget"] = Line2D([], [], color=INK, linestyle="--", linewidth=1)
    return entries

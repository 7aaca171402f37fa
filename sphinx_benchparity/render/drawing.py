"""How each kind of chart looks."""

import re
import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..views.chart import Chart, Panel, Series

INK = "#1a1b1c"  # Becomes the page's text colour in HTML.
# After Okabe and Ito, with a grey and a darker yellow that show on both white and black.
PALETTE = ("#1F83C2", "#D98E00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#8C8C8C", "#A39A00")
_MARKERS = "osD^vPX*"  # So that colour is never the only difference.
_WIDTH = 5.8
_ROW_HEIGHT = {"box": 0.42, "ratio": 0.3}
_GOLDEN = 0.618034
_MOST_DOTS = 400  # Of more samples, those at even ranks are drawn, with both extremes.
# matplotlib 3.10 introduced the first spelling, and deprecates the second.
_HORIZONTAL: dict[str, Any] = (
    {"orientation": "horizontal"} if mpl.__version_info__ >= (3, 10) else {"vert": False}
)


def draw(chart: Chart) -> Figure:
    heights = [_height(chart, panel) for panel in chart.panels]
    legend = _legend(chart)
    height = sum(heights) + 0.3 + 0.25 * ((len(legend) + 2) // 3)
    figure = Figure(figsize=(_WIDTH, height), layout="constrained")
    grid = figure.subplots(
        len(heights), squeeze=False, height_ratios=heights, sharex=chart.kind == "ratio"
    )
    for axes, panel in zip(grid[:, 0], chart.panels, strict=True):
        axes.set_title(_wrapped(panel.title, 50))
        KINDS[chart.kind](axes, panel, chart)
    grid[-1, 0].set_xlabel(_wrapped(chart.position_label or chart.value_label, 55))
    if legend:
        columns = 3 if max(map(len, legend)) < 22 and len(legend) != 4 else 2
        labels = [_wrapped(label, 30) for label in legend]
        figure.legend(list(legend.values()), labels, loc="outside upper center", ncols=columns)
    return figure


def _box(axes: Axes, panel: Panel, _: Chart) -> None:
    for place, series in enumerate(panel.series):
        colour = PALETTE[series.colour]
        fill = to_rgba(colour, 0.18)
        if series.summary:
            if quartiles := series.summary.quartiles:
                width = quartiles[1] - quartiles[0]
                axes.barh(place, width, 0.62, quartiles[0], fc=fill, ec=colour)
            axes.plot(series.summary.median, place, _MARKERS[series.colour], color=colour)
            continue
        line = {"color": colour, "linewidth": 1.2}
        axes.boxplot(
            [series.samples],
            positions=[place],
            widths=0.62,
            showfliers=False,  # Every sample is drawn anyway.
            patch_artist=True,
            manage_ticks=False,
            boxprops={"facecolor": fill, "edgecolor": colour, "linewidth": 1.2},
            whiskerprops=line,
            capprops=line,
            medianprops={"color": INK, "linewidth": 1.6},
            **_HORIZONTAL,
        )
        dots = series.samples
        if len(dots) > _MOST_DOTS:
            dots = np.quantile(dots, np.linspace(0, 1, _MOST_DOTS), method="nearest").tolist()
        spread = (np.arange(len(dots)) * _GOLDEN + 0.5) % 1 - 0.5  # Even, and repeatable.
        axes.plot(dots, place + 0.44 * spread, "o", color=colour, ms=3, mew=0, alpha=0.7)
    axes.use_sticky_edges = False
    _name_rows(axes, panel.series)
    _from_zero(axes, panel)


def _histogram(axes: Axes, panel: Panel, _: Chart) -> None:
    pooled = [sample for series in panel.series for sample in series.samples]
    least, most = min(pooled), max(pooled)
    margin = (abs(most) * 0.05 or 1) if most - least <= abs(most) * 1e-9 else 0
    count = int(np.clip(3 * np.sqrt(len(pooled)), 10, 60))
    edges = np.linspace(least - margin, most + margin, count + 1).tolist()
    for series in panel.series:
        colour = PALETTE[series.colour]
        fill = to_rgba(colour, 0.35)
        axes.hist(series.samples, edges, histtype="stepfilled", fc=fill, ec=colour)
    axes.set_ylabel("Trials")
    axes.locator_params("y", integer=True)
    axes.grid(axis="y")


def _ratio(axes: Axes, panel: Panel, chart: Chart) -> None:
    axes.axvline(chart.reference, color=INK, linewidth=0.8)
    for place, series in enumerate(panel.series):
        colour, estimate = PALETTE[series.colour], series.points[0][1]
        if estimate.bounded:
            axes.plot([estimate.low, estimate.high], [place] * 2, "|-", color=colour, lw=2, mew=1.5)
        axes.plot(estimate.value, place, _MARKERS[series.colour], color=colour, ms=5.5)
        if series.budget is not None:
            axes.plot([series.budget] * 2, [place - 0.5, place + 0.5], "--", color=INK, lw=1)
    _name_rows(axes, panel.series)


def _line(axes: Axes, panel: Panel, chart: Chart) -> None:
    axes.axhline(chart.reference, color=INK, linewidth=0.8)
    for budget in sorted({each.budget for each in panel.series if each.budget is not None}):
        axes.axhline(budget, color=INK, linewidth=1, linestyle="--")
    for series in panel.series:
        colour = PALETTE[series.colour]
        places, values = zip(*((x, each.value) for x, each in series.points), strict=True)
        axes.plot(places, values, marker=_MARKERS[series.colour], color=colour, ms=4.5, lw=1.4)
        for place, each in series.points:
            if each.bounded:
                axes.plot([place] * 2, [each.low, each.high], "_-", color=colour, lw=1.2)
    for place, text in panel.events:
        axes.axvline(place, color=INK, linewidth=0.8, linestyle=":")
        axes.text(place, 1, f"{text} ", transform=axes.get_xaxis_transform(), ha="right", va="top")
    if chart.logarithmic:
        axes.set_xscale("log")
        axes.minorticks_off()
    shown = panel.ticks[:: 1 + sum(len(text) + 2 for _, text in panel.ticks) // 65]
    axes.set_xticks([place for place, _ in shown], [_wrapped(text, 16) for _, text in shown])
    axes.set_ylabel(_wrapped(chart.value_label, 32))
    axes.grid(axis="y")


KINDS = {"box": _box, "histogram": _histogram, "ratio": _ratio, "line": _line}


def _height(chart: Chart, panel: Panel) -> float:
    title = 0.25 if panel.title else 0
    if chart.kind in _ROW_HEIGHT:
        return _ROW_HEIGHT[chart.kind] * len(panel.series) + title + 0.25
    return (2.6 if chart.kind == "line" else 1.9) + title


def _legend(chart: Chart) -> dict[str, Artist]:
    every = [series for panel in chart.panels for series in panel.series]
    entries: dict[str, Artist] = {}
    if chart.kind in ("line", "histogram"):
        for series in every:
            marker = _MARKERS[series.colour] if chart.kind == "line" else "s"
            entries[series.label] = Line2D([], [], color=PALETTE[series.colour], marker=marker)
    if any(series.budget is not None for series in every):
        entries["Budget"] = Line2D([], [], color=INK, linestyle="--", linewidth=1)
    return entries


def _name_rows(axes: Axes, rows: Sequence[Series]) -> None:
    axes.set_yticks(range(len(rows)), [_wrapped(series.label, 20) for series in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")


def _from_zero(axes: Axes, panel: Panel) -> None:
    """Start at zero when that costs little detail, or when there is no detail to lose."""
    pooled = [sample for series in panel.series for sample in series.samples]
    for summary in filter(None, (series.summary for series in panel.series)):
        pooled += [summary.median, *(summary.quartiles or ())]
    least, most = min(pooled), max(pooled)
    if most > 0 and (0 <= least < most / 2 or most - least < most * 1e-6):
        axes.set_xlim(0, most * 1.05)


def _wrapped(text: str, width: int) -> str:
    return textwrap.fill(re.sub(r"[\x00-\x1f]", " ", text), width, max_lines=3, placeholder="…")

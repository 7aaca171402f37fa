"""How one panel of each kind of chart is drawn."""

import math
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from ..analysis.intervals import Estimate
from ..views.plots.chart import Chart, Panel, Series
from .looks import INK, look, wrapped

_GOLDEN = 0.618034
_MOST_DOTS = 400  # Of more samples, those at even ranks are drawn, with both extremes.
_MOST_MARKERS = 40  # On one line. With more points, its intervals become a band.
_MOST_NOTES = 8  # On one line. Its label counts them in any case.
_CHARACTERS_ACROSS = 62
_FOOT = 0.0, "axes fraction"  # Where the note goes that has no bar.
_NOTE: dict[str, Any] = {"textcoords": "offset points", "fontsize": 8.5, "annotation_clip": False}
# matplotlib 3.10 introduced the first spelling, and deprecates the second.
_HORIZONTAL: dict[str, Any] = (
    {"orientation": "horizontal"} if mpl.__version_info__ >= (3, 10) else {"vert": False}
)


def box(axes: Axes, panel: Panel, chart: Chart) -> None:
    for place, series in enumerate(panel.series):
        colour = look(series.colour).colour
        fill = to_rgba(colour, 0.18)
        if series.summary:
            if quartiles := series.summary.quartiles:
                width = quartiles[1] - quartiles[0]
                axes.barh(place, width, 0.62, quartiles[0], fc=fill, ec=colour)
            axes.plot(series.summary.median, place, look(series.colour).marker, color=colour)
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
    _label_rows(axes, [series.label for series in panel.series])
    if not chart.log_values:
        _from_zero(axes, panel)


def histogram(axes: Axes, panel: Panel, _: Chart) -> None:
    pooled = [sample for series in panel.series for sample in series.samples]
    least, most = min(pooled), max(pooled)
    margin = (abs(most) * 0.05 or 1) if most - least <= abs(most) * 1e-9 else 0
    count = int(np.clip(3 * np.sqrt(len(pooled)), 10, 60))
    edges = np.linspace(least - margin, most + margin, count + 1).tolist()
    for series in panel.series:
        axes.hist(series.samples, edges, histtype="stepfilled", **filling(series))
    axes.set_ylabel("Trials")
    axes.locator_params("y", integer=True)
    axes.grid(axis="y")


def ratio(axes: Axes, panel: Panel, chart: Chart) -> None:
    axes.axvline(chart.reference or 0, color=INK, linewidth=0.8)
    for place, series in enumerate(panel.series):
        _interval(axes, series, place, 1)
    _label_rows(axes, [series.label for series in panel.series])


def overview(axes: Axes, panel: Panel, chart: Chart) -> None:
    """Each series has one point or none, and its note says in which row."""
    axes.axvline(chart.reference or 0, color=INK, linewidth=0.8)
    for row, _ in panel.ticks:
        own = [series for series in panel.series if series.notes[0][0] == row]
        height = 0.8 / len(own)
        for index, series in enumerate(own):
            place, note = row - 0.4 + (index + 0.5) * height, series.notes[0][1]
            end = chart.reference or 0
            if series.points:
                _interval(axes, series, place, height)
                end = _top(series.points[0][1])
            else:
                note = wrapped(f"{series.label}: {note}", 200)
            axes.annotate(note, (end, place), (6, 0), va="center", **_NOTE)
        if row:
            axes.axhline(row - 0.5, color=INK, linewidth=0.6, alpha=0.15)
    _label_rows(axes, [name for _, name in panel.ticks])


def line(axes: Axes, panel: Panel, chart: Chart) -> None:
    if chart.reference is not None:
        axes.axhline(chart.reference, color=INK, linewidth=0.8)
    for budget in sorted({each.budget for each in panel.series if each.budget is not None}):
        axes.axhline(budget, color=INK, linewidth=1, linestyle="--")
    stacked: dict[float, int] = {}
    for series in panel.series:
        _curve(axes, series)
        gaps = _gaps(series)
        for place, note in gaps if len(gaps) <= _MOST_NOTES else ():
            stacked[place] = stacked.get(place, -1) + 1
            _mark_gap(axes, series, place, note, stacked[place])
    for place, text in panel.events:
        axes.axvline(place, color=INK, linewidth=0.8, linestyle=":")
        axes.text(place, 1, f"{text} ", transform=axes.get_xaxis_transform(), ha="right", va="top")
    if chart.logarithmic:
        axes.set_xscale("log")
        axes.tick_params(axis="x", which="minor", bottom=False, labelbottom=False)
    axes.update_datalim([(place, 1) for place, _ in panel.ticks], updatey=False)
    axes.autoscale_view()
    _label_columns(axes, panel, chart)
    lowest = min((each.value for s in panel.series for _, each in s.points), default=0)
    if chart.reference is None and not chart.log_values and lowest >= 0:
        axes.set_ylim(0, axes.get_ylim()[1] * 1.04)


def bar(axes: Axes, panel: Panel, _: Chart) -> None:
    """A bar for each variant, lying, with its name beside it."""
    for place, series in enumerate(panel.series):
        end = _FOOT
        for each in dict(series.points).values():
            axes.barh(place, each.value, 0.66, **filling(series))
            if each.bounded:
                axes.plot([each.low, each.high], [place] * 2, "|-", color=INK, lw=1)
            end = max(_top(each), 0), "data"
        at = {"xy": (end[0], place), "xycoords": (end[1], "data"), "xytext": (5, 0)}
        axes.annotate(series.notes[0][1], va="center", **at, **_NOTE)  # type: ignore[arg-type]
    axes.margins(x=0.12)
    _label_rows(axes, [series.label for series in panel.series])


def columns(axes: Axes, panel: Panel, chart: Chart) -> None:
    """A group of standing bars for each case."""
    width = 0.84 / len(panel.series)
    longest = max(len(note) for series in panel.series for _, note in series.notes)
    crowded = longest * len(panel.series) * len(panel.ticks) > 50
    for index, series in enumerate(panel.series):
        shift, points = (index + 0.5) * width - 0.42, dict(series.points)
        for place, note in series.notes:
            middle, end = place + shift, _FOOT
            if each := points.get(place):
                axes.bar(middle, each.value, width * 0.92, **filling(series))
                if each.bounded:
                    axes.plot([middle] * 2, [each.low, each.high], "_-", color=INK, lw=1, ms=4)
                end = max(_top(each), 0), "data"
            at = {"xy": (middle, end[0]), "xycoords": ("data", end[1]), "xytext": (0, 3)}
            turn = 90 if crowded else 0
            axes.annotate(note, ha="center", va="bottom", rotation=turn, **at, **_NOTE)  # type: ignore[arg-type]
    axes.margins(y=0.18 if crowded else 0.1)
    axes.set_xlim(-0.55, len(panel.ticks) - 0.45)
    _label_columns(axes, panel, chart)


def filling(series: Series) -> dict[str, Any]:
    """A hatch takes the edge's colour. In an SVG, it would not show on a face of that colour."""
    colour, _, _, hatch = look(series.colour)
    return {"facecolor": to_rgba(colour, 0.6), "edgecolor": INK, "hatch": hatch, "lw": 0.5}


def stroke(series: Series) -> dict[str, Any]:
    colour, marker, dashes, _ = look(series.colour)
    return {"color": colour, "marker": marker, "linestyle": dashes, "ms": 4.5, "lw": 1.4}


def _interval(axes: Axes, series: Series, place: float, height: float) -> None:
    (colour, marker, _, _), estimate = look(series.colour), series.points[0][1]
    if estimate.bounded:
        axes.plot([estimate.low, estimate.high], [place] * 2, "|-", color=colour, lw=2, mew=1.5)
    axes.plot(estimate.value, place, marker, color=colour, ms=5.5)
    if series.budget is not None:
        ends = [place - height / 2, place + height / 2]
        axes.plot([series.budget] * 2, ends, "--", color=INK, lw=1)


def _curve(axes: Axes, series: Series) -> None:
    """It breaks where a case has no value."""
    nothing = Estimate(math.nan)
    points = [*series.points, *((place, nothing) for place, _ in _gaps(series))]
    points.sort(key=lambda point: point[0])
    places, values = [place for place, _ in points], [each.value for _, each in points]
    lows = [each.low if each.bounded else math.nan for _, each in points]
    highs = [each.high if each.bounded else math.nan for _, each in points]
    colour = look(series.colour).colour
    if len(points) > _MOST_MARKERS:
        axes.plot(places, values, markevery=len(points) // 12, **stroke(series))
        axes.fill_between(places, lows, highs, color=colour, alpha=0.25, lw=0)
        return
    axes.plot(places, values, **stroke(series))
    ends = [end for pair in zip(lows, highs, strict=True) for end in (*pair, math.nan)]
    axes.plot(np.repeat(places, 3), ends, "_-", color=colour, lw=1.2)


def _gaps(series: Series) -> list[tuple[float, str]]:
    drawn = {place for place, _ in series.points}
    return [(place, note) for place, note in series.notes if place not in drawn]


def _mark_gap(axes: Axes, series: Series, place: float, note: str, above: int) -> None:
    """The variant's own marker, hollow, on the axis. It stands for no value."""
    foot, height = axes.get_xaxis_transform(), 0.05 + 0.08 * above
    axes.plot(place, height, transform=foot, mfc="none", scaley=False, **stroke(series))
    axes.annotate(note, (place, height), (-6, 0), xycoords=foot, ha="right", va="center", **_NOTE)


def _top(estimate: Estimate) -> float:
    return estimate.high if estimate.bounded else estimate.value


def _label_rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), [wrapped(name, 24) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")


def _label_columns(axes: Axes, panel: Panel, chart: Chart) -> None:
    """It leaves out the ticks whose texts would run into the one before."""
    to_width = (axes.transScale + axes.transLimits).transform
    shown: list[tuple[float, str]] = []
    free = -math.inf
    for place, name in panel.ticks:
        text = "\n".join(wrapped(part, 16) for part in name.split("\n"))
        middle = to_width((place, 1))[0]
        half = (max(map(len, text.split("\n"))) + 1) / _CHARACTERS_ACROSS / 2
        if middle - half >= free:
            shown.append((place, text))
            free = middle + half
    if chart.kind == "columns" and len(shown) < len(panel.ticks):  # A bar must have its name.
        shown = [(place, wrapped(name, 24)) for place, name in panel.ticks]
        axes.tick_params(axis="x", labelrotation=90)
    axes.set_xticks([place for place, _ in shown], [text for _, text in shown])
    axes.set_ylabel(wrapped(chart.value_label, 32))
    axes.grid(axis="y")


def _from_zero(axes: Axes, panel: Panel) -> None:
    """Start at zero when that costs little detail, or when there is no detail to lose."""
    pooled = [sample for series in panel.series for sample in series.samples]
    for summary in filter(None, (series.summary for series in panel.series)):
        pooled += [summary.median, *(summary.quartiles or ())]
    least, most = min(pooled), max(pooled)
    if most > 0 and (0 <= least < most / 2 or most - least < most * 1e-6):
        axes.set_xlim(0, most * 1.05)

"""Draw the panels of plots with matplotlib.

Variants are told apart by marker, hatch or label, and never by colour alone.
"""

import math
import re
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cbook import boxplot_stats
from matplotlib.colors import to_rgba

from ..analysis.intervals import Estimate
from ..views.plots.chart import Chart, Panel, Series

LINE = 0.17  # The height of a line of text, in inches.
NOTE: dict[str, Any] = {"textcoords": "offset points", "annotation_clip": False}
INK = "#1a1b1c"  # Becomes the page's text colour in HTML.
# After Okabe and Ito, with a grey and a darker yellow that show on both white and black.
_PALETTE = ("#1F83C2", "#D98E00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#8C8C8C", "#A39A00")
_LONGEST_WORD = 30  # Words up to this length, like function names, are not broken.
_MARKERS = "osD^vPX*<>phd"
_DASHES = ("-", "-.", ":")  # A budget has "--".
_HATCHES = (
    *("", "////", "....", "xxxx", "\\\\\\\\", "----", "||||", "++++"),
    *("oo", "xx", "\\\\", "//", "**", "..", "++", "OO", "//..", "--..", "||.."),
)
_GOLDEN = 0.618034
_MOST_DOTS = 400  # More samples are thinned to evenly spaced ranks, keeping both extremes.
_THICKNESS = 0.26  # Of a box or a bar, in inches.
_MOST_MARKERS = 40  # Per line. With more points, the intervals become a band.
_MOST_NOTES = 8  # Per line. With more gaps none is marked, but the label still counts flaws.


class Look(NamedTuple):
    colour: str
    marker: str
    dashes: str
    hatch: str


def look(number: int) -> Look:
    turn, colour = divmod(number, len(_PALETTE))
    marker, hatch = _MARKERS[number % len(_MARKERS)], _HATCHES[number % len(_HATCHES)]
    return Look(_PALETTE[colour], marker, _DASHES[turn % len(_DASHES)], hatch)


class Frame(NamedTuple):
    """Holds the chart, width and colours with which a panel is drawn."""

    chart: Chart
    characters: int  # How many fit across the panel.
    is_narrow: bool  # Whether it is for a phone.
    colours: Mapping[str, str]  # The site's own colours, by variant name.

    def look(self, series: Series) -> Look:
        usual = look(series.colour)
        return usual._replace(colour=self.colours.get(series.name, usual.colour))


def wrapped(text: str, width: int) -> str:
    """Wrap text to at most three lines, cutting out the middle if it is longer.

    The end is kept, because a label ends with any warning, like "(in doubt)".
    """
    text = re.sub(r"[\x00-\x1f]", " ", text)
    longest = max(map(len, text.split()), default=0)
    lines = textwrap.wrap(text, max(width, min(longest, _LONGEST_WORD)))
    return "\n".join([f"{lines[0]}…", *lines[-2:]] if len(lines) > 3 else lines)


def box(axes: Axes, panel: Panel, frame: Frame) -> None:
    """Draw the quartiles as a box, each trial as a dot, and the variant's figure as a line."""
    for place, series, height in _rows(axes, panel, frame):
        colour, dots, quartiles = frame.look(series).colour, series.samples, series.quartiles
        if len(dots):
            (stats,) = boxplot_stats([dots])
            quartiles = stats["q1"], stats["q3"]
            for ends in (stats["whislo"], stats["q1"]), (stats["q3"], stats["whishi"]):
                axes.plot(ends, [place] * 2, color=colour, lw=1)
        if quartiles:
            width, fill = quartiles[1] - quartiles[0], to_rgba(colour, 0.18)
            axes.barh(place, width, height, quartiles[0], fc=fill, ec=colour, lw=1.2)
        if len(dots) > _MOST_DOTS:
            dots = np.quantile(dots, np.linspace(0, 1, _MOST_DOTS), method="nearest").tolist()
        spread = (np.arange(len(dots)) * _GOLDEN + 0.5) % 1 - 0.5  # Even, and repeatable.
        axes.plot(dots, place + 0.75 * height * spread, "o", color=colour, ms=3, mew=0, alpha=0.7)
        for _, figure in series.points:
            reach = [place - 0.58 * height, place + 0.58 * height]
            axes.plot([figure.value] * 2, reach, color=INK, lw=1.6, gid=f"figure-{place}")
    axes.use_sticky_edges = False


def ratio(axes: Axes, panel: Panel, frame: Frame) -> None:
    for place, series, height in _rows(axes, panel, frame):
        colour, marker, _, _ = frame.look(series)
        # On a phone, a line through all the rows would cross their labels.
        reach = [place + side * (height if frame.is_narrow else 1) / 2 for side in (-1, 1)]
        axes.plot([frame.chart.reference or 0] * 2, reach, color=INK, lw=0.8)
        for _, change in series.points:
            if change.bounded:
                axes.plot([change.low, change.high], [place] * 2, "|-", color=colour, lw=2, mew=1.5)
            axes.plot(change.value, place, marker, color=colour, ms=5.5)
        if series.budget is not None:
            axes.plot([series.budget] * 2, reach, "--", color=INK, lw=1)


def bar(axes: Axes, panel: Panel, frame: Frame) -> None:
    for place, series, height in _rows(axes, panel, frame):
        for _, figure in series.points:
            axes.barh(place, figure.value, height, color=to_rgba(frame.look(series).colour, 0.8))
            if figure.bounded and not figure.is_constant:
                axes.plot([figure.low, figure.high], [place] * 2, "|-", color=INK, lw=1)


def stacked(axes: Axes, panel: Panel, frame: Frame) -> None:
    for place, series, height in _rows(axes, panel, frame):
        start = 0.0
        for part in series.parts:
            axes.barh(place, part.points[0][1].value, height, start, **filling(part, frame))
            start += part.points[0][1].value


def pitch(panel: Panel, frame: Frame) -> float:
    """Return the height in inches that each horizontal bar or box needs, with its labels."""
    texts = (text for series in panel.series for text in _labels(series, frame))
    lines = max(len(text.splitlines()) for text in texts)
    return lines * LINE + 0.1 + _THICKNESS if frame.is_narrow else max(lines * LINE, 0.3) + 0.1


def _labels(series: Series, frame: Frame) -> tuple[str, str]:
    """Return the texts to the left and the right of a horizontal bar or box.

    In a narrow plot, the first is empty. The second then holds both, and is drawn above the bar.
    """
    caption = series.caption.splitlines()
    if frame.is_narrow:
        suffix = "" if series.caption in series.label else f": {', '.join(caption)}"
        return "", wrapped(series.label + suffix, frame.characters + 5)
    return wrapped(series.label, 24), "\n".join(wrapped(line, 20) for line in caption)


def _rows(axes: Axes, panel: Panel, frame: Frame) -> Iterator[tuple[int, Series, float]]:
    """Set up and label a panel of horizontal bars or boxes, with one for each series.

    Yield the vertical position, the series and the thickness of each, for the caller to draw.
    """
    height, count = _THICKNESS / pitch(panel, frame), len(panel.series)
    labels = [_labels(series, frame) for series in panel.series]
    axes.set_yticks(range(count), [name for name, _ in labels])
    below = 0.7 * height if frame.is_narrow else 0.5
    axes.set_ylim(count - 1 + below, below - 1)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    beside = {"xycoords": ("axes fraction", "data"), **NOTE}
    for place, (series, (_, caption)) in enumerate(zip(panel.series, labels, strict=True)):
        if frame.is_narrow:
            axes.annotate(caption, (0, place - height / 2), (0, 2), va="bottom", **beside)
        else:
            axes.annotate(caption, (1, place), (8, 0), va="center", **beside)
        yield place, series, height


def histogram(axes: Axes, panel: Panel, frame: Frame) -> None:
    pooled = [sample for series in panel.series for sample in series.samples]
    least, most = min(pooled), max(pooled)
    margin = (abs(most) * 0.05 or 1) if most - least <= abs(most) * 1e-9 else 0
    count = int(np.clip(3 * np.sqrt(len(pooled)), 10, 60))
    edges = np.linspace(least - margin, most + margin, count + 1).tolist()
    for number, series in enumerate(panel.series):
        axes.hist(series.samples, edges, histtype="stepfilled", **filling(series, frame))
        axes.axvline(series.points[0][1].value, color=frame.look(series).colour, lw=1.6)
        text = wrapped(f"{series.label}: {', '.join(series.caption.splitlines())}", 200)
        axes.annotate(
            text, (1, 1), (0, -12 * number), "axes fraction", ha="right", va="top", **NOTE
        )
    axes.set_ylabel("Trials")
    axes.margins(y=0.15 * len(panel.series))
    axes.locator_params("y", integer=True)


def line(axes: Axes, panel: Panel, frame: Frame) -> None:
    if frame.chart.reference is not None:
        axes.axhline(frame.chart.reference, color=INK, linewidth=0.8)
    for budget in sorted({s.budget for s in panel.series if s.budget is not None}):
        axes.axhline(budget, color=INK, linewidth=1, linestyle="--")
    foot, marked = axes.get_xaxis_transform(), list[float]()
    for series in panel.series:
        drawn = {place for place, _ in series.points}
        gaps = [(place, note) for place, note in series.notes if place not in drawn]
        _curve(axes, series, [place for place, _ in gaps], frame)
        for place, note in gaps if len(gaps) <= _MOST_NOTES else ():
            at = place, 0.05 + 0.08 * marked.count(place)  # A hollow marker stands for no value.
            marked.append(place)
            axes.plot(*at, transform=foot, mfc="none", scaley=False, **stroke(series, frame))
            axes.annotate(note, at, (-6, 0), foot, ha="right", va="center", **NOTE)
    for place, text in panel.events:
        axes.axvline(place, color=INK, linewidth=0.8, linestyle=":")
        axes.text(place, 1, f"{text} ", transform=foot, ha="right", va="top")
    if frame.chart.logarithmic:
        axes.set_xscale("log")
        axes.tick_params(axis="x", which="minor", bottom=False, labelbottom=False)
    axes.update_datalim([(place, 1) for place, _ in panel.ticks], updatey=False)
    axes.autoscale_view()
    _label_columns(axes, panel, frame)


def columns(axes: Axes, panel: Panel, frame: Frame) -> None:
    """Draw a group of bars for each case, and label each bar with its change if there is room."""
    width = 0.84 / len(panel.series)
    room = frame.characters * width / len(panel.ticks)
    notes = [note for series in panel.series for _, note in series.notes]
    is_roomy = all(len(word) <= room for note in notes for word in note.split())
    for index, series in enumerate(panel.series):
        shift, points = (index + 0.5) * width - 0.42, dict(series.points)
        for place, note in series.notes:
            middle, (top, coordinates) = place + shift, (0.0, "axes fraction")
            if figure := points.get(place):
                axes.bar(middle, figure.value, width * 0.92, **filling(series, frame))
                if figure.bounded and not figure.is_constant:
                    axes.plot([middle] * 2, [figure.low, figure.high], "_-", color=INK, lw=1, ms=4)
                top, coordinates = max(figure.high if figure.bounded else figure.value, 0), "data"
            parts = note.splitlines()
            text = "\n".join(wrapped(part, int(room)) for part in parts) if is_roomy else parts[0]
            style = {"ha": "center", "va": "bottom", "rotation": 0 if is_roomy else 90, **NOTE}
            axes.annotate(text, (middle, top), (0, 3), ("data", coordinates), **style)
    axes.margins(y=0.3 if is_roomy else 0.2)
    axes.set_xlim(-0.55, len(panel.ticks) - 0.45)
    _label_columns(axes, panel, frame)


def heatmap(axes: Axes, panel: Panel, frame: Frame) -> None:
    """Draw a grid of cells, each shaded and labelled by its change from the baseline.

    The labels come in three lengths. All cells use the longest that fits in every cell.
    """
    names = [wrapped(series.label, 18) for series in panel.series]
    beside = max(len(part) for name in names for part in name.splitlines() or [""])
    frame = frame._replace(characters=frame.characters + 3 - beside)
    room = frame.characters // len(panel.ticks) or 1
    forms = zip(*(note.split("\n") for s in panel.series for _, note in s.notes), strict=True)
    form = next((n for n, texts in enumerate(forms) if all(_fits(t, room) for t in texts)), -1)
    for row, series in enumerate(panel.series):
        places, shades = zip(*((p, shade(v.value)) for p, v in series.points), strict=True)
        axes.bar(places, 0.94, 0.97, row - 0.47, color=shades)
        for place, note in series.notes:
            text = wrapped(note.split("\n")[form], room)
            axes.text(place, row, text, ha="center", va="center", in_layout=False)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlim=(-0.5, len(panel.ticks) - 0.5), ylim=(len(names) - 0.5, -0.5))
    axes.set_ylabel(frame.chart.position_label)
    _label_columns(axes, panel, frame)
    axes.grid(False)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _fits(text: str, room: int) -> bool:
    lines = wrapped(text, room).split("\n")
    return len(lines) < 3 and max(map(len, lines)) <= room


def shade(gain: float) -> tuple[float, float, float, float]:
    """Return a heatmap cell's colour for a `gain` from -1 (worse) to 1 (better).

    The colour is translucent, so that text on it can be read in both light and dark themes.
    """
    colour = look(0 if gain > 0 else 4 if gain < 0 else 6).colour
    return to_rgba(colour, 0.1 + 0.5 * abs(gain))


def filling(series: Series, frame: Frame) -> dict[str, Any]:
    """Return the matplotlib style of a series' bars: their fill, edge and hatch.

    matplotlib draws the hatch in the edge's colour, so that colour must differ from the fill.
    """
    colour, _, _, hatch = frame.look(series)
    return {"facecolor": to_rgba(colour, 0.7), "edgecolor": INK, "hatch": hatch, "lw": 0.5}


def stroke(series: Series, frame: Frame) -> dict[str, Any]:
    colour, marker, dashes, _ = frame.look(series)
    return {"color": colour, "marker": marker, "linestyle": dashes, "ms": 4.5, "lw": 1.4}


def _curve(axes: Axes, series: Series, gaps: list[float], frame: Frame) -> None:
    points = [*series.points, *((place, Estimate(math.nan)) for place in gaps)]
    points.sort(key=lambda point: point[0])
    places, values = [place for place, _ in points], [y.value for _, y in points]
    lows = [y.low if y.bounded else math.nan for _, y in points]
    highs = [y.high if y.bounded else math.nan for _, y in points]
    style = stroke(series, frame)
    if len(points) > _MOST_MARKERS:
        axes.plot(places, values, markevery=len(points) // 12, **style)
        axes.fill_between(places, lows, highs, color=style["color"], alpha=0.25, lw=0)
        return
    axes.plot(places, values, **style)
    ends = [end for pair in zip(lows, highs, strict=True) for end in (*pair, math.nan)]
    axes.plot(np.repeat(places, 3), ends, "_-", color=style["color"], lw=1.2)


def _label_columns(axes: Axes, panel: Panel, frame: Frame) -> None:
    """Label the ticks of the horizontal axis, so that no two labels overlap.

    A line chart leaves out the labels that would overlap. Other charts rotate all their labels.
    """
    to_width = (axes.transScale + axes.transLimits).transform
    shown: list[tuple[float, str]] = []
    free, room = -math.inf, min(16, frame.characters // len(panel.ticks))
    for place, name in panel.ticks:
        text = "\n".join(wrapped(part, max(room, 8)) for part in name.split("\n"))
        middle = to_width((place, 1))[0]
        half = (max(map(len, text.split("\n"))) + 1) / frame.characters / 2
        if middle - half >= free:
            shown.append((place, text))
            free = middle + half
    if frame.chart.kind != "line" and len(shown) < len(panel.ticks):  # Label every column.
        shown = [(place, wrapped(name, 24)) for place, name in panel.ticks]
        axes.tick_params(axis="x", labelrotation=90)
    axes.set_xticks([place for place, _ in shown], [text for _, text in shown])
    axes.grid(axis="y")

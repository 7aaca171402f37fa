"""Draw the panels in which each variant has a row, labelled with its figure and its change."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cbook import boxplot_stats
from matplotlib.colors import to_rgba

from ..views.plots.chart import Panel, Series
from .looks import INK, LINE, NOTE, Frame, wrapped
from .shapes import filling

_GOLDEN = 0.618034
_MOST_DOTS = 400  # More samples are thinned to evenly spaced ranks, keeping both extremes.
_THICKNESS = 0.26  # Of a box or a bar, in inches.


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
    """Return the height of one row, in inches."""
    texts = (text for series in panel.series for text in _labels(series, frame))
    lines = max(len(text.splitlines()) for text in texts)
    return lines * LINE + 0.1 + _THICKNESS if frame.is_narrow else max(lines * LINE, 0.3) + 0.1


def _labels(series: Series, frame: Frame) -> tuple[str, str]:
    """Return the texts left and right of a row. On a phone, one text stands above it."""
    caption = series.caption.splitlines()
    if frame.is_narrow:
        suffix = "" if series.caption in series.label else f": {', '.join(caption)}"
        return "", wrapped(series.label + suffix, frame.characters + 5)
    return wrapped(series.label, 24), "\n".join(wrapped(line, 20) for line in caption)


def _rows(axes: Axes, panel: Panel, frame: Frame) -> Iterator[tuple[int, Series, float]]:
    """Label the rows, and yield each one's place and series, and the height of its shape."""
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

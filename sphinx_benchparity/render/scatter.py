"""Draw a trade-off plot: a point for each variant, with its label where there is room."""

import itertools
from typing import NamedTuple

from matplotlib.axes import Axes

from ..views.plots.chart import Panel, Point
from .shapes import INK, Frame, wrapped

# As shares of the panel. Text is not measured, since a page sets it in a font of its own.
_LINE, _GAP_ACROSS, _GAP_UP = 0.06, 0.025, 0.04


class _Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float

    def overlap(self, other: "_Box") -> float:
        width = min(self.right, other.right) - max(self.left, other.left)
        return max(width, 0) * max(min(self.top, other.top) - max(self.bottom, other.bottom), 0)


def tradeoff(axes: Axes, panel: Panel, frame: Frame) -> None:
    chart = frame.chart
    points = [p for p in panel.series if isinstance(p, Point)]
    best = sorted((p.x.value, p.y.value) for p in points if p.is_best)
    axes.plot([x for x, _ in best], [y for _, y in best], ":", color=INK, lw=0.9, alpha=0.5)
    for point in points:
        (colour, marker, _, _), x, y = frame.look(point), point.x, point.y
        if x.bounded and not x.is_constant:
            axes.plot([x.low, x.high], [y.value] * 2, "|-", color=colour, lw=1.2)
        if y.bounded and not y.is_constant:
            axes.plot([x.value] * 2, [y.low, y.high], "_-", color=colour, lw=1.2)
        face = colour if point.is_best else "none"
        axes.plot(x.value, y.value, marker, color=colour, mfc=face, ms=9, mew=1.6)
    axes.margins(0.18, 0.3)
    if not chart.log_values and min(p.x.value for p in points) >= 0:
        axes.set_xlim(0, axes.get_xlim()[1])
    if chart.from_zero and min(p.y.value for p in points) >= 0:
        axes.set_ylim(0, axes.get_ylim()[1])
    if chart.is_share:  # The room above 100% is only for labels.
        axes.set_yticks([tick for tick in axes.get_yticks() if axes.get_ylim()[0] <= tick <= 100])
    axes.grid()
    _label(axes, points, frame)


def _label(axes: Axes, points: list[Point], frame: Frame) -> None:
    axes.autoscale_view()
    to_panel = (axes.transScale + axes.transLimits).transform
    places = [to_panel((point.x.value, point.y.value)) for point in points]
    taken = []
    for point in points:  # Each takes the room of its marker and its intervals.
        ends = [(e.low, e.high) if e.bounded else (e.value,) * 2 for e in (point.x, point.y)]
        (left, bottom), (right, top) = to_panel(list(zip(*ends, strict=True)))
        taken.append(_Box(left - _GAP_ACROSS, bottom - _GAP_UP, right + _GAP_ACROSS, top + _GAP_UP))
    for point, (x, y) in zip(points, places, strict=True):
        lines = "\n".join(wrapped(part, 24) for part in point.label.split("\n")).split("\n")
        size = max(map(len, lines)) / frame.characters, _LINE * len(lines)
        box, reach = min(_candidates(x, y, *size), key=lambda option: _crowding(option[0], taken))
        taken.append(box)
        middle = (box.left + box.right) / 2, (box.bottom + box.top) / 2
        axes.text(*middle, "\n".join(lines), ha="center", va="center", transform=axes.transAxes)
        if reach > 1:
            end = min(max(x, box.left), box.right), min(max(y, box.bottom), box.top)
            line = [x, end[0]], [y, end[1]]
            colour = frame.look(point).colour
            axes.plot(
                *line, color=colour, lw=0.6, transform=axes.transAxes, scalex=False, scaley=False
            )


def _candidates(x: float, y: float, width: float, height: float) -> list[tuple[_Box, int]]:
    """List the boxes where the label of the point (x, y) could go, the nearest first.

    Each box comes with its distance from the point, as a multiple of the smallest gap.
    """
    sides = [(0, -1), (0, 1), (1, 0), (-1, 0), (1, -1), (-1, -1), (1, 1), (-1, 1)]
    found = []
    for reach, (across, up) in itertools.product((1, 3, 6, 10), sides):
        left = x + across * (reach * _GAP_ACROSS + width / 2) - width / 2
        bottom = y + up * (reach * _GAP_UP + height / 2) - height / 2
        found.append((_Box(left, bottom, left + width, bottom + height), reach))
    return found


def _crowding(box: _Box, taken: list[_Box]) -> float:
    outside = box.overlap(box) - box.overlap(_Box(0, 0, 1, 1))
    return round(outside + sum(map(box.overlap, taken)), 5)

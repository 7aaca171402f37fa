"""Describe what a plot shows, as plain data for `render` to draw."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...analysis.intervals import Estimate


@dataclass(frozen=True)
class Series:
    label: str
    name: str  # The variant's name, by which a site may choose its colour.
    colour: int  # An index into the palette, used if the site chooses no colour.
    points: Sequence[tuple[float, Estimate]] = ()  # Each at its position on the horizontal axis.
    caption: str = ""  # Its figure and its change, where it has a row of its own.
    samples: Sequence[float] = ()
    quartiles: tuple[float, float] | None = None  # In place of samples.
    budget: float | None = None
    notes: Sequence[tuple[float, str]] = ()  # By position: a value in words, or why there is none.
    parts: Sequence["Series"] = ()  # The pieces of a stacked bar.


@dataclass(frozen=True, kw_only=True)
class Point(Series):
    """Holds one variant's point in a trade-off plot. Its label may have several lines."""

    x: Estimate
    y: Estimate
    is_best: bool


@dataclass(frozen=True)
class Panel:
    title: str
    series: Sequence[Series]
    ticks: Sequence[tuple[float, str]] = ()
    events: Sequence[tuple[float, str]] = ()


@dataclass(frozen=True)
class Chart:
    kind: str  # One of `render.images.KINDS`.
    value_label: str
    panels: Sequence[Panel]
    reference: float | None = None  # Where "no change" lies, in a chart of changes.
    position_label: str = ""
    logarithmic: bool = False  # Whether positions have a log scale. See also `log_values`.
    title: str = ""
    description: str = ""  # The alternative text, which states the result.
    benchmarks: Sequence[str] = ()
    log_values: bool = False
    resolution: float = 0  # Of the values. An axis that showed less would magnify mere noise.
    from_zero: bool = True  # Whether an axis of amounts starts at zero. Ignored for changes.
    is_share: bool = False  # Whether the values are percentages that end at 100.

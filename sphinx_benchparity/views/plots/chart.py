"""What a plot shows, as plain data for `render` to draw."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...analysis.intervals import Estimate
from ...model.origin import Summary


@dataclass(frozen=True)
class Series:
    label: str
    colour: int
    samples: Sequence[float] = ()
    points: Sequence[tuple[float, Estimate]] = ()  # Each at its position on the horizontal axis.
    budget: float | None = None
    summary: Summary | None = None  # In place of samples.
    notes: Sequence[tuple[float, str]] = ()  # By position: a value in words, or why there is none.


@dataclass(frozen=True, kw_only=True)
class Point(Series):
    """In a trade-off. Its label stands beside it, and may have several lines."""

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
    kind: str  # One of `render.drawing.KINDS`.
    value_label: str
    panels: Sequence[Panel]
    reference: float | None = None  # Where "no change" lies, in a chart of changes.
    position_label: str = ""
    logarithmic: bool = False  # The positions.
    description: str = ""  # The alternative text, which states the result.
    log_values: bool = False
    resolution: float = 0  # Of the values. An axis that showed less would magnify mere noise.
    is_share: bool = False  # Whether the values are percentages that end at 100.

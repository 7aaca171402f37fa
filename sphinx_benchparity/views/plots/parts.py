"""Make the axes, panels and labels of plots.

Labels mention problems like "outputs differ", because a plot may be copied without its page.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from ...analysis.intervals import Estimate
from ...model.text import capitalized, case_text, joined, value_text
from ...results.rows import Row, case_of, grouped, machine_of, varies
from ..document import Block, Paragraph, plain
from ..numbers import Scale
from ..tables.cells import change_text, scale_of
from ..wording import error_note
from .chart import Chart

Keys = Sequence[str]
Colours = Mapping[str, int]  # By variant.

MOST_PANELS = 12
_WIDE_RANGE = 8  # From this factor between the ends, a swept value gets a logarithmic axis.
_SERIOUS = ("in doubt", "outputs differ", "failed", "OOM")


class ChangeAxis:
    """Defines a plot's axis for changes from the baseline.

    The axis shows ratios if every row has a ratio, and otherwise differences.
    """

    def __init__(self, rows: Sequence[Row]) -> None:
        rows = [row for row in rows if row.comparison]
        metric, baseline = rows[0].metric, rows[0].benchmark.baseline.label
        if varies(rows, lambda row: row.benchmark.baseline.label):
            baseline = "each baseline"
        self._relative = all(row.ratio for row in rows)
        gaps = (row.difference.value for row in rows if row.difference)
        self._scale = Scale.fitting(gaps, metric.unit, metric.shown_in).for_axis()
        self.reference = 1 if self._relative else 0
        self.resolution = max(
            row.metric.resolution
            / (row.comparison.baseline if self._relative else self._scale.size)
            for row in rows
            if row.comparison
        )
        title = capitalized(metric.title)
        self.label = (
            f"{title}, as a multiple of {baseline}'s"
            if self._relative
            else self._scale.titled(f"{title}, less that of {baseline}")
        )

    def estimate(self, row: Row) -> Estimate:
        assert row.difference
        return (self._relative and row.ratio) or row.difference.scaled(1 / self._scale.size)

    def budget(self, row: Row) -> float | None:
        """Return the position of the row's budget on this axis, or None if there is none to draw.

        The baseline's figure converts between a relative budget and an absolute budget.
        """
        if not row.budget or not row.comparison:
            return None
        limit = row.budget.limit(row.metric) * (1 if row.metric.better == "lower" else -1)
        level = abs(row.comparison.baseline)
        if self._relative:
            return 1 + (limit if row.budget.relative else limit / level)
        return limit * (level if row.budget.relative else 1) / self._scale.size


class LevelAxis:
    """Defines a plot's axis for the variants' figures, like times, in the same unit as a table."""

    reference = None

    def __init__(self, rows: Sequence[Row]) -> None:
        metric, self.scale = rows[0].metric, scale_of(rows)
        self.resolution = max(row.metric.resolution for row in rows) / self.scale.size
        title = self.scale.for_axis().titled(capitalized(metric.title))
        self.label = f"{title}, {metric.better} is better"

    def estimate(self, row: Row) -> Estimate:
        assert row.level
        return row.level.scaled(1 / self.scale.size)


class CaseAxis:
    """Places the cases of a sweep along an axis, by the value of one swept parameter.

    Parameters that vary in step with it share the axis. The others split the plot into panels.
    """

    def __init__(
        self, rows: Sequence[Row], key: str = "", besides: Keys = (), together: Keys = ()
    ) -> None:
        """Put the parameter `key` on the axis, or else choose a parameter that is not in `besides`.

        If the axis's parameter is in `together`, all the parameters in `together` share the axis.
        """
        free = [name for name in rows[0].values if name not in besides] or list(besides)
        self.key = key or max(free, key=lambda name: _fitness(rows, name))
        groups = grouped(rows, lambda row: _text(row, self.key)).values()
        texts = {name: partial(_text, key=name) for name in free if name != self.key}
        others = [name for name in texts if varies(rows, texts[name])]
        paired = [name for name in others if not any(varies(part, texts[name]) for part in groups)]
        self.keys = list(together) if self.key in together else [self.key, *paired]
        self.numeric = _is_numeric(rows, self.key) and self.key not in together
        self.label = f"{self.keys[0]} ({', '.join(self.keys[1:])})".removesuffix(" ()")
        self._places = {
            tick: part[0].values[self.key] if self.numeric else index
            for index, (tick, part) in enumerate(grouped(rows, self.tick).items())
        }
        least, most = min(self._places.values()), max(self._places.values())
        self.logarithmic = self.numeric and least > 0 and most / least >= _WIDE_RANGE

    def place(self, row: Row) -> float:
        return float(self._places[self.tick(row)])

    def tick(self, row: Row) -> str:
        first, *others = (_text(row, key) for key in self.keys)
        return f"{first}\n({', '.join(others)})" if others else first

    def ticks(self) -> list[tuple[float, str]]:
        return sorted((float(place), tick) for tick, place in self._places.items())

    def panel(self, row: Row, besides: Keys = ()) -> str:
        on_axis = (*self.keys, *besides)
        return case_text({key: value for key, value in row.labelled.items() if key not in on_axis})


def _fitness(rows: Sequence[Row], key: str) -> tuple[int, bool, bool]:
    """Return a score for how well the swept parameter `key` would serve as a plot's axis.

    More values score higher. Ties go to numbers, and then to numbers that are in rising order.
    """
    values = list({_text(row, key): row.values[key] for row in rows}.values())
    numeric = _is_numeric(rows, key)
    return len(values), numeric, numeric and values == sorted(values)


def _is_numeric(rows: Sequence[Row], key: str) -> bool:
    values = (row.values[key] for row in rows)
    return all(type(value) in (int, float) and math.isfinite(value) for value in values)


def _text(row: Row, key: str) -> str:
    return value_text(row.labelled[key])


def panels(
    rows: Sequence[Row], case: Callable[[Row], str] = case_of
) -> Iterator[tuple[str, list[Row]]]:
    several = varies(rows, machine_of)
    for (machine, text), panel in grouped(rows, lambda row: (machine_of(row), case(row))).items():
        stale = max(row.staleness for row in panel)
        yield joined(machine if several else "", text, stale), panel


def capped(chart: Chart) -> Iterator[Block]:
    """Yield the chart with at most `MOST_PANELS` panels, and a note if any were left out.

    The limit exists because drawing time grows faster than the number of panels.
    """
    yield replace(chart, panels=chart.panels[:MOST_PANELS])
    if len(chart.panels) > MOST_PANELS:
        note = f"This plot shows the first {MOST_PANELS} of {len(chart.panels)} panels."
        yield Paragraph([note], small=True)


def flaw(row: Row) -> str:
    if row.verdict == "invalid":
        return "outputs differ"
    if row.out_of_memory:
        return "OOM"
    if not row.measured:
        return "failed" if row.has_failed else "not measured"
    return "in doubt" if row.doubts else ""


def label(rows: Sequence[Row]) -> str:
    """Return a variant's label for a plot, with any problem in brackets, like "(in doubt)".

    The rows must all be of that variant.
    """
    flaws = [flaw(row) for row in rows]
    marks = [
        mark if flaws.count(mark) == len(rows) else f"{mark} in {flaws.count(mark)} of {len(rows)}"
        for mark in _SERIOUS
        if mark in flaws
    ]
    marks += filter(None, [error_note(rows)])
    return f"{rows[0].variant.label} ({', '.join(marks)})" if marks else rows[0].variant.label


def change(row: Row) -> str:
    """Return a row's change from the baseline, like "4.3% longer", without the interval."""
    return "" if row.metric.is_error else plain(change_text(row)[:1])


def caption(row: Row, scale: Scale) -> str:
    """Return a plot's text for a row: its figure, and below that its change from the baseline."""
    return f"{scale.quantity(row.level.value)}\n{change(row)}".strip() if row.level else ""

"""The kinds of plot. To add one, list it in `PLOTS`, and draw any new shape in `render.drawing`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ..analysis.intervals import Estimate
from ..declaration.keys import Declaration
from ..model.errors import UserError
from ..model.text import capitalized, joined, value_text
from ..results.numbers import Scale
from ..results.rows import Row, case_of, grouped, machine_of, varies
from . import summary
from .chart import Chart, Panel, Series
from .document import plain

Colours = Mapping[str, int]  # By variant.

COLOURS = 8
_WIDE_RANGE = 8  # From this factor between the ends, a swept value gets a logarithmic axis.


def colours(declaration: Declaration) -> dict[str, int]:
    """One colour per variant name, for the whole site. Names that meet get different ones."""
    groups = [[each.name for each in bench.variants] for bench in declaration.benchmarks.values()]
    chosen: dict[str, int] = {}
    for name in dict.fromkeys(name for group in groups for name in group):
        taken = {chosen.get(other) for group in groups if name in group for other in group}
        uses = list(chosen.values())
        chosen[name] = min(range(COLOURS), key=lambda colour: (colour in taken, uses.count(colour)))
    return chosen


def charts(kind: str, rows: Sequence[Row], colour: Colours) -> Iterator[Chart]:
    if kind == "sweep" and rows and not rows[0].benchmark.sweep:
        raise UserError(f"{rows[0].benchmark.name!r} sweeps nothing. Choose another :plot:.")
    plot = PLOTS[kind]
    for own in grouped(rows, lambda row: row.metric.name).values():
        if shown := list(filter(plot.shows, own)):
            title = f"{plot.title} of {own[0].metric.title} in {own[0].benchmark.title}."
            told = " ".join(map(plain, summary.results_of(own)))
            yield replace(plot.chart(shown, colour), description=f"{title} {told}")


class ChangeAxis:
    """Ratios where every row has one, and differences otherwise."""

    def __init__(self, rows: Sequence[Row]) -> None:
        metric, baseline = rows[0].metric, rows[0].benchmark.baseline.label
        self._relative = all(row.ratio for row in rows)
        self._scale = Scale.fitting((r.difference.value for r in rows if r.difference), metric.unit)
        self.reference = 1 if self._relative else 0
        title = capitalized(metric.title)
        self.label = (
            f"{title}, as a ratio to {baseline} (×)"
            if self._relative
            else self._scale.titled(f"{title}, less that of {baseline}")
        )

    def estimate(self, row: Row) -> Estimate:
        assert row.difference
        return row.ratio if self._relative and row.ratio else row.difference.scaled(self._per_unit)

    def budget(self, row: Row) -> float | None:
        """On this axis; a budget of the other kind is converted at the baseline's median."""
        if not row.budget or not row.comparison:
            return None
        limit = row.budget.limit(row.metric) * (1 if row.metric.better == "lower" else -1)
        level = abs(row.comparison.baseline)
        if self._relative:
            return 1 + (limit if row.budget.relative else limit / level)
        return limit * (level if row.budget.relative else 1) * self._per_unit

    @property
    def _per_unit(self) -> float:
        return 1 / self._scale.size


def _label(rows: Sequence[Row]) -> str:
    label = rows[0].variant.label
    return f"{label} (in doubt)" if any(row.doubts for row in rows) else label


def _panels(
    rows: Sequence[Row], case: Callable[[Row], str] = case_of
) -> Iterator[tuple[str, list[Row]]]:
    for (machine, text), own in grouped(rows, lambda row: (machine_of(row), case(row))).items():
        # A plot may be copied away from its notice, so it says itself that it is out of date.
        stale = max(row.staleness for row in own)
        yield joined(machine if varies(rows, machine_of) else "", text, stale), own


def _distributions(kind: str, rows: list[Row], colour: Colours) -> Chart:
    metric = rows[0].metric
    scale = Scale.fitting((row.median or 0 for row in rows), metric.unit)

    def series(row: Row) -> Series:
        samples = [each.value / scale.size for each in row.observations]
        stored = row.summary and row.summary.scaled(1 / scale.size)
        return Series(_label([row]), colour[row.variant.name], samples, summary=stored)

    panels = [Panel(title, list(map(series, own))) for title, own in _panels(rows)]
    label = scale.titled(capitalized(metric.title))
    if any(row.summary for row in rows):  # There is nothing to count, and no whisker to draw.
        return Chart("box", f"{label}, from stored medians and quartiles", panels)
    return Chart(kind, label, panels)


def _intervals(rows: list[Row], colour: Colours) -> Chart:
    axis = ChangeAxis(rows)

    def series(row: Row) -> Series:
        point = [(0.0, axis.estimate(row))]
        return Series(_label([row]), colour[row.variant.name], (), point, axis.budget(row))

    panels = [Panel(title, list(map(series, own))) for title, own in _panels(rows)]
    return Chart("ratio", axis.label, panels, axis.reference)


def _sweep(rows: list[Row], colour: Colours) -> Chart:
    axis = ChangeAxis(rows)
    keys = [key for key in rows[0].values if all(key in row.values for row in rows)]
    if not keys:  # A stale record, from before the sweep.
        return _intervals(rows, colour)
    key = max(keys, key=lambda key: len({value_text(row.values[key]) for row in rows}))
    values = {value_text(row.values[key]): row.values[key] for row in rows}
    numeric = all(type(value) in (int, float) for value in values.values())
    position = values if numeric else {text: index for index, text in enumerate(values)}
    least, most = min(position.values()), max(position.values())

    def series(own: list[Row]) -> Series:
        points = [(position[value_text(row.values[key])], axis.estimate(row)) for row in own]
        budgets = {axis.budget(row) for row in own}
        budget = budgets.pop() if len(budgets) == 1 else None
        points.sort(key=lambda point: point[0])
        return Series(_label(own), colour[own[0].variant.name], (), points, budget)

    ticks = [(place, text) for text, place in position.items()]
    panels = [
        Panel(title, list(map(series, grouped(own, lambda row: row.variant.name).values())), ticks)
        for title, own in _panels(rows, partial(case_of, without=key))
    ]
    logarithmic = numeric and least > 0 and most / least >= _WIDE_RANGE
    return Chart("line", axis.label, panels, axis.reference, key, logarithmic)


def _is_valid(row: Row) -> bool:
    return row.measured and row.verdict != "invalid"


class Plot(NamedTuple):
    title: str
    chart: Callable[[list[Row], Colours], Chart]
    shows: Callable[[Row], bool] = lambda row: bool(row.comparison)


PLOTS = {
    "box": Plot("Box plot", partial(_distributions, "box"), _is_valid),
    "histogram": Plot("Histogram", partial(_distributions, "histogram"), _is_valid),
    "ratio": Plot("Ratio plot", _intervals),
    "sweep": Plot("Sweep plot", _sweep),
}

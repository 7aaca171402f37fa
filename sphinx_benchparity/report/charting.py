"""Rows turned into charts."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from ..analysis.intervals import Estimate
from ..model.declaration import Declaration, case_text, value_text
from ..model.errors import UserError
from . import sentences
from .blocks import capitalized, plain
from .charts import Chart, Panel, Series
from .numbers import Scale
from .rows import Row, case_of, grouped, machine_of, varies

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


def charts(kind: str, rows: Sequence[Row], colour: Mapping[str, int]) -> Iterator[Chart]:
    if kind == "sweep" and rows and not rows[0].benchmark.sweep:
        raise UserError(f"{rows[0].benchmark.name!r} sweeps nothing. Choose another :plot:.")
    for of_metric in grouped(rows, lambda row: row.metric.name).values():
        told = " ".join(map(plain, sentences.results_of(of_metric)))
        title = f"{of_metric[0].metric.title} in {of_metric[0].benchmark.title}"
        description = (
            f"{'Histogram' if kind == 'histogram' else f'{kind.title()} plot'} of {title}."
        )
        description = f"{description} {told}"
        valid = [row for row in of_metric if row.measured and row.verdict != "invalid"]
        compared = [row for row in valid if row.comparison]
        if kind in ("box", "histogram") and valid:
            yield _distributions(kind, description, valid, colour)
        elif kind == "ratio" and compared:
            yield _intervals(description, compared, colour)
        elif kind == "sweep" and compared:
            yield _sweep(description, compared, colour)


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


def _panels(
    rows: Sequence[Row], case: Callable[[Row], str] = case_of
) -> Iterator[tuple[str, list[Row]]]:
    for (machine, text), own in grouped(rows, lambda row: (machine_of(row), case(row))).items():
        # A plot may be copied away from its notice, so it says itself that it is out of date.
        parts = [machine * varies(rows, machine_of), text, "out of date" * own[0].out_of_date]
        yield ", ".join(filter(None, parts)), own


def _distributions(
    kind: str, description: str, rows: list[Row], colour: Mapping[str, int]
) -> Chart:
    metric = rows[0].metric
    scale = Scale.fitting((row.median or 0 for row in rows), metric.unit)

    def series(row: Row) -> Series:
        samples = [each.value / scale.size for each in row.observations]
        summary = row.summary and row.summary.scaled(1 / scale.size)
        return Series(row.variant.label, colour[row.variant.name], samples, summary=summary)

    panels = [Panel(title, list(map(series, own))) for title, own in _panels(rows)]
    label = scale.titled(capitalized(metric.title))
    if any(row.summary for row in rows):  # There is nothing to count, and no whisker to draw.
        return Chart("box", description, f"{label}, from stored medians and quartiles", panels)
    return Chart("box" if kind == "box" else "histogram", description, label, panels)


def _intervals(description: str, rows: list[Row], colour: Mapping[str, int]) -> Chart:
    axis = ChangeAxis(rows)

    def series(row: Row) -> Series:
        point = [(0.0, axis.estimate(row))]
        return Series(row.variant.label, colour[row.variant.name], (), point, axis.budget(row))

    panels = [Panel(title, list(map(series, own))) for title, own in _panels(rows)]
    return Chart("ratio", description, axis.label, panels, axis.reference)


def _sweep(description: str, rows: list[Row], colour: Mapping[str, int]) -> Chart:
    axis = ChangeAxis(rows)
    keys = [key for key in rows[0].values if all(key in row.values for row in rows)]
    if not keys:  # A stale record, from before the sweep.
        return _intervals(description, rows, colour)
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
        return Series(own[0].variant.label, colour[own[0].variant.name], (), points, budget)

    def others(row: Row) -> str:
        return case_text({name: value for name, value in row.values.items() if name != key})

    ticks = [(place, text) for text, place in position.items()]
    panels = [
        Panel(title, list(map(series, grouped(own, lambda row: row.variant.name).values())), ticks)
        for title, own in _panels(rows, others)
    ]
    logarithmic = numeric and least > 0 and most / least >= _WIDE_RANGE
    return Chart("line", description, axis.label, panels, axis.reference, key, logarithmic)

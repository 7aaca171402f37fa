"""List the kinds of plot, and build the plots that a page asks for.

To add a kind, put it in `PLOTS`. If it needs a new shape, draw that in the package `render`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ...declaration.keys import Declaration
from ...model.errors import UserError, unknown
from ...model.text import listing, sentence
from ...results.aggregates import add_up
from ...results.report import Report
from ...results.rows import Row, by_metric, case_of, grouped, machine_of, varies
from ...results.tails import percentiles
from .. import summary
from ..document import Block, plain
from ..view import View
from ..wording import unchecked_note
from . import levels, ratios
from .chart import Chart, Point
from .parts import CaseAxis, ChangeAxis, Colours, LevelAxis, capped

COLOURS = 8  # After these, they repeat with other markers, dashes and hatches.
_CLEAREST = 4  # The first 4 colours are the easiest to tell apart, so they are preferred.
_MOST_BOXED_CASES = 4  # With more cases, the default plot has lines or bars.
_WIDE_RANGE = 100  # Line and ratio plots whose values span this factor default to a log scale.
_LOG_SCALE = "(log\N{NO-BREAK SPACE}scale)"


def _is_valid(row: Row) -> bool:
    return row.measured and row.verdict != "invalid"


def _is_compared(row: Row) -> bool:
    return bool(row.comparison)


def _has_percentiles(row: Row) -> bool:
    return _is_valid(row) and bool(percentiles(row))


class Plot(NamedTuple):
    title: str
    chart: Callable[[list[Row], Colours, View], Chart]
    draws: Callable[[Row], bool] = _is_valid
    marks_gaps: bool = True  # Whether it also takes the rows that it cannot draw.
    keys: int = 0  # How many swept keys it needs.
    joins_metrics: bool = False


PLOTS = {
    "box": Plot("Box plot", partial(levels.distributions, "box"), marks_gaps=False),
    "histogram": Plot("Histogram", partial(levels.distributions, "histogram"), marks_gaps=False),
    "ratio": Plot("Ratio plot", ratios.intervals, _is_compared),
    "sweep": Plot("Sweep plot", ratios.sweep, _is_compared, marks_gaps=False, keys=1),
    "heatmap": Plot("Heatmap", ratios.heatmap, _is_compared, keys=2),
    "line": Plot("Line chart", levels.lines, keys=1),
    "bar": Plot("Bar chart", levels.bars),
    "stacked": Plot("Stacked bar chart", levels.stacked, joins_metrics=True),
    "tail": Plot("Percentile plot", levels.tails, _has_percentiles, marks_gaps=False),
    "tradeoff": Plot("Trade-off plot", levels.tradeoff, joins_metrics=True),
}


def colours(declaration: Declaration) -> dict[str, int]:
    """Give each variant name one colour for the whole site, distinct within each benchmark."""
    groups = [[v.name for v in bench.variants] for bench in declaration.benchmarks.values()]
    chosen: dict[str, int] = {}
    for name in dict.fromkeys(name for group in groups for name in group):
        taken = {chosen.get(other) for group in groups if name in group for other in group}
        free = (colour for colour in range(COLOURS + len(taken)) if colour not in taken)
        uses = list(chosen.values())
        chosen[name] = min(free, key=lambda c: (max(c, _CLEAREST - 1), uses.count(c)))
    return chosen


def check(view: View, report: Report) -> None:
    """Raise `UserError` for plot options that cannot apply, even if there is no result yet."""
    plots, metrics = [PLOTS[kind] for kind in view.plots], report.query.metrics
    if view.x and plots and "bar" not in view.plots and not any(plot.keys for plot in plots):
        raise UserError("the option :x: needs the plot line, bar, sweep or heatmap. Add one.")
    if view.scale == "log" and (flat := {"histogram", "heatmap", "stacked"} & set(view.plots)):
        raise UserError(f"the plot {min(flat)} has no log scale. Remove :scale:, or that plot.")
    if "plot" not in view.parts:
        return
    measured = [row for row in report.rows if row.measured]
    if "tradeoff" in view.plots and len(metrics) != 2:
        raise UserError("a trade-off needs two :metrics:, like 'token/time, accuracy'.")
    if "stacked" in view.plots and (len(metrics) < 2 or not add_up(measured)):
        example = "'time.encode, time.decode'"
        raise UserError(f"a stacked plot needs several :metrics: that add up, like {example}.")
    if "tail" in view.plots and measured and not any(row.metric.observed for row in report.rows):
        raise UserError("a tail plot needs :metrics: from trial.observe, like latency.p99.")
    needed = max([bool(view.x), *(plot.keys for plot in plots)])
    is_scorecard = report.is_scorecard
    for benchmark in (status.benchmark for status in report.statuses):
        if len(benchmark.sweep) < needed:
            swept = "only one key" if benchmark.sweep else "nothing"
            remedy = "Remove :x:." if view.x and needed == 1 else "Choose another :plot:."
            raise UserError(f"{benchmark.name!r} sweeps {swept}. {remedy}")
        is_alone = benchmark.has_one_variant and not is_scorecard
        if is_alone and any(plot.draws is _is_compared for plot in plots):
            name = benchmark.name
            raise UserError(f"{name!r} has one variant, so no ratio. Choose another :plot:.")
        if view.x and view.x not in benchmark.sweep:
            raise UserError(f"in :x:, {unknown('swept key', view.x, benchmark.sweep)}")


def charts(rows: Sequence[Row], view: View, colour: Colours) -> Iterator[Block]:
    for kind in view.plots:
        yield from _charts(PLOTS[kind], rows, view, colour)
    if not view.plots:
        fitting = _fitting_kind(rows, view)
        has_tail = fitting == "box" or rows[0].benchmark.has_one_variant
        for row_is_observed, group in grouped(rows, lambda row: bool(row.metric.observed)).items():
            plot = PLOTS["tail" if row_is_observed and has_tail and not view.x else fitting]
            drawn = [row for row in group if fitting != "box" or not row.metric.is_error]
            yield from _charts(plot, drawn, view, colour)


def _fitting_kind(rows: Sequence[Row], view: View) -> str:
    most = 1 if rows[0].benchmark.has_one_variant else _MOST_BOXED_CASES
    if not view.x and len(grouped(rows, case_of)) <= most:
        return "box"
    return "line" if CaseAxis(rows, view.x).numeric else "bar"


def _charts(plot: Plot, rows: Sequence[Row], view: View, colour: Colours) -> Iterator[Block]:
    """Yield a chart for each metric, or one for all the metrics that a plot shows together."""
    is_tail = plot is PLOTS["tail"]
    groups = grouped(rows, lambda row: row.metric.observed if is_tail else row.metric.name)
    for described in [list(rows)] if plot.joins_metrics else groups.values():
        plotted = described
        if is_tail:  # One name's statistics share a plot. Draw the one with most measured rows.
            plotted = max(by_metric(plotted), key=lambda part: sum(row.measured for row in part))
        if not (drawn := list(filter(plot.draws, plotted))):
            continue
        chart = plot.chart(plotted if plot.marks_gaps else drawn, colour, view)
        if not chart.panels:
            continue
        axis = LevelAxis(drawn) if chart.reference is None else ChangeAxis(drawn)
        titles = {row.benchmark.name: row.benchmark.title for row in plotted}
        declared = [title for name, title in titles.items() if title != name and len(titles) == 1]
        note = unchecked_note(drawn)
        texts = _described(plot.title, described), chart.description, note and sentence(note)
        chart = replace(
            _scaled(chart, view, plotted[0]),
            title=view.title or "".join(declared),
            description=" ".join(filter(None, texts)),
            benchmarks=list(titles),
            resolution=0 if plot.joins_metrics else axis.resolution,
        )
        yield from capped(replace(chart, value_label=chart.value_label + (note and f"; {note}")))


def _described(kind: str, rows: Sequence[Row]) -> str:
    subjects = dict.fromkeys(row.metric.observed or row.metric.title for row in rows)
    titles = dict.fromkeys(row.benchmark.title for row in rows)
    texts = [f"{kind} of {listing(list(subjects))} in {listing(list(titles))}."]
    for machine, group in grouped(rows, machine_of).items():
        texts += [f"On {machine}:"] * varies(rows, machine_of)
        texts += (plain(summary.answer(part, brief=True)) for part in summary.without_echoes(group))
        texts.append(summary.staleness(group))
    return " ".join(filter(None, texts))


def _scaled(chart: Chart, view: View, row: Row) -> Chart:
    """Give the chart a log scale if that is asked for, or if its points span a wide range."""
    series = [s for panel in chart.panels for s in panel.series]
    values = [estimate.value for s in series for _, estimate in s.points]
    values += [sample for s in series for sample in s.samples]
    values += [s.x.value for s in series if isinstance(s, Point)]
    is_positive = chart.reference != 0 and min(values, default=1) > 0
    if view.scale == "log" and not is_positive:
        raise UserError(
            f"a log scale needs values above zero, but {row.metric.name} has some that are not. "
            "Remove :scale:."
        )
    is_wide = is_positive and max(values, default=1) > _WIDE_RANGE * min(values, default=1)
    if view.scale != "log" and (view.scale or chart.kind not in ("line", "ratio") or not is_wide):
        return chart
    if chart.kind == "tradeoff":
        across = f"{chart.position_label} {_LOG_SCALE}"
        return replace(chart, log_values=True, position_label=across)
    return replace(chart, log_values=True, value_label=f"{chart.value_label} {_LOG_SCALE}")

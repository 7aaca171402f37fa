"""The kinds of plot. To add one, list it in `PLOTS`, and draw any new shape in `render.shapes`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ...declaration.keys import Declaration
from ...model.errors import UserError, unknown
from ...model.text import listing, sentence
from ...results.report import Report
from ...results.rows import Row, case_of, grouped, machine_of, varies
from ...results.tails import percentiles
from .. import summary
from ..document import Block, code, plain
from ..outputs import unchecked_note
from ..view import View
from . import levels, ratios
from .axes import CaseAxis, ChangeAxis
from .chart import Chart, Point
from .panels import Colours, capped
from .tradeoff import tradeoff

COLOURS = 8  # After these, they repeat with other markers, dashes and hatches.
_CLEAREST = 4  # The first colours, of which no two look alike. Later ones are taken only in need.
_MOST_BOXED_CASES = 6  # By default. More get lines or bars.
_LOG_SCALE = "(log\N{NO-BREAK SPACE}scale)"


class Plot(NamedTuple):
    title: str
    chart: Callable[[list[Row], Colours, str], Chart]  # The text is the key that `:x:` names.
    draws: Callable[[Row], bool]
    marks_gaps: bool = False  # Whether it also takes the rows that it cannot draw.
    along_a_key: bool = False


def _is_valid(row: Row) -> bool:
    return row.measured and row.verdict != "invalid"


def _is_compared(row: Row) -> bool:
    return bool(row.comparison)


def _has_percentiles(row: Row) -> bool:
    return _is_valid(row) and bool(row.metric.observed and percentiles(row))


PLOTS = {
    "box": Plot("Box plot", partial(levels.distributions, "box"), _is_valid),
    "histogram": Plot("Histogram", partial(levels.distributions, "histogram"), _is_valid),
    "ratio": Plot("Ratio plot", ratios.intervals, _is_compared),
    "sweep": Plot("Sweep plot", ratios.sweep, _is_compared, along_a_key=True),
    "line": Plot("Line chart", levels.lines, _is_valid, marks_gaps=True, along_a_key=True),
    "bar": Plot("Bar chart", levels.bars, _is_valid, marks_gaps=True, along_a_key=True),
    "tail": Plot("Percentile plot", levels.tails, _has_percentiles),
}
KINDS = (*PLOTS, "tradeoff")  # The last takes two metrics together.
_OVERVIEW = Plot("Ratio plot", ratios.overview, _is_compared, marks_gaps=True)


def colours(declaration: Declaration) -> dict[str, int]:
    """One colour per variant name, for the whole site. Names that meet get different ones."""
    groups = [[each.name for each in bench.variants] for bench in declaration.benchmarks.values()]
    chosen: dict[str, int] = {}
    for name in dict.fromkeys(name for group in groups for name in group):
        taken = {chosen.get(other) for group in groups if name in group for other in group}
        free = (colour for colour in range(COLOURS + len(taken)) if colour not in taken)
        uses = list(chosen.values())
        chosen[name] = min(free, key=lambda each: (max(each, _CLEAREST - 1), uses.count(each)))
    return chosen


def check(view: View, report: Report) -> None:
    """Options that cannot apply are mistakes, whether or not there is a result yet."""
    if view.x and view.plots and not any(k in PLOTS and PLOTS[k].along_a_key for k in view.plots):
        raise UserError("the option :x: needs the plot line, bar or sweep. Add one to :plot:.")
    if view.log and "histogram" in view.plots:
        raise UserError("a histogram has no log scale. Remove :scale:, or choose another :plot:.")
    if "plot" not in view.parts:
        return
    if "tradeoff" in view.plots and len(report.query.metrics) != 2:
        raise UserError("a trade-off needs two :metrics:, like 'token/time, accuracy'.")
    measured = [row for row in report.rows if row.measured] if "tail" in view.plots else []
    if measured and not any(row.metric.observed for row in report.rows):
        raise UserError("a tail plot needs :metrics: from trial.observe, like latency.p99.")
    for benchmark in (status.benchmark for status in report.statuses):
        if not benchmark.sweep and (view.x or {"sweep", "line"} & set(view.plots)):
            remedy = "Remove :x:." if view.x else "Choose another :plot:."
            raise UserError(f"{benchmark.name!r} sweeps nothing. {remedy}")
        is_alone = benchmark.has_one_variant and not report.query.is_scorecard
        if is_alone and {"ratio", "sweep"} & set(view.plots):
            raise UserError(
                f"{benchmark.name!r} has one variant, so no ratio. Choose another :plot:."
            )
        if view.x and view.x not in benchmark.sweep:
            raise UserError(f"in :x:, {unknown('swept key', view.x, benchmark.sweep)}")


def charts(rows: Sequence[Row], view: View, colour: Colours) -> Iterator[Block]:
    for kind in view.plots:
        if kind == "tradeoff":
            yield from _tradeoff(rows, view, colour)
        else:
            yield from _for_each_metric(PLOTS[kind], rows, view, colour)
    if not view.plots:
        fitting = _fitting_kind(rows, view)
        has_tail = fitting == "box" or rows[0].benchmark.has_one_variant
        for row_is_observed, own in grouped(rows, lambda row: bool(row.metric.observed)).items():
            plot = PLOTS["tail" if row_is_observed and has_tail and not view.x else fitting]
            drawn = [row for row in own if fitting != "box" or not row.metric.is_error]
            yield from _for_each_metric(plot, drawn, view, colour)


def _tradeoff(rows: Sequence[Row], view: View, colour: Colours) -> Iterator[Block]:
    chart, notes = tradeoff(rows, colour)
    if chart:
        titles = " against ".join(reversed(dict.fromkeys(row.metric.title for row in rows)))
        told = f"{_described('Trade-off plot', titles, rows)} {chart.description}".rstrip()
        chart = replace(chart, description=told)
        if view.log:
            _check_positive(chart, rows[0])
            label = f"{chart.position_label} {_LOG_SCALE}"
            chart = replace(chart, log_values=True, position_label=label)
        chart = _with_unchecked_outputs(chart, rows)
        yield from capped(chart, [code(":case:"), " and ", code(":machine:")])
    yield from notes


def overview(rows: Sequence[Row], view: View, colour: Colours) -> Iterator[Block]:
    """One ratio plot for all the benchmarks of a scorecard."""
    others = [row for row in rows if not row.is_baseline]
    names = list(grouped(others, lambda row: row.variant.name))
    if len({colour[name] for name in names}) < len(names):  # They meet only in this plot.
        colour = {name: index for index, name in enumerate(names)}
    return _for_each_metric(_OVERVIEW, others, view, colour)


def _fitting_kind(rows: Sequence[Row], view: View) -> str:
    most = 1 if rows[0].benchmark.has_one_variant else _MOST_BOXED_CASES
    if not view.x and len(grouped(rows, case_of)) <= most:
        return "box"
    return "line" if CaseAxis(rows, view.x).numeric else "bar"


def _for_each_metric(
    plot: Plot, rows: Sequence[Row], view: View, colour: Colours
) -> Iterator[Block]:
    is_tail = plot is PLOTS["tail"]  # Then all the statistics of one name share a plot.
    for told in grouped(rows, lambda r: r.metric.observed if is_tail else r.metric.name).values():
        # Of a tail plot's statistics, the fullest is drawn. Other plots have only one metric here.
        own = max(grouped(told, lambda r: r.metric.name).values(), key=_count_measured)
        if not (drawn := list(filter(plot.draws, own))):
            continue
        shown = own if plot.marks_gaps else drawn
        chart = plot.chart(shown, colour, view.x)
        finest = (
            levels.resolution(shown) if chart.reference is None else ChangeAxis(drawn).resolution
        )
        subject = own[0].metric.observed if is_tail else own[0].metric.title
        chart = replace(chart, description=_described(plot.title, subject, told), resolution=finest)
        if view.log:
            _check_positive(chart, own[0])
            chart = replace(chart, log_values=True, value_label=f"{chart.value_label} {_LOG_SCALE}")
        chart = _with_unchecked_outputs(chart, drawn)
        yield from capped(chart, [code(":case:"), ", ", code(":x:"), " and ", code(":plot:")])


def _with_unchecked_outputs(chart: Chart, rows: Sequence[Row]) -> Chart:
    if not (note := unchecked_note(rows)):
        return chart
    described = f"{chart.description} {sentence(note)}"
    return replace(chart, value_label=f"{chart.value_label}; {note}", description=described)


def _count_measured(rows: Sequence[Row]) -> int:
    return sum(row.measured for row in rows)


def _described(kind: str, subject: str, rows: Sequence[Row]) -> str:
    benchmarks = grouped(rows, lambda row: row.benchmark.name).values()
    titles = [own[0].benchmark.title for own in benchmarks]
    told = [f"{kind} of {subject} in {listing(titles)}."]
    for own in benchmarks:
        told += [f"{own[0].benchmark.title}:"] if len(benchmarks) > 1 else []
        for machine, on_machine in grouped(own, machine_of).items():
            told += [f"On {machine}:"] if varies(own, machine_of) else []
            told += map(plain, summary.sentences(on_machine, only_results=True))
    return " ".join(told)


def _check_positive(chart: Chart, row: Row) -> None:
    series = [each for panel in chart.panels for each in panel.series]
    values = [estimate.value for each in series for _, estimate in each.points]
    values += [sample for each in series for sample in each.samples]
    values += [each.x.value for each in series if isinstance(each, Point)]
    if chart.reference == 0 or min(values, default=1) <= 0:
        raise UserError(
            f"a log scale needs values above zero, but {row.metric.name} has some that are not. "
            "Remove :scale:."
        )

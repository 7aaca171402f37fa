"""The result in tables: one for each metric, so that a column has one unit."""

from collections.abc import Callable, Iterator, Sequence

from ..analysis.intervals import Estimate
from ..results import numbers
from ..results.numbers import Scale
from ..results.rows import Row, case_of, grouped, in_doubt, machine_of, varies
from . import gains, summary
from .document import Block, Column, Paragraph, Styled, Table, Text, muted, remark
from .timing import timing_method

_METHODS = {
    "rounds": "Ratios pair the samples of each round",
    "blocks": "Ratios compare the two medians in each block",
    "none": "Ratios compare geometric means",
}


def tables(rows: Sequence[Row], summarised: bool) -> Iterator[Block]:
    recorded = [row for row in rows if row.result.data]
    shown = False
    for of_metric in grouped(recorded, lambda row: row.metric.name).values():
        if any(map(has_figure, of_metric)):
            shown = True
            yield _table(of_metric)
        elif not summarised and (why := summary.unmeasured(of_metric)):
            yield Paragraph([why], small=True)
    if shown and (told := method(recorded)):
        yield Paragraph([told], small=True)


def method(rows: Sequence[Row]) -> str:
    """What a reader of a table must know of how its figures came about."""
    return " ".join(filter(None, [timing_method(rows), _method(rows), oom_note(rows)]))


def has_figure(row: Row) -> bool:
    return row.measured or row.out_of_memory


def baseline_is_oom(row: Row) -> bool:
    return bool(row.baseline_run and row.baseline_run.out_of_memory)


def oom_note(rows: Sequence[Row]) -> str:
    return "OOM means out of memory." if any(row.out_of_memory for row in rows) else ""


def median_text(row: Row, scale: Scale) -> Text:
    if row.out_of_memory:
        return ["OOM"]
    return [] if row.median is None else [scale.number(row.median)]


def ratio_column(rows: Sequence[Row]) -> tuple[Column, Callable[[Row], Text]]:
    """Speed-ups for a rate, or where a gain in time is large. Otherwise ratios."""
    metric = rows[0].metric
    speed_ups = metric.rate_of or (metric.is_time and any(map(gains.is_large_gain, rows)))

    def cell(row: Row) -> Text:
        if row.is_baseline:
            return [muted("baseline")]
        return times_text(row.speedup) if speed_ups and row.speedup else ratio_text(row)

    return Column("Speed-up" if speed_ups else "Ratio", numeric=True), cell


def ratio_text(row: Row) -> Text:
    if row.below_resolution:
        return ["same"]
    return times_text(row.ratio) if row.ratio else []


def times_text(ratio: Estimate) -> Text:
    return with_interval(numbers.times(ratio), ratio)


def difference_text(row: Row) -> Text:
    if row.below_resolution:
        return [f"under {numbers.quantity(row.metric.resolution, row.metric.unit)}"]
    gap = row.difference
    return with_interval(numbers.difference(gap, row.metric.unit), gap) if gap else []


def with_interval(texts: tuple[str, str, str], estimate: Estimate) -> Text:
    value, low, high = texts
    return [value, muted(f" ({low} to {high})")] if estimate.bounded else [value]


def status_text(row: Row) -> Text:
    """The verdict, or why there is none."""
    text: Text = []
    if verdict := summary.verdict(row):
        has_budget = row.budget and row.verdict != "invalid"
        text = [verdict, muted(f" ({row.budget.text})")] if row.budget and has_budget else [verdict]
    elif row.out_of_memory or (row.measured and baseline_is_oom(row)):
        text = []  # The cell that reads OOM says why.
    elif not row.measured:
        how = "failed" if row.run and row.run.status == "failed" else "not measured"
        return [remark(f"{how}: {row.reason}" if row.run else f"{how}: no record")]
    elif not row.comparison and not row.is_baseline:
        text = [remark(f"not compared: {row.reason}")]
    if doubt := in_doubt([row]):
        text = [*text, ", " if text else "", Styled(doubt, "doubtful")]
    if row.out_of_date:
        text = [*text, muted(f", {row.staleness}" if text else row.staleness)]
    return text


def _method(rows: Sequence[Row]) -> str:
    compared = [row for row in rows if row.comparison]
    told = set(map(_method_of, compared))
    if any(row.difference and row.difference.bounded for row in compared):
        caution = "so they need not follow from the medians. Intervals are 95%."
        return f"{'. '.join(sorted(told))}, {caution}"
    return " ".join(f"{each}." for each in sorted(told))


def _method_of(row: Row) -> str:
    if not (origin := row.result.origin):
        return "Ratios pair the trials of each round"
    if row.variant.name in origin.summaries or row.benchmark.baseline.name in origin.summaries:
        return "Ratios are those of the medians that the tool stored"
    return _METHODS[row.pairing]


def _table(rows: list[Row]) -> Table:
    metric = rows[0].metric
    level = Scale.fitting((row.median for row in rows if row.median is not None), metric.unit)
    gap = Scale.fitting((row.difference.value for row in rows if row.difference), metric.unit)
    gap = level if metric.unit == "B" else gap

    def difference(row: Row) -> Text:
        if not row.difference:
            return [muted("baseline")] if row.is_baseline and not has_ratios else []
        if row.below_resolution:
            return [f"under {row.metric.resolution / gap.size:.3g}"]
        value, _, _, margin = gap.signed(row.difference)
        return [value, muted(f" ± {margin}")] if row.difference.bounded else [value]

    has_ratios = any(row.ratio for row in rows)
    columns: list[tuple[Column, Callable[[Row], Text]]] = []
    if varies(rows, machine_of):
        columns.append((Column("Machine"), _once(rows, machine_of, machine_of)))
    if any(row.values for row in rows):
        columns.append((Column("Case"), _once(rows, case_of, lambda r: (r.machine, case_of(r)))))
    columns += [
        (Column("Variant"), lambda row: [row.variant.label]),
        (
            Column(level.titled(f"Median {metric.title}"), numeric=True),
            lambda row: median_text(row, level),
        ),
    ]
    if has_ratios:
        columns.append(ratio_column(rows))
    if any(row.difference for row in rows):
        columns.append((Column(gap.titled("Difference"), numeric=True), difference))
    if any(map(status_text, rows)):
        columns.append((Column("Verdict"), status_text))
    return Table(
        [column for column, _ in columns], [[cell(r) for _, cell in columns] for r in rows]
    )


def _once(
    rows: list[Row], text: Callable[[Row], str], group: Callable[[Row], object]
) -> Callable[[Row], Text]:
    """Names a group of rows in its first row only."""
    firsts = {id(members[0]) for members in grouped(rows, group).values()}
    return lambda row: [text(row)] if id(row) in firsts else []

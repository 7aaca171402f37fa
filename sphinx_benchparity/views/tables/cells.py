"""The cells that all tables share."""

import itertools
from collections.abc import Callable, Sequence

from ...analysis.intervals import Estimate
from ...results.rows import Row, grouped, in_doubt
from .. import numbers, wording
from ..document import Column, Style, Styled, Text, muted, remark, separated
from ..numbers import Scale
from ..outputs import error_note

_VERDICT_STYLES: dict[str, Style] = {
    "within": "good",
    "over": "bad",
    "invalid": "bad",
    "inconclusive": "doubtful",
}


def has_figure(row: Row) -> bool:
    return row.measured or row.out_of_memory


def scale_of_figures(rows: Sequence[Row]) -> Scale:
    """For one metric. Variants that clearly differ in a case print differently."""
    known = [row for row in rows if row.typical is not None]
    scale = Scale.fitting((row.typical or 0 for row in known), rows[0].metric.unit)
    pairs = []
    for own in grouped(known, lambda row: (row.place, scale.number(row.typical or 0))).values():
        differing = (pair for pair in itertools.combinations(own, 2) if _clearly_differ(*pair))
        pairs += [(a.typical or 0, b.typical or 0) for a, b in differing]
    return scale.telling_apart(pairs)


def _clearly_differ(first: Row, second: Row) -> bool:
    if first.is_baseline or second.is_baseline:
        return bool({first.change, second.change} & {"higher", "lower"})
    a, b = first.level, second.level
    return bool(a and b and (a.high < b.low or b.high < a.low))


def figure_text(row: Row, scale: Scale) -> Text:
    if row.out_of_memory:
        return ["OOM"]
    if row.typical is None:
        return []
    # With no other variant, there is no ratio to carry an interval.
    ends = numbers.level_ends(row.level, scale) if row.benchmark.has_one_variant else ""
    return with_interval(scale.number(row.typical), ends)


def ratio_column(rows: Sequence[Row]) -> tuple[Column, Callable[[Row], Text]]:
    """Speed-ups for a rate, or where a gain in time is large. Otherwise ratios."""
    metric = rows[0].metric
    speed_ups = metric.rate_of or (metric.is_time and any(map(wording.is_large_gain, rows)))

    def cell(row: Row) -> Text:
        if row.is_baseline:
            return [muted("baseline")]
        return times_text(row.speedup) if speed_ups and row.speedup else ratio_text(row)

    return Column("Speed-up" if speed_ups else "Ratio", numeric=True), cell


def ratio_text(row: Row) -> Text:
    if row.below_resolution:
        return ["about equal"] if row.ratio else []
    return times_text(row.ratio) if row.ratio else []


def times_text(ratio: Estimate) -> Text:
    return estimate_text(numbers.times(ratio), ratio)


def difference_text(row: Row) -> Text:
    if row.below_resolution:
        return [wording.under_resolution(row.metric)]
    gap = row.difference
    return estimate_text(numbers.difference(gap, row.metric.unit), gap) if gap else []


def change_text(row: Row) -> Text:
    if not row.difference:
        return []
    if row.below_resolution:
        return difference_text(row)
    words = wording.worded(row, wording.is_told_as_difference(row))
    return with_interval(words.figure if words.kind == "unclear" else words.how, words.ends)


def estimate_text(texts: tuple[str, str, str], estimate: Estimate) -> Text:
    """Make a cell from an estimate's value and two ends, as `numbers` has formatted them."""
    return with_interval(texts[0], numbers.ends(texts, estimate))


def with_interval(figure: str, ends: str) -> Text:
    return [figure, muted(f" ({ends})")] if ends else [figure]


def verdict_text(row: Row) -> Styled | None:
    if not row.verdict:
        return None
    style: Style = "doubtful" if row.out_of_date else _VERDICT_STYLES[row.verdict]
    fixed = {"inconclusive": "inconclusive", "invalid": "outputs differ"}
    return Styled(fixed.get(row.verdict) or f"{wording.standing(row)} budget", style)


def status_column(rows: Sequence[Row]) -> Column:
    is_only_for_errors = any(row.errors for row in rows) and not any(row.verdict for row in rows)
    return Column("Note" if is_only_for_errors else "Verdict")


def status_text(row: Row) -> Text:
    """The verdict, or why there is none."""
    text: Text = []
    if verdict := verdict_text(row):
        budget = row.budget if row.verdict != "invalid" else None
        text = [verdict, muted(f" ({budget.text})")] if budget else [verdict]
    elif row.out_of_memory or (row.measured and row.baseline_out_of_memory):
        text = []  # The cell that reads OOM says why.
    elif not row.measured:
        if row.run and row.run.status == "failed":
            return [Styled("failed", "bad")]
        return [remark(f"not measured: {row.reason if row.run else 'no record'}")]
    elif not row.comparison and not row.is_baseline:
        text = [remark(f"not compared: {row.brief_reason}")]
    text = separated(", ", [text, [Styled(in_doubt([row]), "doubtful")], [error_note([row])]])
    if row.out_of_date:
        text = [*text, muted(f", {row.staleness}" if text else row.staleness)]
    return text

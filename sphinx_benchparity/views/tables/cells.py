"""Format the cells that all tables share."""

import itertools
from collections.abc import Sequence

from ...results.rows import Row, grouped, in_doubt
from .. import numbers, wording
from ..document import Style, Styled, Text, muted, remark, separated
from ..numbers import Scale
from ..wording import error_note

_VERDICT_STYLES: dict[str, Style] = {
    "within": "good",
    "over": "bad",
    "invalid": "bad",
    "inconclusive": "doubtful",
}


def has_figure(row: Row) -> bool:
    return row.measured or row.out_of_memory


def scale_of(rows: Sequence[Row]) -> Scale:
    """Choose the unit and the number of digits for the figures of one metric.

    There are enough digits that two variants that clearly differ never print the same figure.
    """
    known, metric = [row for row in rows if row.typical is not None], rows[0].metric
    sizes = [row.typical or 0 for row in known if not row.is_too_small]
    scale, pairs = Scale.fitting(sizes, metric.unit, metric.shown_in), []
    for alike in grouped(known, lambda row: (row.place, scale.number(row.typical or 0))).values():
        differing = (pair for pair in itertools.combinations(alike, 2) if _clearly_differ(*pair))
        pairs += [(a.typical or 0, b.typical or 0) for a, b in differing]
    return scale.telling_apart(pairs)


def _clearly_differ(first: Row, second: Row) -> bool:
    if first.is_baseline or second.is_baseline:
        return bool({first.change, second.change} & {"higher", "lower"})
    a, b = first.level, second.level
    return bool(a and b and (a.high < b.low or b.high < a.low))


def figure_text(row: Row, scale: Scale) -> Text:
    if row.typical is None:
        return ["OOM"] if row.out_of_memory else []
    if row.is_too_small:
        return ["about 0"]
    # A lone variant has no change column, so its figure shows the interval.
    level = row.level if row.benchmark.has_one_variant else None
    ends = numbers.written(level, scale.number).ends if level else ""
    return with_interval(scale.number(row.typical), ends)


def change_text(row: Row) -> Text:
    if not row.comparison:
        is_baseline = row.is_baseline and has_figure(row) and not row.benchmark.has_one_variant
        return [muted("baseline")] if is_baseline else []
    if row.below_resolution:
        return with_interval("about equal", f"{wording.under_resolution(row.metric)} apart")
    words = wording.worded(row)
    return with_interval(words.how, words.ends)


def ratio_text(row: Row) -> Text:
    return estimate_text(numbers.times(row.ratio)) if row.ratio else []


def difference_text(row: Row, scale: Scale) -> Text:
    if row.below_resolution:
        return [f"under {scale.number(row.metric.resolution)}"]
    return estimate_text(scale.signed(row.difference)) if row.difference else []


def estimate_text(estimate: numbers.Written) -> Text:
    return with_interval(estimate.value, estimate.ends)


def with_interval(figure: str, ends: str) -> Text:
    return [figure, muted(f" ({ends})")] if ends else [figure]


def verdict_text(row: Row) -> Styled | None:
    if not row.verdict:
        return None
    style: Style = "doubtful" if row.result.outdated else _VERDICT_STYLES[row.verdict]
    fixed = {"inconclusive": "inconclusive", "invalid": "outputs differ"}
    return Styled(fixed.get(row.verdict) or f"{wording.budget_status(row)} budget", style)


def status_text(row: Row, with_verdict: bool = True) -> Text:
    """Return a row's verdict and any warnings for a table, or the reason why it has no result."""
    text: Text = []
    declared = row.as_declared
    if row.verdict == "invalid":
        text = [verdict_text(row) or ""]
    elif with_verdict and declared.budget and (verdict := verdict_text(declared)):
        against = f" against {declared.benchmark.baseline.label}" if row.declared else ""
        text = [verdict, muted(f" ({declared.budget.text}{against})")]
    elif row.has_failed:
        return [Styled("failed", "bad")]
    elif row.out_of_memory or (row.measured and row.baseline_out_of_memory):
        text = []  # The cell that reads OOM says why.
    elif not row.measured:
        return [remark(f"not measured: {row.reason if row.run else 'no record'}")]
    elif not row.comparison and not row.is_baseline:
        text = [remark(f"not compared: {row.brief_reason}")]
    marks = Styled(in_doubt([row]), "doubtful"), error_note([row]), muted(row.staleness)
    return separated(", ", [text, *([mark] for mark in marks)])

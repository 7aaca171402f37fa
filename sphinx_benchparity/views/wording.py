"""A comparison in words. Pages, the terminal, the gate and claims all take theirs from `worded`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from ..analysis.intervals import Estimate
from ..analysis.verdicts import MOST_BLOCKS_SUGGESTED, hides_cost, judge
from ..model.metrics import Metric
from ..results.caveats.statistics import ENOUGH_BLOCKS
from ..results.rows import Row
from . import numbers
from .document import Text, strong
from .outputs import error_note

# From these ratios on, a factor is easier to picture than a percentage.
LARGE_GAIN, LARGE_LOSS = 1.5, 2
TOO_SMALL = "too small to measure"


class Worded(NamedTuple):
    """What follows a variant's name, like "takes" and "4.3% longer"."""

    kind: Literal["same", "unclear", "changed"]
    verb: str
    how: str
    figure: str  # Signed, for where `how` has none.
    ends: str  # Of the interval, in the terms of the figure in `how`. Empty for a constant.
    has_interval: bool


def worded(row: Row, absolute: bool = False) -> Worded:
    """For a row that has been compared. `absolute` asks for a difference in place of a ratio."""
    assert row.difference
    metric, ratio = row.metric, None if absolute else row.ratio
    if metric.is_error:
        size = numbers.quantity(row.difference.value, "")
        return Worded("changed", "is", size, size, "", True)
    estimate, no_change = (ratio, 1) if ratio else (row.difference, 0)
    texts = numbers.percent(ratio) if ratio else numbers.difference(estimate, metric.unit)
    figure, ends, bounded = texts[0], numbers.ends(texts, estimate), estimate.bounded
    if estimate == Estimate(no_change, no_change, no_change):
        if row.below_resolution:
            return Worded("unclear", "shows", f"a difference {TOO_SMALL}", figure, "", True)
        return Worded("same", "is", "the same", figure, "", True)
    if not numbers.is_clear(estimate, no_change) and (bounded or estimate.value == no_change):
        return Worded("unclear", "shows", "no clear difference", figure, ends, bounded)
    rises = estimate.value > no_change
    is_gain = rises == (metric.better == "higher")
    direction = "higher" if rises else "lower"
    word = ("faster" if is_gain else "slower") if is_speed(metric) else direction
    factor = ratio and (ratio if rises else ratio.inverse())
    wants_factor = is_gain and row.budget and row.budget.factor
    if factor and (wants_factor or factor.value >= (LARGE_GAIN if is_gain else LARGE_LOSS)):
        texts = numbers.times(factor)
        ends = numbers.ends(texts, factor)
        return Worded("changed", "is", f"{texts[0]} {word}", figure, ends, bounded)
    size, low, high = (text.lstrip("+-") for text in texts)
    ends = numbers.ends((size, low, high) if rises else (size, high, low), estimate)
    if metric.is_time:
        how = f"{size} {'longer' if rises else 'less time'}"
        return Worded("changed", "takes", how, figure, ends, bounded)
    return Worded("changed", "is", f"{size} {word}", figure, ends, bounded)


def comparison(row: Row, advice: bool = False, brief: bool = False) -> Text:
    """A whole sentence, less its full stop. A brief one leaves the interval to the table."""
    assert row.difference
    label, baseline, metric = row.variant.label, row.benchmark.baseline.label, row.metric
    absolute = is_told_as_difference(row)
    words, ending = worded(row, absolute), _against_budget(row, advice)
    if metric.is_error:
        return [f"{label} has a {metric.title} of ", strong(words.figure), ending]
    if note := error_note([row]):
        ending = f", with {note}{ending}"
    how = strong(words.how)
    if row.below_resolution:
        lead = f"The difference in {metric.title} between {label} and {baseline} is "
        return [lead, strong(TOO_SMALL), f" ({under_resolution(metric)}){ending}"]
    if words.kind == "same":
        verb = "takes" if metric.base == "time" else "has"
        return [f"{label} {verb} ", how, f" {metric.title} as {baseline}{ending}"]
    interval = "" if brief or not words.ends else f"95% interval {words.ends}"
    interval = interval if words.has_interval else "no interval"
    if words.kind == "unclear":
        detail = "" if brief else f" ({', '.join(filter(None, [words.figure, interval]))})"
        if row.ratio and not 1 / LARGE_GAIN < row.ratio.value < LARGE_GAIN:
            detail += ", since the trials vary too much"
        return [f"{label} shows ", how, f" in {metric.title} from {baseline}{detail}{ending}"]
    per = f" per {metric.per}" if metric.per and metric.base == "time" else ""
    detail = f" ({interval})" if interval else ""
    if row.ratio and absolute:
        relative = worded(row)
        detail += f", or {relative.how if '×' in relative.how else relative.figure}"
    elif row.ratio and not brief:
        size = numbers.difference(row.difference, metric.unit)[0].lstrip("+-")
        detail += f", or {size} {'more' if row.difference.value > 0 else 'less'}"
    if not is_speed(metric):
        return [f"{label} has ", how, f" {metric.title} than {baseline}{detail}{ending}"]
    lead = "" if metric.base == "time" else f"In {metric.title}, "
    return [f"{lead}{label} {words.verb} ", how, f"{per} than {baseline}{detail}{ending}"]


def extremes(rows: Sequence[Row]) -> list[tuple[Row, Worded]]:
    """The two ends of one variant's changes, the smaller first, whether a gain or a loss."""
    absolute = is_told_as_difference(rows[0]) or not all(row.ratio for row in rows)
    told = [(row, worded(row, absolute)) for row in rows]

    def size(row: Row, words: Worded) -> float:
        assert row.difference
        change = row.difference.value if absolute or not row.ratio else math.log(row.ratio.value)
        return change * (1 if row.metric.better == "lower" else -1) * (words.kind == "changed")

    ends = [pick(told, key=lambda each: size(*each)) for pick in (min, max)]
    return sorted(ends, key=lambda each: abs(size(*each)))


def under_resolution(metric: Metric) -> str:
    return f"under {numbers.quantity(metric.resolution, metric.unit)}"


def is_speed(metric: Metric) -> bool:
    return metric.is_time or bool(metric.rate_of)


def is_large_gain(row: Row) -> bool:
    gain = row.speedup
    return bool(gain and gain.value >= LARGE_GAIN and (gain.low > 1 or not gain.bounded))


def is_told_as_difference(row: Row) -> bool:
    """In its budget's terms. With none, "2% higher accuracy" would be taken for two points."""
    return not row.budget.relative if row.budget else row.metric.unit == "%"


def standing(row: Row) -> str:
    """How the row stands to its budget, as a preposition: within, over, short of and so on."""
    if row.verdict == "inconclusive":
        return "inconclusive against"
    asks_for_a_gain = row.budget and (row.budget.factor or row.budget.amount < 0)
    return "short of" if row.verdict == "over" and asks_for_a_gain else str(row.verdict)


def settling(row: Row) -> str:
    """What would settle an inconclusive verdict."""
    assert row.comparison
    if row.result.origin and not row.comparison.blocks:
        return "the file has no samples, so there is no interval"
    if row.pairing == "none" and row.comparison.blocks == 1:
        return "the file has only one value, so there is no interval"
    if row.blocks_needed:
        return f"about {row.blocks_needed} blocks would settle it"
    if row.budget and row.budget.factor and not row.ratio:
        return "there is no ratio, since a value is too near zero"
    if hides_cost(row.comparison, row.metric) or _is_open_only_for_its_mean(row):
        return "some trials cost much more than the typical one"
    if not row.comparison.typical.difference.bounded:
        return f"there is no interval; about {ENOUGH_BLOCKS} blocks would give a sound one"
    return f"it is so near the budget that {MOST_BLOCKS_SUGGESTED} blocks would not settle it"


def _is_open_only_for_its_mean(row: Row) -> bool:
    assert row.comparison
    typical = replace(row.comparison, of_means=None)
    return bool(row.budget and judge(typical, row.metric, row.budget).verdict == "within")


def _against_budget(row: Row, advice: bool) -> str:
    if not row.budget or not row.verdict:
        return ""
    is_unsettled = row.verdict == "inconclusive" and not row.doubts  # A doubt has its own words.
    remedy = f": {settling(row)}" if advice and is_unsettled else ""
    return f", {standing(row)} the budget of {row.budget.text}{remedy}"

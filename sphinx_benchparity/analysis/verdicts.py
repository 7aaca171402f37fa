"""Judge a comparison against a budget."""

from dataclasses import replace
from typing import Literal

from ..model.metrics import Budget, Metric
from .comparison import ROUNDING, Comparison
from .intervals import Contrast, Estimate

Change = Literal["higher", "lower", "unclear"]
Verdict = Literal["within", "over", "inconclusive", "invalid"]


def change_of(comparison: Comparison) -> Change:
    relative = comparison.typical.ratio is not None
    rise = _rise(comparison.typical, relative)
    rounding = _rounding(comparison, relative)
    return "higher" if rise.low > rounding else "lower" if rise.high < -rounding else "unclear"


def hides_cost(comparison: Comparison, metric: Metric) -> bool:
    """Return whether the variant compares clearly worse by its blocks' totals than by medians.

    That happens if a few of its trials are very costly, which a median ignores.
    """
    if comparison.totals is None:
        return False
    relative = comparison.typical.ratio is not None
    typical = _loss(comparison.typical, metric, relative)
    totals = _loss(comparison.totals, metric, relative)
    return totals.low > typical.high + _rounding(comparison, relative)


def is_clearly_better(comparison: Comparison, metric: Metric) -> bool:
    """Return whether the whole interval shows the variant to be better than the baseline.

    If medians hide a cost (see `hides_cost`), the interval of the blocks' totals is used.
    """
    if comparison.totals and hides_cost(comparison, metric):
        comparison = replace(comparison, typical=comparison.totals)
    return change_of(comparison) == metric.better


def judge(comparison: Comparison, metric: Metric, budget: Budget) -> Verdict:
    limit = budget.limit(metric)
    relative = budget.relative and comparison.typical.ratio is not None
    if budget.relative and not relative:
        if budget.factor and comparison.baseline <= metric.resolution:  # No factor applies to zero.
            return "inconclusive"
        limit *= abs(comparison.baseline)
    loss = _loss(comparison.typical, metric, relative)
    rounding = _rounding(comparison, relative)
    if loss.low > limit + rounding:
        return "over"
    totals = _loss(comparison.totals or comparison.typical, metric, relative)
    hidden = hides_cost(comparison, metric) and totals.high > limit + rounding
    if comparison.of_means and not budget.relative:  # An absolute budget binds the means too.
        hidden = _loss(Contrast(comparison.of_means, None), metric, False).high > limit + rounding
    return "within" if loss.high <= limit + rounding and not hidden else "inconclusive"


def is_probably_over(comparison: Comparison, metric: Metric, budget: Budget) -> bool:
    """Return whether the variant is over its budget, or is likely to be.

    It is likely to be if it is clearly worse than the baseline and its point estimate is over the
    budget, even though the interval includes the budget.
    """
    is_worse = change_of(comparison) not in (metric.better, "unclear")
    by_estimate = is_worse and judge(_estimate_alone(comparison), metric, budget) == "over"
    return by_estimate or judge(comparison, metric, budget) == "over"


def is_settled(comparison: Comparison, metric: Metric, budget: Budget) -> bool:
    """Return whether more blocks are unlikely to help in judging the budget.

    That is so if the verdict is not "inconclusive", or if the interval is already narrow.
    """
    if judge(comparison, metric, budget) != "inconclusive":
        return True
    relative = budget.relative and comparison.typical.ratio is not None
    limit = budget.limit(metric) * (comparison.baseline if budget.relative and not relative else 1)
    half_width = _loss(comparison.typical, metric, relative).half_width
    return half_width <= max(abs(limit) / 3, 0 if relative else 1.01 * metric.resolution)


def _estimate_alone(comparison: Comparison) -> Comparison:
    ratio, gap = comparison.typical.ratio, comparison.typical.difference.value
    exact = Contrast(Estimate.exact(gap), ratio and Estimate.exact(ratio.value))
    return replace(comparison, typical=exact)


def _rise(contrast: Contrast, relative: bool) -> Estimate:
    """Return how much higher the variant is than the baseline, as a fraction if `relative`."""
    return contrast.ratio.scaled(1, -1) if relative and contrast.ratio else contrast.difference


def _loss(contrast: Contrast, metric: Metric, relative: bool) -> Estimate:
    """Return how much worse the variant is than the baseline, as a fraction if `relative`."""
    return _rise(contrast, relative).scaled(1 if metric.better == "lower" else -1)


def _rounding(comparison: Comparison, relative: bool) -> float:
    return ROUNDING * (1 if relative else abs(comparison.baseline))

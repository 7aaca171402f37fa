"""Judging a comparison against a budget."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from ..model.metrics import Budget, Metric
from .comparison import ROUNDING, Comparison, Contrast
from .intervals import Estimate, t_quantile

Change = Literal["higher", "lower", "unclear"]
Verdict = Literal["within", "over", "inconclusive", "invalid"]

MOST_BLOCKS_SUGGESTED = 1000


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    blocks_needed: int | None = None  # About how many would settle an inconclusive one.


def change_of(comparison: Comparison) -> Change:
    relative = comparison.typical.ratio is not None
    rise = _rise(comparison.typical, relative)
    rounding = _rounding(comparison, relative)
    return "higher" if rise.low > rounding else "lower" if rise.high < -rounding else "unclear"


def hides_cost(comparison: Comparison, metric: Metric) -> bool:
    """Whether the block totals are clearly worse than the typical trial."""
    if comparison.totals is None:
        return False
    relative = comparison.typical.ratio is not None
    typical = _loss(comparison.typical, metric, relative)
    totals = _loss(comparison.totals, metric, relative)
    return totals.low > typical.high + _rounding(comparison, relative)


def is_clearly_better(comparison: Comparison, metric: Metric) -> bool:
    """In the typical trial, and in the block totals too if those tell another story."""
    if comparison.totals and hides_cost(comparison, metric):
        comparison = replace(comparison, typical=comparison.totals)
    return change_of(comparison) == metric.better


def judge(comparison: Comparison, metric: Metric, budget: Budget) -> Judgement:
    limit = budget.limit(metric)
    relative = budget.relative and comparison.typical.ratio is not None
    if budget.relative and not relative:
        if budget.factor and comparison.baseline <= metric.resolution:  # Twice nothing is nothing.
            return Judgement("inconclusive")
        limit *= abs(comparison.baseline)
    loss = _loss(comparison.typical, metric, relative)
    rounding = _rounding(comparison, relative)
    if loss.low > limit + rounding:
        return Judgement("over")
    if loss.high <= limit + rounding:
        totals = _loss(comparison.totals or comparison.typical, metric, relative)
        hidden = hides_cost(comparison, metric) and totals.high > limit + rounding
        if comparison.of_means and not budget.relative:  # An amount must hold for the means too.
            of_means = _loss(Contrast(comparison.of_means, None), metric, False)
            hidden = of_means.high > limit + rounding
        return Judgement("inconclusive" if hidden else "within")
    return Judgement("inconclusive", _blocks_needed(loss, limit, comparison))


def _rise(contrast: Contrast, relative: bool) -> Estimate:
    return contrast.ratio.scaled(1, -1) if relative and contrast.ratio else contrast.difference


def _loss(contrast: Contrast, metric: Metric, relative: bool) -> Estimate:
    return _rise(contrast, relative).scaled(1 if metric.better == "lower" else -1)


def _rounding(comparison: Comparison, relative: bool) -> float:
    return ROUNDING * (1 if relative else abs(comparison.baseline))


def _blocks_needed(loss: Estimate, limit: float, comparison: Comparison) -> int | None:
    """The fewest blocks whose interval would clear the limit, if estimate and scatter hold."""
    blocks, confidence = comparison.blocks, comparison.confidence
    if not loss.bounded or blocks < 2:
        return None
    margin = loss.high - loss.value if loss.value <= limit else loss.value - loss.low
    scatter = margin * math.sqrt(blocks) / t_quantile(blocks - 1, confidence)
    for needed in range(blocks + 1, MOST_BLOCKS_SUGGESTED + 1):
        if t_quantile(needed - 1, confidence) * scatter / math.sqrt(needed) < abs(
            limit - loss.value
        ):
            return needed
    return None

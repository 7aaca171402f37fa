"""Compare a variant's samples with the baseline's.

Trials are paired within a round, which cancels what both felt. Each block then gives one number,
because trials of one process are too alike to count as independent.
"""

import math
from array import array
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median

from ..model.metrics import Metric
from ..model.origin import Pairing
from .intervals import CONFIDENCE, Estimate, mean_interval, welch_interval
from .series import Observation, block_figures, by_block, centre

ROUNDING = 1e-9  # As a share of a value. Anything less is the error of arithmetic.

Pair = tuple[float, float]  # The baseline's value, then the variant's.


@dataclass(frozen=True)
class Contrast:
    difference: Estimate
    ratio: Estimate | None


@dataclass(frozen=True)
class Comparison:
    typical: Contrast  # From the median round of each block, or from its mean for such a metric.
    totals: Contrast | None  # From each block's sum, which shows costs that come now and then.
    blocks: int
    baseline: float  # Its figure: see `centre`.
    of_means: Estimate | None = None  # The difference, for unpaired samples, which have no totals.
    confidence: float = CONFIDENCE


def compare(
    baseline: Sequence[Observation],
    variant: Sequence[Observation],
    metric: Metric,
    pairing: Pairing = "rounds",
    confidence: float = CONFIDENCE,
) -> Comparison | None:
    """Unpaired samples always get intervals of 95%."""
    if not baseline or not variant:
        return None
    level = centre(baseline, metric)
    if metric.is_error:  # It is the largest that was seen, and no estimate.
        error = variant[0].value - level
        return Comparison(Contrast(Estimate(error, error, error), None), None, 1, level)
    if pairing == "none":
        return _unpaired(baseline, variant, level)
    mean: Callable[[Sequence[float]], float] = _mean_rate if metric.rate_of else fmean
    if pairing == "rounds":
        blocks = _pair_up(baseline, variant)
        means = [[(mean([b for b, _ in pairs]), mean([v for _, v in pairs]))] for pairs in blocks]
    else:
        theirs = by_block(baseline)
        sides = [(theirs[block], own) for block, own in by_block(variant).items()]
        blocks = [[(median(b), median(v))] for b, v in sides]
        means = [[(mean(b), mean(v))] for b, v in sides]
    if not blocks:
        return None
    blocks = means if metric.by_mean else blocks
    positive = all(value > 0 for pairs in blocks for pair in pairs for value in pair)
    least = min(level, centre(variant, metric)) if metric.resolution else 0
    resolved = least >= metric.resolution
    has_ratio = positive and resolved and metric.measured_in != "leak"
    has_totals = metric.measured_in == "timing" and not metric.by_mean
    totals = _contrast(means, has_ratio, 0, confidence) if has_totals else None
    typical = _contrast(blocks, has_ratio, metric.resolution, confidence, pairing == "rounds")
    return Comparison(typical, totals, len(blocks), level, confidence=confidence)


def of_medians(baseline: float, variant: float) -> Comparison:
    """All that two summaries allow: no interval."""
    ratio = Estimate(variant / baseline) if min(baseline, variant) > 0 else None
    return Comparison(Contrast(Estimate(variant - baseline), ratio), None, 0, baseline)


def _unpaired(
    baseline: Sequence[Observation], variant: Sequence[Observation], level: float
) -> Comparison:
    first, second = map(block_figures, (baseline, variant))
    of_means = welch_interval(first, second).without_noise(ROUNDING * abs(level))
    if min(min(first), min(second)) > 0:
        # The difference follows from the ratio, since one stall would swamp a plain mean.
        logs = [array("d", map(math.log, side)) for side in (first, second)]
        ratio = welch_interval(*logs).without_noise(ROUNDING).exp()
        contrast = Contrast(_as_difference(ratio, level), ratio)
    else:
        contrast = Contrast(of_means, None)
    return Comparison(contrast, None, min(len(first), len(second)), level, of_means)


def _as_difference(ratio: Estimate, baseline: float) -> Estimate:
    return ratio.scaled(1, -1).scaled(baseline)


def _mean_rate(rates: Sequence[float]) -> float:
    """That of all the work over all the time. A plain mean would hide a slow trial."""
    return 1 / fmean([1 / rate for rate in rates]) if min(rates) > 0 else 0


def _pair_up(baseline: Sequence[Observation], variant: Sequence[Observation]) -> list[list[Pair]]:
    partners: dict[int, dict[int, float]] = defaultdict(dict)
    for each in baseline:
        partners[each.block][each.round] = each.value
    blocks = defaultdict(list)
    for each in variant:
        if (partner := partners[each.block].get(each.round)) is not None:
            blocks[each.block].append((partner, each.value))
    return list(blocks.values())


def _contrast(
    blocks: list[list[Pair]],
    has_ratio: bool,
    resolution: float,
    confidence: float,
    with_deviations: bool = False,
) -> Contrast:
    def keeping(estimate: Estimate, values: list[float]) -> Estimate:
        mean = fmean(values)
        return replace(estimate, deviations=tuple(v - mean for v in values) * with_deviations)

    differences = [median(v - b for b, v in pairs) for pairs in blocks]
    baseline = median(b for pairs in blocks for b, _ in pairs)
    difference = mean_interval(differences, confidence).without_noise(ROUNDING * abs(baseline))
    if resolution and _below(resolution, difference, differences):
        return Contrast(Estimate(0, 0, 0), Estimate(1, 1, 1) if has_ratio else None)
    difference = difference.at_least_as_wide_as(resolution)
    if not has_ratio:
        return Contrast(keeping(difference, differences), None)
    logs = [median(math.log(v) - math.log(b) for b, v in pairs) for pairs in blocks]
    level = median(v for pairs in blocks for _, v in pairs)
    log_ratio = mean_interval(logs, confidence).without_noise(ROUNDING)
    ratio = log_ratio.at_least_as_wide_as(math.log1p(resolution / level)).exp()
    other = _as_difference(ratio, baseline)
    if _contradicts(difference, other.value, baseline):
        # Trials of unequal size can pull the two apart. Then the interval covers both readings.
        low, high = min(other.low, difference.low), max(other.high, difference.high)
        difference = Estimate(other.value, low, high)
    return Contrast(keeping(difference, differences), keeping(ratio, logs))


def _contradicts(difference: Estimate, by_ratio: float, baseline: float) -> bool:
    """Whether a reader could not square it with the two figures in the table."""
    if not by_ratio and not difference.value:
        return False
    if _sign(by_ratio) != _sign(difference.value) or -difference.value > baseline:
        return True
    is_outside = not difference.low <= by_ratio <= difference.high
    return is_outside and not 0.5 < by_ratio / difference.value < 2


def _sign(value: float) -> int:
    return int(value > 0) - int(value < 0)


def _below(resolution: float, difference: Estimate, differences: list[float]) -> bool:
    """Whether the blocks agree that there is nothing to see; a wide scatter is not "none"."""
    if not difference.bounded:
        return False
    return abs(difference.value) < resolution and median(map(abs, differences)) < resolution

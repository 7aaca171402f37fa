"""Compare a variant's samples with the baseline's.

Trials are paired within a round, which cancels what both felt. Each block then gives one number,
because trials of one process are too alike to count as independent.

A difference is always the variant's figure less the baseline's, so that a reader can check it. Its
interval holds that of the paired differences, and so covers at least as often as that does.
"""

import math
from array import array
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median

from ..model.metrics import Metric
from ..model.origin import Pairing
from .intervals import CONFIDENCE, Contrast, Estimate, mean_interval, welch_interval
from .series import Observation, block_figures, by_block, centre, values_of

ROUNDING = 1e-9  # As a share of a value. Anything less is the error of arithmetic.

Pair = tuple[float, float]  # The baseline's value, then the variant's.


@dataclass(frozen=True)
class Comparison:
    typical: Contrast  # From the median round of each block, or from its mean for such a metric.
    totals: Contrast | None  # From each block's sum, which shows costs that come now and then.
    blocks: int
    baseline: float  # Its figure: see `centre`.
    of_means: Estimate | None = None  # The difference, for unpaired samples, which have no totals.

    @property
    def variant(self) -> float:
        """Return the variant's figure. Its own median could lie on the baseline's wrong side."""
        ratio = self.typical.ratio
        return (
            self.baseline * ratio.value if ratio else self.baseline + self.typical.difference.value
        )

    def between(self, baseline: float, variant: float) -> "Comparison":
        """Restate it for two figures that are given, as those of two rivals of a baseline are."""
        difference, ratio = self.typical.difference, self.typical.ratio
        if difference != Estimate.exact(0):
            if ratio and min(baseline, variant) > 0:
                if not math.isclose(ratio.value, variant / baseline, rel_tol=ROUNDING):
                    ratio = ratio.moved_to(variant / baseline)
                difference = difference.covering(_as_difference(ratio, baseline))
            difference = difference.moved_to(variant - baseline)
            difference = difference.without_noise(ROUNDING * abs(baseline))
        return replace(self, typical=Contrast(difference, ratio), baseline=baseline)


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
        return Comparison(Contrast(Estimate.exact(variant[0].value - level), None), None, 1, level)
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
    totals = _contrast(means, level, has_ratio, 0, confidence) if has_totals else None
    is_paired = pairing == "rounds"
    typical = _contrast(blocks, level, has_ratio, metric.resolution, confidence, is_paired)
    return Comparison(typical, totals, len(blocks), level)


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
        contrast = Contrast(_within_range(of_means, level, values_of(variant)), None)
    return Comparison(contrast, None, min(len(first), len(second)), level, of_means)


def _as_difference(ratio: Estimate, baseline: float) -> Estimate:
    return ratio.scaled(1, -1).scaled(baseline)


def _within_range(difference: Estimate, baseline: float, values: Sequence[float]) -> Estimate:
    """Move a difference so that the figure which it gives lies among the variant's own values."""
    least, most = min(values) - baseline, max(values) - baseline
    moved = difference.moved_to(min(max(difference.value, least), most))
    return moved.without_noise(ROUNDING * abs(baseline))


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
    baseline: float,
    has_ratio: bool,
    resolution: float,
    confidence: float,
    with_deviations: bool = False,
) -> Contrast:
    def keeping(estimate: Estimate, values: list[float]) -> Estimate:
        mean = fmean(values)
        return replace(estimate, deviations=tuple(v - mean for v in values) * with_deviations)

    noise, own = ROUNDING * abs(baseline), [v for pairs in blocks for _, v in pairs]
    differences = [median(v - b for b, v in pairs) for pairs in blocks]
    paired = mean_interval(differences, confidence).without_noise(noise)
    if resolution and _below(resolution, paired, differences):
        return Contrast(Estimate.exact(0), Estimate.exact(1) if has_ratio else None)
    if not has_ratio:
        difference = _within_range(paired, baseline, own).at_least_as_wide_as(resolution)
        return Contrast(keeping(difference, differences), None)
    logs = [median(math.log(v) - math.log(b) for b, v in pairs) for pairs in blocks]
    log_ratio = mean_interval(logs, confidence).without_noise(ROUNDING)
    difference = _as_difference(log_ratio.exp(), baseline).covering(paired).without_noise(noise)
    ratio = log_ratio.at_least_as_wide_as(math.log1p(resolution / median(own))).exp()
    return Contrast(
        keeping(difference.at_least_as_wide_as(resolution), differences), keeping(ratio, logs)
    )


def _below(resolution: float, difference: Estimate, differences: list[float]) -> bool:
    """Whether the blocks agree that there is nothing to see; a wide scatter is not "none"."""
    if not difference.bounded:
        return False
    return abs(difference.value) < resolution and median(map(abs, differences)) < resolution

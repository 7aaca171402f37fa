"""Compare a variant's samples with the baseline's.

Trials are paired within a round, which cancels the noise that affected both. Each block then gives
one number, because trials of one process are too alike to count as independent.

A difference is always the variant's figure minus the baseline's, so that a reader can check it. Its
interval is widened to contain the interval of the round-by-round differences, so it holds the true
value at least as often as that interval does.
"""

import math
from array import array
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean, median

from ..model.metrics import Metric
from ..model.origin import Pairing
from .intervals import CONFIDENCE, Contrast, Estimate, mean_interval, welch_interval
from .series import Observation, block_figures, by_block, centre, values_of

ROUNDING = 1e-9  # As a share of a value. Anything smaller is floating-point error.

Pair = tuple[float, float]  # The baseline's value, then the variant's.


@dataclass(frozen=True)
class Comparison:
    typical: Contrast  # From the median round of each block, or its mean if `metric.by_mean`.
    totals: Contrast | None  # From each block's sum, which shows occasional costs.
    blocks: int
    baseline: float  # The baseline's figure, from `centre`.
    of_means: Estimate | None = None  # The difference of means. Unpaired samples have no totals.

    @property
    def variant(self) -> float:
        """Return the variant's figure: the baseline's figure with the typical change applied.

        The variant's own median is not used, since it could lie above the baseline's figure when
        the paired rounds show that the variant is lower, or the other way round.
        """
        ratio, difference = self.typical.ratio, self.typical.difference
        return self.baseline * ratio.value if ratio else self.baseline + difference.value

    def between(self, baseline: float, variant: float) -> "Comparison":
        """Return a copy whose difference and ratio are computed from the two given figures.

        The intervals are widened to contain the new values. This is for comparing two variants
        whose figures each came from a comparison with a third, so that the numbers on a page agree.
        """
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
    """Compare a variant's observations with the baseline's, or return None if there are none.

    Unpaired samples always get intervals of 95%, whatever `confidence` is.
    """
    if not baseline or not variant:
        return None
    baseline_figure = centre(baseline, metric)
    if metric.is_error:  # It is the largest that was seen, and no estimate.
        difference = Estimate.exact(variant[0].value - baseline_figure)
        return Comparison(Contrast(difference, None), None, 1, baseline_figure)
    if pairing == "none":
        return _unpaired(baseline, variant, baseline_figure)
    mean: Callable[[Sequence[float]], float] = _mean_rate if metric.rate_of else fmean
    if pairing == "rounds":
        blocks = _pair_up(baseline, variant)
        means = [[(mean([b for b, _ in pairs]), mean([v for _, v in pairs]))] for pairs in blocks]
    else:
        baseline_blocks = by_block(baseline)
        sides = [(baseline_blocks[block], values) for block, values in by_block(variant).items()]
        blocks = [[(median(b), median(v))] for b, v in sides]
        means = [[(mean(b), mean(v))] for b, v in sides]
    if not blocks:
        return None
    blocks = means if metric.by_mean else blocks
    positive = all(value > 0 for pairs in blocks for pair in pairs for value in pair)
    least = min(baseline_figure, centre(variant, metric)) if metric.resolution else 0
    resolved = least >= metric.resolution
    has_ratio = positive and resolved and metric.measured_in != "leak"
    has_totals = metric.measured_in == "timing" and not metric.by_mean
    contrast_of = partial(_contrast, baseline_figure, has_ratio, confidence)
    typical = contrast_of(blocks, metric.resolution, with_deviations=pairing == "rounds")
    totals = contrast_of(means) if has_totals else None
    return Comparison(typical, totals, len(blocks), baseline_figure)


def of_medians(baseline: float, variant: float) -> Comparison:
    """Compare two stored medians. With no samples, the comparison has no interval."""
    ratio = Estimate(variant / baseline) if min(baseline, variant) > 0 else None
    return Comparison(Contrast(Estimate(variant - baseline), ratio), None, 0, baseline)


def _unpaired(
    baseline: Sequence[Observation], variant: Sequence[Observation], baseline_figure: float
) -> Comparison:
    """Compare samples that have no blocks in common, with Welch's interval."""
    first, second = map(block_figures, (baseline, variant))
    of_means = welch_interval(first, second).without_noise(ROUNDING * abs(baseline_figure))
    if min(min(first), min(second)) > 0:
        # The difference follows from the ratio, since one stall would swamp a plain mean.
        logs = [array("d", map(math.log, side)) for side in (first, second)]
        ratio = welch_interval(*logs).without_noise(ROUNDING).exp()
        contrast = Contrast(_as_difference(ratio, baseline_figure), ratio)
    else:
        contrast = Contrast(_within_range(of_means, baseline_figure, values_of(variant)), None)
    return Comparison(contrast, None, min(len(first), len(second)), baseline_figure, of_means)


def _as_difference(ratio: Estimate, baseline: float) -> Estimate:
    """Convert a ratio to the difference from `baseline` that it implies."""
    return ratio.scaled(1, -1).scaled(baseline)


def _within_range(difference: Estimate, baseline: float, values: Sequence[float]) -> Estimate:
    """Clamp a difference so that `baseline` plus the difference lies in the range of `values`."""
    least, most = min(values) - baseline, max(values) - baseline
    moved = difference.moved_to(min(max(difference.value, least), most))
    return moved.without_noise(ROUNDING * abs(baseline))


def _mean_rate(rates: Sequence[float]) -> float:
    """Return the harmonic mean of `rates`, since an arithmetic mean would hide a slow trial."""
    return 1 / fmean([1 / rate for rate in rates]) if min(rates) > 0 else 0


def _pair_up(baseline: Sequence[Observation], variant: Sequence[Observation]) -> list[list[Pair]]:
    """Return each block's pairs of values, one pair for each round that both variants ran."""
    partners: dict[int, dict[int, float]] = defaultdict(dict)
    for observation in baseline:
        partners[observation.block][observation.round] = observation.value
    blocks = defaultdict(list)
    for observation in variant:
        if (partner := partners[observation.block].get(observation.round)) is not None:
            blocks[observation.block].append((partner, observation.value))
    return list(blocks.values())


def _contrast(
    baseline: float,
    has_ratio: bool,
    confidence: float,
    blocks: list[list[Pair]],
    resolution: float = 0,
    with_deviations: bool = False,
) -> Contrast:
    """Estimate how the variant differs from the baseline, and also their ratio if `has_ratio`.

    `blocks` holds each block's pairs of a baseline's value and a variant's value. The median
    difference or ratio of each block is one data point for the interval.
    """

    def attach_deviations(estimate: Estimate, values: list[float]) -> Estimate:
        mean = fmean(values)
        return replace(estimate, deviations=tuple(v - mean for v in values) * with_deviations)

    noise, variant_values = ROUNDING * abs(baseline), [v for pairs in blocks for _, v in pairs]
    differences = [median(v - b for b, v in pairs) for pairs in blocks]
    paired = mean_interval(differences, confidence).without_noise(noise)
    # The blocks must agree: large differences that only cancel in the mean are not "no difference".
    is_small = paired.bounded and abs(paired.value) < resolution
    if is_small and median(map(abs, differences)) < resolution:
        return Contrast(Estimate.exact(0), Estimate.exact(1) if has_ratio else None)
    if not has_ratio:
        difference = _within_range(paired, baseline, variant_values).at_least_as_wide_as(resolution)
        return Contrast(attach_deviations(difference, differences), None)
    logs = [median(math.log(v) - math.log(b) for b, v in pairs) for pairs in blocks]
    log_ratio = mean_interval(logs, confidence).without_noise(ROUNDING)
    if resolution:  # The meter's error in a small baseline must not be scaled up with the ratio.
        least, most = (math.log(pick(variant_values) / baseline) for pick in (min, max))
        log_ratio = log_ratio.moved_to(min(max(log_ratio.value, least), most))
    difference = _as_difference(log_ratio.exp(), baseline).covering(paired).without_noise(noise)
    ratio = log_ratio.at_least_as_wide_as(math.log1p(resolution / median(variant_values))).exp()
    return Contrast(
        attach_deviations(difference.at_least_as_wide_as(resolution), differences),
        attach_deviations(ratio, logs),
    )

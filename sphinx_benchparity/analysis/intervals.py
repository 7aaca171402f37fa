"""Compute Student's t confidence intervals, at 95% unless a caller asks for a higher level."""

import itertools
import math
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

CONFIDENCE = 0.95
_LARGEST_EXPONENT = 700  # Beyond this, exp overflows.
_LEAST_RATIO = math.exp(-_LARGEST_EXPONENT)


@dataclass(frozen=True)
class Estimate:
    """Holds a value and its confidence interval. With one data point, the interval is infinite."""

    value: float
    low: float = -math.inf
    high: float = math.inf
    # How far each block lay from the mean, in any unit. Empty unless paired by rounds.
    deviations: tuple[float, ...] = field(default=(), compare=False, repr=False)

    @staticmethod
    def exact(value: float) -> "Estimate":
        return Estimate(value, value, value)

    @property
    def bounded(self) -> bool:
        return math.isfinite(self.high)

    @property
    def half_width(self) -> float:
        return (self.high - self.low) / 2

    def exp(self) -> "Estimate":
        value, low, high = (min(x, _LARGEST_EXPONENT) for x in (self.value, self.low, self.high))
        if not self.bounded:
            return Estimate(math.exp(value))
        return Estimate(math.exp(value), math.exp(low), math.exp(high))

    def inverse(self) -> "Estimate":
        """Return the reciprocal of a ratio, which must be above zero."""
        value, low, high = (1 / max(x, _LEAST_RATIO) for x in (self.value, self.high, self.low))
        return Estimate(value, low, high, self.deviations) if self.bounded else Estimate(value)

    def at_least_as_wide_as(self, margin: float) -> "Estimate":
        """Widen the interval to at least `margin` on each side of the value.

        Even readings that all agree are no more precise than the instrument.
        """
        return self.covering(Estimate(self.value, self.value - margin, self.value + margin))

    def covering(self, other: "Estimate") -> "Estimate":
        """Return the same value, with the interval widened to contain the interval of `other`."""
        return replace(self, low=min(self.low, other.low), high=max(self.high, other.high))

    def moved_to(self, value: float) -> "Estimate":
        """Return an estimate of `value` with this interval, widened if needed to contain it."""
        return replace(self.covering(Estimate.exact(value)), value=value)

    @property
    def is_constant(self) -> bool:
        return self.low == self.high

    def without_noise(self, noise: float) -> "Estimate":
        """Remove floating-point error from the estimate.

        A value or bound within `noise` of zero becomes zero. An interval no wider than `noise`
        shrinks to the value itself.
        """
        value, low, high = (x if abs(x) > noise else 0.0 for x in (self.value, self.low, self.high))
        return Estimate(value, low, high) if high - low > noise else Estimate(value, value, value)

    def scaled(self, factor: float, offset: float = 0) -> "Estimate":
        low, high = sorted((self.low * factor + offset, self.high * factor + offset))
        return Estimate(self.value * factor + offset, low, high)


@dataclass(frozen=True)
class Contrast:
    """Holds how a variant differs from its baseline, as a difference and as a ratio."""

    difference: Estimate
    ratio: Estimate | None


def after_early_stop(confidence: float) -> float:
    """Return the higher confidence level to use after stopping early, like 98% for 95%.

    Stopping once an interval is narrow favours intervals that are narrow by chance.
    """
    return 1 - 0.4 * (1 - confidence)


def t_quantile(degrees_of_freedom: float, confidence: float = CONFIDENCE) -> float:
    from scipy.special import stdtrit  # Slow to import, and most builds analyse nothing.

    return float(stdtrit(degrees_of_freedom, (1 + confidence) / 2))


def mean_interval(values: Sequence[float], confidence: float = CONFIDENCE) -> Estimate:
    """Return the mean of independent values, with Student's t interval."""
    mean = fmean(values)
    if len(values) < 2:
        return Estimate(mean)
    margin = t_quantile(len(values) - 1, confidence) * math.sqrt(_variance(values) / len(values))
    return Estimate(mean, mean - margin, mean + margin)


def level_interval(
    figure: float, blocks: Sequence[float], confidence: float = CONFIDENCE
) -> Estimate:
    """Return a variant's `figure` with a confidence interval from `blocks`, one value per block.

    The interval is widened if needed to contain `figure`.
    """
    if min(blocks) > 0:
        interval = mean_interval(array("d", map(math.log, blocks)), confidence).exp()
    else:
        interval = mean_interval(blocks, confidence)
    return interval.moved_to(figure)


def welch_interval(first: Sequence[float], second: Sequence[float]) -> Estimate:
    """Return the mean of `second` minus that of `first`, with Welch's interval.

    The two samples must be unpaired, and the values within each sample must be independent.
    """
    gap = fmean(second) - fmean(first)
    if min(len(first), len(second)) < 2:
        return Estimate(gap)
    parts = [(_variance(side) / len(side), len(side) - 1) for side in (first, second)]
    total = sum(part for part, _ in parts)
    if not total:
        return Estimate.exact(gap)
    freedom = 1 / sum((part / total) ** 2 / degrees for part, degrees in parts)
    margin = t_quantile(freedom) * math.sqrt(total)
    return Estimate(gap, gap - margin, gap + margin)


def geometric_mean(ratios: Sequence[Estimate]) -> Estimate:
    logs = [math.log(ratio.value) for ratio in ratios]
    margins = [math.log(ratio.high / ratio.value) for ratio in ratios]
    return _mean_of(logs, margins, ratios).exp()


def mean_of_estimates(estimates: Sequence[Estimate]) -> Estimate:
    margins = [estimate.half_width for estimate in estimates]
    return _mean_of([estimate.value for estimate in estimates], margins, estimates)


def _mean_of(
    values: Sequence[float], margins: Sequence[float], estimates: Sequence[Estimate]
) -> Estimate:
    """Return the mean of several cases' `values`, with an interval that combines their `margins`.

    The cases' errors are correlated, since cases share each block's interpreter and its noise. So
    the errors are added up block by block, using each estimate's `deviations`. With equal numbers
    of blocks, this gives Student's interval over the blocks' means. An estimate without deviations
    counts as independent, and its margin is added in quadrature.
    """
    by_block, independent = [], []
    for margin, estimate in zip(margins, estimates, strict=True):
        if (size := math.hypot(*estimate.deviations)) and math.isfinite(margin):
            by_block.append([margin * deviation / size for deviation in estimate.deviations])
        else:
            independent.append(margin)
    sums = map(sum, itertools.zip_longest(*by_block, fillvalue=0.0))
    centre, margin = fmean(values), math.hypot(*sums, *independent) / len(values)
    return Estimate(centre, centre - margin, centre + margin)


def _variance(values: Sequence[float]) -> float:
    """Return the sample variance. `statistics.variance` uses fractions, so is slow on big data."""
    mean = fmean(values)
    return math.fsum((value - mean) * (value - mean) for value in values) / (len(values) - 1)

"""Extract one metric's values from a case's samples, with their percentiles and drift."""

import bisect
import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, linear_regression, median, variance
from typing import Any

from msgspec import Struct, structs

from ..model.metrics import PHASE, Metric
from ..model.record import Case, Observed, Sample
from .intervals import t_quantile

# How many observations must lie beyond a percentile. With fewer, its value is mostly luck.
LEAST_BEYOND = 5

_EXACT_AT = (0.0001, 0.001, 0.01, 0.05, 0.1, 0.25, 0.5)  # Also 1 minus each of these.
_EVEN_STEPS, _GROWTH = 50, 1.25


def ranks_to_keep(count: int) -> list[int]:
    """Return which positions among `count` sorted observations a record stores.

    There is a position at every 2%, and at the usual percentiles, and they get denser towards both
    ends. Fewer than 200 are kept of a million observations.
    """
    ranks = {round(step * (count - 1) / _EVEN_STEPS) for step in range(_EVEN_STEPS + 1)}
    from_end = 1.0
    while from_end < count / 10:
        ranks.add(round(from_end))
        from_end *= _GROWTH
    for rank in (_rank(share, count) for share in _EXACT_AT):
        ranks |= {math.floor(rank), math.ceil(rank)}
    return sorted(ranks | {count - 1 - rank for rank in ranks})


def observations_needed(share: float) -> int:
    """Return how many observations a block needs for a percentile. `share` is 0.99 for the p99."""
    return math.ceil(round(LEAST_BEYOND / min(share, 1 - share), 6))


def percentile(observed: Observed, share: float) -> float:
    """Return a percentile, interpolated between the stored values. `share` is 0.99 for the p99."""
    rank, ranks, values = _rank(share, observed.count), observed.ranks, observed.values
    above = bisect.bisect_left(ranks, rank)
    if ranks[above] == rank:
        return values[above]
    part = (rank - ranks[above - 1]) / (ranks[above] - ranks[above - 1])
    return values[above - 1] + part * (values[above] - values[above - 1])


def _rank(share: float, count: int) -> float:
    """Return a percentile's rank, counted from zero, by Hyndman and Fan's eighth rule.

    NumPy's default rule would underestimate the tail.
    """
    return min(max((count + 1 / 3) * share - 2 / 3, 0), count - 1)


LEAK_STRETCH = 4  # Trials in each stretch of the leak pass; a stretch serves as a block.


class Observation(Struct, frozen=True, gc=False):
    value: float
    block: int
    round: int


@dataclass
class ObservationColumns(Sequence[Observation]):
    """Holds imported observations as columns, since there may be millions."""

    values: Sequence[float]
    blocks: Sequence[int]
    rounds: Sequence[int]

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[Observation]:
        return map(Observation, self.values, self.blocks, self.rounds)

    def __getitem__(self, index: Any) -> Any:
        return Observation(self.values[index], self.blocks[index], self.rounds[index])


def samples_of(case: Case, variant: str, metric: Metric) -> list[Sample]:
    if metric.is_error:
        return _error(case, variant, metric)
    if metric.observed:
        return _statistics(observed_by(case, variant, metric), metric)
    samples: list[Sample] = getattr(case, metric.measured_in)
    meter, count = metric.meter, metric.count
    kept = [s for s in samples if s.variant == variant and (not count or count in s.counts)]
    metered = [sample for sample in kept if meter in sample.values]
    if meter.startswith(PHASE) and 0 < len(metered) < len(kept):  # A skipped phase took no time.
        return [structs.replace(s, values={meter: 0.0} | s.values) for s in kept]
    return metered


def observe(case: Case, variant: str, metric: Metric) -> list[Observation]:
    """Return a variant's values of the metric, each with its block and round."""
    samples = samples_of(case, variant, metric)
    if metric.measured_in == "leak":
        return _growth(samples, metric)
    meter, work = metric.meter, metric.rate_of
    if not work:
        return [Observation(s.values[meter] / _count(s, metric), s.block, s.round) for s in samples]
    # A trial that took no time has no rate, and dropping only such trials would bias the rest.
    if any(sample.values[meter] <= 0 for sample in samples):
        return []
    return [Observation(s.counts[work] / s.values[meter], s.block, s.round) for s in samples]


def with_resolution(metric: Metric, samples: Sequence[Sample]) -> Metric:
    """Return the metric with its resolution scaled to the figure that will be shown.

    A figure that is divided by a count, like memory per step, resolves smaller differences than the
    raw reading does. So the resolution is divided by that count, and for a leak also by the number
    of trials.
    """
    if not metric.resolution or not samples:
        return metric
    trials = max(len(samples) - 1, 1) if metric.measured_in == "leak" else 1
    count = median(_count(sample, metric) for sample in samples)
    return structs.replace(metric, resolution=metric.resolution / trials / count)


def by_block(observations: Iterable[Observation]) -> dict[int, list[float]]:
    blocks = defaultdict(list)
    for observation in observations:
        blocks[observation.block].append(observation.value)
    return blocks


def values_of(observations: Sequence[Observation]) -> Sequence[float]:
    if isinstance(observations, ObservationColumns):
        return observations.values
    return [observation.value for observation in observations]


def centre(observations: Sequence[Observation], metric: Metric) -> float:
    """Return the median of the observations, or their mean if the metric asks for that."""
    values = values_of(observations)
    return fmean(values) if metric.by_mean else median(values)


def block_figures(observations: Sequence[Observation], by_mean: bool = False) -> Sequence[float]:
    """Return the median of each block, or its mean if `by_mean` is set."""
    if isinstance(observations, ObservationColumns) and isinstance(observations.blocks, range):
        return observations.values  # Each value is a block of its own, as in most tables.
    return list(map(fmean if by_mean else median, by_block(observations).values()))


def observed_by(case: Case, variant: str, metric: Metric) -> list[Observed]:
    """Return what the variant gave to `trial.observe` for this metric, block by block."""
    return [o for o in case.observed if (o.variant, o.name) == (variant, metric.observed)]


def _statistics(blocks: list[Observed], metric: Metric) -> list[Sample]:
    """Return one sample per block, holding the metric's statistic, like the p99 or the mean.

    Return `[]` if any block has too few observations for the percentile, since leaving out only
    those blocks would bias the result.
    """
    share = metric.share
    if share and any(observed.count < observations_needed(share) for observed in blocks):
        return []

    def value(observed: Observed) -> float:
        if share:
            return percentile(observed, share)
        return observed.mean if metric.statistic == "mean" else observed.values[-1]

    return [Sample(o.variant, o.block, 0, {metric.name: value(o)}) for o in blocks]


def _error(case: Case, variant: str, metric: Metric) -> list[Sample]:
    """Return the variant's largest output error as one sample.

    The baseline, which is the measured run whose `outputs` is None, has an error of zero.
    """
    run, is_known = case.runs[variant], any(metric.name in r.errors for r in case.runs.values())
    is_baseline = run.status == "measured" and run.outputs is None
    errors = {metric.name: 0.0} if is_baseline and is_known else run.errors
    return [Sample(variant, 0, 0, errors)] if metric.name in errors else []


def _growth(levels: Sequence[Sample], metric: Metric) -> list[Observation]:
    """Return the memory growth per trial, for every `LEAK_STRETCH` trials of the leak pass."""
    observations = []
    # The stretches do not overlap, because neighbouring readings are strongly correlated.
    for block, (start, end) in enumerate(itertools.pairwise(levels[::LEAK_STRETCH])):
        growth = end.values[metric.base] - start.values[metric.base]
        observations.append(Observation(growth / (LEAK_STRETCH * _count(end, metric)), block, 0))
    return observations


def _count(sample: Sample, metric: Metric) -> float:
    return sample.counts[metric.per] if metric.per else 1


_FEWEST_BLOCKS = 5
_LEAST_DRIFT = 0.1


def drift(observations: Sequence[Observation]) -> float | None:
    """Return by what fraction the values drifted from the first block to the last.

    The drift is that of a line fitted to the logarithms of the blocks' medians. Return None if
    there are too few blocks, or if the drift is small or not statistically significant.
    """
    medians = block_figures(observations)
    if len(medians) < _FEWEST_BLOCKS or min(medians) <= 0:
        return None
    positions, logs = range(len(medians)), [math.log(value) for value in medians]
    slope, intercept = linear_regression(positions, logs)
    residuals = sum((log - intercept - slope * x) ** 2 for x, log in enumerate(logs))
    error = math.sqrt(residuals / (len(logs) - 2) / (variance(positions) * (len(logs) - 1)))
    change = math.expm1(slope * (len(logs) - 1))
    clear = abs(slope) > t_quantile(len(logs) - 2) * error
    return change if clear and abs(change) > _LEAST_DRIFT else None

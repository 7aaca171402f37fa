"""Extract the values of one metric from a case's samples."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import Any

from msgspec import Struct, structs

from ..model.metrics import PHASE, Metric
from ..model.record import Case, Observed, Sample
from .percentiles import observations_needed, percentile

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
    """Return the metric with its resolution divided by its count, and by a leak pass's trials."""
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
    """Return one sample of the metric's statistic per block, or none if a block is too small.

    Leaving out only the blocks with too few observations would bias the rest.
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
    """Return the memory growth per trial in each stretch of the leak pass."""
    observations = []
    # The stretches do not overlap, because neighbouring readings are strongly correlated.
    for block, (start, end) in enumerate(itertools.pairwise(levels[::LEAK_STRETCH])):
        growth = end.values[metric.base] - start.values[metric.base]
        observations.append(Observation(growth / (LEAK_STRETCH * _count(end, metric)), block, 0))
    return observations


def _count(sample: Sample, metric: Metric) -> float:
    return sample.counts[metric.per] if metric.per else 1

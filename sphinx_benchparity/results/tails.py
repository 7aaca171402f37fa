"""Compute percentiles, with intervals, of the values that a variant gave to `trial.observe`."""

from statistics import median

from ..analysis.intervals import Estimate, level_interval
from ..analysis.series import observations_needed, observed_by, percentile
from .rows import Row

_PERCENTS = (10, 25, 50, 75, 90, 95, 98, 99, 99.5, 99.8, 99.9, 99.95, 99.98, 99.99, 99.999)


def percentiles(row: Row) -> dict[float, Estimate]:
    """Return the percentiles of the row's observed values, each with its interval, by percent.

    They reach into the worse tail, like p99 for a latency. A percentile is left out if any block
    has too few observations for it.
    """
    blocks = observed_by(row.case, row.variant.name, row.metric) if row.case else []
    estimates = {}
    for percent in _PERCENTS if row.metric.better == "lower" else (100 - p for p in _PERCENTS):
        if blocks and min(block.count for block in blocks) >= observations_needed(percent / 100):
            values = [percentile(block, percent / 100) for block in blocks]
            estimates[round(percent, 3)] = level_interval(median(values), values)
    return estimates

"""The distribution behind a metric that `trial.observe` gave, as percentiles with intervals."""

from statistics import median

from ..analysis.intervals import Estimate, level_interval
from ..analysis.percentiles import observations_needed, percentile
from ..analysis.series import observed_by
from .rows import Row

_PERCENTS = (10, 25, 50, 75, 90, 95, 98, 99, 99.5, 99.8, 99.9, 99.95, 99.98, 99.99, 99.999)


def percentiles(row: Row) -> dict[float, Estimate]:
    """By percent, as far into the bad tail as each block's observations reach."""
    blocks = observed_by(row.case, row.variant.name, row.metric) if row.case else []
    found = {}
    for percent in _PERCENTS if row.metric.better == "lower" else (100 - p for p in _PERCENTS):
        if blocks and min(each.count for each in blocks) >= observations_needed(percent / 100):
            values = [percentile(each, percent / 100) for each in blocks]
            found[round(percent, 3)] = level_interval(median(values), values)
    return found

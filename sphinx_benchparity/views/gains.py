"""Gains as library authors state them: "3.2× faster", where "69% less time" is hard to picture."""

from ..model.metrics import Metric
from ..results.rows import Row

_LARGE_GAIN = 1.5


def is_speed(metric: Metric) -> bool:
    return metric.is_time or bool(metric.rate_of)


def is_large_gain(row: Row) -> bool:
    gain = row.speedup
    return bool(gain and gain.value >= _LARGE_GAIN and (gain.low > 1 or not gain.bounded))


def better_word(metric: Metric) -> str:
    return "faster" if is_speed(metric) else metric.better


def worse_word(metric: Metric) -> str:
    if is_speed(metric):
        return "slower"
    return "higher" if metric.better == "lower" else "lower"

"""Gains as library authors state them: "3.2× faster", where "69% less time" is hard to picture."""

import math
from collections.abc import Sequence

from ..model.metrics import Metric
from ..results.rows import Row

_LARGE_GAIN = 1.5
_ALIKE = 1e-6


def is_speed(metric: Metric) -> bool:
    return metric.is_time or bool(metric.rate_of)


def is_large_gain(row: Row) -> bool:
    gain = row.speedup
    return bool(gain and gain.value >= _LARGE_GAIN and (gain.low > 1 or not gain.bounded))


def echoes(rows: Sequence[Row], earlier: Sequence[Row]) -> bool:
    """Whether one metric's rows add no more than a unit to another's, as a rate does to a time."""
    metrics = rows[0].metric, earlier[0].metric
    if metrics[0].meter != metrics[1].meter or not any(metric.rate_of for metric in metrics):
        return False
    return len(rows) == len(earlier) and all(map(_same_gain, rows, earlier))


def _same_gain(row: Row, other: Row) -> bool:
    if row.budget or row.doubts != other.doubts or row.measured != other.measured:
        return False
    if row.speedup and other.speedup:
        return math.isclose(row.speedup.value, other.speedup.value, rel_tol=_ALIKE)
    return not row.comparison and not other.comparison


def better_word(metric: Metric) -> str:
    return "faster" if is_speed(metric) else metric.better


def worse_word(metric: Metric) -> str:
    if is_speed(metric):
        return "slower"
    return "higher" if metric.better == "lower" else "lower"

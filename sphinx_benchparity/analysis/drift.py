"""Detect a steady change of speed over the course of a measurement."""

import math
from collections.abc import Sequence
from statistics import linear_regression, variance

from .intervals import t_quantile
from .series import Observation, block_figures

_FEWEST_BLOCKS = 5
_LEAST_DRIFT = 0.1


def drift(observations: Sequence[Observation]) -> float | None:
    """Return the fitted relative change from first block to last, if it is clear and large."""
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

"""One row of the published tables."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from scipy.stats import binomtest, ttest_1samp


class Figure(NamedTuple):
    name: str
    ours: str
    peers: str
    target: str
    met: bool


class Ratio(NamedTuple):
    value: float
    low: float
    high: float


def mean_ratio(ratios: Sequence[float]) -> Ratio:
    """The geometric mean, with its 95% interval."""
    logarithms = [math.log(ratio) for ratio in ratios]
    interval = ttest_1samp(logarithms, 0).confidence_interval()
    return Ratio(*map(math.exp, (sum(logarithms) / len(logarithms), *interval)))


class Rate:
    """How often something happened, with its exact 95% interval."""

    def __init__(self, outcomes: Sequence[bool]) -> None:
        self._test = binomtest(int(sum(outcomes)), len(outcomes))
        self.value = self._test.statistic
        self.low, self.high = self._test.proportion_ci()

    def __str__(self) -> str:
        return f"{self.value:.0%} of {self._test.n} ({self.low:.0%} to {self.high:.0%})"

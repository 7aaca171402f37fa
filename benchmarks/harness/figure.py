"""One row of the published tables."""

from collections.abc import Sequence
from typing import NamedTuple

from scipy.stats import binomtest


class Figure(NamedTuple):
    name: str
    ours: str
    peers: str
    target: str
    met: bool


class Rate:
    """How often something happened, with its exact 95% interval."""

    def __init__(self, outcomes: Sequence[bool]) -> None:
        self._test = binomtest(int(sum(outcomes)), len(outcomes))
        self.value = self._test.statistic
        self.low, self.high = self._test.proportion_ci()

    def __str__(self) -> str:
        return f"{self.value:.0%} of {self._test.n} ({self.low:.0%} to {self.high:.0%})"

"""Compute percentiles of a block's observations from the subset that a record keeps."""

import bisect
import math

from ..model.record import Observed

# How many observations must lie beyond a percentile. With fewer, its value is mostly luck.
LEAST_BEYOND = 5

_EXACT_AT = (0.0001, 0.001, 0.01, 0.05, 0.1, 0.25, 0.5)  # Also 1 minus each of these.
_EVEN_STEPS, _GROWTH = 50, 1.25


def ranks_to_keep(count: int) -> list[int]:
    """Return the ranks that a record keeps of `count` observations: under 200 of a million.

    The ranks lie at every 2%, ever more densely towards both ends, and at the usual percentiles.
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
    """Return how many observations a block needs for a percentile, like 0.99 for the p99."""
    return math.ceil(round(LEAST_BEYOND / min(share, 1 - share), 6))


def percentile(observed: Observed, share: float) -> float:
    """Interpolate a percentile between the kept ranks. `share` is 0.99 for the p99."""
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

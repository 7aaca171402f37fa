"""Tell from a block's times whether its trials were still getting quicker."""

from collections.abc import Mapping
from statistics import median

from ...model.metrics import SHORTEST_REGION

# Factors between the quickest early trial and the slowest later one.
_CLEARLY, _FAR, _FOR_TWO_TRIALS = 1.2, 1.6, 3


def cold_trials(times: Mapping[str, list[float]], calls: Mapping[str, int]) -> dict[str, int]:
    """Count each variant's first trials that were all slower than all of its later ones.

    `calls` has the number of calls behind each of a variant's times.
    """
    found = {}
    for name, series in times.items():
        others = [row for other, row in times.items() if other != name and len(row) == len(series)]
        for count in range(1, len(series)):
            # Noise explains a small drop if a single trial shows it, or if every variant has it.
            is_single = min(count, len(series) - count) < 2
            shared = min((_drop(row[:count], row[count:]) for row in others), default=1)
            least = _FAR if is_single else min(_CLEARLY * max(shared, 1), _FAR)
            early, later = min(series[:count]), max(series[count:])
            is_visible = (early - later) * calls[name] > SHORTEST_REGION
            if is_visible and early > (least if series[2:] else _FOR_TWO_TRIALS) * later:
                found[name] = count
    return found


def _drop(early: list[float], later: list[float]) -> float:
    return median(early) / median(later) if median(later) else 1

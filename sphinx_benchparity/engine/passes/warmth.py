"""Tell from a block's times whether its trials were still getting quicker."""

from collections.abc import Mapping
from statistics import median

_CLEARLY, _FAR = 1.2, 1.6  # Factors between the quickest early trial and the slowest later one.


def cold_trials(times: Mapping[str, list[float]]) -> dict[str, int]:
    """Count each variant's first trials that were all slower than all of its later ones."""
    found = {}
    for name, own in times.items():
        others = [each for other, each in times.items() if other != name and len(each) == len(own)]
        for count in range(1, len(own)):
            # Noise explains a small drop if a single trial shows it, or if every variant has it.
            is_single = min(count, len(own) - count) < 2
            shared = min((_drop(each[:count], each[count:]) for each in others), default=1)
            least = _FAR if is_single else min(_CLEARLY * max(shared, 1), _FAR)
            if min(own[:count]) > least * max(own[count:]):
                found[name] = count
    return found


def _drop(early: list[float], later: list[float]) -> float:
    return median(early) / median(later) if median(later) else 1

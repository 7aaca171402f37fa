"""Begin each brief round on a core whose speed is steady.

The choice knows nothing of the variants, and is made before the round's order is drawn, so it
favours none of them.
"""

import math
import time
from itertools import repeat
from statistics import fmean, pstdev

from ...worker.trial import cores

_LEAST_INTERVAL = 0.01  # Seconds between two looks.
_BRIEF_ROUND = 0.05  # A core's steadiness now says little about the end of a longer one.
_MOST_HOPS = 6
_PROBES, _PROBE_LENGTH, _STEADY_SPREAD = 20, 10_000, 0.07


class CoreFinder:
    def __init__(self) -> None:
        self._looked_at = -math.inf

    def core_for_round(self, core: int | None, round_time: float) -> int | None:
        """The core to start on: this one, unless its speed flickers."""
        is_due = time.monotonic() - self._looked_at >= _LEAST_INTERVAL
        if core is not None and round_time < _BRIEF_ROUND and is_due:
            core = _steady_core(core)
            self._looked_at = time.monotonic()
        return core


def _steady_core(core: int) -> int:
    """A virtual core flickers between two speeds while its sibling thread starts and stops."""
    for _ in range(_MOST_HOPS):
        cores.move_to(core)
        if _spread_of_speed() < _STEADY_SPREAD:
            break
        core = cores.after(core)
    return core


def _spread_of_speed() -> float:
    times = []
    for _ in range(_PROBES):
        started = time.perf_counter()
        state = 0
        for _ in repeat(None, _PROBE_LENGTH):
            state = (state + 1) & 63  # Small integers, so that nothing is allocated.
        times.append(time.perf_counter() - started)
    return pstdev(times) / fmean(times)

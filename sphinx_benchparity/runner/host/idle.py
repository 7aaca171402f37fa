"""Begin each round on a core that is idle, and whose speed is steady.

A burst of load lasts for many rounds, and would carry their median with it. The wait knows nothing
of the variants and ends before the round's order is drawn, so it favours none of them.
"""

import math
import time
from itertools import repeat
from pathlib import Path
from statistics import fmean, pstdev

from ...worker import cores

_LONGEST_BURST = 2  # Seconds. Load that outlasts this is taken to be there for good.
_TIME_SLICE = 0.01  # The scheduler lets neither of two rivals run for this long.
_BRIEF_ROUND = 0.05  # A core's steadiness now says little about the end of a longer one.
_MOST_HOPS = 6
_PROBES, _PROBE_LENGTH, _STEADY_SPREAD = 20, 10_000, 0.07


class CoreFinder:
    def __init__(self, patience: float) -> None:
        self._patience = patience  # Seconds left to spend, over all rounds.
        self._looked_at = -math.inf

    def wait_for_idle_core(self, core: int | None, round_time: float) -> int | None:
        """Returns the core to start on: this one, unless another is calmer."""
        started = time.monotonic()
        if core is None or self._patience <= 0 or started - self._looked_at < _TIME_SLICE:
            return core
        if round_time < _BRIEF_ROUND:
            core = _steady_core(core)
        if _others_are_running():
            core = self._free_core(core)
        self._looked_at = time.monotonic()
        self._patience -= self._looked_at - started
        return core

    def _free_core(self, core: int) -> int | None:
        deadline = time.monotonic() + min(self._patience, _LONGEST_BURST)
        cores.move_to(core)
        while not _has_core_to_itself():
            if time.monotonic() > deadline:
                self._patience = 0
                break
            time.sleep(_TIME_SLICE)  # The kernel wakes us on an idle core, if there is one.
        return cores.current()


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


def _others_are_running() -> bool:
    try:
        running, _, _ = Path("/proc/loadavg").read_text().split()[3].partition("/")
    except (OSError, IndexError):
        return True
    return running != "1"


def _has_core_to_itself() -> bool:
    started, used = time.perf_counter(), time.thread_time()
    while (elapsed := time.perf_counter() - started) < _TIME_SLICE:
        pass
    return time.thread_time() - used > 0.9 * elapsed

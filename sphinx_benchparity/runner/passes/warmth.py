"""Time a short job warm, as a loop does.

Another variant's turn empties the CPU's caches. Where that slows the first call of a turn, each
turn begins with a lead-in of untimed trials. Other jobs get none, since it widens the interval.
"""

import math
import random
from collections import defaultdict
from collections.abc import Mapping
from statistics import median

from ...worker.protocol import RunTrial
from ...worker.reports import TimingReport, TurnReport
from ..spending import WARM_UPS
from .schedule import Schedule

_SHORT = 0.05  # Seconds, for a whole trial. A longer one refills the caches in a small part of it.
_AFFORDABLE = 0.25  # A rival that takes longer than this gets no lead-in.
_FEWEST_CALLS, _MOST_CALLS, _LEAST_SECONDS = 2, 30, 0.004  # Of a lead-in.
_MORE_CALLS = 3  # Up to one less than this are added, so that no cost on every nth call is hidden.
_TEST_TURNS = 5
_COLD = 1.04  # A turn's first call, over its later ones.


class LeadIns:
    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule
        self._calls = 0
        self._names: list[str] = []

    def seeds(self, name: str, *position: object) -> tuple[int, ...]:
        """None equals a timed trial's, so that no cache holds that trial's answer."""
        if not self._calls or name not in self._names:
            return ()
        more = random.Random(self._schedule.seed("lead-in", *position)).randrange(_MORE_CALLS)
        return self._seeds(self._calls + more, "lead-in", *position)

    def find_need(self, first_round: Mapping[str, TimingReport]) -> bool:
        """Whether there is a short job whose first call is slow, in a few turns of warm-ups."""
        schedule = self._schedule
        lengths = {name: first_round[name].whole_call for name in schedule.in_workers}
        # `trial.repeat` makes untimed calls of its own.
        short = [n for n in lengths if lengths[n] < _SHORT and not first_round[n].repeats.timed]
        if not short or not schedule.benchmark.warmups:
            return False
        # All are called equally often, since their outputs may depend on that.
        self._names = [name for name in lengths if lengths[name] < _AFFORDABLE]
        wanted = math.ceil(_LEAST_SECONDS / max(min(lengths[name] for name in short), 1e-9))
        affordable = int(_SHORT / max(*(lengths[name] for name in self._names), 1e-9))
        calls = max(min(wanted, affordable, _MOST_CALLS), _FEWEST_CALLS)
        turns = self._test_turns(calls)
        if any(median(turns[name] or [1]) > _COLD for name in short):
            self._calls = calls
        return bool(self._calls)

    def _test_turns(self, calls: int) -> dict[str, list[float]]:
        """For each turn of each variant, the time of its first call over that of its last two."""
        schedule, found = self._schedule, defaultdict(list)
        order = schedule.shuffled(self._names)  # Kept, so that each turn follows another's.
        for turn in range(_TEST_TURNS):
            *lead_in, last = self._seeds(calls + 1, "test turn", turn)
            request = RunTrial("turn", last, tuple(lead_in))
            for name in (name for name in order if name not in schedule.stopped):
                with schedule.guard(name):
                    processes = schedule.processes[name]
                    times = schedule.run(processes, request, TurnReport, activity=WARM_UPS)[0].times
                    if warm := median(times[-2:]):
                        found[name].append(times[0] / warm)
        return found

    def _seeds(self, count: int, *position: object) -> tuple[int, ...]:
        return tuple(self._schedule.seed(*position, index) for index in range(count))

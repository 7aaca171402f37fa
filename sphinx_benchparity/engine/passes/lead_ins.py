"""Lead-ins: untimed trials that warm the CPU's caches before a short timed trial.

Another variant's turn empties the caches. Where that slows the first call of a turn, each turn
begins with a lead-in. Other jobs get none, since a lead-in widens the interval.
"""

import itertools
import math
import random
from collections import defaultdict
from collections.abc import Mapping
from statistics import median

from ...worker.protocol import RunTrial
from ...worker.reports import TimingReport, TurnReport
from ..spending import WARM_UPS
from .schedule import TrialSchedule

_SHORT = 0.03  # Seconds, for a whole trial. A longer one refills the caches in a small part of it.
_AFFORDABLE = 0.25  # Seconds. A variant whose trial takes longer gets no lead-in.
_TEST_TURNS, _FEWEST_CALLS, _MOST_CALLS, _TURN_SECONDS = 5, 4, 20, 0.06
_COLD, _WARM = 1.04, 1.02  # Limits on a call's time, divided by that of its turn's last calls.
_SHORTEST_LEAD_IN = 2
_MORE_CALLS = 3  # A lead-in's length varies, so that it hides no cost that comes every nth call.


class LeadIns:
    def __init__(self, schedule: TrialSchedule) -> None:
        self._schedule = schedule
        self._calls = 0
        self._names: list[str] = []

    def seeds(self, name: str, *position: object) -> tuple[int, ...]:
        """Return a lead-in's seeds. No timed trial has them, so its answer is never cached."""
        if not self._calls or name not in self._names:
            return ()
        more = random.Random(self._schedule.seed("lead-in", *position)).randrange(_MORE_CALLS)
        return self._seeds(self._calls + more, "lead-in", *position)

    def find_need(self, first_round: Mapping[str, TimingReport]) -> bool:
        """Run a few test turns, and return whether a short job's slow start needs a lead-in."""
        schedule = self._schedule
        lengths = {name: first_round[name].whole_call for name in schedule.in_workers}
        # `trial.repeat` makes untimed calls of its own.
        short = [n for n in lengths if lengths[n] < _SHORT and not first_round[n].repeats.timed]
        if not short or not schedule.benchmark.warmups:
            return False
        # All are called equally often, since their outputs may depend on that.
        self._names = [name for name in lengths if lengths[name] < _AFFORDABLE]
        wanted = _TURN_SECONDS / max(min(lengths[name] for name in short), 1e-9)
        affordable = _AFFORDABLE / max(*(lengths[name] for name in self._names), 1e-9)
        calls = max(int(min(wanted, affordable, _MOST_CALLS)), _FEWEST_CALLS)
        turns = self._test_turns(calls, short)
        self._calls = max(_calls_to_warm(turns[name]) for name in short)
        return bool(self._calls)

    def _test_turns(self, calls: int, short: list[str]) -> dict[str, list[list[float]]]:
        """Return, by variant and turn, each call's time divided by that of the last calls."""
        schedule = self._schedule
        found: dict[str, list[list[float]]] = defaultdict(list)
        order = schedule.shuffled(self._names)  # Fixed, so no variant has two turns in a row.
        for turn in range(_TEST_TURNS):
            if all(_is_warm_at_once(found[name]) for name in short):
                break
            *lead_in, last = self._seeds(calls, "test turn", turn)
            request = RunTrial("turn", last, tuple(lead_in))
            for name in (name for name in order if name not in schedule.stopped):
                with schedule.guard(name):
                    processes = schedule.processes[name]
                    reports = schedule.run(processes, request, TurnReport, activity=WARM_UPS)
                    found[name].append(_relative(reports[0].times))
        return found

    def _seeds(self, count: int, *position: object) -> tuple[int, ...]:
        return tuple(self._schedule.seed(*position, index) for index in range(count))


def _relative(times: list[float]) -> list[float]:
    level = median(times[-max(len(times) // 3, 2) :])
    return [time / level if level else 1 for time in times]


def _is_warm_at_once(turns: list[list[float]]) -> bool:
    return sum(turn[0] <= _WARM for turn in turns) >= 2


def _calls_to_warm(turns: list[list[float]]) -> int:
    """Return the length of the lead-in, or 0 unless nearly every turn's first call is slow."""
    if len(turns) < _TEST_TURNS or _is_warm_at_once(turns):
        return 0
    first, *later = zip(*turns, strict=True)
    if median(first) <= _COLD:
        return 0
    cold = 1 + len(list(itertools.takewhile(lambda call: median(call) > _WARM, later)))
    return max(math.ceil(1.5 * cold), _SHORTEST_LEAD_IN)  # Other work may empty more of the caches.

"""Run the timed rounds of one case, and repeat any round that does not show the steady state.

A round is repeated if torch.compile was still compiling. In the first block it is also repeated if
copy-on-write slowed a forked worker, or if turns need a lead-in (see `LeadIns`).
"""

import itertools
import math
import random
import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import median
from typing import NamedTuple

from ...model.metrics import SHORTEST_REGION
from ...worker.protocol import OwnPages, Reply, RunTrial, TrialKind
from ...worker.reports import TimingReport, TurnReport
from ..events import STARTING, WARM_UPS
from .schedule import CrowdedError, TrialSchedule
from .workers import Workers

_NOTABLE_COPYING, _HEAVY_COPYING = 0.02, 0.2  # Shares of a timed region spent copying pages.
_ROUNDS_OF_COPYING = 3  # In the first two rounds, the copies may be the worker's own overhead.
_MOST_COMPILING = 4  # Rounds of one worker. After 8 recompilations, torch stops compiling at all.

# For lead-ins.
_SHORT = 0.03  # Seconds, for a whole trial. A longer one refills the caches in a small part of it.
_AFFORDABLE = 0.25  # Seconds. A variant whose trial takes longer gets no lead-in.
_TEST_TURNS, _FEWEST_CALLS, _MOST_CALLS, _TURN_SECONDS = 5, 4, 20, 0.06
_COLD, _WARM = 1.04, 1.02  # Limits on a call's time, divided by that of its turn's last calls.
_SHORTEST_LEAD_IN = 2
_MORE_CALLS = 3  # A lead-in's length varies, so that it hides no cost that comes every nth call.

# Factors between a block's quickest early trial and its slowest later one.
_CLEARLY, _FAR, _FOR_TWO_TRIALS = 1.2, 1.6, 3


class TimedTrial(NamedTuple):
    request: RunTrial
    reports: list[TimingReport]  # By rank.
    seconds: float  # Including our own overhead.

    @property
    def copying_share(self) -> float:
        return max(r.copying_time / r.region if r.region else 0 for r in self.reports)


class Rounds:
    def __init__(self, workers: Workers) -> None:
        self.repetitions = 0  # How often the first block was repeated, each time with new seeds.
        self._workers, self._schedule = workers, workers.schedule
        self._lead_ins = LeadIns(self._schedule)
        self._has_tested_turns = False
        self._compiling: Counter[tuple[int, str]] = Counter()  # Rounds, by block and variant.
        self._copying: Counter[str] = Counter()  # Rounds in a row with notable copying.
        self._never_settles: set[str] = set()

    def run(
        self, block: int, round_: int, names: list[str], outputs_of: set[str], is_first_block: bool
    ) -> dict[str, TimedTrial]:
        attempt = 100 * self.repetitions * (block == 0)
        while True:
            # A new seed, so that no cache has the answer. Variants that run apart must keep theirs.
            position = (block, round_, attempt) if attempt else (block, round_)
            trials = self._run(position, names, outputs_of, watches_copies=is_first_block)
            changes = [self._is_compiling(block, trials)]
            if is_first_block and self._schedule.resident and not changes[0]:
                changes += [self._copies_pages(trials), self._needs_lead_ins(trials)]
            if not any(changes):
                return {name: trials[name] for name in trials if name in self._schedule.active}
            attempt += self._schedule.resident

    def _run(
        self, position: Sequence[int], names: list[str], outputs_of: set[str], watches_copies: bool
    ) -> dict[str, TimedTrial]:
        schedule, trials = self._schedule, {}
        kind: TrialKind = "batch" if schedule.holds_trials else "timing"
        for name in schedule.shuffled(names):
            seed, lead_in = schedule.seed(*position), self._lead_ins.seeds(name, *position)
            request = RunTrial(kind, seed, lead_in, name in outputs_of, watches_copies)
            with schedule.guard(name):
                started = time.monotonic()
                reports = schedule.run(name, request, TimingReport)
                if schedule.shares_gpu(name) and any(report.gpu.ran_short for report in reports):
                    raise CrowdedError(name)
                request = schedule.processes[name].history[-1]
                trials[name] = TimedTrial(request, reports, time.monotonic() - started)
        return trials

    def _is_compiling(self, block: int, trials: dict[str, TimedTrial]) -> bool:
        compiled = {name for name in trials if any(r.compiled for r in trials[name].reports)}
        self._compiling.update((block, name) for name in compiled)
        self._never_settles |= {n for n in compiled if self._compiling[block, n] > _MOST_COMPILING}
        return bool(self._schedule.benchmark.warmups and compiled - self._never_settles)

    def _copies_pages(self, trials: dict[str, TimedTrial]) -> bool:
        """Find the forked workers that are slowed by copy-on-write, and have them copy all pages.

        Return whether a new such worker was found, in which case the round must run again. Copying
        all pages takes time, so a small, brief slowdown is ignored: the median discards it.
        """
        schedule, shares = self._schedule, {name: trials[name].copying_share for name in trials}
        for name, share in shares.items():
            self._copying[name] = self._copying[name] + 1 if share > _NOTABLE_COPYING else 0
        enough = min(_ROUNDS_OF_COPYING, math.ceil(schedule.benchmark.rounds / 2))
        slowed = {n for n in shares if self._copying[n] >= enough or shares[n] > _HEAVY_COPYING}
        if not slowed - self._workers.own_pages:
            return False
        for name in schedule.shuffled(list(slowed)):
            with schedule.guard(name), schedule.spending.on(STARTING):
                schedule.processes[name].ask(OwnPages(), Reply, "copying its memory")
        self._workers.own_pages |= slowed
        return True

    def _needs_lead_ins(self, trials: dict[str, TimedTrial]) -> bool:
        if self._has_tested_turns or self._never_settles:
            return False
        self._has_tested_turns = True
        return self._lead_ins.find_need({name: trial.reports[0] for name, trial in trials.items()})


class LeadIns:
    """Plans lead-ins: untimed trials that warm the CPU's caches before a short timed trial.

    Another variant's turn empties the caches. Where that slows the first call of a turn, each turn
    begins with a lead-in. Other jobs get none, since a lead-in widens the interval.
    """

    def __init__(self, schedule: TrialSchedule) -> None:
        self._schedule = schedule
        self._calls = 0
        self._names: list[str] = []

    def seeds(self, name: str, *position: object) -> tuple[int, ...]:
        """Return a seed for each trial of the variant's lead-in, or `()` if it gets no lead-in.

        No timed trial has these seeds, so a lead-in cannot put a timed trial's answer in a cache.
        """
        if not self._calls or name not in self._names:
            return ()
        more = random.Random(self._schedule.seed("lead-in", *position)).randrange(_MORE_CALLS)
        return self._seeds(self._calls + more, "lead-in", *position)

    def find_need(self, first_round: Mapping[str, TimingReport]) -> bool:
        """Run a few test turns, set the length of the lead-in, and return whether one is needed.

        A lead-in is needed if a variant's trials are short, and the first of a turn is slower than
        the later ones.
        """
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
        """Give each variant a few turns of `calls` trials. Return the times by variant and turn.

        Each time is divided by the median time of its turn's last trials.
        """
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
                    reports = schedule.run(name, request, TurnReport, WARM_UPS)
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
    """Return how many trials a lead-in needs, judging by the relative times of the test `turns`.

    Return 0 unless the first trial was slow in nearly every turn.
    """
    if len(turns) < _TEST_TURNS or _is_warm_at_once(turns):
        return 0
    first, *later = zip(*turns, strict=True)
    if median(first) <= _COLD:
        return 0
    cold = 1 + len(list(itertools.takewhile(lambda call: median(call) > _WARM, later)))
    return max(math.ceil(1.5 * cold), _SHORTEST_LEAD_IN)  # Other work may empty more of the caches.


def cold_trials(times: Mapping[str, list[float]], calls: Mapping[str, int]) -> dict[str, int]:
    """Return how many of each variant's first trials were clearly slower than all its later ones.

    Such trials show that the variant had not warmed up. A variant with none is left out. `calls`
    gives, by variant, the number of calls over which each time was averaged.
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

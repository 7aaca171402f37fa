"""The timed rounds of one case. A round that does not show the steady state is run again.

That is a round in which torch.compile was still compiling, or an early one which shows that forks
must copy their memory first, or that turns need a lead-in.
"""

import math
import time
from collections import Counter
from typing import NamedTuple

from ...worker.protocol import OwnPages, Reply, RunTrial, TrialKind
from ...worker.reports import TimingReport
from ..spending import STARTING
from .lead_ins import LeadIns
from .schedule import CrowdedError
from .workers import Workers

_NOTABLE_COPYING, _HEAVY_COPYING = 0.02, 0.2  # Shares of a timed region spent copying pages.
_ROUNDS_OF_COPYING = 3  # Our own code makes copies around the first two, which may be counted.
_MOST_COMPILING = 4  # Rounds of one worker. After 8 recompilations, torch stops compiling at all.


class TimedTrial(NamedTuple):
    request: RunTrial
    reports: list[TimingReport]  # By rank.
    seconds: float  # Including our own overhead.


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
        self,
        position: tuple[int, ...],
        names: list[str],
        outputs_of: set[str],
        watches_copies: bool,
    ) -> dict[str, TimedTrial]:
        schedule, trials = self._schedule, {}
        kind: TrialKind = "batch" if schedule.holds_trials else "timing"
        for name in schedule.shuffled(names):
            seed, lead_in = schedule.seed(*position), self._lead_ins.seeds(name, *position)
            request = RunTrial(kind, seed, lead_in, name in outputs_of, watches_copies)
            with schedule.guard(name):
                started = time.monotonic()
                reports = schedule.run(schedule.processes[name], request, TimingReport)
                if schedule.shares_gpu(name) and any(report.gpu.ran_short for report in reports):
                    raise CrowdedError(name)
                request = schedule.processes[name].history[-1]
                trials[name] = TimedTrial(request, reports, time.monotonic() - started)
        return trials

    def _is_compiling(self, block: int, trials: dict[str, TimedTrial]) -> bool:
        compiled = {
            name for name in trials if any(report.compiled for report in trials[name].reports)
        }
        self._compiling.update((block, name) for name in compiled)
        self._never_settles |= {n for n in compiled if self._compiling[block, n] > _MOST_COMPILING}
        return bool(self._schedule.benchmark.warmups and compiled - self._never_settles)

    def _copies_pages(self, trials: dict[str, TimedTrial]) -> bool:
        """Make forks that page copies slow down own all their pages. Return whether any did.

        Copying every page takes time, so a few copies that come only once are left to the median.
        """
        schedule, shares = self._schedule, {name: _copying(trials[name]) for name in trials}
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


def _copying(trial: TimedTrial) -> float:
    return max(
        report.copying_time / report.region if report.region else 0 for report in trial.reports
    )

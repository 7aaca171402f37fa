"""Decide a case's rounds and blocks, which variants take part, their order and their seeds."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from statistics import fmean

from ...declaration.keys import Benchmark, CaseValues
from ...model.record import Case, Conditions, OwnMetric, Run
from ...worker.protocol import Devices, Prepare, Reply, RunTrial
from ..events import PREPARING, TRIALS, Spending
from ..host import readings
from ..host.nvml import Nvml
from ..host.placement import Placement
from ..parity.checking import OutputsSeen
from ..plan import Impressions, Plan, Tally
from ..processes.launchers import Launchers
from ..processes.ranks import StoppedError
from ..processes.variant import KeptWorkers, T, VariantProcesses

FEWEST_BLOCKS = 5
EARLY_STOPS = FEWEST_BLOCKS, 7  # The numbers of blocks after which a precise case ends.
_SHARE_FOR_EXTRA_PASSES = 0.5  # Of `max_time`. After that, extra passes do only their minimum.
_MOST_ROUNDS = 15
# Batches of one call on one input vary far less than blocks do, so a block needs few of them.
_FEWEST_BATCHES, _SHARE_FOR_BATCHES = 3, 0.2


class Pace:
    """Decides how many rounds and blocks a case gets. To fit `max_time`, it cuts rounds first."""

    def __init__(self, benchmark: Benchmark, block_seconds: float, clock: Callable[[], float]):
        """Start with the declared rounds. `clock` returns the seconds that the case has used."""
        self.rounds = benchmark.rounds
        self.times_batches = False  # Whether a round is one batch of a held trial.
        self._block_seconds = block_seconds
        self.is_first_block = True  # In this run, which may resume from an earlier run's blocks.
        self._benchmark = benchmark
        self._clock = clock
        self._trials: list[float] = []
        self._overhead: float | None = None  # Of a block: starting workers, and warming up.

    def begin_block(self) -> None:
        self._block_start = self._clock()
        self._trials = []

    def note_trial(self, seconds: float) -> None:
        self._trials.append(seconds)

    def plan_rounds(self, blocks_done: int) -> None:
        """Set `self.rounds` so that the remaining blocks fit in the time that is left.

        The length of a round is estimated from the trials of the current block.
        """
        benchmark = self._benchmark
        if not self._trials or blocks_done >= benchmark.blocks:
            return
        # The first block also pays for imports, so until the second we count warm-ups alone.
        overhead = self._overhead or benchmark.warmups * self._round_time
        time_left = benchmark.max_time - self._block_start
        per_block = time_left / (benchmark.blocks - blocks_done) - overhead
        wanted, round_time = benchmark.rounds, max(self._round_time, 1e-9)
        if benchmark.adds_rounds:
            block = self._block_seconds * (_SHARE_FOR_BATCHES if self.times_batches else 1)
            wanted = min(wanted, _FEWEST_BATCHES) if self.times_batches else wanted
            wanted = max(wanted, min(int(block / round_time), _MOST_ROUNDS))
        self.rounds = max(1, min(wanted, int(per_block / round_time)))

    def end_block(self, blocks_done: int) -> None:
        if not self.is_first_block:
            self._overhead = self._clock() - self._block_start - sum(self._trials)
        self._block_start, self.is_first_block = self._clock(), False
        self.plan_rounds(blocks_done)

    def has_time_for_block(self) -> bool:
        block_time = (self._overhead or 0) + self.rounds * self._round_time
        return self._clock() + block_time <= self._benchmark.max_time

    def has_room_for_round(self) -> bool:
        is_short = sum(self._trials) + self._round_time <= self._block_seconds
        return is_short and len(self._trials) < _MOST_ROUNDS * len(self._benchmark.variants)

    def has_time_for_pass(self) -> bool:
        return self._clock() < _SHARE_FOR_EXTRA_PASSES * self._benchmark.max_time

    def sure_blocks(self, blocks_done: int) -> int:
        """Return the next number of blocks at which the case may stop, if time does not run out."""
        early = EARLY_STOPS if self._benchmark.stops_early else ()
        stops = (stop for stop in (*early, self._benchmark.blocks) if stop > blocks_done)
        return min(stops, default=blocks_done + 1)

    @property
    def _round_time(self) -> float:
        return fmean(self._trials or [0]) * len(self._benchmark.variants)


@dataclass
class Bench:
    """Holds what all the cases of a plan share, like the launchers and the chosen devices."""

    launchers: Launchers
    nvml: Nvml
    spending: Spending
    devices: dict[str, Devices]  # What each variant's libraries can use.
    kept: KeptWorkers = field(default_factory=KeptWorkers)
    placement: Placement = field(default_factory=Placement)
    metrics: dict[str, OwnMetric] = field(default_factory=dict)  # Units must not change.
    gpu_processes: int = 0  # How many processes other programs have on the GPUs.


@dataclass
class CrowdedError(Exception):
    """A variant ran short of GPU memory, perhaps because another variant's worker was using it."""

    variant: str
    stop: StoppedError | None = None  # None if its allocator recovered.


class RepeatError(Exception):
    """The block under way must run again, in new workers."""


class NeedsNewWorkersError(Exception):
    """A variant is a test that can run only once in a process, so each trial needs a new worker."""


class TrialSchedule:
    """Runs the single trials of one case, and holds the state that all its passes share."""

    def __init__(self, plan: Plan, case: CaseValues, bench: Bench) -> None:
        self.plan, self.case, self.bench, self.spending = plan, case, bench, bench.spending
        self.benchmark = benchmark = plan.benchmark
        self.observer = observer = plan.observer_for(case)
        self.processes = {
            v.name: VariantProcesses(v.name, *plan.launch(v, case), bench.launchers, observer)
            for v in benchmark.variants
        }
        self.resident = benchmark.resident  # Whether all variants' workers are alive together.
        self.devices = dict.fromkeys(self.processes, "cpu")
        self.stopped: dict[str, StoppedError] = {}
        self.holds_trials = False  # Whether a block is one trial, and a round one batch of calls.
        self.has_children = True  # Whether a variant may start processes.
        self.warmups = benchmark.warmups
        # For `function` variants: whether any changes its arguments, and which return None.
        self.new_arguments = any(v.function for v in benchmark.variants) and not benchmark.warmups
        self.returns_none: set[bool] = set()
        self._core: int | None = None  # The CPU core on which the next trial starts.
        self._shuffler = random.Random()
        self.start_over()

    def start_over(self) -> None:
        """Forget all samples."""
        runs = {name: Run("measured") for name in self.processes}
        impressions = {name: Impressions() for name in self.processes}
        case = Case({}, runs, Conditions(resident=self.resident, unreadable=readings.unreadable()))
        self.tally = Tally(case, impressions, OutputsSeen(), self.warmups)

    @property
    def active(self) -> list[str]:
        return [name for name in self.processes if name not in self.stopped]

    @property
    def in_workers(self) -> list[str]:
        """Return the active variants whose code runs inside a worker, where we can inspect it."""
        return [name for name in self.active if self.benchmark.variant(name).in_worker]

    @property
    def ranks(self) -> int:
        return int(self.case.get("ranks", self.benchmark.ranks or 1))

    @property
    def may_run_together(self) -> bool:
        """Return whether the variants may do their untimed work at the same time.

        They may if all are on the CPU, and `Rehearsal.allows_holding` found that none writes a file
        or holds a socket or a lock.
        """
        return self.holds_trials and all(self.devices[name] == "cpu" for name in self.active)

    def shares_gpu(self, name: str) -> bool:
        """Return whether this variant's worker and another variant's are on a GPU together."""
        return self.resident and {n for n in self.active if self.devices[n] != "cpu"} > {name}

    def seed(self, *position: object) -> int:
        """Return the seed for a `position` in the case, like a block and a round.

        Every variant gets the same seed at the same position.
        """
        return random.Random(repr((self.benchmark.seed, *position))).getrandbits(31)

    def shuffled(self, names: list[str]) -> list[str]:
        """Return the active variants among `names`, in random order."""
        active = [name for name in names if name not in self.stopped]
        return self._shuffler.sample(active, len(active))

    def run(
        self,
        name: str,
        request: RunTrial,
        report: type[T],
        activity: str = TRIALS,
        poll: Callable[[], None] | None = None,
        extra_worker: VariantProcesses | None = None,
    ) -> list[T]:
        """Run a trial in the variant's worker, or in `extra_worker`. Return each rank's report."""
        processes = extra_worker or self.processes[name]
        if processes.job.prepare:
            with self.spending.on(PREPARING):
                processes.ask(Prepare(), Reply, "its prepare command", processes.launch.timeout)
        request = replace(self._completed(request), core=self._core)
        with self.spending.on(activity):
            reports = processes.run(request, report, poll)
        self._core = reports[0].core
        return reports

    def begin_together(self, names: list[str], request: RunTrial) -> None:
        """Start an untimed trial in all the named variants' workers at once, if `may_run_together`.

        The caller must then call `run` for each variant, which waits for the trial if it has begun.
        """
        for name in self.shuffled(names) if self.may_run_together else ():
            self.processes[name].begin(self._completed(request))

    def _completed(self, request: RunTrial) -> RunTrial:
        in_place = (self.new_arguments and bool(self.returns_none)) or len(self.returns_none) > 1
        return replace(request, new_arguments=self.new_arguments, in_place=in_place)

    @contextmanager
    def guard(self, name: str) -> Iterator[None]:
        """Take the variant out of the case if it raises StoppedError, so that the rest go on."""
        try:
            yield
        except StoppedError as stop:
            self.stop(name, stop)

    def stop(self, name: str, stop: StoppedError) -> None:
        was_kept = self.processes[name].is_kept
        self.processes[name].close()
        if was_kept and not stop.skipped:  # An earlier case may be to blame.
            raise RepeatError
        if stop.out_of_memory and self.shares_gpu(name):
            raise CrowdedError(name, stop)
        self.drop(name, stop)

    def drop(self, name: str, stop: StoppedError) -> None:
        if stop.runs_once and not self.benchmark.runs_once:
            raise NeedsNewWorkersError
        stop.skipped |= stop.out_of_memory and "oom" in self.benchmark.variant(name).expect
        self.stopped[name] = stop
        self.observer.note_stop(name, stop)

"""Which variants of one case take part, in which order, and with which seeds."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from ...declaration.keys import CaseValues
from ...model.record import Case, Conditions, OwnMetric, Run
from ...worker.protocol import Devices, Prepare, Reply, RunTrial
from ..host import readings
from ..host.nvml import Nvml
from ..host.placement import Placement
from ..parity.checking import OutputsSeen
from ..plan import Plan
from ..processes.launchers import Launchers
from ..processes.ranks import StoppedError
from ..processes.variant import KeptWorkers, T, VariantProcesses
from ..samples import Impressions, Tally
from ..spending import PREPARING, TRIALS, Spending


@dataclass
class Bench:
    """The resources and findings that all the cases of a plan share."""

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
    """A variant ran short of memory on a shared GPU, for which another may be to blame."""

    variant: str
    stop: StoppedError | None = None  # None if its allocator recovered.


class RepeatError(Exception):
    """The block under way must run again, in new workers."""


class NeedsNewWorkersError(Exception):
    """A test of this case needs a new worker for each trial."""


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
        """Return whether the variants' untimed work is known not to clash."""
        return self.holds_trials and all(self.devices[name] == "cpu" for name in self.active)

    def shares_gpu(self, name: str) -> bool:
        """Return whether this variant's worker and another variant's are on a GPU together."""
        return self.resident and {n for n in self.active if self.devices[n] != "cpu"} > {name}

    def seed(self, *position: object) -> int:
        """Return a seed that is the same for every variant, and differs for every `position`."""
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
        """Start an untimed trial in all workers at once, where that is known to be safe.

        `run` must follow for each variant, and then only waits for the trial.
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

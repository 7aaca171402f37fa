"""Which variants of one case take part, in which order, and with which seeds."""

import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TypeVar

from ...declaration.keys import Benchmark, CaseValues
from ...model.record import Case, OwnMetric
from ...worker.protocol import RunTrial
from ...worker.reports import TrialReport
from ..processes.ranks import StoppedError
from ..processes.variant import VariantProcesses
from ..spending import PREPARING, TRIALS, Spending

T = TypeVar("T", bound=TrialReport)


@dataclass
class CrowdedError(Exception):
    """A variant ran short of memory on a GPU that it shares, so that may not be its own doing."""

    variant: str
    stop: StoppedError | None = None  # None if its allocator recovered.


class Schedule:
    def __init__(
        self,
        benchmark: Benchmark,
        case: CaseValues,
        processes: dict[str, VariantProcesses],
        resident: bool,
        on_stop: Callable[[str, StoppedError], None],
        spending: Spending,
    ) -> None:
        self.benchmark = benchmark
        self.case = case
        self.processes = processes
        self.resident = resident  # Whether all variants' workers are alive together.
        self.spending = spending
        self.devices = dict.fromkeys(processes, "cpu")
        self.stopped: dict[str, StoppedError] = {}
        # In a comparison of commits: whether the samples so far are enough to judge the case.
        self.is_settled: Callable[[Case, Mapping[str, OwnMetric]], bool] | None = None
        # Of `function` variants: whether any changes its arguments, and whether each returns None.
        self.new_arguments = self.has_functions and not benchmark.warmups
        self.returns_none: set[bool] = set()
        self._core: int | None = None  # Where the next trial starts.
        self._on_stop = on_stop
        self._shuffler = random.Random()

    @property
    def active(self) -> list[str]:
        return [name for name in self.processes if name not in self.stopped]

    @property
    def in_workers(self) -> list[str]:
        """The active variants that we can look into."""
        return [name for name in self.active if self.benchmark.variant(name).in_worker]

    @property
    def has_functions(self) -> bool:
        return any(variant.function for variant in self.benchmark.variants)

    def shares_gpu(self, name: str) -> bool:
        """With another variant's worker."""
        return self.resident and {e for e in self.active if self.devices[e] != "cpu"} > {name}

    def seed(self, *position: object) -> int:
        """The same for every variant, and different for every position."""
        return random.Random(repr((self.benchmark.seed, *position))).getrandbits(31)

    def shuffled(self, names: list[str]) -> list[str]:
        """Those that are still active, in random order."""
        active = [name for name in names if name not in self.stopped]
        return self._shuffler.sample(active, len(active))

    def run(
        self,
        processes: VariantProcesses,
        request: RunTrial,
        report: type[T],
        poll: Callable[[], None] | None = None,
        activity: str = TRIALS,
    ) -> list[T]:
        with self.spending.on(PREPARING):
            processes.prepare()
        in_place = (self.new_arguments and bool(self.returns_none)) or len(self.returns_none) > 1
        request = replace(request, new_arguments=self.new_arguments, in_place=in_place)
        with self.spending.on(activity):
            reports = processes.run(replace(request, core=self._core), report, poll)
        self._core = reports[0].core
        return reports

    @contextmanager
    def guard(self, name: str) -> Iterator[None]:
        """A variant that stops leaves the case, and the others go on."""
        try:
            yield
        except StoppedError as stop:
            self.stop(name, stop)

    def stop(self, name: str, stop: StoppedError) -> None:
        self.processes[name].close()
        if stop.out_of_memory and self.shares_gpu(name):
            raise CrowdedError(name, stop)
        self.drop(name, stop)

    def drop(self, name: str, stop: StoppedError) -> None:
        stop.skipped |= stop.out_of_memory and "oom" in self.benchmark.variant(name).expect
        self.stopped[name] = stop
        self._on_stop(name, stop)

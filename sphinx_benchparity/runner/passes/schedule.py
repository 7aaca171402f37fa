"""The order in which the variants of one case start, warm up and take turns."""

import itertools
import random
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from ...declaration.keys import Benchmark, CaseValues
from ...worker.protocol import SetUp, TrialKind, TrialReport
from ..processes.variant import StoppedError, VariantProcesses


@dataclass
class CrowdedError(Exception):
    """A variant ran out of memory on a GPU that it shares, so that may not be its own doing."""

    variant: str
    stop: StoppedError


class Schedule:
    def __init__(
        self,
        benchmark: Benchmark,
        case: CaseValues,
        processes: dict[str, VariantProcesses],
        resident: bool,
        on_stop: Callable[[str, StoppedError], None],
    ) -> None:
        self.benchmark = benchmark
        self.processes = processes
        self.resident = resident  # Whether all variants' workers are alive together.
        self.releases_cache = False  # Whether each gives its GPU memory back after each trial.
        self.devices = dict.fromkeys(processes, "cpu")
        self.core: int | None = None  # Where the next trial starts.
        self.stopped: dict[str, StoppedError] = {}
        self.first_calls: dict[str, TrialReport] = {}  # Each one's first warm-up in this block.
        self._case = case
        self._on_stop = on_stop
        self._shuffler = random.Random()

    @property
    def active(self) -> list[str]:
        return [name for name in self.processes if name not in self.stopped]

    @property
    def calls(self) -> list[str]:
        """The active variants that are functions, which we can look into."""
        return [name for name in self.active if self.benchmark.variant(name).call]

    def shares_gpu(self, name: str) -> bool:
        """With another variant's worker."""
        return self.resident and {e for e in self.active if self.devices[e] != "cpu"} > {name}

    def seed(self, *position: object) -> int:
        """The same for every variant, and different for every round."""
        return random.Random(repr((self.benchmark.seed, *position))).getrandbits(31)

    def rounds(
        self, block: int, names: list[str], count: Callable[[], int], for_memory: bool = False
    ) -> Iterator[tuple[int, list[str]]]:
        """Starts and warms up fresh workers. Yields each round's number, and who takes part."""
        agreed = 0  # The first to go fixes the number of rounds for those that follow.
        for group in [names] if self.resident else [[name] for name in self.shuffled(names)]:
            self.side_by_side(group, VariantProcesses.load)
            self.side_by_side(group, VariantProcesses.start_worker)
            self.side_by_side(group, partial(self._set_up, for_memory=for_memory))
            for name in self.shuffled(group):
                with self.guard(name):
                    self._warm_up(name, self.processes[name], block)
            round_ = 0
            while round_ < (agreed or count()) and self.shuffled(group):
                yield round_, group
                round_ += 1
            agreed = round_ if self.shuffled(group) else agreed
            self.side_by_side(group, VariantProcesses.end_worker)

    def turns(
        self, block: int, names: list[str], count: Callable[[], int], for_memory: bool = False
    ) -> Iterator[tuple[int, str]]:
        for round_, group in self.rounds(block, names, count, for_memory):
            yield from ((round_, name) for name in self.shuffled(group))

    def shuffled(self, names: list[str]) -> list[str]:
        """Those that are still active, in random order."""
        active = [name for name in names if name not in self.stopped]
        return self._shuffler.sample(active, len(active))

    def run(
        self,
        name: str,
        kind: TrialKind,
        seed: int,
        poll: Callable[[], None] | None = None,
        wants_output: bool = True,
    ) -> list[TrialReport]:
        reports = self.processes[name].run(kind, seed, self.core, poll, wants_output)
        self.core = reports[0].core
        return reports

    def repeat_outputs(self, name: str, block: int, rounds: int) -> list[Any]:
        """A block's first outputs again, or none if that fails.

        They come from a new interpreter, since a choice of kernels lasts for a process.
        """
        with suppress(StoppedError), closing(self.processes[name].another()) as processes:
            self._start_alone(name, processes, block)
            seeds = (self.seed(block, round_) for round_ in range(rounds))
            return [processes.run("timing", seed, self.core)[0].output for seed in seeds]
        return []

    def runs_out_of_memory_alone(self, name: str) -> bool:
        """To be asked while no other worker is alive."""
        with closing(self.processes[name].another()) as processes:
            try:
                self._start_alone(name, processes, 0)
                processes.run("timing", self.seed(0, 0), self.core)
            except StoppedError as stop:
                return stop.out_of_memory
        return False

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

    def side_by_side(self, names: list[str], begin: Callable[[VariantProcesses], None]) -> None:
        """All are done when this returns, so that none of it overlaps a trial."""
        for step, name in itertools.product((begin, VariantProcesses.wait), self.shuffled(names)):
            if name not in self.stopped:
                with self.guard(name):
                    step(self.processes[name])

    def _start_alone(self, name: str, processes: VariantProcesses, block: int) -> None:
        for step in (VariantProcesses.load, VariantProcesses.start_worker, self._set_up):
            step(processes)
            processes.wait()
        self._warm_up(name, processes, block)

    def _set_up(self, processes: VariantProcesses, for_memory: bool = False) -> None:
        benchmark, launch = self.benchmark, processes.launch
        setup = SetUp(
            folder=str(launch.folder),
            params=benchmark.params_for(benchmark.variant(launch.variant), self._case),
            device=self.devices[launch.variant],
            threads=launch.threads,
            ranks=launch.ranks,
            for_memory=for_memory,
            cold_cache=benchmark.gpu_cache == "cold",
            release_cache=self.releases_cache,
        )
        processes.set_up(setup)

    def _warm_up(self, name: str, processes: VariantProcesses, block: int) -> None:
        for warmup in range(self.benchmark.warmups):
            report = processes.run("warmup", self.seed("warmup", block, warmup), self.core)[0]
            self.core = report.core
            if warmup == 0:
                self.first_calls[name] = report

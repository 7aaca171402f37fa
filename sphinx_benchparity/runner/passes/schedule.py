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
from ..spending import PREPARING, STARTING, TRIALS, WARM_UPS, Spending
from .starts import Starts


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
        spending: Spending,
    ) -> None:
        self.benchmark = benchmark
        self.processes = processes
        self.resident = resident  # Whether all variants' workers are alive together.
        self.spending = spending
        self.starts = Starts(benchmark.warmups)
        self.hash_seed = 0  # The same for all variants, whose outputs may depend on it.
        self.releases_cache = False  # Whether each gives its GPU memory back after each trial.
        self.devices = dict.fromkeys(processes, "cpu")
        self.core: int | None = None  # Where the next trial starts.
        self.stopped: dict[str, StoppedError] = {}
        self.first_calls: dict[str, TrialReport] = {}  # Each one's first warm-up in this block.
        self.case = case
        self._on_stop = on_stop
        self._shuffler = random.Random()

    @property
    def active(self) -> list[str]:
        return [name for name in self.processes if name not in self.stopped]

    @property
    def in_workers(self) -> list[str]:
        """The active variants that we can look into."""
        return [name for name in self.active if self.benchmark.variant(name).in_worker]

    def shares_gpu(self, name: str) -> bool:
        """With another variant's worker."""
        return self.resident and {e for e in self.active if self.devices[e] != "cpu"} > {name}

    def seed(self, *position: object) -> int:
        """The same for every variant, and different for every round."""
        return random.Random(repr((self.benchmark.seed, *position))).getrandbits(31)

    def begin_block(self, block: int, for_memory: bool = False) -> None:
        """The hash seed can change only when no launcher is kept from an earlier block."""
        self.side_by_side(self.active, partial(self._close_if_unfit, for_memory=for_memory))
        kept = (each.hash_seed for each in self.processes.values() if each.hash_seed is not None)
        self.hash_seed = next(kept, self.seed("hash", block))

    def load(self, processes: VariantProcesses) -> None:
        may_fork = not processes.loaded or self.starts.forks(processes)
        processes.load(self.hash_seed, fixed_layout=may_fork)

    def rounds(
        self, block: int, names: list[str], count: Callable[[], int], for_memory: bool = False
    ) -> Iterator[tuple[int, list[str]]]:
        """Starts and warms up fresh workers. Yields each round's number, and who takes part."""
        self.begin_block(block, for_memory)
        agreed = 0  # The first to go fixes the number of rounds for those that follow.
        for group in [names] if self.resident else [[name] for name in self.shuffled(names)]:
            self._start_workers(group, for_memory)
            for name in self.shuffled(group):
                with self.guard(name):
                    self._warm_up(name, self.processes[name], block, block == 0 and not for_memory)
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
        with self._prepared(self.processes[name], TRIALS):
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
                with self.guard(name), self.spending.on(STARTING):
                    step(self.processes[name])

    @contextmanager
    def _prepared(self, processes: VariantProcesses, activity: str) -> Iterator[None]:
        with self.spending.on(PREPARING):
            processes.prepare()
        with self.spending.on(activity):
            yield

    def _start_workers(self, names: list[str], for_memory: bool) -> None:
        def preload(processes: VariantProcesses) -> None:
            if self.starts.preloads(processes, for_memory):
                processes.preload()

        def load_again_if_unfit(processes: VariantProcesses) -> None:
            self._close_if_unfit(processes, for_memory)  # Its preloads failed, or proved quick.
            self.load(processes)

        def start(processes: VariantProcesses) -> None:
            processes.start_worker(self.starts.forks(processes, for_memory))

        set_up = partial(self._set_up, for_memory=for_memory)
        for step in (self.load, preload, load_again_if_unfit, start, set_up):
            self.side_by_side(names, step)

    def _close_if_unfit(self, processes: VariantProcesses, for_memory: bool) -> None:
        """A launcher that has forked is no longer like a plain script, and cannot be a worker."""
        if processes.has_forked and not self.starts.forks(processes, for_memory):
            processes.close()

    def _start_alone(self, name: str, processes: VariantProcesses, block: int) -> None:
        for step in (self.load, partial(VariantProcesses.start_worker, fork=False), self._set_up):
            step(processes)
            processes.wait()
        self._warm_up(name, processes, block)

    def _set_up(self, processes: VariantProcesses, for_memory: bool = False) -> None:
        benchmark, launch = self.benchmark, processes.launch
        setup = SetUp(
            folder=str(launch.folder),
            params=benchmark.params_for(benchmark.variant(launch.variant), self.case),
            device=self.devices[launch.variant],
            threads=launch.threads,
            ranks=launch.ranks,
            for_memory=for_memory,
            cold_cache=benchmark.gpu_cache == "cold",
            release_cache=self.releases_cache,
            sends_output=benchmark.needs_output_of(launch.variant),
        )
        processes.set_up(setup)

    def _warm_up(
        self, name: str, processes: VariantProcesses, block: int, watch_copies: bool = False
    ) -> None:
        for warmup in range(self.benchmark.warmups):
            seed = self.seed("warmup", block, warmup)
            with self._prepared(processes, WARM_UPS):
                report = processes.run("warmup", seed, self.core, watch_copies=watch_copies)[0]
            self.core = report.core
            if warmup == 0:
                self.first_calls[name] = report

"""The order in which the variants of one case start, warm up and take turns."""

import itertools
import random
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from ...declaration.keys import Benchmark, CaseValues
from ...worker.protocol import TrialKind, TrialReport
from ..processes.variant import StoppedError, VariantProcesses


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
        self.device = "cpu"
        self.core: int | None = None  # Where the next trial starts.
        self.stopped: dict[str, StoppedError] = {}
        self.exact_memory: dict[str, bool] = {}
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
            for name in self.shuffled(group):
                with self.guard(name):
                    self._warm_up(name, self.processes[name], block, for_memory)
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
        self, name: str, kind: TrialKind, seed: int, poll: Callable[[], None] | None = None
    ) -> list[TrialReport]:
        reports = self.processes[name].run(kind, seed, self.core, poll)
        self.core = reports[0].core
        return reports

    def repeat_outputs(self, name: str, block: int, rounds: int) -> list[Any]:
        """A block's first outputs again, or none if that fails.

        They come from a new interpreter, since a choice of kernels lasts for a process.
        """
        with suppress(StoppedError), closing(self.processes[name].another()) as processes:
            for step in (processes.load, processes.start_worker):
                step()
                processes.wait()
            self._warm_up(name, processes, block, for_memory=False)
            seeds = (self.seed(block, round_) for round_ in range(rounds))
            return [processes.run("timing", seed, self.core)[0].output for seed in seeds]
        return []

    @contextmanager
    def guard(self, name: str) -> Iterator[None]:
        """A variant that stops leaves the case, and the others go on."""
        try:
            yield
        except StoppedError as stop:
            self.stop(name, stop)

    def stop(self, name: str, stop: StoppedError) -> None:
        self.processes[name].close()
        self.stopped[name] = stop
        self._on_stop(name, stop)

    def side_by_side(self, names: list[str], begin: Callable[[VariantProcesses], None]) -> None:
        """All are done when this returns, so that none of it overlaps a trial."""
        for step, name in itertools.product((begin, VariantProcesses.wait), names):
            if name not in self.stopped:
                with self.guard(name):
                    step(self.processes[name])

    def _warm_up(
        self, name: str, processes: VariantProcesses, block: int, for_memory: bool
    ) -> None:
        params = self.benchmark.params_for(self.benchmark.variant(name), self._case)
        self.exact_memory[name] = processes.set_up(params, self.device, for_memory).exact_memory
        for warmup in range(self.benchmark.warmups):
            report = processes.run("warmup", self.seed("warmup", block, warmup), self.core)[0]
            self.core = report.core
            if warmup == 0:
                self.first_calls[name] = report

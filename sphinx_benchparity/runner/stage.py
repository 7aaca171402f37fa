"""The workers of one case, and the order in which they take turns."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..model.declaration import Benchmark
from ..model.record import Case
from .crew import Crew
from .team import StoppedError

Turn = Callable[[str, int], None]  # Runs a variant's trial in a round.


@dataclass
class Stage:
    benchmark: Benchmark
    case: Case
    crews: dict[str, Crew]
    device: str
    on_stop: Callable[[str, StoppedError], None]
    exact_memory: dict[str, bool] = field(default_factory=dict)
    _shuffler: random.Random = field(default_factory=random.Random)

    @property
    def active(self) -> list[str]:
        return [name for name, run in self.case.runs.items() if run.status == "measured"]

    @property
    def calls(self) -> list[str]:
        """The active variants that are functions, which we can look into."""
        return [name for name in self.active if self.benchmark.variant(name).call]

    def seed(self, *position: object) -> int:
        """The same for every variant, and different for every round."""
        return random.Random(repr((self.benchmark.seed, *position))).getrandbits(31)

    def prepare(self) -> None:
        if self.case.conditions.resident:
            self._side_by_side(self.active, Crew.load)

    def block(
        self,
        block: int,
        rounds: Callable[[], int],
        turn: Turn,
        *,
        before_round: Callable[[], None] = lambda: None,
        after_round: Callable[[], None] = lambda: None,
        for_memory: bool = False,
        only_calls: bool = False,
    ) -> None:
        """Fresh workers, warm-ups, and then rounds: each variant equally often, in random order."""
        together = self.case.conditions.resident
        agreed = None  # The first to go fixes the number of rounds for those that follow.
        names = self.calls if only_calls else self.active
        for group in [names] if together else [[name] for name in self._shuffled(names)]:
            self._side_by_side(group, Crew.load)
            self._side_by_side(group, Crew.fork_worker)
            for name in self._shuffled(group):
                with self.guard(name):
                    self.warm_up(name, self.crews[name], block, for_memory)
            round_ = 0
            while round_ < (agreed or rounds()) and self._shuffled(group):
                before_round()
                for name in self._shuffled(group):
                    with self.guard(name):
                        turn(name, round_)
                round_ += 1
                if not agreed:
                    after_round()
            if self._shuffled(group):
                agreed = round_
            self._side_by_side(group, Crew.end_worker)

    def warm_up(self, name: str, crew: Crew, block: int, for_memory: bool = False) -> None:
        params = self.benchmark.params_for(self.benchmark.variant(name), self.case.values)
        self.exact_memory[name] = crew.set_up(params, self.device, for_memory)["exact_memory"]
        for warmup in range(self.benchmark.warmups):
            crew.run("warmup", self.seed("warmup", block, warmup))

    @contextmanager
    def guard(self, name: str) -> Iterator[None]:
        """A variant that stops leaves the case, and the others go on."""
        try:
            yield
        except StoppedError as stop:
            self.crews[name].close()
            self.on_stop(name, stop)

    def _side_by_side(self, names: list[str], begin: Callable[[Crew], None]) -> None:
        """All are done when this returns, so that none of it overlaps a trial."""
        for step in (begin, Crew.wait):
            for name in names:
                if name in self.active:
                    with self.guard(name):
                        step(self.crews[name])

    def _shuffled(self, names: list[str]) -> list[str]:
        active = [name for name in names if name in self.active]
        return self._shuffler.sample(active, len(active))

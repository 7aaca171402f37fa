"""How many rounds and blocks a case gets. To fit `max_time`, rounds are cut first, then blocks."""

from collections.abc import Callable
from statistics import fmean

from ...declaration.keys import Benchmark

FEWEST_BLOCKS = 5
EARLY_STOPS = FEWEST_BLOCKS, 7  # The numbers of blocks after which a precise case ends.
_SHARE_FOR_EXTRA_PASSES = 0.5  # Of `max_time`. After that, extra passes do only their minimum.
_MOST_ROUNDS = 15
# Batches of one call on one input vary far less than blocks do, so a block needs few of them.
_FEWEST_BATCHES, _SHARE_FOR_BATCHES = 3, 0.2


class Pace:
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
        """Fit the remaining blocks into the remaining time, going by this block's trials."""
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
        """Return how many blocks the case is sure to get, time allowing."""
        early = EARLY_STOPS if self._benchmark.stops_early else ()
        stops = (stop for stop in (*early, self._benchmark.blocks) if stop > blocks_done)
        return min(stops, default=blocks_done + 1)

    @property
    def _round_time(self) -> float:
        return fmean(self._trials or [0]) * len(self._benchmark.variants)

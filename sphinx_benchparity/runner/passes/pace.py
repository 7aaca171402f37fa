"""How many rounds and blocks fit into `max_time`: rounds are cut first, then blocks."""

import time
from collections.abc import Callable
from statistics import fmean

from ...declaration.keys import Benchmark

FEWEST_BLOCKS = 5
_SHARE_FOR_EXTRA_PASSES = 0.2


class Pace:
    def __init__(self, benchmark: Benchmark, clock: Callable[[], float] = time.monotonic) -> None:
        self.rounds = benchmark.rounds
        self.blocks_done = 0
        self._benchmark = benchmark
        self._clock = clock
        self._end = clock() + benchmark.max_time
        reserved = _SHARE_FOR_EXTRA_PASSES if benchmark.passes else 0
        self._end_of_timing = self._end - benchmark.max_time * reserved
        self._trials: list[float] = []
        self._overhead: float | None = None  # Of a block: starting workers, and warming up.

    def begin_block(self) -> None:
        self._block_start = self._clock()
        self._trials = []

    def note_trial(self, seconds: float) -> None:
        self._trials.append(seconds)

    def plan_rounds(self) -> None:
        """Fit the remaining blocks into the remaining time, going by this block's trials."""
        if not self._trials:
            return
        blocks_left = max(self._benchmark.blocks - self.blocks_done, 1)
        # The first block also pays for imports, so until the second we count warm-ups alone.
        overhead = self._overhead or self._benchmark.warmups * self._round_time
        per_block = (self._end_of_timing - self._block_start) / blocks_left - overhead
        fitting = per_block / self._round_time if self._round_time else self._benchmark.rounds
        self.rounds = max(1, min(self._benchmark.rounds, int(fitting)))

    def end_block(self) -> None:
        if self.blocks_done:
            self._overhead = self._clock() - self._block_start - sum(self._trials)
        self.blocks_done += 1
        self._block_start = self._clock()
        if self.blocks_done < self._benchmark.blocks:
            self.plan_rounds()

    def wants_block(self, imprecise: Callable[[], bool]) -> bool:
        if self.blocks_done < min(FEWEST_BLOCKS, self._benchmark.blocks):
            return True
        block_time = (self._overhead or 0) + self.rounds * self._round_time
        if self._clock() + block_time > self._end_of_timing:
            return False
        if self.blocks_done < self._benchmark.blocks:
            return True
        return self.blocks_done < self._benchmark.most_blocks and imprecise()

    def has_time(self) -> bool:
        return self._clock() < self._end

    @property
    def _round_time(self) -> float:
        return fmean(self._trials or [0]) * len(self._benchmark.variants)

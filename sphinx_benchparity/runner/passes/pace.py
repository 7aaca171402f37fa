"""How many rounds and blocks a case gets. To fit `max_time`, rounds are cut first, then blocks."""

import time
from collections.abc import Callable
from statistics import fmean

from ...declaration.keys import Benchmark

FEWEST_BLOCKS = 5
_SHARE_FOR_EXTRA_PASSES = 0.2
_MOST_ROUNDS, _SHORTEST_BLOCK = 15, 0.1  # Seconds. Short trials get more rounds, to fill that.
_SHORTEST_QUICK_BLOCK = 0.06  # For `measure`, and for a suite's benchmark with no rival.


class Pace:
    def __init__(self, benchmark: Benchmark, clock: Callable[[], float] = time.monotonic) -> None:
        self.rounds = benchmark.rounds
        self.blocks_done = 0
        self.stopped_early = False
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
        wanted, round_time = self._benchmark.rounds, max(self._round_time, 1e-9)
        if self._benchmark.adds_rounds:
            is_alone = self._benchmark.suite and self._benchmark.has_one_variant
            is_quick = is_alone or self._benchmark.pickled
            block = _SHORTEST_QUICK_BLOCK if is_quick else _SHORTEST_BLOCK
            wanted = max(wanted, min(int(block / round_time), _MOST_ROUNDS))
        self.rounds = max(1, min(wanted, int(per_block / round_time)))

    def end_block(self) -> None:
        if self.blocks_done:
            self._overhead = self._clock() - self._block_start - sum(self._trials)
        self.blocks_done += 1
        self._block_start = self._clock()
        if self.blocks_done < self._benchmark.blocks:
            self.plan_rounds()

    def wants_block(self, may_stop: Callable[[], bool], is_precise: Callable[[], bool]) -> bool:
        """`may_stop` is asked once, after the fewest blocks. `is_precise` is for `precision`."""
        benchmark = self._benchmark
        if self.blocks_done < min(FEWEST_BLOCKS, benchmark.blocks):
            return True
        if benchmark.stops_early and self.blocks_done == FEWEST_BLOCKS and may_stop():
            self.stopped_early = True
            return False
        block_time = (self._overhead or 0) + self.rounds * self._round_time
        if self._clock() + block_time > self._end_of_timing:
            return False
        if self.blocks_done < benchmark.blocks:
            return True
        return not is_precise()

    @property
    def later_blocks(self) -> range:
        """Those after the next that are sure to follow, time allowing."""
        benchmark, done = self._benchmark, self.blocks_done
        last = FEWEST_BLOCKS if benchmark.stops_early and done < FEWEST_BLOCKS else benchmark.blocks
        return range(done + 1, last)

    def has_time(self) -> bool:
        return self._clock() < self._end

    @property
    def _round_time(self) -> float:
        return fmean(self._trials or [0]) * len(self._benchmark.variants)

"""Where the time of a refresh goes, so that its author can cut it."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..model.text import listing

TRIALS = "timed trials"
IMPORTS = "imports"
STARTING = "starting and ending workers"
WARM_UPS = "warm-ups"
PREPARING = "prepare commands"
COMPARING = "comparing outputs"
TRACING = "finding the files that variants read"
_BOOKKEEPING = "our own bookkeeping"

_REMEDIES = {
    IMPORTS: "import less, or use fewer blocks",
    STARTING: "use fewer blocks or cases",
    WARM_UPS: "use fewer blocks, or have a function do less when trial.warmup is true",
    PREPARING: "use fewer blocks or rounds",
    COMPARING: "return a summary in place of a large output",
    TRACING: "list in watch the files that only child processes or compiled code read",
    _BOOKKEEPING: "use fewer blocks, rounds or cases",
}
_NOTABLE_SHARE = 0.1
_WORTH_CUTTING = 10  # Seconds. A quicker refresh needs no advice.


class Spending:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self._clock = clock
        self._total = 0.0
        self._outer = ""  # The activity under way.

    @contextmanager
    def measuring(self) -> Iterator[None]:
        """Add the enclosed time to the total. What no activity accounts for is bookkeeping."""
        started = self._clock()
        try:
            yield
        finally:
            self._total += self._clock() - started

    @contextmanager
    def on(self, activity: str) -> Iterator[None]:
        """Charge the enclosed time to `activity`, or to any outer one unless this is imports."""
        started, outer, self._outer = self._clock(), self._outer, self._outer or activity
        try:
            yield
        finally:
            self._outer, seconds = outer, self._clock() - started
            if not outer or activity == IMPORTS:
                self.seconds[activity] += seconds
            if outer and activity == IMPORTS:
                self.seconds[outer] -= seconds

    def move(self, seconds: float, source: str, target: str) -> None:
        """Move `seconds` from the activity `source` to `target`, unless one is under way."""
        if not self._outer:
            seconds = min(seconds, self.seconds[source])
            self.seconds[source] -= seconds
            self.seconds[target] += seconds

    def advice(self) -> str:
        """Return how to save time, if trials ran but took under half of the total, or else ""."""
        trials = self.seconds[TRIALS]
        if self._total < _WORTH_CUTTING or not 0 < trials < self._total / 2:
            return ""
        rest = {name: seconds for name, seconds in self.seconds.items() if name != TRIALS}
        rest[_BOOKKEEPING] = self._total - sum(self.seconds.values())
        largest, *others = sorted(rest, key=rest.__getitem__, reverse=True)
        notable = [largest, *(name for name in others if rest[name] > _NOTABLE_SHARE * self._total)]
        where = listing([f"{name} ({duration(rest[name])})" for name in notable])
        without_pass = f"leave {largest} out of the key 'passes', if no page or budget needs it"
        remedy = _REMEDIES.get(largest, without_pass)
        return (
            f"Timed trials took {duration(trials)} of {duration(self._total)}. "
            f"Most of the rest went into {where}. To cut that, {remedy}."
        )


def duration(seconds: float) -> str:
    if seconds > 90:
        return f"{seconds / 60:.1f} min"
    return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.2g} s"

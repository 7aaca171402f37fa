"""Report a run's progress, and account for where its time went. Nothing is reported in a trial."""

import textwrap
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from ..declaration.keys import Benchmark, CaseValues, Variant
from ..model.text import at_case, joined, listing

_LONGEST_SILENCE = 30  # Seconds, after which the next step gets a line in the log anyway.
_EARLY_SHARE = 0.1  # The start of a run is mostly imports, which say little of the time left.


@dataclass(frozen=True)
class Progress:
    benchmark: str
    case: str
    stage: str  # Changes a few times per case, so it suits a log.
    step: str  # Changes with every block, so it suits a progress bar.
    done: float  # The fraction of the benchmark that is done.
    resumed: float = 0  # The part of `done` that an earlier run had measured.

    @property
    def subject(self) -> str:
        return f"{self.benchmark} {self.case}".rstrip()


class Listener:
    def plan(self, cases: Mapping[str, int]) -> None:
        """Receive the number of cases that each benchmark is about to measure."""

    def progress(self, progress: Progress) -> None:
        pass

    def note(self, message: str) -> None:
        pass

    def failure(self, message: str, detail: str) -> None:
        """Receive a failure. `detail` is its traceback or last output, which no record stores."""

    def subject(self, benchmark: Benchmark, variant: Variant, case: CaseValues) -> str:
        """Return the words that begin a failure's message: its benchmark, case and variant."""
        who = "" if benchmark.suite and benchmark.has_one_variant else f": variant {variant.name!r}"
        return f"{benchmark.name!r}{at_case(case)}{who}"


class LineListener(Listener):
    """Reports progress for a log, by writing a plain line whenever the run reaches a new stage."""

    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write
        self._last, self._written = "", 0.0
        self.plan({})

    def plan(self, cases: Mapping[str, int]) -> None:
        self._cases, self._started = dict(cases), time.monotonic()
        self._begun: dict[str, int] = {}
        self._resumed: dict[str, float] = {}  # By benchmark, in cases.

    def whole_run(self, progress: Progress) -> tuple[float, str]:
        """Return the share of all planned cases that is done, and the time that is left."""
        cases = self._begun[progress.benchmark] = self._cases.get(progress.benchmark, 1)
        self._resumed[progress.benchmark] = cases * progress.resumed
        total, resumed = sum((self._cases | self._begun).values()), sum(self._resumed.values())
        done = sum(self._begun.values()) - cases * (1 - progress.done)
        done_by_this_run = (done - resumed) / (total - resumed or 1)
        return done / (total or 1), time_left(time.monotonic() - self._started, done_by_this_run)

    def progress(self, progress: Progress) -> None:
        line = f"  {progress.subject}: {progress.stage}"
        done, left = self.whole_run(progress)
        if line != self._last or time.monotonic() > self._written + _LONGEST_SILENCE:
            self._last, self._written = line, time.monotonic()
            self._write(f"{line} ({joined(f'{done:.0%}', left)})")

    def note(self, message: str) -> None:
        self._write(message)

    def failure(self, message: str, detail: str) -> None:
        self._write(self.with_detail(message, detail))

    @staticmethod
    def with_detail(message: str, detail: str) -> str:
        return f"{message}\n{textwrap.indent(detail, '    ')}".rstrip()


def time_left(elapsed: float, done: float) -> str:
    if done <= 0 or (done < _EARLY_SHARE and elapsed < _LONGEST_SILENCE):
        return ""
    seconds = elapsed * (1 - done) / done
    return f"about {seconds / 60:.0f} min left" if seconds > 90 else f"about {seconds:.0f} s left"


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
        """Add the time of the `with` block to the run's total time.

        Any part of the total that `on` charges to no activity is reported as bookkeeping.
        """
        started = self._clock()
        try:
            yield
        finally:
            self._total += self._clock() - started

    @contextmanager
    def on(self, activity: str) -> Iterator[None]:
        """Charge the time of the `with` block to `activity`.

        If such blocks are nested, the outermost activity gets all the time, except that the time of
        `IMPORTS` is always charged to `IMPORTS`.
        """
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
        """Move `seconds` from the activity `source` to `target`, unless called within `on`."""
        if not self._outer:
            seconds = min(seconds, self.seconds[source])
            self.seconds[source] -= seconds
            self.seconds[target] += seconds

    def advice(self) -> str:
        """Return advice on shortening the run, or "" if none is needed.

        Advice is given if the run was long, and timed trials took some of it but less than half.
        """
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

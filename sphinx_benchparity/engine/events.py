"""Progress events that the engine sends to a listener, only ever between trials."""

import textwrap
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ..declaration.keys import Benchmark, CaseValues, Variant
from ..model.text import at_case, joined

_LONGEST_SILENCE = 30  # Seconds, after which the next step gets a line in the log anyway.
_EARLY_SHARE = 0.1  # The start of a run is mostly imports, which say little of the time left.


@dataclass(frozen=True)
class Progress:
    benchmark: str
    case: str
    stage: str  # Changes a few times per case, so it suits a log.
    step: str  # Changes with every block, so it suits a progress bar.
    done: float  # The fraction of the benchmark that is done.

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
        """Receive a failure. `detail`, its traceback or last output, is kept in no record."""

    def subject(self, benchmark: Benchmark, variant: Variant, case: CaseValues) -> str:
        """Name a variant at the start of a failure's message."""
        who = "" if benchmark.suite and benchmark.has_one_variant else f": variant {variant.name!r}"
        return f"{benchmark.name!r}{at_case(case)}{who}"


class LineListener(Listener):
    """Writes a plain line whenever the stage changes, which suits a log."""

    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write
        self._last, self._written = "", 0.0
        self.plan({})

    def plan(self, cases: Mapping[str, int]) -> None:
        self._cases, self._started = dict(cases), time.monotonic()
        self._begun: dict[str, int] = {}

    def whole_run(self, progress: Progress) -> tuple[float, str]:
        """Return the share of all planned cases that is done, and the time that is left."""
        cases = self._begun[progress.benchmark] = self._cases.get(progress.benchmark, 1)
        total = sum((self._cases | self._begun).values())
        done = (sum(self._begun.values()) - cases * (1 - progress.done)) / (total or 1)
        return done, time_left(time.monotonic() - self._started, done)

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
    if not done or (done < _EARLY_SHARE and elapsed < _LONGEST_SILENCE):
        return ""
    seconds = elapsed * (1 - done) / done
    return f"about {seconds / 60:.0f} min left" if seconds > 90 else f"about {seconds:.0f} s left"

"""Progress events that the runner sends to a listener, only ever between trials."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    benchmark: str
    case: str
    stage: str  # Changes a few times per case: fit for a log.
    step: str  # Changes with every block: fit for a bar.
    done: float  # The fraction of the benchmark.

    @property
    def subject(self) -> str:
        return f"{self.benchmark} {self.case}".rstrip()


class Listener:
    def plan(self, benchmarks: int) -> None:
        """How many are about to be measured."""

    def progress(self, progress: Progress) -> None:
        pass

    def note(self, message: str) -> None:
        pass

    def failure(self, message: str, detail: str) -> None:
        """`detail` is the user's traceback or last output, which no record keeps."""


class LineListener(Listener):
    """For logs: a plain line whenever the stage changes."""

    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write
        self._last = ""

    def progress(self, progress: Progress) -> None:
        line = f"  {progress.subject}: {progress.stage}"
        if line != self._last:
            self._last = line
            self._write(f"{line} ({progress.done:.0%})")

    def note(self, message: str) -> None:
        self._write(message)

    def failure(self, message: str, detail: str) -> None:
        self._write(self.with_detail(message, detail))

    @staticmethod
    def with_detail(message: str, detail: str) -> str:
        return f"{message}\n{textwrap.indent(detail, '    ')}".rstrip()


def time_left(elapsed: float, done: float) -> str:
    if not done:
        return ""
    seconds = elapsed * (1 - done) / done
    return f"about {seconds / 60:.0f} min left" if seconds > 90 else f"about {seconds:.0f} s left"

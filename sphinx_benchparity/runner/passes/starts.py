"""Whether the workers of a block are new interpreters, or forks of their launchers.

A new interpreter is what a plain script has. A fork spares the import, but it shares its launcher's
hash seed and address layout, and it must copy each page of memory that it writes to. So we fork
only where that saves much time, and where those copies stay out of the timed trials.
"""

from collections.abc import Iterable

from ..processes.variant import VariantProcesses

QUICK_IMPORT = 0.3  # Seconds.
_CHEAP_SHARE = 0.5  # Of the time that the trials of one block take.


class Starts:
    def __init__(self, warmups: int) -> None:
        # Why the timed trials of this case get no forks, worded for the author.
        self.why_no_forks = "" if warmups else "there is no warm-up"
        self._imports_are_cheap = False

    def forks(self, processes: VariantProcesses, for_memory: bool = False) -> bool:
        if processes.obstacle:
            return False
        wanted = not self.why_no_forks and not self._imports_are_cheap
        return for_memory or (wanted and processes.import_time >= QUICK_IMPORT)

    def preloads(self, processes: VariantProcesses, for_memory: bool) -> bool:
        return self.forks(processes, for_memory) and processes.import_time >= QUICK_IMPORT

    def note_first_block(self, seconds: float, variants: Iterable[VariantProcesses]) -> None:
        """`seconds` is what its trials took."""
        self._imports_are_cheap = all(v.import_time <= _CHEAP_SHARE * seconds for v in variants)

    def note_copies(self) -> None:
        self.why_no_forks = "forks would spend part of the timed trials copying memory"

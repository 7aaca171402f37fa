"""What a caller gives the engine: a plan, and for each case an observer."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..declaration.keys import Benchmark, CaseValues, Variant
from ..worker.protocol import Imports, WorkerJob
from .host.placement import Placement
from .processes.launch import Launch
from .processes.ranks import StoppedError
from .samples import CaseSamples, Tally
from .stopping import Stopping

if TYPE_CHECKING:
    from .passes.rehearsal import Rehearsal


class Observer:
    """Follows one case, between trials. Any method may raise an exception to end the run."""

    def note_imports(self, variant: str, imports: Imports) -> str | None:
        """Note what a process has loaded and read. Return any reason to stop the variant."""
        return None

    def check_trial(self, variant: str) -> str | None:
        """Return any reason to stop a variant, now that it has run a trial."""
        return None

    def device_libraries(self, variant: str, entry: str) -> list[str]:
        """Return which libraries to ask for a variant's devices. `entry` is the variant's file."""
        return []

    def note_placement(self, placement: Placement) -> None:
        pass

    def rehearse(self, rehearsal: "Rehearsal") -> bool:
        """Run the case's untimed first trials, and return whether to go on and time it."""
        rehearsal.run()
        return True

    def earlier_tally(self) -> Tally | None:
        """Return the finished blocks of an interrupted run, if they are still valid."""
        return None

    def note_tally(self, tally: Tally) -> None:
        """Receive the case's tally after each finished block."""

    def note_stop(self, variant: str, stop: StoppedError) -> None:
        pass

    def passes_to_explain(self, so_far: CaseSamples) -> set[str]:
        """Return which of the passes "profile" and "lines" to run, to explain the samples."""
        return set()


@dataclass(frozen=True)
class Plan:
    benchmark: Benchmark  # It has the variants, the passes, and the numbers of blocks and rounds.
    cases: Sequence[CaseValues]
    launch: Callable[[Variant, CaseValues], tuple[Launch, WorkerJob]]
    observer_for: Callable[[CaseValues], Observer]  # Is called just before the case's first import.
    stopping: Stopping = field(default_factory=Stopping)
    block_seconds: float = 0.1  # Unless `rounds` is declared, short trials get more, to fill this.
    most_blocks: int = sys.maxsize  # A case that needs more is paused, for a later plan to resume.
    leak_seconds: float = 0  # How long a trial of the leak pass may repeat a short call.
    screens_for_leaks: bool = False  # Whether to end that pass early if no short call leaks.
    leaves_out_waits: bool = False  # Whether times leave out waits for a core, where known.
    rehearses: bool = True
    unstartable: Mapping[str, StoppedError] = field(default_factory=dict)  # By variant.
    needs_new_imports: Callable[[], bool] = bool  # Is called before each group of cases.

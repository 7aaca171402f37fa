"""The worker's side of each kind of variant. Each is a module here, with a class `Target`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn, Protocol

from ..loaded.imports import ImportLog
from ..protocol import Listed, Load, RunTrial, SetUp
from ..reports import TrialReport
from ..trial.calls import Process


class Worker(Protocol):
    exact_memory: bool  # Otherwise the runner must sample it.

    def prepare(self) -> None: ...
    def run(self, request: RunTrial) -> TrialReport: ...
    def leave_case(self) -> str: ...


@dataclass(eq=False, repr=False)
class Launcher:
    """What a launcher offers to the target that it loads."""

    scratch: Path
    imports: ImportLog
    serve: Callable[[], NoReturn]  # Ends the loading, for a target that can never return from it.


class BaseTarget:
    """What one launcher has loaded, and makes its workers from."""

    def __init__(self) -> None:
        self.file = ""
        self.names: list[str] = []
        self.held: list[object] = []  # The variant's objects that are in none of its modules.

    def load(self, request: Load, launcher: Launcher) -> None:
        pass

    def listed(self) -> Listed:
        """The benchmarks of a suite."""
        raise NotImplementedError

    def load_for_case(self, request: SetUp) -> None:
        """Import what depends on the case. A launcher may do that for later workers."""

    def worker(self, request: SetUp, process: Process) -> Worker:
        raise NotImplementedError

    def leave_case(self) -> None:
        """Undo what `load_for_case` and `worker` did, so that another case can follow."""

    def close(self, is_fork: bool) -> None:
        """Called before the process is killed, unless it is stuck."""

"""Loads a variant's code, with one module for each kind of variant.

Each module defines a subclass of `BaseTarget`. For example, `call` defines `CallTarget`.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, NoReturn, Protocol

from ..loaded.imports import ImportLog
from ..protocol import Listed, Load, RunTrial, SetUp
from ..reports import TrialReport
from ..trial.calls import ProcessContext


class Worker(Protocol):
    exact_memory: bool  # Whether the worker can read its peak. If not, the runner must sample it.

    def prepare(self) -> None: ...
    def run(self, request: RunTrial) -> TrialReport: ...
    def leave_case(self) -> str: ...


class LauncherServices(NamedTuple):
    """The parts of a launcher that `BaseTarget.load` may use while it loads a variant's code."""

    scratch: Path
    imports: ImportLog
    serve: Callable[[], NoReturn]  # Serves all requests, for a target whose `load` cannot return.


class BaseTarget:
    """Loads a variant's code in a launcher, and makes the `Worker` objects that run its trials."""

    def __init__(self) -> None:
        self.file = ""
        self.names: list[str] = []
        self.held: list[object] = []  # The variant's objects that are in none of its modules.

    def load(self, request: Load, launcher: LauncherServices) -> None:
        pass

    def listed(self) -> Listed:
        """Return the benchmarks of the loaded suite."""
        raise NotImplementedError

    def load_for_case(self, request: SetUp) -> None:
        """Load whatever depends on the case, like a class that its parameters name.

        A launcher may later make the same imports before forking, to save its workers the time.
        """

    def worker(self, request: SetUp, process: ProcessContext) -> Worker:
        raise NotImplementedError

    def leave_case(self) -> None:
        """Undo what `load_for_case` and `worker` did, so that another case can follow."""

    def close(self, is_fork: bool) -> None:
        """Clean up before the process is killed. This is not called in a process that is stuck."""

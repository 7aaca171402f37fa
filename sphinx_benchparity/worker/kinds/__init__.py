"""Loads each kind of variant in a worker. Each has a module, like `call` with its `CallTarget`."""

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
    """What a launcher offers to the target that it loads."""

    scratch: Path
    imports: ImportLog
    serve: Callable[[], NoReturn]  # Serves all requests, for a target whose `load` cannot return.


class BaseTarget:
    """The code that one launcher has loaded, from which it makes its workers."""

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
        """Import what depends on the case. A launcher may do that for later workers."""

    def worker(self, request: SetUp, process: ProcessContext) -> Worker:
        raise NotImplementedError

    def leave_case(self) -> None:
        """Undo what `load_for_case` and `worker` did, so that another case can follow."""

    def close(self, is_fork: bool) -> None:
        """Clean up before the process is killed. This is not called in a process that is stuck."""

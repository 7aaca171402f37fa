"""A `test` variant: a pytest test that uses the benchmark fixture."""

from __future__ import annotations

import sys
from contextlib import suppress
from typing import NoReturn

from ..errors import WrongTestError
from ..protocol import Load, SetUp
from ..trial.calls import CallWorker, Process
from . import BaseTarget, Launcher


class Target(BaseTarget):
    def load(self, request: Load, launcher: Launcher) -> NoReturn:
        """pytest closes its session when it returns, so all later requests are served inside it."""
        sys.path += request.path  # Plain `pytest` prefers installed packages.
        try:
            from ..suites.session import Suite
        except ModuleNotFoundError as error:
            told = f"needs {error.name}, which is not installed. Run: pip install pytest"
            raise WrongTestError(told) from error
        self._suite = Suite(request, launcher.scratch)
        self.file = self._suite.file

        def serve() -> NoReturn:
            for absent in (path for path in self._suite.conftests() if not path.exists()):
                launcher.imports.note_opened(str(absent), "read")
            launcher.serve()

        self._suite.open(serve)

    def worker(self, request: SetUp, process: Process) -> CallWorker:
        function = self._suite.function_for(request.params)
        return CallWorker(function, request, process, reads_any_output=False)

    def close(self) -> None:
        with suppress(Exception):  # Every trial has ended, and their results stand.
            self._suite.close()

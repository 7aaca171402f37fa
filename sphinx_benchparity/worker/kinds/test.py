"""Loads a `test` variant: a pytest test that uses the benchmark fixture."""

from __future__ import annotations

import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from ..protocol import Load, SetUp
from ..stops import WrongTestError, did_you_mean
from ..suites.finding import chosen
from ..trial.calls import CallWorker, ProcessContext
from . import BaseTarget, LauncherServices


class TestTarget(BaseTarget):
    is_suite = False

    def load(self, request: Load, launcher: LauncherServices) -> NoReturn:
        """Start pytest, and serve all of the runner's later requests from inside its session.

        This never returns, since the tests can run only while the session is open.
        """
        sys.path += request.path  # Plain `pytest` prefers installed packages.
        try:
            from ..suites.session import Session
        except ModuleNotFoundError as error:
            message = f"needs {error.name}, which is not installed. Run: pip install pytest"
            raise WrongTestError(message) from error
        self._request, self._session = request, Session(launcher.scratch, self.is_suite)
        paths = self._paths()

        def serve() -> NoReturn:
            self._find()
            root = self._session.config.rootpath
            for folder in {parent for path in paths for parent in Path(path).parents}:
                if folder.is_relative_to(root) and not (folder / "conftest.py").exists():
                    launcher.imports.note_opened(str(folder / "conftest.py"), "read")
            launcher.serve()

        self._session.open(paths, request.options.get("args", []), serve)

    def worker(self, request: SetUp, process: ProcessContext) -> CallWorker:
        function = self._session.function_for(self._item(request))
        return CallWorker(function, request, process, reads_any_output=False)

    def leave_case(self) -> None:
        self._session.close(is_fork=True)

    def close(self, is_fork: bool) -> None:
        with suppress(Exception):  # Every trial has ended, and their results stand.
            self._session.close(is_fork)

    def _paths(self) -> list[str]:
        self.file = self._request.target.partition("::")[0]
        if not Path(self.file).is_file():
            raise WrongTestError(
                "is in a file that does not exist. Give its path from the declaration's folder."
            )
        return [self.file]

    def _find(self) -> None:
        from ..suites import plugin
        from ..suites.session import NEVER_CALLS

        session, wanted = self._session, self._request.target.partition("::")[2]
        for stop in session.stops.values():
            raise stop
        items = (item for group in session.tests.values() for item in group)
        names = {item.nodeid.partition("::")[2]: item for item in items}
        self._items = {n: item for n, item in names.items() if wanted in (n, n.partition("[")[0])}
        if not self._items:
            known = names if "[" in wanted else {name.partition("[")[0] for name in names}
            remedy = did_you_mean(wanted, known) or "Correct the variant's test."
            raise WrongTestError(f"is not among the tests that pytest finds there. {remedy}")
        if not all(map(plugin.is_benchmark, self._items.values())):
            raise WrongTestError(NEVER_CALLS)
        self._tests = {name: session.parameters(item) for name, item in self._items.items()}
        self._required = self._request.options["parameters"]
        for params in self._request.options["every_case"]:
            chosen(self._tests, params, self._required)  # Raise now, before anything is measured.

    def _item(self, request: SetUp) -> Any:
        return self._items[chosen(self._tests, request.params, self._required)]

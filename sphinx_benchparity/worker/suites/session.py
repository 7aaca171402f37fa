"""A pytest session that stays open, and runs one test in each trial."""

from __future__ import annotations

import difflib
import os
from collections.abc import Callable, Generator
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import pytest

from ..errors import CommandError, Skip, WrongTestError
from ..protocol import Load
from ..trial import Trial
from . import choosing, plugin
from .fixture import Fixture


class Suite(plugin.Collecting):
    def __init__(self, load: Load, scratch: Path) -> None:
        super().__init__()
        self.file, _, self._name = load.target.partition("::")
        self._load = load
        self._scratch = scratch / f"pytest-{os.getpid()}"
        self._items: dict[str, pytest.Item] = {}
        self._ending: BaseException | None = None  # Of the trial that is under way.

    def open(self, serve: Callable[[], NoReturn]) -> NoReturn:
        """Calls `serve` inside pytest, or raises."""
        if not Path(self.file).is_file():
            raise WrongTestError(
                "is in a file that does not exist. Give its path from the declaration's folder."
            )

        def check_and_serve(session: pytest.Session) -> None:
            try:
                self._find(session)
            except BaseException as error:  # pytest would print it as an error of its own.
                self.errors[self.file] = error
            else:
                serve()

        self._scratch.mkdir()
        options = ["-o", f"cache_dir={self._scratch}/cache", f"--basetemp={self._scratch}/temp"]
        self.start([*options, "-o", "tmp_path_retention_policy=failed", self.file], check_and_serve)
        raise self.errors.get(self.file) or CommandError("could not start pytest")

    def function_for(self, params: dict[str, Any]) -> Callable[[Trial], Any]:
        name = choosing.chosen(self._tests, params, self._load.options["parameters"])
        return partial(self._run, self._items[name])

    def conftests(self) -> list[Path]:
        """The files that pytest would load if they were there."""
        root = self._session.config.rootpath
        return [
            each / "conftest.py" for each in Path(self.file).parents if each.is_relative_to(root)
        ]

    def close(self) -> None:
        """Tears down fixtures. The session itself belongs to the launcher, and so is not ended."""
        self._session._setupstate.teardown_exact(None)

    def _find(self, session: pytest.Session) -> None:
        for error in self.errors.values():
            raise error
        self._session = session
        own = (item for item in session.items if item.path == Path(self.file))
        names = {item.nodeid.partition("::")[2]: item for item in own}
        self._items = {
            n: item for n, item in names.items() if self._name in (n, n.partition("[")[0])
        }
        if not names and self.skip_reason:
            raise Skip(self.skip_reason)
        if not self._items:
            known = names if "[" in self._name else {name.partition("[")[0] for name in names}
            close = difflib.get_close_matches(self._name, sorted(known), n=1)
            remedy = f"Did you mean {close[0]!r}?" if close else "Correct the variant's test."
            raise WrongTestError(f"is not among the tests that pytest finds there. {remedy}")
        if not all(map(plugin.is_benchmark, self._items.values())):
            raise _never_calls()
        self._tests = {name: self.parameters(item) for name, item in self._items.items()}
        for params in self._load.options["every_case"]:
            self.function_for(params)

    def _run(self, item: pytest.Item, trial: Trial) -> Any:
        self._fixture, self._ending = Fixture(trial, item), None
        # With its parent as the next item, only the fixtures of the test itself are torn down.
        item.ihook.pytest_runtest_protocol(item=item, nextitem=item.parent)
        result, self._fixture.result = self._fixture.result, None
        if self._ending:
            raise self._ending
        if self._fixture.stats is None:
            raise _never_calls()
        return result

    @pytest.fixture
    def benchmark(self) -> Fixture:
        return self._fixture

    @pytest.fixture
    def codspeed_benchmark(self) -> Fixture:
        return self._fixture

    @pytest.hookimpl(hookwrapper=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> Generator[None, None, None]:
        test = pyfuncitem.obj
        if not plugin.has_fixture(pyfuncitem):
            pyfuncitem.obj = partial(self._fixture, test)
        yield
        pyfuncitem.obj = test

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.skipped and not self._ending:
            self._ending = Skip(plugin.reason_of_skip(report))
        elif report.failed and not self._ending:
            self._ending = call.excinfo.value if call.excinfo else AssertionError(report.longrepr)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self) -> tuple[str, str, str]:
        return "", "", ""  # So that pytest prints no dots among the test's own output.


def _never_calls() -> WrongTestError:
    return WrongTestError(
        "never calls the benchmark fixture, so there is nothing to time. "
        "Name a test that does, or give it the mark 'benchmark' to time all of it."
    )

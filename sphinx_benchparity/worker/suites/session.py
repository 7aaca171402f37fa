"""Keeps a pytest session open, and runs one test in each trial."""

from __future__ import annotations

import inspect
import os
import unittest
from collections.abc import Callable, Generator
from functools import partial, wraps
from pathlib import Path
from typing import Any, NoReturn

import pytest

from ..paths import is_installed
from ..stops import CommandError, RunsOnceError, Skip, WrongTestError
from ..trial import Trial
from . import plugin
from .fixture import Fixture

NEVER_CALLS = (
    "never calls the benchmark fixture, so there is nothing to time. "
    "Name a test that does, or give it the mark 'benchmark' to time all of it."
)


class Session(plugin.Collecting):
    def __init__(self, scratch: Path, is_suite: bool) -> None:
        """Make the session. `is_suite` is false if the declaration lists tests as variants."""
        super().__init__()
        self.tests: dict[tuple[Path, str], list[pytest.Item]] = {}  # By file and function.
        self._scratch, self._is_suite = scratch, is_suite
        self._trial_error: BaseException | None = None  # The present trial's failure or skip.

    def open(self, paths: list[str], args: list[str], serve: Callable[[], NoReturn]) -> NoReturn:
        """Collect the tests and call `serve` inside pytest, or raise."""
        self._paths, self._serve = list(map(Path, paths)), serve
        self._failure: BaseException = CommandError("could not start pytest")
        folder = self._process_folder()
        options = ["-o", f"cache_dir={folder}/cache", f"--basetemp={folder}/temp"]
        self.run_pytest([*options, "-o", "tmp_path_retention_policy=failed", *paths], args)
        raise self._failure

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        """Serve the runner's requests, in place of running the tests."""
        self._session, self.config = session, session.config
        for item in dict.fromkeys(session.items):
            name = plugin.function_id(item).partition("::")[2]
            self.tests.setdefault((item.path, name), []).append(item)
        try:
            self._serve()
        except BaseException as error:  # pytest would print it as an error of its own.
            self._failure = error
        return True

    def function_for(self, item: pytest.Item) -> Callable[[Trial], Any]:
        """Return the function that runs the test `item` as a trial.

        This also gives the worker its own base folder for `tmp_path`. pytest empties that folder on
        first use, so workers cannot share one.
        """
        if factory := getattr(self.config, "_tmp_path_factory", None):
            factory._given_basetemp = self._process_folder() / "temp"
        self._has_run = self._has_run_its_one_call = False
        return partial(self._run, item)

    def close(self, is_fork: bool) -> None:
        """Tear down the fixtures. Also end the pytest session, unless this process is a fork."""
        try:
            self._session._setupstate.teardown_exact(None)
        finally:
            if not is_fork:
                self.config.hook.pytest_sessionfinish(session=self._session, exitstatus=0)
                self.config._ensure_unconfigure()

    def _process_folder(self) -> Path:
        (folder := self._scratch / f"pytest-{os.getpid()}").mkdir(exist_ok=True)
        return folder

    def _run(self, item: pytest.Item, trial: Trial) -> Any:
        if self._has_run_its_one_call:
            raise RunsOnceError("asks for one call")
        self._fixture, self._trial_error = Fixture(trial, item), None
        # With its parent as the next item, only the fixtures of the test itself are torn down.
        item.ihook.pytest_runtest_protocol(item=item, nextitem=item.parent)
        result, self._fixture.result = self._fixture.result, None
        if self._trial_error and self._has_run and self._fixture.is_limited:
            raise RunsOnceError("fails when it runs again") from self._trial_error
        if self._trial_error:
            raise self._trial_error
        if self._fixture.stats is None and self._is_suite:
            raise Skip("it never calls the benchmark fixture")
        if self._fixture.stats is None:
            raise WrongTestError(NEVER_CALLS)
        self._has_run = True
        self._has_run_its_one_call = self._is_suite and self._fixture.is_single
        return result

    @pytest.fixture
    def benchmark(self) -> Generator[Fixture, None, None]:
        yield self._fixture
        self._fixture.undo_weaving()

    @pytest.fixture
    def benchmark_weave(self, benchmark: Fixture) -> Callable[..., None]:
        return benchmark.weave

    @pytest.fixture
    def codspeed_benchmark(self) -> Fixture:
        return self._fixture

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        """Have pytest also collect the files named `bench*.py` that define tests.

        Projects often give benchmarks such names, to keep them out of ordinary test runs.
        """
        for file in (match for path in self._paths for match in path.glob("**/bench*.py")):
            if not is_installed(str(file)) and b"def test" in file.read_bytes():
                session.config.addinivalue_line("python_files", file.name)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: Any) -> Generator[None, None, None]:
        """Time the whole test, if it has the benchmark mark and no fixture."""
        is_unittest = isinstance(getattr(item, "instance", None), unittest.TestCase)
        name = "obj" if isinstance(item, pytest.Function) and not is_unittest else "runtest"
        test = getattr(item, name)
        if not plugin.has_fixture(item):
            setattr(item, name, _repeating(test, self._fixture))
        yield
        setattr(item, name, test)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.skipped and not self._trial_error:
            self._trial_error = Skip(plugin.reason_of_skip(report))
        elif report.failed and not self._trial_error:
            error = call.excinfo.value if call.excinfo else AssertionError(report.longrepr)
            self._trial_error = error

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self) -> tuple[str, str, str]:
        return "", "", ""  # So that pytest prints no dots among the test's own output.


def _repeating(test: Callable[..., Any], fixture: Fixture) -> Callable[..., Any]:
    """Wrap `test` so that `fixture` times it. An async test stays async, for its plugin to run."""

    async def awaiting(**arguments: Any) -> None:
        await fixture(test, **arguments)

    def calling(**arguments: Any) -> None:
        fixture(test, **arguments)

    return wraps(test)(awaiting if inspect.iscoroutinefunction(test) else calling)

"""The pytest plugin that takes the place of pytest-benchmark and pytest-codspeed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Generator
from typing import Any, NamedTuple

import pytest

FIXTURES = ("benchmark", "codspeed_benchmark")

_ARGUMENTS = (
    *("-p", "no:benchmark", "-p", "no:codspeed", "-o", "required_plugins="),
    *("--capture=no", "--no-header", "--no-summary", "--color=no"),
    "--assert=plain",  # A rewritten assert would run pytest's code in the timed region.
)
# What `addopts` may ask for, and would slow a test, move it to another process or leave it out.
_SWITCHED_OFF: dict[str, Any] = {
    "cov_source": [],
    "numprocesses": 0,
    "dist": "no",
    "forked": False,
    "reruns": 0,
    "usepdb": False,
    "doctestmodules": False,
    "markexpr": "",
    "keyword": "",
    "deselect": None,
    "lf": False,
    "xmlpath": None,
    "verbose": -2,
}
# Those of the two plugins. They are accepted, and only --benchmark-disable-gc has an effect.
_BENCHMARK_OPTIONS = """
    autosave calibration-precision columns compare compare-fail confidence cprofile cprofile-dump
    cprofile-loops cprofile-top disable disable-gc enable group-by histogram json max-time
    min-rounds min-time name netrc only precision quiet save save-data skip sort storage time-unit
    timer verbose warmup warmup-iterations
"""
_CODSPEED_OPTIONS = "mode warmup-time max-time max-rounds"


class Parameter(NamedTuple):
    value: Any
    id: str  # As it stands in the test's name. Parameters that are set together share one.


class Collecting:
    """Collects tests, and runs none."""

    def __init__(self) -> None:
        self.errors: dict[str, BaseException] = {}  # By the file that they stopped from loading.
        self.skip_reason = ""
        self._groups: dict[str, list[list[str]]] = defaultdict(list)

    def start(self, arguments: list[str], then: Callable[[pytest.Session], None]) -> None:
        """`then` is called inside pytest, once the tests are collected."""
        self._then = then
        pytest.main([*_ARGUMENTS, *arguments], [self])

    def parameters(self, item: pytest.Item) -> dict[str, Parameter]:
        if not (call := getattr(item, "callspec", None)):
            return {}
        groups = self._groups[function_id(item)]
        parts = call._idlist if len(call._idlist) == len(groups) else [call.id] * len(groups)
        ids = {name: part for names, part in zip(groups, parts) for name in names}
        found = {}
        for name, value in call.params.items():
            # A function that is set together with other values has its name among their ids.
            whole, own = ids.get(name, call.id), getattr(value, "__name__", None)
            is_part = isinstance(own, str) and own in whole.split("-")
            found[name] = Parameter(value, str(own) if is_part else whole)
        return found

    def pytest_addoption(self, parser: pytest.Parser) -> None:
        names = [f"--benchmark-{name}" for name in _BENCHMARK_OPTIONS.split()]
        names += ["--codspeed", *(f"--codspeed-{name}" for name in _CODSPEED_OPTIONS.split())]
        for name in names:
            parser.addoption(name, nargs="?", const=True)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(
        self, early_config: pytest.Config
    ) -> Generator[None, None, None]:
        vars(early_config.known_args_namespace).update(_SWITCHED_OFF)  # pytest-cov starts here.
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, None, None]:
        vars(config.option).update(_SWITCHED_OFF)
        yield

    def pytest_configure(self, config: pytest.Config) -> None:
        for name in FIXTURES:
            config.addinivalue_line("markers", f"{name}: a test that is a benchmark")

    def pytest_plugin_registered(self, manager: pytest.PytestPluginManager) -> None:
        """A conftest may implement pytest-benchmark's hooks, which nobody now declares."""
        for name, hook in vars(manager.hook).items():
            for each in hook.get_hookimpls() if name.startswith("pytest_benchmark_") else ():
                each.optionalhook = True

    @pytest.hookimpl(hookwrapper=True)
    def pytest_generate_tests(self, metafunc: Any) -> Generator[None, None, None]:
        """pytest keeps an id for each call of `parametrize`, but not which names it set."""
        parametrize, groups = metafunc.parametrize, self._groups[metafunc.definition.nodeid]

        def noting(argnames: Any, *arguments: Any, **options: Any) -> None:
            names = argnames.split(",") if isinstance(argnames, str) else argnames
            groups.append([name.strip() for name in names])
            parametrize(argnames, *arguments, **options)

        groups.clear()
        metafunc.parametrize = noting
        yield

    def pytest_exception_interact(self, node: pytest.Collector, call: pytest.CallInfo[Any]) -> None:
        if call.when == "collect" and call.excinfo:
            error = call.excinfo.value
            is_wrapped = isinstance(error, pytest.Collector.CollectError)
            self.errors[node.nodeid] = (error.__cause__ or error) if is_wrapped else error

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.skipped:
            self.skip_reason = reason_of_skip(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self._then(session)
        return True


def function_id(item: pytest.Item) -> str:
    """The node id, without the part in square brackets."""
    return item.nodeid.removesuffix(item.name) + item.name.partition("[")[0]


def has_fixture(item: pytest.Item) -> bool:
    return not set(FIXTURES).isdisjoint(getattr(item, "fixturenames", ()))


def is_benchmark(item: pytest.Item) -> bool:
    """With the mark and no fixture, the whole test is timed, as pytest-codspeed does."""
    return has_fixture(item) or any(map(item.get_closest_marker, FIXTURES))


def reason_of_skip(report: Any) -> str:
    if hasattr(report, "wasxfail"):
        return f"it is an expected failure: {report.wasxfail}".removesuffix(": ")
    return str(report.longrepr[2]).removeprefix("Skipped").removeprefix(": ")

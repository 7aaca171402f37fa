"""Takes the place of pytest-benchmark and pytest-codspeed, as a plugin that collects the tests."""

from __future__ import annotations

import inspect
import re
import sys
from collections import defaultdict
from collections.abc import Generator
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest

from ..stops import Skip
from ..trial.seeding import seed_generators
from . import values
from .finding import Parameter
from .fixture import Fixture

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
    "maxfail": 0,
    "benchmark_skip": False,
    "benchmark_disable": False,
    # A conftest may skip its benchmarks without these.
    "benchmark_only": True,
    "benchmark_enable": True,
}
_SELECTING = ("keyword", "markexpr", "deselect")  # A suite's own `args` may still set these.
# The two plugins' options. All are accepted, but only the timer and --benchmark-disable-gc apply.
_BENCHMARK_OPTIONS = """
    autosave calibration-precision columns compare compare-fail confidence cprofile cprofile-dump
    cprofile-loops cprofile-top disable disable-gc enable group-by histogram json max-time
    min-rounds min-time name netrc only precision quiet save save-data skip sort storage time-unit
    timer verbose warmup warmup-iterations
"""
_CODSPEED_OPTIONS = "mode warmup-time max-time max-rounds"
_PLUGINS = {"benchmark": "pytest_benchmark", "codspeed": "pytest_codspeed"}


class Collecting:
    """A pytest plugin that collects tests, and records the id that pytest gives each parameter."""

    def __init__(self) -> None:
        self.stops: dict[Path, BaseException] = {}  # Why a file or a folder did not load.
        self._groups: dict[str, list[list[str]]] = defaultdict(list)

    def run_pytest(self, arguments: list[str], suite_arguments: list[str]) -> None:
        """Run pytest with this plugin. A subclass says what happens after collecting."""
        self._suite_arguments = suite_arguments
        _stand_in_for_plugins()
        pytest.main([*_ARGUMENTS, *arguments, *suite_arguments], [self])

    def cases(self, items: list[pytest.Item]) -> list[values.Case]:
        """Return a case for each of `items`, which are the parametrisations of one test."""
        tests, columns = list(map(self.parameters, items)), {}
        for name in tests[0]:
            column = [test[name] for test in tests]
            ids = _without_positions([parameter.id for parameter in column], list(tests[0]))
            columns[values.key_for(name)] = values.names_of([p.value for p in column], ids)
        return values.distinct([dict(zip(columns, row)) for row in zip(*columns.values())] or [{}])

    def parameters(self, item: pytest.Item) -> dict[str, Parameter]:
        if not (call := getattr(item, "callspec", None)):
            return {}
        groups = self._groups[function_id(item)]
        parts = call._idlist if len(call._idlist) == len(groups) else [call.id] * len(groups)
        ids = {name: part for names, part in zip(groups, parts) for name in names}
        found = {}
        for name, value in call.params.items():
            # A function that is set together with other values has its name among their ids.
            whole, value_name = ids.get(name, call.id), getattr(value, "__name__", None)
            is_part = isinstance(value_name, str) and value_name in whole.split("-")
            found[name] = Parameter(value, str(value_name) if is_part else whole)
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
        # Without the plugin, a conftest may define a fixture that times nothing.
        for name in _PLUGINS:
            early_config.pluginmanager._name2plugin.pop(name, None)
            early_config.pluginmanager.register(type(name, (), {})(), name)
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, None, None]:
        suite_options = vars(config._parser.parse_known_args(self._suite_arguments))
        vars(config.option).update(_SWITCHED_OFF)
        vars(config.option).update({name: suite_options[name] for name in _SELECTING})
        session = SimpleNamespace(disabled=False, skip=False, only=True, benchmarks=[])
        vars(config)["_benchmarksession"] = session  # Conftests look into pytest-benchmark's.
        yield

    def pytest_configure(self, config: pytest.Config) -> None:
        for name in FIXTURES:
            config.addinivalue_line("markers", f"{name}: a test that is a benchmark")

    def pytest_plugin_registered(self, manager: pytest.PytestPluginManager) -> None:
        """Mark the pytest-benchmark hooks that a conftest.py implements as optional.

        pytest-benchmark is switched off here, so pytest would otherwise reject them as unknown.
        """
        for name, hook in vars(manager.hook).items():
            if name.startswith("pytest_benchmark_"):
                for implementation in hook.get_hookimpls():
                    implementation.optionalhook = True

    @pytest.hookimpl(hookwrapper=True)
    def pytest_generate_tests(self, metafunc: Any) -> Generator[None, None, None]:
        """Record which parameter names each call of `parametrize` sets.

        pytest keeps one id for each such call, but not the names that the id belongs to.
        """
        parametrize, groups = metafunc.parametrize, self._groups[metafunc.definition.nodeid]

        def noting(argnames: Any, *arguments: Any, **options: Any) -> None:
            names = argnames.split(",") if isinstance(argnames, str) else argnames
            groups.append([name.strip() for name in names])
            parametrize(argnames, *arguments, **options)

        groups.clear()
        metafunc.parametrize = noting
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        seed_generators(0, on_cpu=True)  # A file may draw its parameters at random.
        outcome = yield
        if outcome.excinfo and isinstance(outcome.excinfo[1], SystemExit):
            self.stops[collector.path] = outcome.excinfo[1]
            outcome.force_result(pytest.CollectReport(collector.nodeid, "passed", None, []))
        elif not outcome.excinfo and outcome.get_result().skipped:
            self.stops[collector.path] = Skip(reason_of_skip(outcome.get_result()))

    def pytest_exception_interact(self, node: pytest.Collector, call: pytest.CallInfo[Any]) -> None:
        if call.when == "collect" and call.excinfo:
            error = call.excinfo.value
            is_wrapped = isinstance(error, pytest.Collector.CollectError)
            self.stops[node.path] = (error.__cause__ or error) if is_wrapped else error


def _stand_in_for_plugins() -> None:
    """Put fake modules in `sys.modules` for pytest-benchmark and pytest-codspeed, if missing.

    A suite may import `BenchmarkFixture` from them, as for a type annotation.
    """
    for package in _PLUGINS.values():
        if not find_spec(package):
            for name in (package, f"{package}.fixture", f"{package}.plugin"):
                sys.modules[name] = module_from_spec(ModuleSpec(name, None, is_package=True))
                vars(sys.modules[name]).update(BenchmarkFixture=Fixture)
                vars(sys.modules[package])[name.rpartition(".")[2]] = sys.modules[name]


def _without_positions(ids: list[str], parameters: list[str]) -> list[str]:
    """Return `ids`, with "" for each id that pytest has numbered by position, like "size0".

    pytest numbers the values that it cannot name, and any ids that would otherwise be equal.
    """
    numbered = rf"(^|-)({'|'.join(map(re.escape, parameters))})\d+($|-)|<lambda>"
    stems = {id_[:-1] for id_ in ids if id_.endswith("0") and f"{id_[:-1]}1" in ids}
    recurring = re.compile(rf"({'|'.join(map(re.escape, stems))})\d+")
    return ["" if re.search(numbered, e) or (stems and recurring.fullmatch(e)) else e for e in ids]


def function_id(item: pytest.Item) -> str:
    """Return a test's node id, without the part in square brackets."""
    return item.nodeid.removesuffix(item.name) + item.name.partition("[")[0]


def has_fixture(item: pytest.Item) -> bool:
    """Return whether the test uses a benchmark fixture, even if only by `getfixturevalue`."""
    definitions = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {}).values()
    functions = [getattr(item, "function", None), *(defs[-1].func for defs in definitions if defs)]
    codes = (getattr(inspect.unwrap(f), "__code__", None) for f in functions if f)
    asked = (c.co_consts for c in codes if c and "getfixturevalue" in c.co_names)
    groups = getattr(item, "fixturenames", ()), *asked
    return any(name in group for group in groups for name in FIXTURES)


def is_benchmark(item: pytest.Item) -> bool:
    """Return whether the test has the benchmark fixture or mark.

    With only the mark, the whole test is timed, as pytest-codspeed does.
    """
    return has_fixture(item) or any(map(item.get_closest_marker, FIXTURES))


def reason_of_skip(report: Any) -> str:
    if hasattr(report, "wasxfail"):
        return f"it is an expected failure: {report.wasxfail}".removesuffix(": ")
    return str(report.longrepr[2]).removeprefix("Skipped").removeprefix(": ")

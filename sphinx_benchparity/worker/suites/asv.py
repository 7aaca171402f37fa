"""Finds an asv suite's benchmarks, and runs their trials.

asv has five kinds of benchmark: `time_`, `timeraw_`, `mem_`, `peakmem_` and `track_`.
"""

from __future__ import annotations

import hashlib
import inspect
import itertools
import math
import os
import pickle
import pkgutil
import re
import textwrap
import timeit
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from asv_runner import discovery
from asv_runner.benchmarks import benchmark_types
from asv_runner.benchmarks._base import Benchmark
from asv_runner.benchmarks.mark import SkipNotImplemented

from ..clock import clocks
from ..loaded.imports import ImportLog
from ..protocol import SetUp
from ..stops import RefusalError, Skip
from ..trial import Trial
from ..trial.repeating import LONG_CALL, CallsWithSetup
from ..trial.seeding import seed_generators
from . import values
from .finding import Key
from .values import HIGHER_IS_BETTER

_UNITS = {"seconds": "s", "bytes": "B", "unit": ""}


class _WithoutPympler(Benchmark):  # type: ignore[misc]
    """Stands in for asv's `mem_` benchmarks if pympler is missing, and raises an error to say so.

    Without this class, asv_runner would silently leave those benchmarks out.
    """

    name_regex = re.compile("^(Mem[A-Z_].+)|(mem_.+)$")

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.type = "memory"

    def run(self, *_: object) -> None:
        raise RefusalError("needs pympler, which is not installed. Run: pip install pympler")


def discover(root: Path, paths: Iterable[Path]) -> tuple[dict[Key, Any], dict[Path, BaseException]]:
    """Return the benchmarks that asv_runner finds, and the error of each file that did not load.

    This imports one module at a time, so that a broken one stops no other.
    """
    benchmarks = {}
    stops: dict[Path, BaseException] = {}
    benchmark_types.append(_WithoutPympler)
    discovery.update_sys_path(str(root))
    for file in (file for path in paths for file in _modules_in(path)):
        parts = file.relative_to(root.parent).with_suffix("").parts
        seed_generators(0, on_cpu=True)  # A module may draw its parameters at random.
        try:
            module = import_module(".".join(parts).removesuffix(".__init__"))
            benchmarks.update({(file, name): found for name, found in _benchmarks_in(module)})
        except (Exception, SystemExit) as error:
            stops[file] = error
    return benchmarks, stops


def cases(benchmark: Any) -> list[values.Case]:
    """Return an asv benchmark's cases, in asv's own order."""
    keys = [values.key_for(str(name)) for name in benchmark.param_names]
    columns = [values.names_of(list(choices)) for choices in benchmark._params]
    return values.distinct([dict(zip(keys, row)) for row in itertools.product(*columns)])


def _modules_in(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    yield from path.glob("__init__.py")
    for _, name, is_package in pkgutil.iter_modules([str(path)]):
        yield from _modules_in(path / name) if is_package else path.glob(f"{name}.py")


def _benchmarks_in(module: ModuleType) -> Iterator[tuple[str, Any]]:
    for name, member in list(vars(module).items()):
        found = {}
        if inspect.isclass(member) and not inspect.isabstract(member) and name[0] != "_":
            found = {
                f"{name}::{method}": discovery._get_benchmark(method, module, member, function)
                for method, function in inspect.getmembers(member)
                if inspect.isfunction(function) or inspect.ismethod(function)
            }
        elif inspect.isfunction(member) and name[0] != "_":
            found = {name: discovery._get_benchmark(name, module, None, member)}
        yield from (pair for pair in found.items() if pair[1] and all(pair[1]._params))


def metric_of(benchmark: Any) -> str:
    usual = {"TimeBenchmark": "time", "TimerawBenchmark": "time", "TrackBenchmark": "value"}
    others = {"peakmemory": "host_footprint", "memory": "size"}
    return usual.get(type(benchmark).__name__) or others.get(benchmark.type, "value")


def with_cache(benchmark: Any, scratch: Path, request: SetUp, imports: ImportLog) -> Path:
    """Run `setup_cache` unless an earlier worker has, and return the folder to run trials in."""
    key = benchmark.setup_cache_key or os.getpid()
    owner = repr([request.folder, request.job.owner, key]).encode()
    (folder := scratch / f"asv-{hashlib.sha256(owner).hexdigest()[:12]}").mkdir(exist_ok=True)
    if not benchmark.setup_cache_key:
        return folder
    os.chdir(folder)
    if not (file := folder.with_suffix(".pickle")).exists():
        try:
            cache = benchmark.do_setup_cache()
        except NotImplementedError as error:
            raise Skip(str(error)) from None
        file.write_bytes(pickle.dumps((cache, imports.notes())))
    cache, notes = pickle.loads(file.read_bytes())
    imports.note_again(notes)  # Each result depends on the files that the cache was made from.
    if cache is not None:
        benchmark.insert_param(cache)
        benchmark._skip_tuples = [(cache, *skipped) for skipped in benchmark._skip_tuples]
    return folder


class Trials:
    def __init__(self, benchmark: Any, folder: Path, path: list[str]) -> None:
        """Prepare the trials. `path` is where to find a project that is not installed."""
        self._benchmark, self._folder, self._path = benchmark, folder, path
        self._arguments = tuple(benchmark._current_params)
        self._is_slow = False  # Whether a call with its set-up is too slow for untimed calls.
        self._in_child = 0.0  # The seconds that raw timings have added up to.

    def run(self, trial: Trial) -> None:
        os.chdir(self._folder)
        benchmark, metric = self._benchmark, metric_of(self._benchmark)
        is_raw = type(benchmark).__name__ == "TimerawBenchmark"
        try:
            if metric == "time" and not is_raw:
                self._time(trial)
                return
            self._set_up()
            if is_raw:
                self._time_in_child(trial)
            else:
                self._call_once(trial, metric)
            benchmark.do_teardown()
        except SkipNotImplemented as error:
            raise Skip(str(error)) from None

    def _set_up(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Run the benchmark's set-up functions, and return the arguments for its call.

        This replaces asv's `do_setup`, which prints the reason for a skip where we need to raise
        it.
        """
        if self._arguments in self._benchmark._skip_tuples:
            raise Skip("the suite skips these parameters")
        try:
            for setup in self._benchmark._setups:
                setup(*self._arguments)
        except NotImplementedError as error:
            raise Skip(str(error) or "its setup raised NotImplementedError") from None
        return self._arguments, {}

    def _time(self, trial: Trial) -> None:
        benchmark, started = self._benchmark, clocks.monotonic()
        if benchmark.timer is not timeit.default_timer:
            trial._use_timer(benchmark.timer)
        if not benchmark._setups:
            self._set_up()
            trial.repeat(_without_result(benchmark.func), *self._arguments)
            benchmark.do_teardown()
            return
        calls = CallsWithSetup(
            _without_result(benchmark.func),
            self._set_up,
            lambda *_: benchmark.do_teardown(),
            untimed=0 if self._is_slow else 2,
        )
        trial._region.repeat_calls(calls)
        made = trial._region.repeater.report.made
        self._is_slow = clocks.monotonic() - started > LONG_CALL * made

    def _time_in_child(self, trial: Trial) -> None:
        """Time the code that a `timeraw_` function returns, in a new interpreter."""
        self._benchmark._load_vars()
        number, timer = self._benchmark.number or 1, self._benchmark._get_timer(*self._arguments)
        returned = timer.func()
        code, setup = returned if isinstance(returned, tuple) else (returned, "")
        path = [Path(folder).as_posix() for folder in self._path]
        timer.func = lambda: (code, f"import sys; sys.path += {path}\n{textwrap.dedent(setup)}")

        def call() -> None:
            self._in_child += timer.timeit(number)

        trial._region.repeater.use_timer(lambda: self._in_child)
        calls = CallsWithSetup(call, lambda: ((), {}), untimed=0, most=1, iterations=number)
        trial._region.repeat_calls(calls)

    def _call_once(self, trial: Trial, metric: str) -> None:
        with trial.timed():
            value = self._benchmark.run(*self._arguments)
        if metric == "host_footprint":
            return
        if isinstance(value, dict) and "samples" in value:
            from statistics import median  # Imported here, since it would add to every footprint.

            value = median(value["samples"]) if len(value["samples"]) else None
        if value is None or math.isnan(value):
            raise Skip(f"it returned {value}")
        unit = _UNITS.get(self._benchmark.unit, self._benchmark.unit)
        trial.metric(metric, value, unit, "higher" if HIGHER_IS_BETTER in trial.params else "lower")


def _without_result(function: Any) -> Any:
    """Wrap `function` so that its result is dropped.

    That matches asv, which frees the result within the timed call, and never awaits it.
    """

    def call(*arguments: Any) -> None:
        function(*arguments)

    return call

"""Runs the trials of an asv benchmark, of any of its five kinds."""

from __future__ import annotations

import hashlib
import math
import os
import pickle
import textwrap
import timeit
from pathlib import Path
from typing import Any

from asv_runner.benchmarks.mark import SkipNotImplemented

from ..clock import clocks
from ..loaded.imports import ImportLog
from ..protocol import SetUp
from ..stops import Skip
from ..trial import Trial
from ..trial.repeating import LONG_CALL, CallsWithSetup
from .values import HIGHER_IS_BETTER

_UNITS = {"seconds": "s", "bytes": "B", "unit": ""}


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
        """Run the set-up, like asv's `do_setup`, which would only print the reason for a skip."""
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
    """Wrap `function` to drop its result, since asv frees it within the call and awaits nothing."""

    def call(*arguments: Any) -> None:
        function(*arguments)

    return call

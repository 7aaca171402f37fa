"""Loads the benchmarks of an asv suite, which asv's package asv_runner finds and sets up."""

from __future__ import annotations

import copy
import sys
from pathlib import Path

from ..protocol import Found, Listed, Load, SetUp
from ..stops import WrongTestError
from ..suites import finding
from ..trial.calls import CallWorker, ProcessContext
from . import BaseTarget, LauncherServices


class AsvSuiteTarget(BaseTarget):
    def load(self, request: Load, launcher: LauncherServices) -> None:
        sys.path += request.path
        try:
            from ..suites import asv
        except ModuleNotFoundError as error:
            message = f"needs {error.name}, which is not installed. Run: pip install asv_runner"
            raise WrongTestError(message) from error
        self._launcher, self._path, self._asv = launcher, request.path, asv
        files = map(Path, finding.files_to_load(request))
        self._benchmarks, self._stops = asv.discover(Path(request.target), files)
        self.held += self._benchmarks.values()
        self._cases = {key: asv.cases(benchmark) for key, benchmark in self._benchmarks.items()}

    def listed(self) -> Listed:
        found = [
            Found(str(file), name, cases, self._asv.metric_of(self._benchmarks[file, name]))
            for (file, name), cases in self._cases.items()
        ]
        return Listed([*found, *map(finding.stopped, self._stops, self._stops.values())], ["*.py"])

    def load_for_case(self, request: SetUp) -> None:
        key, index = finding.requested(request, self._cases, self._stops)
        benchmark, launcher = copy.copy(self._benchmarks[key]), self._launcher
        benchmark.set_param_idx(index)
        folder = self._asv.with_cache(benchmark, launcher.scratch, request, launcher.imports)
        self._trials = self._asv.Trials(benchmark, folder, self._path)

    def worker(self, request: SetUp, process: ProcessContext) -> CallWorker:
        return CallWorker(self._trials.run, request, process)

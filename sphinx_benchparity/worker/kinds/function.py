"""A `function` variant: a plain function, called with what the benchmark's `setup` returns."""

from __future__ import annotations

import linecache
import pickle
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from ..loaded.imports import file_of
from ..protocol import Load, SetUp
from ..trial.calls import Process
from ..trial.function_worker import FunctionWorker
from . import BaseTarget, Launcher
from .call import named


class Target(BaseTarget):
    def load(self, request: Load, launcher: Launcher) -> None:
        """The target is a file that `measure` has pickled, or else the modules are imported."""
        sys.path[:0] = request.path
        self._sent: dict[str, Any] = {}
        self._values: dict[tuple[str, str], Any] = {}  # Of cases, by their key and their name.
        if request.target:
            lines, settings, content = pickle.loads(Path(request.target).read_bytes())
            linecache.cache.update(lines)  # A notebook's cells are in no file.
            self._sent, self._values = pickle.loads(content)
            self.held += self._sent, self._values
            for name in settings.keys() & sys.modules.keys():
                vars(sys.modules[name]).update(settings[name])
        for module in request.options.get("modules", ()):
            self.file = file_of(import_module(module))

    def worker(self, request: SetUp, process: Process) -> FunctionWorker:
        job, values = request.job, self._values
        params = {key: values.get((key, repr(each)), each) for key, each in request.params.items()}
        setup = self._function(job.setup) if job.setup else None
        return FunctionWorker(self._function(job.function), setup, params, request, process)

    def _function(self, target: str) -> Any:
        module, _, name = target.partition(":")
        return self._sent[name] if self._sent else named(sys.modules[module], name)

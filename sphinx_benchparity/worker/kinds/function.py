"""Loads a `function` variant: a plain function, called with what `setup` returns."""

from __future__ import annotations

import sys
from importlib import import_module
from typing import Any

from ..loaded.imports import file_of
from ..protocol import Load, SetUp
from ..sent import parcel
from ..trial.calls import ProcessContext
from ..trial.function_worker import FunctionWorker
from . import BaseTarget, LauncherServices
from .call import named


class FunctionTarget(BaseTarget):
    def load(self, request: Load, launcher: LauncherServices) -> None:
        """Unpack the file that `measure` has pickled, if any, and import the listed modules."""
        sys.path[:0] = request.path
        self._sent = parcel.unpack(request.target) if request.target else None
        if self._sent:
            parcel.become_main(request.target, self._sent.main)
            self.held += self._sent.functions, self._sent.values
        for module in request.options.get("modules", ()):
            self.file = file_of(import_module(module))

    def worker(self, request: SetUp, process: ProcessContext) -> FunctionWorker:
        job, values = request.job, self._sent.values if self._sent else {}
        if self._sent:
            self._sent.modes.switch()  # Not in the launcher, where threads would prevent forking.
        params = {key: values.get((key, repr(v)), v) for key, v in request.params.items()}
        setup = self._function(job.setup) if job.setup else None
        return FunctionWorker(self._function(job.function), setup, params, request, process)

    def _function(self, target: str) -> Any:
        module, _, name = target.partition(":")
        return self._sent.functions[name] if self._sent else named(sys.modules[module], name)

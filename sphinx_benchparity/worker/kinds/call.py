"""Loads a `call` variant: a function that takes the trial."""

from __future__ import annotations

import functools
import inspect
import sys
from importlib import import_module
from types import ModuleType
from typing import Any

from ..loaded.imports import file_of
from ..protocol import Load, SetUp
from ..stops import NotFoundError, RefusalError, did_you_mean
from ..trial.calls import CallWorker, Function, ProcessContext
from . import BaseTarget, LauncherServices


class CallTarget(BaseTarget):
    def load(self, request: Load, launcher: LauncherServices) -> None:
        """Import the module that `request.target` names, as "module" or "module:function".

        Refuse a named function that is missing, is not callable, or only makes a generator.
        """
        sys.path[:0] = request.path
        self._module_name, _, name = request.target.partition(":")
        self._module = import_module(self._module_name)
        self.file, self.names = file_of(self._module), list(getattr(self._module, "__dict__", ()))
        if name:
            self._function(name)

    def load_for_case(self, request: SetUp) -> None:
        if load_more := getattr(self._function(request.job.function), "_benchparity_preload", None):
            load_more(request.params)

    def worker(self, request: SetUp, process: ProcessContext) -> CallWorker:
        return CallWorker(self._function(request.job.function), request, process)

    def _function(self, name: str) -> Function:
        function: Function = named(self._module, name)
        lazy = (inspect.isgeneratorfunction, inspect.isasyncgenfunction)
        if not callable(function) or any(is_lazy(function) for is_lazy in lazy):
            raise RefusalError(
                f"calling {self._module_name}:{name} would do no work. "
                "Name a function that takes the trial."
            )
        return function


def named(module: ModuleType, name: str) -> Any:
    """Return the module's member with this dotted name, or raise with a suggestion."""
    try:
        return functools.reduce(getattr, name.split("."), module)
    except AttributeError:
        remedy = did_you_mean(name, dir(module)) or "Correct it in the declaration."
        message = f"module {module.__name__!r} has no function {name!r}. {remedy}"
        raise NotFoundError(message) from None

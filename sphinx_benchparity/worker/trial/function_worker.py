"""Runs the trials of a `function` variant. The runner has all of a benchmark's timed alike."""

from __future__ import annotations

import copy
import inspect
import sys
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from ..clock import clocks
from ..protocol import RunTrial, SetUp
from ..reports import RehearsalReport, TrialReport, WarmUpReport
from ..stops import RefusalError
from . import Trial, function_arguments
from .calls import CallWorker, ProcessContext
from .repeating import Arguments, CallsWithSetup

_MUCH_QUICKER, _COLD_START = 4, 5e-5  # A factor, and the seconds that cold caches may cost.


class FunctionWorker(CallWorker):
    def __init__(
        self,
        function: Any,
        setup: Any,
        params: dict[str, Any],
        request: SetUp,
        process: ProcessContext,
    ) -> None:
        if not callable(function) or not (setup is None or callable(setup)):
            raise RefusalError("names a function or a setup that cannot be called.")
        is_async = inspect.iscoroutinefunction(function)
        super().__init__(self._awaiting if is_async else self._calling, request, process)
        self._entry, self._maker = function, None
        self._repeater.keeps_input = True
        keywords = {key: params.pop(key) for key in request.job.keywords}
        given = function_arguments.bind_params(
            setup or function, "its setup" if setup else "its function", params, self._device.name
        )
        self._given: Arguments = ((), keywords) if setup else (given[0], given[1] | keywords)
        if setup and "numpy" in sys.modules:
            import_module("numpy.random")  # Load it now, so that it can be seeded.
        if setup:
            self._maker = function_arguments.Maker(setup, given, request.seed, self._device.seed)
        self._next_args: Arguments | None = None  # Made early, so that no peak has them.
        self._changes_arguments: bool | None = None  # Unknown until the first call.
        self._returns_none = False

    def prepare(self) -> None:
        """Make the arguments for the next trial."""
        self._next_args = self._next_args or self._new_arguments()

    def run(self, request: RunTrial) -> TrialReport:
        self.prepare()
        report = super().run(request)
        if isinstance(report, WarmUpReport):
            report.changes_arguments = bool(self._changes_arguments)
            report.returns_none = self._returns_none
        if isinstance(report, RehearsalReport):
            report.repeats = True  # Only the first trial is limited to one call.
        return report

    def _new_arguments(self) -> Arguments:
        if self._maker:
            return self._maker(), self._given[1]
        return copy.deepcopy(self._given) if self._changes_arguments is not False else self._given

    def _take_arguments(self) -> Arguments:
        self._last_args, self._next_args = self._next_args or self._new_arguments(), None
        return self._last_args

    def _calling(self, trial: Trial) -> Any:
        return self._output(self._repeat(trial))

    async def _awaiting(self, trial: Trial) -> Any:
        return self._output(await self._repeat(trial))

    def _repeat(self, trial: Trial) -> Any:
        args, kwargs = self._last_args = self._next_args or self._new_arguments()
        calls = CallsWithSetup(self._entry, self._take_arguments, untimed=1)
        if self._changes_arguments is None:
            self._first_region = trial._region
            self._find_changed = function_arguments.watch(self._last_args)
            if args or kwargs:  # The function may be unable to run twice on the same arguments.
                self._repeater.save_input(self._entry)
                calls.untimed, calls.most = 0, 1
                return trial._region.repeat_calls(calls)
        if self._changes_arguments or self._request.new_arguments:
            return trial._region.repeat_calls(calls)
        return trial.repeat(self._entry, *args, **kwargs)

    def _output(self, result: Any) -> Any:
        """Return `result` or, if a function like `list.sort` returned None, what it changed."""
        (args, kwargs), self._last_args = self._last_args, ((), {})
        if self._changes_arguments is None:
            self._changed, self._returns_none = self._find_changed(), result is None
            self._changes_arguments = bool(self._changed) or self._is_quicker_on_used(args, kwargs)
            del self._find_changed
            if not self._changes_arguments and not self._request.new_arguments:
                self._next_args = args, kwargs  # They are as good as new.
        if result is not None:
            return result
        values = [*args, *kwargs.values()]
        changed = [values[i] for i in self._changed if not isinstance(values[i], Iterator)]
        if not self._changed and self._request.in_place and len(values) == 1:
            changed = values  # It had nothing to do, as with a list that was sorted already.
        return changed[0] if len(changed) == 1 else tuple(changed) or None

    def _is_quicker_on_used(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        """Return whether the function is much quicker on arguments that it has already seen.

        An argument may keep a cache that we cannot see, as an index of pandas does.
        """
        can_tell = self._maker and not self._event_loop and not self._setup.ranks
        if not can_tell or self._request.kind != "rehearsal":
            return False

        def seconds(args: tuple[Any, ...], kwargs: dict[str, Any]) -> float:
            self._device.settle()
            started = clocks.timer()
            self._entry(*args, **kwargs)
            self._device.wait()
            return float(clocks.timer() - started)

        limit = _MUCH_QUICKER * seconds(args, kwargs) + _COLD_START
        return limit < self._first_region.seconds and all(
            seconds(*self._new_arguments()) > limit for _ in range(2)
        )

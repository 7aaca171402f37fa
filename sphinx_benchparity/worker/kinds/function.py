"""Runs a `function` variant: a plain function, called with what `setup` returns.

If one function of a benchmark needs new arguments for each call, the runner asks that of all of
them, so that they are timed in the same way.
"""

from __future__ import annotations

import copy
import inspect
import sys
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from typing import Any

from ..clock import clocks
from ..loaded.imports import file_of
from ..protocol import Load, RunTrial, SetUp
from ..reports import RehearsalReport, TrialReport, WarmUpReport
from ..sent import parcel
from ..stops import RefusalError
from ..trial import Trial, inputs, seeding
from ..trial.calls import CallWorker, ProcessContext
from ..trial.repeating import Arguments, CallsWithSetup
from . import BaseTarget, LauncherServices
from .call import named

_RESERVED_PARAMS = ("threads", "ranks", "tolerance")  # A function need not take these params.
_MUCH_QUICKER, _COLD_START = 4, 5e-5  # A factor, and the seconds that cold caches may cost.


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


class FunctionWorker(CallWorker):
    """Times repeated calls of a plain function.

    If the first call changes its arguments, each later call gets new arguments.
    """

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
        self._entry = function
        self._repeater.keeps_input = True
        keywords = {key: params.pop(key) for key in request.job.keywords}
        what = "its setup" if setup else "its function"
        args, kwargs = _bind(setup or function, what, params, self._device.name)
        self._make_arguments = partial(setup, *args, **kwargs) if setup else None
        self._given: Arguments = ((), keywords) if setup else (args, kwargs | keywords)
        if setup and "numpy" in sys.modules:
            import_module("numpy.random")  # Load it now, so that it can be seeded.
        self._rewinds = seeding.rewinds_for(setup)
        self._next_args: Arguments | None = None  # Made early, to stay out of memory peaks.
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
        """Return the arguments for a call, from the user's `setup` function if there is one.

        The random generators are seeded first, so that every call and every variant gets the same
        input.
        """
        if not self._make_arguments:
            return self._given if self._changes_arguments is False else copy.deepcopy(self._given)
        seeding.seed_generators(seed := self._setup.seed, on_cpu=True)
        self._device.seed(seed)
        for rewind in self._rewinds:
            rewind()
        with seeding.seeding_new_generators(seed):
            made = self._make_arguments()
        return made if type(made) is tuple else () if made is None else (made,), self._given[1]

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
            self._watches = [inputs.watch(value) for value in (*args, *kwargs.values())]
            if args or kwargs:  # The function may be unable to run twice on the same arguments.
                self._repeater.save_input(self._entry)
                calls.untimed, calls.most = 0, 1
                return trial._region.repeat_calls(calls)
        if self._changes_arguments or self._request.new_arguments:
            return trial._region.repeat_calls(calls)
        return trial.repeat(self._entry, *args, **kwargs)

    def _output(self, result: Any) -> Any:
        """Return `result` or, if it is None, the arguments that the function changed in place.

        So the output of a function like `list.sort` is the sorted list.
        """
        (args, kwargs), self._last_args = self._last_args, ((), {})
        if self._changes_arguments is None:
            self._changed = [i for i, has_changed in enumerate(self._watches) if has_changed()]
            self._watches, self._returns_none = [], result is None
            self._changes_arguments = bool(self._changed) or self._is_quicker_on_used(args, kwargs)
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
        can_tell = self._make_arguments and not self._event_loop and not self._setup.ranks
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


def _bind(function: Any, what: str, params: dict[str, Any], device: str) -> Arguments:
    """Return the args and kwargs for calling `function` with `params`, and `device` if it takes it.

    Values are passed by name. If exactly one has a name that the function lacks, it is passed by
    position.
    """
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # Many built-in functions have no signature.
        parameters = []
    names = {p.name for p in parameters if p.kind is not p.POSITIONAL_ONLY}
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)
    takes_positions = any(p.kind is p.VAR_POSITIONAL for p in parameters)
    kwargs: dict[str, Any] = {"device": device} if "device" in names else {}
    kwargs |= {key: params[key] for key in params if key in names or key not in _RESERVED_PARAMS}
    unknown = [key for key in kwargs if key not in names and (takes_positions or not takes_any)]
    if unknown[1:] and takes_any:
        return (), kwargs
    if unknown[1:]:
        raise RefusalError(
            f"cannot give {' and '.join(unknown)} to {what}. Give it parameters of those names."
        )
    return tuple(kwargs.pop(key) for key in unknown), kwargs

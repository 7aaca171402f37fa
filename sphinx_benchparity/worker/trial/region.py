"""Tracks the timed region: the part of a trial that a meter reads."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any

from ..meters import Meter
from ..outputs import lazy
from .batches import Batch, result_of
from .repeating import CallsWithSetup, Repeater
from .unfinished import Unawaited

_MISPLACED_PHASE = "trial.phase() must be called inside trial.timed(), and not with trial.repeat()"
_NEVER_AWAITED = "a coroutine, made there or afterwards, that was never awaited"
_ONE_REPEAT = (
    "trial.repeat() is a trial's whole timed region. Call it once, with no trial.timed(), "
    "on a function that does all the work"
)


class Region:
    """Starts and stops a `Meter` around a trial's timed region.

    That is the variant's whole call, unless it uses `trial.timed()` or `trial.repeat`.
    """

    def __init__(
        self, meter: Meter, barrier: Callable[[], None], repeater: Repeater, unawaited: Unawaited
    ) -> None:
        self.deferred_work = ""  # Describes what the region made that is yet to run, or never will.
        self.seconds = 0.0  # Roughly what one call took, whichever meter reads it.
        self.is_open = False  # It stays open while `repeat`'s coroutine is yet to be awaited.
        self.repeater = repeater
        self._meter = meter
        self._barrier = barrier
        self._unawaited = unawaited
        self._marked_by = ""
        self._has_phases = False

    async def await_call(self, function: Callable[[Any], Awaitable[Any]], trial: Any) -> Any:
        """Run an async variant, and return its output.

        The timed region begins inside this coroutine, so that starting the event loop is not timed.
        """
        self.begin_call()
        output = await function(trial)
        self.end_call()
        return output

    def begin_call(self) -> None:
        self._barrier()
        self._unawaited_before = self._unawaited.count
        self._meter.start()

    def end_call(self) -> None:
        if not self._marked_by:
            self._meter.stop()
        elif self.is_open and self._marked_by == "repeat":
            raise RuntimeError("trial.repeat() did not finish. For a coroutine function, await it.")
        elif self.is_open:
            raise RuntimeError("trial.timed() was entered and never left. Use it in a `with`.")
        if self._unawaited.count > self._unawaited_before:
            self.deferred_work = self.deferred_work or _NEVER_AWAITED

    def begin_phase(self, name: str) -> None:
        if self._marked_by == "repeat" or (self._marked_by and not self.is_open):
            raise RuntimeError(_MISPLACED_PHASE)
        self._has_phases = True
        self._meter.begin_phase(name)

    def repeat(
        self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], then: Callable[[], None]
    ) -> Any:
        """Time repeated calls of `function`, and afterwards call `then()`.

        Return the last call's result or, if `function` is async, a coroutine that gives that
        result.
        """
        return self.repeat_calls(Batch(function, args, kwargs), then)

    def repeat_with_setup(self, function: Any, setup: Any, then: Callable[[], None]) -> Any:
        if not callable(function) or not callable(setup):
            raise TypeError(
                "trial.repeat_with_setup takes two functions, "
                "like trial.repeat_with_setup(list.sort, lambda: (data.copy(),))"
            )
        return self.repeat_calls(CallsWithSetup(function, lambda: (_arguments(setup()), {})), then)

    def repeat_calls(self, calls: Batch | CallsWithSetup, then: Callable[[], object] = bool) -> Any:
        if self._marked_by:
            raise RuntimeError(_ONE_REPEAT)
        self._mark("repeat")
        self.repeater.on_repeat()
        self.is_open = True
        return result_of(self._repeated(calls, then))

    async def _repeated(self, calls: Batch | CallsWithSetup, then: Callable[[], object]) -> Any:
        result, self.seconds = await self.repeater.run(calls, self._meter)
        self.is_open = False
        self.deferred_work = lazy.unstarted(result)
        then()
        return result

    def __enter__(self) -> None:
        if self._marked_by == "repeat":
            raise RuntimeError(_ONE_REPEAT)
        if self.is_open:
            raise RuntimeError("trial.timed() blocks cannot be nested")
        self.is_open = True
        if not self._marked_by:
            self._mark("timed")
        self._meter.start()

    def __exit__(self, *_: object) -> None:
        self._meter.stop()
        self.is_open = False

    def _mark(self, how: str) -> None:
        if self._has_phases:
            raise RuntimeError(_MISPLACED_PHASE)
        self._marked_by = how
        self._unawaited_before = self._unawaited.count
        self._meter.stop()
        self._meter.reset()
        self._barrier()


def _arguments(returned: Any) -> tuple[Any, ...]:
    if returned is not None and not isinstance(returned, tuple):
        raise TypeError(
            f"the setup of trial.repeat_with_setup returned a {type(returned).__name__}. "
            "Use a plain function that returns a tuple of arguments, like (data,), or None"
        )
    return returned or ()

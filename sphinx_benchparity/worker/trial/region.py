"""The timed region: the part of a trial that a meter reads."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..meters.meter import Meter
from ..outputs import lazy
from .repeating import Batch, batch_of

_MISPLACED_PHASE = "trial.phase() must be called inside trial.timed(), and not with trial.repeat()"
_ONE_REPEAT = (
    "trial.repeat() is a trial's whole timed region. Call it once, with no trial.timed(), "
    "on a function that does all the work"
)


class Region:
    """Meters the whole call, unless the variant marks out parts with `timed()` or `repeat`."""

    def __init__(
        self,
        meter: Meter,
        barrier: Callable[[], None],
        repeat: Callable[[Batch, Meter], tuple[Any, float]],
    ) -> None:
        self.deferred_work = ""  # What `repeat` got from its function, if that is yet to run.
        self.seconds = 0.0  # Roughly what one call took, whichever meter reads it.
        self._meter = meter
        self._barrier = barrier
        self._repeat = repeat
        self._marked_by = ""
        self._inside = False
        self._has_phases = False

    def begin_call(self) -> None:
        self._barrier()
        self._meter.start()

    def end_call(self) -> None:
        if not self._marked_by:
            self._meter.stop()
        elif self._inside:
            raise RuntimeError("trial.timed() was entered and never left. Use it in a `with`.")

    def begin_phase(self, name: str) -> None:
        if self._marked_by and not self._inside:
            raise RuntimeError(_MISPLACED_PHASE)
        self._has_phases = True
        self._meter.begin_phase(name)

    def repeat(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self._marked_by:
            raise RuntimeError(_ONE_REPEAT)
        self._mark("repeat")
        result, self.seconds = self._repeat(batch_of(function, args, kwargs), self._meter)
        self.deferred_work = lazy.unstarted(result)
        return result

    def divide(self, calls: int, seconds: float) -> None:
        """Report per call. The `timed()` blocks held that many, and took about that long in all."""
        self._meter.divide(calls)
        self.seconds = seconds / calls

    def __enter__(self) -> None:
        if self._inside:
            raise RuntimeError("trial.timed() blocks cannot be nested")
        if self._marked_by == "repeat":
            raise RuntimeError(_ONE_REPEAT)
        self._inside = True
        if not self._marked_by:
            self._mark("timed")
        self._meter.start()

    def __exit__(self, *_: object) -> None:
        self._meter.stop()
        self._inside = False

    def _mark(self, how: str) -> None:
        if self._has_phases:
            raise RuntimeError(_MISPLACED_PHASE)
        self._marked_by = how
        self._meter.stop()
        self._meter.reset()
        self._barrier()

"""Runs one trial. This file has `Trial`, the object that a variant is called with."""

from __future__ import annotations

import math
import re
from array import array
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Literal, NoReturn, TypeVar

from ..stops import RefusalError, Skip

if TYPE_CHECKING:
    from .region import Region

__all__ = ["RefusalError", "Trial"]  # What `loops` uses.

T = TypeVar("T")


class Trial:
    """One call of one variant, with its parameters and the means to time it and report on it."""

    def __init__(
        self,
        *,
        params: dict[str, Any],
        device: str,
        seed: int,
        warmup: bool,
        rank: int,
        world_size: int,
        region: Region,
        keeps_observations: bool,
    ) -> None:
        self.params = params
        self.device = device
        self.seed = seed
        self._warmup, self._was_asked_for_warmup = warmup, False
        self.rank = rank
        self.world_size = world_size
        self._region = region
        self._counts: dict[str, float] = {}
        self._metrics: dict[str, tuple[float, str, str]] = {}
        self._overwritten: set[str] = set()  # Metrics that were reported again with another value.
        self._observed: dict[str, tuple[array[float], str, str]] = {}
        self._keeps_observations = keeps_observations  # Keeping them adds to the variant's memory.
        self._notes: dict[str, str] = {}

    @property
    def warmup(self) -> bool:
        """Whether this trial is discarded, so that a long job may cut itself short."""
        self._was_asked_for_warmup = True
        return self._warmup

    def timed(self) -> AbstractContextManager[None]:
        """Time only the body of this `with` block. Several blocks add up."""
        return self._region

    def repeat(self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
        """Call `function` often enough to time, and return its last result. Figures are per call.

        For a coroutine function, await this.
        """
        result: T = self._region.repeat(function, args, kwargs, self._check_of_repeats())
        return result

    def repeat_with_setup(self, function: Callable[..., T], setup: Callable[[], Any], /) -> T:
        """Repeat `function`, with the arguments that an untimed `setup()` makes for each call."""
        result: T = self._region.repeat_with_setup(function, setup, self._check_of_repeats())
        return result

    def phase(self, name: str) -> None:
        """Start a phase of the timed region, whose time is reported as the metric `time.NAME`.

        The phase lasts until the next phase starts, or the region ends.
        """
        if not isinstance(name, str) or not re.fullmatch(r"[\w.-]+", name):
            raise ValueError(f"phase name {name!r} may hold only letters, digits, '_', '-', '.'")
        self._region.begin_phase(name)

    def count(self, **counts: float) -> None:
        """Say how much work was done, as in `count(epoch=2)`. Several calls add up."""
        for name, count in counts.items():
            if _finite(f"count {name!r}", count) < 0:
                raise ValueError(f"count {name!r} must not be negative, but is {count}")
            self._counts[name] = self._counts.get(name, 0) + float(count)

    def metric(
        self, name: str, value: float, unit: str = "", better: Literal["lower", "higher"] = "lower"
    ) -> None:
        """Report one number of your own for this trial, to be compared like time."""
        _check_metric(name, better)
        reported = _finite(f"metric {name!r}", value), str(unit), str(better)
        if self._metrics.get(name, reported) != reported:
            self._overwritten.add(str(name))
        self._metrics[str(name)] = reported

    def observe(
        self, name: str, value: float, unit: str = "s", better: Literal["lower", "higher"] = "lower"
    ) -> None:
        """Report one of many values, like a latency, for metrics such as `NAME.p99`."""
        if name not in self._observed:
            _check_metric(name, better)
            self._observed[str(name)] = array("d"), str(unit), str(better)
        values, first_unit, first_better = self._observed[name]
        if unit != first_unit or better != first_better or not math.isfinite(value):
            _finite(f"an observation of {name!r}", value)
            raise ValueError(
                f"{name!r} was observed with unit={first_unit!r}, better={first_better!r}"
            )
        if self._keeps_observations:
            values.append(value)

    def note(self, **settings: object) -> None:
        """Record settings. The page shows them, and flags those that differ between variants."""
        self._notes.update({name: str(value) for name, value in settings.items()})

    def skip(self, reason: str) -> NoReturn:
        """Leave this variant out of this case. The page gives the reason."""
        raise Skip(reason)

    def _use_timer(self, timer: Callable[[], float]) -> None:
        """Time repeated calls with the clock that a suite asks for, like `time.process_time`."""
        self.note(timer=getattr(timer, "__name__", "its own"))
        self._region.repeater.use_timer(timer)

    def _check_of_repeats(self) -> Callable[[], None]:
        """Return a function that raises if `count` or `observe` has been called in the meantime.

        Neither may be called from inside a function that `trial.repeat` repeats.
        """
        counts, observed = dict(self._counts), self._count_observed()

        def check() -> None:
            if self._counts != counts:
                raise RuntimeError(
                    "counts are per call, so call trial.count() outside trial.repeat()"
                )
            if self._count_observed() != observed:
                raise RuntimeError(
                    "trial.repeat() also makes untimed calls, so observe in trial.timed()"
                )

        return check

    def _count_observed(self) -> int:
        return sum(len(values) for values, _, _ in self._observed.values())


def _check_metric(name: str, better: str) -> None:
    if not re.fullmatch(r"[\w.-]+", name):
        raise ValueError(f"metric name {name!r} may hold only letters, digits, '_', '-', '.'")
    if better not in ("lower", "higher"):
        raise ValueError(f"better must be 'lower' or 'higher', not {better!r}")


def _finite(what: str, value: float) -> float:
    if not math.isfinite(value):
        raise ValueError(f"{what} must be a finite number, not {value}")
    return float(value)

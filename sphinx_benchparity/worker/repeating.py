"""`trial.repeat`: a batch of calls that is long enough to time."""

from __future__ import annotations

import itertools
import keyword
import math
import time
from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from .device import Device
from .protocol import TrialKind
from .ranks import Alone
from .trial import RefusalError

if TYPE_CHECKING:
    from .meters.clock import Meter

Batch = Callable[[int], Any]  # Makes that many calls, and returns the last result.

# A batch lasts about a thousand times as long as reading the clock and waiting for the device.
_BATCH_ON_CPU, _BATCH_ON_GPU = 0.002, 0.01
_MOST_CALLS = 4**10
_LONGER_THAN_A_STALL = 0.1
_IDLE_WAIT = 5e-5  # Ample for waiting on a GPU that has nothing left to do.


def batch_of(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Batch:
    if not callable(function):
        raise TypeError(
            f"trial.repeat got a {type(function).__name__}. Give it the function and its "
            "arguments apart, like trial.repeat(softmax, x)"
        )
    return partial(_loop(len(args), tuple(kwargs)), function, *args, *kwargs.values())


@cache
def _loop(positional: int, keywords: tuple[str, ...]) -> Callable[..., Any]:
    """Written out for these arguments, since `*args` would add a fifth to a call of 200 ns."""
    names = [f"a{index}" for index in range(positional + len(keywords))]
    passed = names[:positional] + [
        f"{key}={name}"
        if key.isidentifier() and not keyword.iskeyword(key)
        else f"**{{{key!r}: {name}}}"
        for key, name in zip(keywords, names[positional:])
    ]
    call = f"function({', '.join(passed)})"
    source = (
        f"def loop({', '.join(['function', *names, 'calls'])}):\n"
        f"    for _ in repeat(None, calls - 1): {call}\n"
        f"    return {call}"
    )
    scope: dict[str, Any] = {"repeat": itertools.repeat}
    exec(compile(source, __file__, "exec"), scope)  # Our name keeps it out of users' tracebacks.
    loop: Callable[..., Any] = scope["loop"]
    return loop


class Repeater:
    """It lasts for a worker, so each block finds its own number of calls."""

    def __init__(self, device: Device, group: Alone, cold: bool, for_memory: bool) -> None:
        self.cold = cold and device.kind != "cpu"
        self.untimed_call = 0.0  # The seconds of the one before the last batch.
        self.was_used = False
        self._device = device
        self._group = group
        self._for_memory = for_memory
        self._calls = 0

    def run(self, kind: TrialKind, batch: Batch, meter: Meter) -> Any:
        self.was_used = True
        if self._for_memory or kind in ("warmup", "operators"):
            meter.start()
            result = batch(1)
            meter.stop()
            meter.divide(1)
            if kind == "warmup" and not self._for_memory:
                self._calibrate(batch)
            return result
        if not self._calls:
            batch(1)
            self._calibrate(batch)
        if (
            self._calls > 1
        ):  # Another variant has just had the core, which a long call hardly feels.
            self.untimed_call = self._seconds(batch, 1, cold=False)
        cold = self.cold and kind == "timing"
        self._group.barrier()
        meter.start()
        result, marks = self._marked(batch, self._calls) if cold else (batch(self._calls), [])
        meter.stop()
        meter.divide(self._calls, self._sum(marks) if cold else None)
        return result

    def _calibrate(self, batch: Batch) -> None:
        wanted = _BATCH_ON_CPU if self._device.kind == "cpu" else _BATCH_ON_GPU
        calls = 1
        while calls < _MOST_CALLS:
            seconds = self._seconds(batch, calls, self.cold)
            if wanted / 8 <= seconds < _LONGER_THAN_A_STALL:
                seconds = min(seconds, self._seconds(batch, calls, self.cold))
            if seconds >= wanted / 8:
                calls = math.ceil(calls * wanted / seconds)
                break
            calls *= 4
        self._calls = calls
        if self.cold:
            self._refuse_other_streams(batch)

    def _seconds(self, batch: Batch, calls: int, cold: bool) -> float:
        """The same on every rank, since all must make the same number of calls."""
        self._device.settle()
        started = time.perf_counter()
        if cold:
            self._marked(batch, calls)
        else:
            batch(calls)
        self._device.wait()
        return self._group.largest(time.perf_counter() - started)

    def _marked(self, batch: Batch, calls: int) -> tuple[Any, list[tuple[Any, Any]]]:
        """The last result, and the events around each call."""
        events, marks = self._device.events(), []
        for _ in range(calls):
            result = None  # Its memory is free for the next call, as in a warm batch.
            events.overwrite_cache()
            start = events.record()
            result = batch(1)
            marks.append((start, events.record()))
        return result, marks

    def _sum(self, marks: list[tuple[Any, Any]]) -> float:
        return sum(self._device.events().seconds_between(*pair) for pair in marks)

    def _refuse_other_streams(self, batch: Batch) -> None:
        """A batch lets such work pile up. Overwriting the cache would give it time to end."""
        events, left = self._device.events(), []
        for _ in range(3):
            start = events.record()
            batch(self._calls)
            seen = events.seconds_between(start, events.record())
            started = time.perf_counter()
            self._device.wait()
            left.append(time.perf_counter() - started - 0.05 * seen)
        if min(left) > _IDLE_WAIT:
            raise RefusalError(
                'leaves work on another stream or GPU, which the events of gpu_cache = "cold" '
                "would miss. Have the current stream wait for it, or remove that key."
            )

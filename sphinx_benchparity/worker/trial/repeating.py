"""`trial.repeat`: a batch of calls that is long enough to time."""

from __future__ import annotations

import itertools
import keyword
import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from ..clock import clocks
from ..devices.device import Device
from ..errors import RefusalError
from ..meters.meter import Meter
from ..protocol import TrialKind
from .ranks import Alone

Batch = Callable[[int], Any]  # Makes that many calls, and returns the last result.

# A batch lasts about a thousand times as long as reading the clock and waiting for the device.
_BATCH_ON_CPU, _BATCH_ON_GPU = 0.002, 0.01
_TOO_SHORT = 4  # A batch that is this many times shorter than wanted is made again.
_LONGEST_CALIBRATION = 1  # Real seconds, in case the variant's import has stopped the timer.
_IDLE_WAIT = 5e-5  # Ample for waiting on a GPU that has nothing left to do.


def batch_of(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Batch:
    if not callable(function):
        raise TypeError(
            f"trial.repeat got a {type(function).__name__}. Give it the function and its "
            "arguments separately, like trial.repeat(softmax, x)"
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
    """Every trial finds its own number of calls, since its input may be of another size."""

    def __init__(self, device: Device, group: Alone, cold: bool, for_memory: bool) -> None:
        self.cold = cold and device.kind != "cpu"
        self.untimed_call = 0.0  # The seconds of the last trial's first call.
        self.calls_made = 0  # In the last trial, timed or not.
        self.was_used = False
        self._device = device
        self._group = group
        self._for_memory = for_memory
        self._wanted = _BATCH_ON_CPU if device.kind == "cpu" else _BATCH_ON_GPU
        self._streams_checked = False
        # A loop also pays for freeing each result. A batch returns its last one, so it frees the
        # last one of the batch before it instead.
        self._last_result: Any = None

    def run(self, kind: TrialKind, batch: Batch, meter: Meter) -> tuple[Any, float]:
        """The last result, and roughly the seconds of one call."""
        self.was_used = True
        if self._for_memory or kind in ("warmup", "probe", "operators"):
            started = clocks.timer()
            meter.start()
            result = batch(1)
            meter.stop()
            seconds = clocks.timer() - started
            meter.divide(1)
            if kind == "warmup" and not self._for_memory:
                self._calibrated(batch)
            self._last_result = None
            return result, seconds
        # Neither the first call nor the second is timed, however long they are. One may build an
        # index, and the next record a CUDA graph.
        self.calls_made = 0
        self.untimed_call = self._seconds(batch, 1, cold=False)
        calls = self._calibrated(batch)
        result, seconds = self._metered(kind, batch, calls, meter)
        if seconds < self._wanted / _TOO_SHORT:  # A slow second call, or a stall, misled us.
            del result
            meter.reset()
            calls = self._calibrated(batch)
            result, seconds = self._metered(kind, batch, calls, meter)
        return result, seconds / calls

    def _metered(
        self, kind: TrialKind, batch: Batch, calls: int, meter: Meter
    ) -> tuple[Any, float]:
        """The last result, and how long the batch took."""
        cold = self.cold and kind == "timing"
        self._group.barrier()
        started = clocks.timer()
        meter.start()
        self._last_result = None
        result, marks = self._marked(batch, calls) if cold else (batch(calls), [])
        meter.stop()
        seconds = clocks.timer() - started
        meter.divide(calls, self._sum(marks) if cold else None)
        self.calls_made += calls
        return result, self._group.largest(seconds)

    def _calibrated(self, batch: Batch) -> int:
        """The number of calls for a batch. Finding it takes one call, or a fraction of a batch."""
        if self.cold:
            self._device.events()  # Making them is slow, and would pass for a slow call.
        calls, deadline = 1, clocks.monotonic() + _LONGEST_CALIBRATION
        while (seconds := self._seconds(batch, calls, self.cold)) < self._wanted / 16:
            if self._group.largest(clocks.monotonic() - deadline) > 0:
                break
            calls *= 4
        else:
            calls = math.ceil(calls * self._wanted / seconds)
        if self.cold and not self._streams_checked:
            self._refuse_other_streams(batch, calls)
            self._streams_checked = True
        return calls

    def _seconds(self, batch: Batch, calls: int, cold: bool) -> float:
        """The same on every rank, since all must make the same number of calls."""
        self._device.settle()
        started = clocks.timer()
        self._last_result = None
        if cold:
            self._marked(batch, calls)
        else:
            self._last_result = batch(calls)
        self._device.wait()
        self.calls_made += calls
        return self._group.largest(clocks.timer() - started)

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

    def _refuse_other_streams(self, batch: Batch, calls: int) -> None:
        """A batch lets such work pile up. Overwriting the cache would give it time to end."""
        events, left = self._device.events(), []
        for _ in range(3):
            start = events.record()
            batch(calls)
            seen = events.seconds_between(start, events.record())
            started = clocks.timer()
            self._device.wait()
            left.append(clocks.timer() - started - 0.05 * seen)
        if min(left) > _IDLE_WAIT:
            raise RefusalError(
                'leaves work on another stream or GPU, which the events of gpu_cache = "cold" '
                "would miss. Have the current stream wait for it, or remove that key."
            )

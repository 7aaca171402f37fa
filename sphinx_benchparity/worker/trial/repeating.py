"""Implements `trial.repeat` and `repeat_with_setup`, which make enough calls to be timed."""

from __future__ import annotations

import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..clock import clocks
from ..devices.device import Device
from ..meters import Meter
from ..meters.compilers import compilations
from ..meters.stopwatch import page_faults
from ..protocol import SetUp, TrialKind
from ..reports import RepeatedCalls
from ..stops import RefusalError
from . import inputs
from .batches import Batch, hand_over, needs_awaiting
from .process_group import Group

Arguments = tuple[tuple[Any, ...], dict[str, Any]]

# A batch lasts about a thousand times as long as reading the clock and waiting for the device.
_BATCH_ON_CPU, _BATCH_ON_GPU = 0.002, 0.01
_MOST_WITH_SETUP = 0.05  # Seconds for a batch, with its set-ups.
_OTHER_SIZE = 4  # A time that is off by this factor shows that the input's size has changed.
_LONGEST_CALIBRATION = 1  # Real seconds, in case the variant's import has stopped the timer.
_IDLE_WAIT = 5e-5  # Ample for waiting on a GPU that has nothing left to do.
_MUCH_QUICKER, _SHORT_CALL = 2, 0.05  # A factor, and the seconds of a call worth timing again.
LONG_CALL, _USUAL_VARIATION = 0.01, 1.1  # Seconds, and the factor by which such a call may vary.
_BATCHED = ("timing", "held", "functions")  # Kinds of trial. Any other makes a single call.
# Each turn starts with a lead-in: this share of a batch, untimed, to refill the CPU's caches.
_LEAD_IN = 0.5
_MOST_SETTLING = 8  # The most lead-ins that a held trial's first turn gets.
_COMPILED_SETTLING = 10  # Batches. Compiled code gains a tenth over its first few hundred calls.
_FAULT_SECONDS, _NEGLIGIBLE = 1e-6, 0.02  # What a page fault costs, and a share of the calls' time.


@dataclass(eq=False, repr=False)
class CallsWithSetup:
    function: Callable[..., Any]
    setup: Callable[[], Arguments]
    teardown: Callable[..., object] | None = None  # It gets the call's arguments.
    untimed: int = 2  # How many calls to make before the timed ones.
    most: float = math.inf  # The most calls to time.
    iterations: int = 1  # How many of the user's calls `function` makes.


class Repeater:
    """Times a short function in batches of calls, for `trial.repeat`.

    It finds how many calls a batch needs once, and again only if a call's time changes greatly, as
    it does when the input's size changes.
    """

    def __init__(
        self, device: Device, group: Group, setup: SetUp, await_turn: Callable[[], bool]
    ) -> None:
        self.report = RepeatedCalls()  # Describes the last trial.
        self.was_used = self.is_limited = False
        self.changes_input = self.is_quicker_once_changed = False
        self.on_repeat: Callable[[], object] = bool  # Is called before the first repeated call.
        self._await_turn = await_turn  # Reports on a held trial, and says whether to time more.
        self._device = device
        self._group = group
        self._cold = setup.cold_cache and device.kind != "cpu"
        self._for_memory = setup.for_memory
        self._checks_input = not setup.ranks  # All ranks must call alike.
        self._saved: list[inputs.Saved] = []
        self._target_time = _BATCH_ON_CPU if device.kind == "cpu" else _BATCH_ON_GPU
        self._batch_size, self._call_time = 0, 0.0  # Both are set by the last calibration.
        self._streams_checked = False
        self._is_in_suite = bool(setup.job.file)
        self.keeps_input = False  # Whether every trial repeats the same call.
        self._custom_timer: Callable[[], float] | None = None
        # A loop also pays for freeing each result. A batch returns its last one, so it frees the
        # last one of the batch before it instead.
        self._last_result: Any = None

    def use_timer(self, timer: Callable[[], float]) -> None:
        """Time calls with the clock `timer`, in longer batches, since it may be slow or coarse."""
        self._custom_timer, self._target_time = timer, _MOST_WITH_SETUP

    def begin_trial(self, kind: TrialKind, leak_calls: int) -> None:
        self._kind, self.report, self._leak_calls = kind, RepeatedCalls(), leak_calls
        self.repeated_for: float | None = None  # The real seconds of a leak trial's calls.
        self._times_cold = self._cold and kind in ("timing", "held")

    def save_input(self, function: Any, arguments: tuple[Any, ...] = ()) -> None:
        """Copy the inputs that `function` could change, so that a change can be detected later.

        This does nothing except before the first call of a rehearsal.
        """
        if self._checks_input and self._kind == "rehearsal":
            self._saved = inputs.save(function, arguments)
        self._checks_input = False

    async def run(self, batch: Batch | CallsWithSetup, meter: Meter) -> tuple[Any, float]:
        """Make the calls that this kind of trial needs: a single call, or timed batches of calls.

        Return the last result, and the seconds per call.
        """
        self.was_used = True
        if isinstance(batch, CallsWithSetup):
            return await self._run_with_setup(batch, meter)
        if self._kind == "leak":
            return await self._run_for_leaks(self._run_once(batch, meter), lambda: batch(1))
        if self._kind not in _BATCHED:
            return await self._run_once(batch, meter)
        if self._kind == "held":
            return await self._run_held(batch, meter)
        # Neither the first call nor the second is timed, however long they are. One may build an
        # index, and the next record a CUDA graph.
        if self._is_in_suite and self._batch_size == 1 and self._call_time > LONG_CALL:
            return await self._run_long_call(batch, meter)
        compiled, seconds = compilations(), await self._seconds(batch, 1)
        self.report.first_seconds = seconds if compilations() == compiled else 0
        if not (self.keeps_input and self._batch_size):
            await self._calibrate(batch)
        return await self._full_batch(batch, meter)

    async def _run_for_leaks(
        self, first: Awaitable[tuple[Any, float]], another: Callable[[], Awaitable[object]]
    ) -> tuple[Any, float]:
        """Await `first`, and then call `another` until the runner's number of calls is reached.

        Return the result and the seconds that `first` gave.
        """
        started = clocks.monotonic()
        outcome = await first
        for _ in range(self._leak_calls - 1):
            await another()
        self.repeated_for = clocks.monotonic() - started
        return outcome

    async def _run_held(self, batch: Batch, meter: Meter) -> tuple[Any, float]:
        """Warm up, and then time one batch of calls whenever the runner gives this worker a turn.

        The trial waits in here between turns, so that its set-up runs only once.
        """
        if not self._batch_size:
            self._last_result = (await self._run_once(batch, meter))[0]
            await self._calibrate(batch)
        if self._group.largest(self._batch_size > 1 and compilations()):
            await self._seconds(batch, self._batch_size * _COMPILED_SETTLING)
        seconds, most_lead_ins = self._call_time, _MOST_SETTLING
        while self._await_turn():
            meter.reset()
            if seconds < (LONG_CALL if most_lead_ins == 1 else _SHORT_CALL):
                await self._lead_in(batch, most_lead_ins)
            most_lead_ins = 1
            self._last_result, seconds = await self._full_batch(batch, meter)
        return self._last_result, seconds

    async def _lead_in(self, batch: Batch, most: int) -> None:
        """Make half a batch of untimed calls, to refill the CPU's caches before a timed batch.

        Repeat that, up to `most` times in all, until page faults take a negligible share of the
        time. On a system that counts no page faults, always do it `most` times.
        """
        for _ in range(most):
            faults = page_faults()
            seconds = await self._seconds(batch, math.ceil(self._batch_size * _LEAD_IN))
            cost = (page_faults() - faults) * _FAULT_SECONDS
            if not self._group.largest(not faults or cost > _NEGLIGIBLE * seconds):
                return

    async def _full_batch(self, batch: Batch, meter: Meter) -> tuple[Any, float]:
        result, seconds = await self._metered(batch, meter)
        if seconds < self._target_time / _OTHER_SIZE:  # A slow second call or a stall misled us.
            del result
            meter.reset()
            self._batch_size = 0
            await self._calibrate(batch)
            result, seconds = await self._metered(batch, meter)
        return result, seconds / self._batch_size

    async def _run_with_setup(self, calls: CallsWithSetup, meter: Meter) -> tuple[Any, float]:
        """Time single calls, each after an untimed `setup()`."""
        self.is_limited = calls.most < math.inf
        if self._kind in _BATCHED and self._kind != "held":
            return await self._single_calls(calls, meter, calls.untimed, calls.most)
        one_call = partial(self._single_calls, calls, meter, 0, 1)
        if self._kind == "leak" and not self.is_limited:
            return await self._run_for_leaks(one_call(), one_call)
        result, seconds = await one_call()
        while self._kind == "held" and self._await_turn():
            result, untimed = None, min(calls.untimed, 1)
            result, seconds = await self._single_calls(calls, meter, untimed, calls.most)
        return result, seconds

    async def _single_calls(
        self, calls: CallsWithSetup, meter: Meter, untimed: int, most: float
    ) -> tuple[Any, float]:
        result, made, total, awaits, cold = None, 0, 0.0, False, self._times_cold
        timer = self._custom_timer or clocks.timer
        wait, began = self._device.wait, (timer(), clocks.monotonic())
        earlier: object = None
        while True:
            # The last arguments outlive the last result, so that freeing them is never timed.
            args, kwargs = arguments = calls.setup()
            if made <= untimed:
                meter.reset()
                total, began = 0.0, (timer(), clocks.monotonic())
            self._group.barrier()
            meter.start()
            start_event = self._device.events().record_on_cold_cache() if cold else None
            started = timer()
            result = None
            result = calls.function(*args, **kwargs)
            if not made and needs_awaiting(result):
                awaits = True
                await hand_over()
            if awaits:
                result = await result
            event_pairs = [(start_event, self._device.events().record())] if cold else None
            wait()
            seconds = timer() - started
            meter.stop()
            total += self._gpu_seconds(event_pairs) if event_pairs else seconds
            if calls.teardown:
                calls.teardown(*args, **kwargs)
            earlier, made = arguments, made + 1
            spent = max(timer() - began[0], clocks.monotonic() - began[1])
            is_long_enough = total >= self._target_time or spent >= _MOST_WITH_SETUP
            if made > untimed and self._group.largest(is_long_enough or made - untimed >= most):
                break
        del earlier
        timed = (made - untimed) * calls.iterations
        meter.divide(timed, total)
        self.report = RepeatedCalls(timed, made, cold_cache=cold)
        return result, total / timed

    async def _run_long_call(self, batch: Batch, meter: Meter) -> tuple[Any, float]:
        """Time one call of a slow benchmark from a pytest or asv suite, with no untimed call first.

        That saves time. If the call is unusually slow, time a second call instead.
        """
        result, self.report.first_seconds = await self._metered(batch, meter)
        if self.report.first_seconds < _USUAL_VARIATION * self._call_time:
            return result, self.report.first_seconds
        del result
        meter.reset()
        return await self._metered(batch, meter)

    async def _run_once(self, batch: Batch, meter: Meter) -> tuple[Any, float]:
        self.save_input(batch.function, batch.arguments)
        saved, self._saved = self._saved, []
        started = clocks.timer()
        meter.start()
        result = await batch(1)
        meter.stop()
        seconds = clocks.timer() - started
        meter.divide(1)
        with suppress(Exception):  # It may be unable to run on an input that was put back.
            if changed := [value for value in saved if value.has_changed()]:
                self.changes_input = True
                self.is_quicker_once_changed = await self._is_quicker_once_changed(batch, changed)
        if self._kind == "warmup" and not self._for_memory:
            await self._calibrate(batch)
        self._last_result = None
        return result, seconds

    async def _is_quicker_once_changed(self, batch: Batch, changed: list[inputs.Saved]) -> bool:
        """Return whether the call is much quicker on its changed input than on a restored one.

        Both are timed anew, since the very first call may have been slow for other reasons.
        """
        fresh, reused = [], []
        for _ in range(5):
            for saved in changed:
                if not saved.restore:  # It is used up, so no later call can do the same work.
                    return True
                saved.restore()
            fresh.append(await self._seconds(batch, 1))
            reused.append(await self._seconds(batch, 1))
            if sum(fresh) > _SHORT_CALL:
                break
        return min(fresh) > _MUCH_QUICKER * min(reused)

    async def _metered(self, batch: Batch, meter: Meter) -> tuple[Any, float]:
        """Run one batch under `meter`. Return the last result, and the batch's seconds."""
        calls, timer, cold = self._batch_size, self._custom_timer, self._times_cold
        self._group.barrier()
        started = clocks.timer()
        meter.start()
        custom_start = timer() if timer else 0
        self._last_result = None
        result, event_pairs = (
            await self._with_events(batch, calls) if cold else (await batch(calls), [])
        )
        custom_time = timer() - custom_start if timer else None
        meter.stop()
        seconds = clocks.timer() - started
        meter.divide(calls, self._gpu_seconds(event_pairs) if cold else custom_time)
        self.report.timed, self.report.cold_cache = calls, cold
        self.report.made += calls
        return result, self._group.largest(seconds)

    async def _calibrate(self, batch: Batch) -> None:
        """Set how many calls a batch needs to last long enough to time.

        If one call takes about as long as at the last calibration, keep the old number.
        """
        if self._cold:
            self._device.events()  # Making them is slow, and would pass for a slow call.
        seconds = await self._seconds(batch, 1, self._cold)
        if self._batch_size and seconds / _OTHER_SIZE <= self._call_time <= seconds * _OTHER_SIZE:
            return
        calls, deadline = 1, clocks.monotonic() + _LONGEST_CALIBRATION
        self._call_time = seconds
        while seconds < self._target_time / 4:
            if self._group.largest(clocks.monotonic() - deadline) > 0:
                break
            calls *= 4
            seconds = await self._seconds(batch, calls, self._cold)
        else:
            calls = math.ceil(calls * self._target_time / seconds)
        self._batch_size = calls
        if self._cold and not self._streams_checked:
            await self._refuse_other_streams(batch, calls)
            self._streams_checked = True

    async def _seconds(self, batch: Batch, calls: int, cold: bool = False) -> float:
        """Return the seconds that `calls` calls take.

        Every rank gets the slowest rank's time, so that all ranks make the same decisions from it.
        """
        self._device.settle()
        started = clocks.timer()
        self._last_result = None
        if cold:
            await self._with_events(batch, calls)
        else:
            self._last_result = await batch(calls)
        self._device.wait()
        self.report.made += calls
        return self._group.largest(clocks.timer() - started)

    async def _with_events(self, batch: Batch, calls: int) -> tuple[Any, list[tuple[Any, Any]]]:
        """Make `calls` calls, and overwrite the GPU's cache before each.

        Return the last result, and for each call the two GPU events that mark its start and end.
        """
        events, event_pairs = self._device.events(), []
        for _ in range(calls):
            result = None  # Its memory is free for the next call, as in a warm batch.
            start = events.record_on_cold_cache()
            result = await batch(1)
            event_pairs.append((start, events.record()))
        return result, event_pairs

    def _gpu_seconds(self, event_pairs: list[tuple[Any, Any]]) -> float:
        return sum(self._device.events().seconds_between(*pair) for pair in event_pairs)

    async def _refuse_other_streams(self, batch: Batch, calls: int) -> None:
        """Raise if the call leaves work on another GPU stream, which our timing events would miss.

        The check runs batches with a warm cache, so that such work piles up. Overwriting the cache
        between calls would give the work time to finish unnoticed.
        """
        events, left = self._device.events(), []
        for _ in range(3):
            start = events.record()
            await batch(calls)
            seen = events.seconds_between(start, events.record())
            started = clocks.timer()
            self._device.wait()
            left.append(clocks.timer() - started - 0.05 * seen)
        if min(left) > _IDLE_WAIT:
            raise RefusalError(
                'leaves work on another stream or GPU, which the events of gpu_cache = "cold" '
                "would miss. Have the current stream wait for it, or remove that key."
            )

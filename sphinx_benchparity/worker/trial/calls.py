"""The worker of a `call` or `test` variant: runs its trials in one block."""

from __future__ import annotations

import copy
import gc
import inspect
import os
import sys
import threading
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ..clock import clocks, take_timer
from ..devices.device import Device
from ..errors import RefusalError
from ..meters import children, heap, memory, settings
from ..meters.forks import CopyWatch
from ..meters.meter import Meter
from ..meters.peaks import PeakMeter
from ..meters.stopwatch import Stopwatch
from ..outputs import lazy
from ..outputs.plain import Converted, plain
from ..protocol import RunTrial, SetUp, TrialReport
from . import Trial
from .background import background_work, let_compiler_settle
from .collector import Collector
from .ranks import Alone, Group
from .region import Region
from .repeating import Repeater
from .seeding import seed_generators

if TYPE_CHECKING:
    from .awaiting import EventLoop

Function = Callable[[Trial], Any]


class CallWorker:
    def __init__(
        self,
        function: Function,
        setup: SetUp,
        rank: int,
        our_memory: int,
        await_sample: Callable[[], None],
        is_test: bool,
    ) -> None:
        """`our_memory` is the resident memory that a plain script would not have."""
        self._function = function
        self._is_test = is_test
        self._setup = setup
        self._our_memory = our_memory
        self._await_sample = await_sample
        self._pid = os.getpid()
        if setup.ranks:
            import_module("torch")  # So that the rank has its GPU before it joins the group.
        take_timer()
        self._device = Device(setup.device, rank if setup.ranks else None)
        self._group = (
            Group(rank, setup.ranks, setup.store, setup.device) if setup.ranks else Alone()
        )
        self._repeater = Repeater(self._device, self._group, setup.cold_cache, setup.for_memory)
        if setup.threads and (torch := sys.modules.get("torch")):
            torch.set_num_threads(setup.threads)
        if setup.for_memory:
            memory.return_freed_blocks_at_once()
        self.exact_memory = setup.for_memory and memory.has_exact_peak()
        self._event_loop: EventLoop | None = None
        if inspect.iscoroutinefunction(function):
            from . import awaiting  # Importing asyncio is slow.

            self._event_loop = awaiting.EventLoop()
        self._collector = Collector()
        self._copies: CopyWatch | None = None
        self._heap_filled = False

    def run(self, request: RunTrial) -> TrialReport:
        """One trial. Garbage and the GPU's cache are left for the next, as in a plain script."""
        self._request = request
        report: TrialReport = getattr(self, f"_{request.kind}")(request.seed)
        self._device.settle()
        self._device.check_honoured()
        on_gpu = self._device.kind != "cpu"
        if on_gpu and (self._setup.release_cache or self._setup.for_memory):
            gc.collect()  # A finished Trainer keeps its model alive until a collection.
            self._device.release()
        if request.watch_copies and request.kind == "warmup":  # Copies made so far were not timed.
            self._copies = self._copies or CopyWatch()
            self._copies.begin()
        return report

    def _warmup(self, seed: int) -> TrialReport:
        stopwatch = Stopwatch(self._device)
        self._call(seed, stopwatch)
        let_compiler_settle()
        return TrialReport(stopwatch.values)

    def _probe(self, seed: int) -> TrialReport:
        share = _watch_children()
        self._call(seed, Stopwatch(self._device))
        return TrialReport(children_share=share())

    def _timing(self, seed: int) -> TrialReport:
        stopwatch = Stopwatch(self._device)
        threads, retries = threading.enumerate(), self._device.retries()
        trial, output = self._call(seed, stopwatch)
        left_a_task = self._event_loop and self._event_loop.left_a_task
        at_work = "an asyncio task" if left_a_task else background_work(threads)
        copying_time = self._copies.seconds_lost(stopwatch.page_faults) if self._copies else 0
        converted, undone = self._converted(output, stopwatch.values["time"])
        return TrialReport(
            stopwatch.values,
            _counts(trial),
            trial._metrics | {f"time.{k}": (v, "s", "lower") for k, v in stopwatch.phases.items()},
            trial._notes,
            settings.current() | stopwatch.modes | converted.traits,
            self._device.left_idle(),
            converted.value,
            observed={name: (own[0].tobytes(), *own[1:]) for name, own in trial._observed.items()},
            overwritten=sorted(trial._overwritten),
            gpu_uuid=self._device.gpu_uuid(),
            calls=stopwatch.calls,
            calls_made=self._repeater.calls_made,
            untimed_call=self._repeater.untimed_call,
            ran_short=self._device.retries() > retries,
            cold_cache=bool(stopwatch.calls) and self._repeater.cold and self._repeater.was_used,
            gc_off=stopwatch.gc_off or self._collector.was_switched_off,
            compiled=stopwatch.compiled,
            background_work=at_work,
            deferred_work=trial._region.deferred_work or undone,
            uncounted_children=children.are_uncounted(),
            copying_time=copying_time,
        )

    def _converted(self, output: Any, seconds: float) -> tuple[Converted, str]:
        """Also names any work that it has left. That fails an output that is to be compared."""
        try:
            wanted = output if self._request.wants_output else None
            converted = plain(wanted, seconds, self._setup.sends_output and not self._is_test)
        except RefusalError:
            if self._setup.sends_output:
                raise
            return plain(None), f"{lazy.with_article(type(output).__name__)} that had work left"
        unread = "a mapped file that nobody had read" if converted.is_unread else ""
        return converted if self._setup.sends_output else plain(None), unread

    def _memory(self, seed: int) -> TrialReport:
        self._fill_heap()
        self._clear_workspaces()
        share = _watch_children()
        meter = PeakMeter(self._device, self.exact_memory, self._our_memory, self._let_nvml_look)
        trial, _output = self._call(seed, meter)
        return TrialReport(
            meter.values,
            _counts(trial),
            children_share=share(),
            peak_covers_warm_up=self._device.peak_covers_warm_up(),
            memory=meter.basis,
        )

    def _let_nvml_look(self) -> None:
        """Or a short region could fall between two of the runner's samples."""
        if self._device.kind == "cuda" and os.getpid() == self._pid:
            self._await_sample()

    def _leak(self, seed: int) -> TrialReport:
        self._fill_heap()
        counts = _counts(self._call(seed, Stopwatch(self._device))[0])
        memory.settle()
        self._clear_workspaces()
        values: dict[str, float] = {"host_leak": memory.level()} if self.exact_memory else {}
        return TrialReport(values | self._device.levels(), counts)

    def _clear_workspaces(self) -> None:
        """Lightning's Trainer frees cuBLAS's and a plain loop does not, so all start without them.

        A short call keeps its warm-up's, which would dwarf it, and which a CUDA graph may point to.
        """
        if not self._repeater.was_used:
            self._device.clear_workspaces()

    def _fill_heap(self) -> None:
        """Once, since the filling itself would pass for a leak."""
        if not self._heap_filled:
            memory.settle()
            if self.exact_memory:
                before = memory.resident()
                heap.fill_holes()
                self._our_memory += memory.resident() - before
            self._heap_filled = True

    def _functions(self, seed: int) -> TrialReport:
        from ..meters.functions import FunctionProfiler

        profiler = FunctionProfiler(self._device)
        self._call(seed, profiler)
        return profiler.summary(self._function)

    def _operators(self, seed: int) -> TrialReport:
        from ..meters.operators import OperatorProfiler

        if "torch" not in sys.modules:
            return TrialReport()
        profiler = OperatorProfiler(self._device)
        self._call(seed, profiler)
        return profiler.summary()

    def _call(self, seed: int, meter: Meter) -> tuple[Trial, Any]:
        os.chdir(self._setup.folder)
        warmup = self._request.kind == "warmup"
        self._group.announce()
        meter = self._event_loop.watching(meter) if self._event_loop else meter
        region = Region(meter, self._group.barrier, partial(self._repeater.run, self._request.kind))
        trial = Trial(
            params=copy.deepcopy(self._setup.params),
            device=self._device.name,
            seed=seed,
            warmup=warmup,
            rank=self._group.rank,
            world_size=self._group.size,
            region=region,
            keeps_observations=not self._setup.for_memory,
        )
        seed_generators(seed)
        self._device.seed(seed)
        with self._collector.running(warmup):
            if self._event_loop:
                output = self._event_loop.run(region, partial(self._function, trial))
            else:
                region.begin_call()
                output = self._function(trial)
                region.end_call()
        if os.getpid() != self._pid:  # The variant forked, and only one of the two may answer.
            os._exit(0)
        return trial, output


def _watch_children() -> Callable[[], float]:
    """The function that it returns gives their CPU time, as a share of the time since."""
    used, started = sum(children.cpu_times()), clocks.monotonic()
    return lambda: (sum(children.cpu_times()) - used) / max(clocks.monotonic() - started, 1e-3)


def _counts(trial: Trial) -> dict[str, float]:
    return {name: count for name, count in trial._counts.items() if count > 0}

"""A worker: runs the trials of one variant in one block."""

from __future__ import annotations

import copy
import gc
import os
import random
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from . import offsets, outputs, settings, unfinished
from .collector import CollectorWatch
from .device import Device
from .meters import children, heap, memory
from .meters.clock import Meter, Region, Stopwatch
from .protocol import RunTrial, SetUp, TrialReport
from .ranks import Alone, Group
from .repeating import Repeater
from .trial import Trial

Function = Callable[[Trial], Any]


class Worker:
    def __init__(self, function: Function, setup: SetUp, rank: int) -> None:
        self._function = function
        self._setup = setup
        self._pid = os.getpid()
        if setup.ranks:
            import_module("torch")  # So that the rank has its GPU before it joins the group.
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
        self._collector = CollectorWatch()
        self._heap_filled = False

    def run(self, request: RunTrial) -> TrialReport:
        """One trial. The GPU's cache is kept, or the next one would time its allocations."""
        self._request = request
        report: TrialReport = getattr(self, f"_{request.kind}")(request.seed)
        self._device.settle()
        self._device.check_honoured()
        gc.collect()  # A finished Trainer keeps its model alive until a collection.
        if self._setup.release_cache or self._setup.for_memory:
            self._device.release()
        return report

    def _warmup(self, seed: int) -> TrialReport:
        stopwatch = Stopwatch(self._device)
        offsets.call_at(offsets.LARGEST, lambda: self._call(seed, stopwatch, warmup=True))
        return TrialReport(stopwatch.values)

    def _timing(self, seed: int) -> TrialReport:
        stopwatch = Stopwatch(self._device)
        self._collector.was_off()
        threads, retries = threading.enumerate(), self._device.retries()
        trial, output = offsets.call_at(offsets.draw(seed), lambda: self._call(seed, stopwatch))
        return TrialReport(
            stopwatch.values,
            _counts(trial),
            trial._metrics | {f"time.{k}": (v, "s", "lower") for k, v in stopwatch.phases.items()},
            trial._notes,
            settings.current(),
            self._device.left_idle(),
            gpu_uuid=self._device.gpu_uuid(),
            calls=stopwatch.calls,
            untimed_call=self._repeater.untimed_call,
            ran_short=self._device.retries() > retries,
            cold_cache=bool(stopwatch.calls) and self._repeater.cold,
            gc_off=self._collector.was_off(),
            compiled=stopwatch.compiled,
            background_work=unfinished.background_work(threads),
            output=outputs.plain(
                output if self._request.wants_output else None, stopwatch.values["time"]
            ),
            uncounted_children=children.are_uncounted(),
        )

    def _memory(self, seed: int) -> TrialReport:
        self._fill_heap()
        self._clear_workspaces()
        self._device.reset_peaks()
        used = sum(children.cpu_times())
        level, started = memory.reset_peak() if self.exact_memory else 0, time.monotonic()
        trial, _output = self._call(seed, Stopwatch(self._device))
        values = {"host_memory": max(memory.peak() - level, 0.0)} if self.exact_memory else {}
        seconds = time.monotonic() - started
        return TrialReport(
            values | self._device.peaks(),
            _counts(trial),
            children_share=(sum(children.cpu_times()) - used) / max(seconds, 1e-3),
            peak_covers_warm_up=self._device.peak_covers_warm_up(),
            memory_start=(started, level) if self.exact_memory else None,
        )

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
                heap.fill_holes()
            self._heap_filled = True

    def _functions(self, seed: int) -> TrialReport:
        from .meters.functions import FunctionProfiler

        profiler = FunctionProfiler(self._device)
        self._call(seed, profiler)
        return profiler.summary(self._function)

    def _operators(self, seed: int) -> TrialReport:
        from .meters.operators import OperatorProfiler

        if "torch" not in sys.modules:
            return TrialReport()
        profiler = OperatorProfiler(self._device)
        self._call(seed, profiler)
        return profiler.summary()

    def _call(self, seed: int, meter: Meter, warmup: bool = False) -> tuple[Trial, Any]:
        os.chdir(self._setup.folder)
        self._group.announce()
        region = Region(meter, self._group.barrier, partial(self._repeater.run, self._request.kind))
        trial = Trial(
            params=copy.deepcopy(self._setup.params),
            device=self._device.name,
            seed=seed,
            warmup=warmup,
            rank=self._group.rank,
            world_size=self._group.size,
            region=region,
        )
        _seed_generators(seed)
        self._device.seed(seed)
        region.begin_call()
        output = self._function(trial)
        region.end_call()
        if os.getpid() != self._pid:  # The variant forked, and only one of the two may answer.
            os._exit(0)
        return trial, output


def _counts(trial: Trial) -> dict[str, float]:
    return {name: count for name, count in trial._counts.items() if count > 0}


def _seed_generators(seed: int) -> None:
    random.seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)

"""A worker: runs the trials of one variant in one block."""

from __future__ import annotations

import copy
import gc
import os
import random
import sys
from collections.abc import Callable
from typing import Any

from . import memory, offsets, outputs, settings
from .channel import Message
from .devices import open_device
from .profilers import FunctionProfiler, OperatorProfiler
from .ranks import Alone, Group
from .timing import Meter, Region, Stopwatch
from .trial import Trial

Function = Callable[[Trial], Any]


class Worker:
    def __init__(self, function: Function, setup: Message) -> None:
        self._function = function
        self._folder = setup["folder"]
        self._params = setup["params"]
        self._pid = os.getpid()
        ranks = setup["ranks"]
        self._device = open_device(setup["device"], setup["rank"] if ranks else None)
        self._group = (
            Group(setup["rank"], ranks, setup["store"], setup["device"]) if ranks else Alone()
        )
        if setup["threads"] and (torch := sys.modules.get("torch")):
            torch.set_num_threads(setup["threads"])
        self.exact_memory = False
        if setup["for_memory"]:
            memory.return_freed_blocks_at_once()
            self.exact_memory = memory.has_exact_peak()

    def run(self, kind: str, seed: int) -> Message:
        """One trial of the given kind, and then a clean slate for whoever runs next."""
        reply: Message = getattr(self, f"_{kind}")(seed)
        self._device.check_honoured()
        gc.collect()  # A finished Trainer keeps its model alive until a collection.
        self._device.release()
        return reply

    def _warmup(self, seed: int) -> Message:
        stopwatch = Stopwatch(self._device)
        offsets.call_at(offsets.LARGEST, lambda: self._call(seed, stopwatch, warmup=True))
        return {}

    def _timing(self, seed: int) -> Message:
        stopwatch = Stopwatch(self._device)
        trial, output = offsets.call_at(offsets.draw(seed), lambda: self._call(seed, stopwatch))
        return {
            "values": stopwatch.values,
            "counts": trial._counts,
            "metrics": trial._metrics,
            "notes": trial._notes,
            "settings": settings.current(),
            "left_gpu_idle": self._device.left_idle(),
            "output": outputs.plain(output),
        }

    def _memory(self, seed: int) -> Message:
        memory.settle()
        self._device.reset_peaks()
        start = memory.reset_peak() if self.exact_memory else 0
        trial, _output = self._call(seed, Stopwatch(self._device))
        values = {"host_memory": max(memory.peak() - start, 0.0)} if self.exact_memory else {}
        return {"values": values | self._device.peaks(), "counts": trial._counts}

    def _leak(self, seed: int) -> Message:
        counts = self._call(seed, Stopwatch(self._device))[0]._counts
        memory.settle()
        values: dict[str, float] = {"host_leak": memory.level()} if self.exact_memory else {}
        return {"values": values | self._device.levels(), "counts": counts}

    def _functions(self, seed: int) -> Message:
        profiler = FunctionProfiler(self._device)
        self._call(seed, profiler)
        return profiler.summary(self._function)

    def _operators(self, seed: int) -> Message:
        if "torch" not in sys.modules:
            return {"operators": {}, "activities": {}}
        profiler = OperatorProfiler(self._device)
        self._call(seed, profiler)
        return profiler.summary()

    def _call(self, seed: int, meter: Meter, warmup: bool = False) -> tuple[Trial, Any]:
        os.chdir(self._folder)
        self._group.announce()
        region = Region(meter, self._group.barrier)
        trial = Trial(
            params=copy.deepcopy(self._params),
            device=self._device.name,
            seed=seed,
            warmup=warmup,
            rank=self._group.rank,
            world_size=self._group.size,
            region=region,
        )
        _seed_generators(seed)
        region.begin_call()
        output = self._function(trial)
        region.end_call()
        if os.getpid() != self._pid:  # The variant forked, and only one of the two may answer.
            os._exit(0)
        return trial, output


def _seed_generators(seed: int) -> None:
    random.seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)

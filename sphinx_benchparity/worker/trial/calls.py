"""Runs a variant's trials in a worker, and measures and reports each as its kind requires."""

from __future__ import annotations

import copy
import gc
import inspect
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

from .. import reports
from ..clock import clocks
from ..devices.device import Device
from ..loaded.watch import Watch
from ..meters import Meter, children, compilers, memory, settings
from ..meters.forks import Pages
from ..meters.memory import PeakMeter
from ..meters.stopwatch import Stopwatch
from ..outputs import lazy
from ..outputs.plain import Converted, plain
from ..protocol import RunTrial, SetUp, TrialKind
from ..stops import RefusalError
from . import Trial
from .collector import Collector
from .process_group import Group
from .region import Region
from .repeating import Repeater
from .seeding import seed_generators
from .unfinished import TaskWatch, Unawaited, background_work, let_compiler_settle

Function = Callable[[Trial], Any]

_MOST_FORK_OVERHEAD = 0.1  # A share of a first call. With more, it is unlike a plain script's.
_NEGLIGIBLE = 0.01  # A share of a timed region.
_NOTABLE_GARBAGE = 2**25  # Bytes.


class ProcessContext(NamedTuple):
    """What a worker needs to know of the process that it runs in."""

    rank: int
    our_memory: int  # The resident bytes that a plain script would not have.
    pages: Pages
    await_sample: Callable[[], None]
    pause: Callable[[reports.TrialReport], RunTrial]  # Sends a report, and gives the next request.
    watch: Watch | None


class CallWorker:
    """Runs a function that takes the trial. Each kind of trial has a method, like `_timing`."""

    def __init__(
        self,
        function: Function,
        setup: SetUp,
        process: ProcessContext,
        reads_any_output: bool = True,
    ) -> None:
        self._function = self._entry = function  # A profile names `_entry` as the variant.
        self._setup = setup
        self._process = process
        self._reads_any_output = reads_any_output
        self._our_memory = process.our_memory
        self._pid, self._held_at_first = os.getpid(), memory.held()
        if setup.ranks:
            import_module("torch")  # So that the rank has its GPU before it joins the group.
        clocks.timer = time.perf_counter  # The variant's import may have set it to a simulator's.
        self._device = Device(setup.device, process.rank if setup.ranks else None)
        self._group = Group(process.rank, setup.ranks, setup.store, setup.device)
        self._repeater = Repeater(self._device, self._group, setup, self._await_turn)
        if setup.threads and (torch := sys.modules.get("torch")):
            torch.set_num_threads(setup.threads)
        if setup.for_memory:
            memory.return_freed_blocks_at_once()
        self.exact_memory = setup.for_memory and memory.has_exact_peak()
        self._event_loop = None  # One serves all trials, so that connections can outlive a trial.
        if inspect.iscoroutinefunction(function):
            import asyncio  # Importing it is slow.

            self._event_loop = asyncio.new_event_loop()
            asyncio.set_event_loop(self._event_loop)
            self._tasks = partial(asyncio.all_tasks, self._event_loop)
        self._collector = Collector()
        self._unawaited = Unawaited()
        self._heap_filled = self._left_work = False

    def prepare(self) -> None:
        """Do nothing, since a function that takes the trial does its own set-up in each trial."""

    def run(self, request: RunTrial) -> reports.TrialReport:
        """Run one trial of the requested kind, and return its report.

        As in a plain script, the trial's garbage and the GPU's cache are left for the next trial.
        Only the memory pass on a GPU frees them.
        """
        self._request = request
        self._compilations = compilers.compilations()
        report: reports.TrialReport = getattr(self, f"_{request.kind}")(request.seed)
        self._device.settle()
        self._device.check_honoured()
        if self._device.kind != "cpu" and self._setup.for_memory:
            gc.collect()  # A finished Trainer keeps its model alive until a collection.
            self._device.release()
        return report

    def leave_case(self) -> str:
        """Free the objects and caches of this case, so that the process can run another case.

        Return the reason if it cannot run another after all, or else "".
        """
        device, collector, left_work = self._device, self._collector, self._left_work
        cannot_reset_peak = self._setup.for_memory and device.peak_covers_warm_up()
        most_held = self._held_at_first + _NOTABLE_GARBAGE
        if self._event_loop:
            self._event_loop.close()
        vars(self).clear()
        compilers.reset()
        # A full collection is slow, so it waits until there is garbage that would matter.
        memory.settle(2 if device.kind != "cpu" or memory.held() > most_held else 1)
        device.reset()
        collector.resume(as_at_first=True)
        if cannot_reset_peak:
            return "its library cannot reset the peak of GPU memory"
        return "a case left work running" if left_work else ""

    def _warmup(self, seed: int) -> reports.WarmUpReport:
        stopwatch = Stopwatch(self._device)
        trial, _ = self._call(seed, stopwatch)
        return self._first_call(stopwatch, is_whole=not trial._was_asked_for_warmup)

    def _first_call(self, stopwatch: Stopwatch, is_whole: bool = True) -> reports.WarmUpReport:
        let_compiler_settle()
        seconds, pages = stopwatch.values["time"], self._process.pages
        first_call = seconds + stopwatch.skipped_imports
        is_slowed = pages.cost_of(stopwatch.page_faults) > _MOST_FORK_OVERHEAD * first_call
        if self._request.watches_copies:
            pages.cost_of_copies(0)  # Discard the copies made so far, which were not timed.
        compiled = compilers.compilations() > self._compilations
        return reports.WarmUpReport(
            seconds, first_call if is_whole and not is_slowed else None, compiled
        )

    def _turn(self, seed: int) -> reports.TurnReport:
        return reports.TurnReport(self._lead_in((*self._request.lead_in, seed)))

    def _lead_in(self, seeds: tuple[int, ...]) -> list[float]:
        stopwatches = [Stopwatch(self._device) for _ in seeds]
        for seed, stopwatch in zip(seeds, stopwatches):
            self._call(seed, stopwatch, "turn")
        return [stopwatch.values["time"] for stopwatch in stopwatches]

    def _rehearsal(self, seed: int) -> reports.RehearsalReport:
        watch, repeater, stopwatch = self._process.watch, self._repeater, Stopwatch(self._device)
        assert watch
        share, has_used_outside, seen = _watch_children(), watch.outside_use(), set()
        repeater.on_repeat = lambda: seen.add(has_used_outside())  # The set-up's files are open.
        watch.paused_collector = watch.started_a_program = False
        self._call(seed, stopwatch)
        has_children = watch.started_a_program or children.exist()
        may_miss_work = has_children and (sys.platform != "linux" or children.has_coarse_clock())
        report = reports.RehearsalReport(
            stopwatch.values["time"],
            compiled=compilers.compilations() > self._compilations,
            children_share=max(share(), may_miss_work),
            has_children=has_children,
            repeats=repeater.was_used and not repeater.is_limited,
            changes_input=repeater.changes_input,
            is_quicker_once_changed=repeater.is_quicker_once_changed,
            uses_outside=True in seen or has_used_outside(),
            gc_off=watch.paused_collector,
            settings=settings.current(),
        )
        watch.note_libraries()
        return report

    def _timing(self, seed: int) -> reports.TimingReport:
        self._stopwatch = stopwatch = Stopwatch(self._device)
        threads, self._retries = threading.enumerate(), self._device.retries()
        self._lead_in(self._request.lead_in)
        started = clocks.timer(), clocks.monotonic()
        trial, output = self._call(seed, stopwatch)
        whole_call = max(clocks.timer() - started[0], clocks.monotonic() - started[1])
        left_a_task = isinstance(meter := trial._region._meter, TaskWatch) and meter.left_a_task
        background = "an asyncio task" if left_a_task else background_work(threads)
        self._left_work |= bool(background)
        report = self._timed_region()
        converted, undone = self._converted(output, stopwatch.values["time"])
        report.stated = _stated(trial, stopwatch.phases)
        report.gpu.uuid, report.gpu.left_idle = self._device.gpu_uuid(), self._device.left_idle()
        report.settings = settings.current() | stopwatch.modes | converted.traits
        report.output, report.whole_call = converted.value, whole_call
        report.background_work = background
        report.deferred_work = trial._region.deferred_work or undone
        report.uncounted_children = children.are_uncounted()
        report.gave_up_compiling = compilers.has_given_up()
        return report

    _held = _timing

    def _await_turn(self) -> bool:
        """Report from inside `trial.repeat`, and wait there for this variant's next turn.

        The report is on the first call, or else on the latest batch of calls. Return whether the
        runner wants another batch timed.
        """
        self._collector.pause()
        is_first = self._request.kind == "held"
        report = self._first_call(self._stopwatch) if is_first else self._timed_region()
        self._request = self._process.pause(report)
        self._collector.resume()
        return self._request.kind == "batch"

    def _timed_region(self) -> reports.TimingReport:
        stopwatch, retries = self._stopwatch, self._retries
        self._retries = self._device.retries()
        return reports.TimingReport(
            stopwatch.values,
            repeats=self._repeater.report,
            gpu=reports.GpuUse(ran_short=self._retries > retries),
            gc_off=stopwatch.gc_off,
            compiled=stopwatch.compiled,
            copying_time=self._copying_time(stopwatch),
            time_on_core=stopwatch.time_on_core,
        )

    def _copying_time(self, stopwatch: Stopwatch) -> float:
        pages, region = self._process.pages, stopwatch.values["time"] * (stopwatch.calls or 1)
        may_matter = pages.cost_of(stopwatch.page_faults) > _NEGLIGIBLE * region
        watches = self._request.watches_copies and may_matter
        return pages.cost_of_copies(stopwatch.page_faults) if watches else 0

    def _converted(self, output: Any, seconds: float) -> tuple[Converted, str]:
        """Return `output` as built-in types, and a description of any work that it has yet to do.

        A lazy output, like a generator, has such work. If a lazy output was returned to be
        compared, raise RefusalError instead.
        """
        try:
            wanted = output if self._request.wants_output else None
            converted = plain(wanted, seconds, self._setup.sends_output and self._reads_any_output)
        except RefusalError:
            if self._setup.job.file and isinstance(output, Iterator):  # Like a file or a cursor.
                return plain(None), ""
            if self._setup.sends_output and not self._setup.job.file:
                raise
            return plain(None), f"{lazy.with_article(type(output).__name__)} that had work left"
        unread = "a mapped file that nobody had read" if converted.is_unread else ""
        return converted if self._setup.sends_output else plain(None), unread

    def _memory(self, seed: int) -> reports.MemoryReport:
        self._fill_heap()
        self._clear_workspaces()
        share = _watch_children()
        meter = PeakMeter(self._device, self.exact_memory, self._our_memory, self._let_nvml_look)
        trial, _output = self._call(seed, meter)
        covers_warm_up = self._device.peak_covers_warm_up()
        return reports.MemoryReport(
            meter.values, _counts(trial), meter.basis, share(), covers_warm_up
        )

    def _let_nvml_look(self) -> None:
        """Have the runner sample the GPU's memory now, through NVIDIA's library NVML.

        A short timed region could otherwise fall between two of the runner's regular samples.
        """
        if self._device.kind == "cuda" and os.getpid() == self._pid:
            self._process.await_sample()

    def _leak(self, seed: int) -> reports.MemoryReport:
        self._fill_heap()
        counts = _counts(self._call(seed, Stopwatch(self._device))[0])
        memory.settle()
        self._clear_workspaces()
        values: dict[str, float] = {"host_leak": memory.level()} if self.exact_memory else {}
        for levels in filter(None, self._device.levels().values()):
            values["gpu_leak"] = values.get("gpu_leak", 0) + levels["gpu_memory"]
        return reports.MemoryReport(values, counts, repeated_for=self._repeater.repeated_for)

    def _clear_workspaces(self) -> None:
        """Free cuBLAS's workspaces, so that every variant starts a memory trial without them.

        Otherwise variants would differ, since Lightning's Trainer frees them and a plain loop does
        not. They are kept for a variant that uses `trial.repeat`, because allocating them again
        would dwarf the memory of one short call.
        """
        if not self._repeater.was_used:
            self._device.clear_workspaces()

    def _fill_heap(self) -> None:
        """Use up the heap's free space, so that a trial's allocations show as new resident memory.

        Only the first call does so, since filling the heap before each trial would look like a
        leak.
        """
        if not self._heap_filled:
            # A full collection is slow, and finds more only if objects have grown old.
            memory.settle(2 if self._collector.has_promoted() else 1)
            if self.exact_memory:
                self._our_memory += memory.fill_holes()
            self._heap_filled = True

    def _functions(self, seed: int) -> reports.FunctionsReport:
        from ..meters.profilers import FunctionProfiler

        profiler = FunctionProfiler(self._device)
        self._call(seed, profiler)
        return profiler.summary(self._entry)

    def _operators(self, seed: int) -> reports.OperatorsReport:
        from ..meters.profilers import OperatorProfiler

        if "torch" not in sys.modules:
            return reports.OperatorsReport()
        profiler = OperatorProfiler(self._device)
        self._call(seed, profiler)
        return profiler.summary()

    def _lines(self, seed: int) -> reports.LinesReport:
        from ..meters.profilers import lines_of

        return lines_of(partial(self._call, seed, Stopwatch(self._device)))

    def _call(self, seed: int, meter: Meter, kind: TrialKind | None = None) -> tuple[Trial, Any]:
        os.chdir(self._setup.folder)
        kind = kind or self._request.kind
        self._repeater.begin_trial(kind, self._request.calls)
        self._group.announce()
        meter = TaskWatch(meter, self._tasks) if self._event_loop else meter
        region = Region(meter, self._group.barrier, self._repeater, self._unawaited)
        trial = Trial(
            params=copy.deepcopy(self._setup.params),
            device=self._device.name,
            seed=seed,
            warmup=kind in ("warmup", "turn"),
            rank=self._group.rank,
            world_size=self._group.size,
            region=region,
            keeps_observations=not self._setup.for_memory,
        )
        seed_generators(seed, self._device.kind == "cpu")
        self._device.seed(seed)
        self._collector.resume()
        if self._event_loop:
            output = self._event_loop.run_until_complete(region.await_call(self._function, trial))
        else:
            region.begin_call()
            output = self._function(trial)
            region.end_call()
        self._collector.pause()
        if os.getpid() != self._pid:  # The variant forked, and only one of the two may answer.
            os._exit(0)
        return trial, output


def _watch_children() -> Callable[[], float]:
    """Return a function that gives child processes' CPU time from now on, per elapsed second."""
    used, started = sum(children.cpu_times()), clocks.monotonic()
    return lambda: (sum(children.cpu_times()) - used) / max(clocks.monotonic() - started, 1e-3)


def _stated(trial: Trial, phases: dict[str, float]) -> reports.Stated:
    return reports.Stated(
        _counts(trial),
        trial._metrics | {f"time.{name}": (phases[name], "s", "lower") for name in phases},
        sorted(trial._overwritten),
        {name: (entry[0].tobytes(), *entry[1:]) for name, entry in trial._observed.items()},
        trial._notes,
    )


def _counts(trial: Trial) -> dict[str, float]:
    return {name: count for name, count in trial._counts.items() if count > 0}

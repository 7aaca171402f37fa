"""Start, warm up and end the workers of each block."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Literal

from ...worker.protocol import RunTrial, SetUp
from ...worker.reports import TrialReport, WarmUpReport
from ..events import IMPORTS, STARTING, WARM_UPS
from ..processes.launchers import WATCHED, Need
from ..processes.ranks import StoppedError
from ..processes.variant import VariantProcesses
from .schedule import RepeatError, TrialSchedule

Use = Literal["rehearsal", "timing", "memory", "profile", "alone"]


class Workers:
    def __init__(self, schedule: TrialSchedule) -> None:
        self.schedule = schedule
        self.launchers, self.kept = schedule.bench.launchers, schedule.bench.kept
        self.own_pages: set[str] = set()  # The variants whose forks copy their memory at once.
        self.first_reports: dict[str, WarmUpReport] = {}  # Of each variant's latest worker.
        self.later_blocks: Sequence[int] = ()  # Blocks that may import while this one does.
        self._use: Use = "rehearsal"

    def rounds(
        self, block: int, names: list[str], count: Callable[[], int], use: Use
    ) -> Iterator[tuple[int, list[str]]]:
        """Start and warm up a block's workers. Yield each round's number, and who takes part."""
        schedule, self._use = self.schedule, use
        agreed = 0  # The first group fixes the number of rounds for those that follow.
        for group in [names] if schedule.resident else [[n] for n in schedule.shuffled(names)]:
            self.load(group, block)
            self._start(group, block)
            round_ = 0
            while schedule.shuffled(group) and round_ < (agreed or count()):
                yield round_, group
                round_ += 1
            agreed = round_ if schedule.shuffled(group) else agreed
            with schedule.spending.on(STARTING):
                self.kept.take_from([schedule.processes[n] for n in group if self._is_costly(n)])
            self.end(group)

    def turns(
        self, block: int, names: list[str], count: Callable[[], int], use: Use
    ) -> Iterator[tuple[int, str]]:
        """Do as `rounds` does, but yield the variants one by one, in random order."""
        for round_, group in self.rounds(block, names, count, use):
            yield from ((round_, name) for name in self.schedule.shuffled(group))

    def need(self, name: str, block: int) -> Need:
        """Return a `Need` that describes the worker that the variant requires in this block.

        A timed worker with no warm-up is usually not forked, since a fork's first trial is slow and
        would be timed.
        """
        benchmark, is_untimed = self.schedule.benchmark, block == WATCHED or self._use == "memory"
        may_fork = bool(benchmark.warmups) or benchmark.runs_once or is_untimed
        return self.schedule.processes[name].need(block, may_fork)

    def load(self, names: list[str], block: int) -> None:
        """Load the variants' launchers, and wait for all, so that no import overlaps a trial."""
        schedule, loaded = self.schedule, None
        names = [name for name in names if not self.kept.has_one_for(schedule.processes[name])]
        while loaded != (needs := [self.need(n, block) for n in names if n in schedule.active]):
            with schedule.spending.on(IMPORTS):
                beside = self._first_blocks(needs) if block == WATCHED else []
                failures, loaded = self.launchers.load(needs, self.later_blocks, beside), needs
                if failures and beside:  # The two imports may have been in each other's way.
                    self.launchers.trim([], done=[0])
                    failures = self.launchers.load(needs)
            for need in needs:
                with schedule.guard(need.variant):
                    if need.variant in failures:
                        stop, imports = failures[need.variant]
                        schedule.processes[need.variant].note(imports)
                        raise stop
                    schedule.processes[need.variant].note_loaded(need)

    def end(self, names: list[str]) -> None:
        with self.schedule.spending.on(STARTING):
            for step in (VariantProcesses.finish, VariantProcesses.close):
                for name in names:
                    step(self.schedule.processes[name])

    def end_all(self) -> None:
        self.end(list(self.schedule.processes))
        self.kept.end()

    @contextmanager
    def alone(
        self, name: str, block: int, wrapper: tuple[str, ...] = ()
    ) -> Iterator[VariantProcesses]:
        """Provide an extra worker for the variant, in a new interpreter and with no warm-up.

        `wrapper` is a command, like a tracer, through which to start the interpreter.
        """
        original = self.schedule.processes[name]
        with closing(self.launchers.another()) as launchers:
            launch = replace(original.launch, wrapper=wrapper)
            job = replace(original.job, owner=uuid.uuid4().hex)  # A new owner reuses no cache.
            processes = VariantProcesses(name, launch, job, launchers, original.observer)
            need = processes.need(block, may_fork=False)
            with closing(processes):
                for stop, _ in launchers.load([need]).values():
                    raise stop
                processes.start_worker(need)
                processes.set_up(self._setup(processes, block, "alone"))
                processes.wait_for_set_up()
                yield processes

    def runs_out_of_memory_alone(self, name: str) -> bool:
        """Replay the variant's last trials, and return whether it still runs out of memory.

        No other worker may be alive when this is called.
        """
        schedule, replayed = self.schedule, ("warmup", "held", "batch", "release")
        try:
            with self.alone(name, 0) as alone:
                for request in schedule.processes[name].history:
                    kind = request.kind if request.kind in replayed else "timing"
                    schedule.run(name, replace(request, kind=kind), TrialReport, extra_worker=alone)
        except StoppedError as stop:
            return stop.out_of_memory
        return False

    def _first_blocks(self, needs: list[Need]) -> list[Need]:
        """Return the `Need` of block 0 whose launcher may start along with the rehearsal's, if any.

        Importing in both at once uses an idle core. But an import may hold something, like GPU
        memory, that leaves no room for a second. So this is done only if several variants share one
        `Launch`, since they would need two interpreters at once anyway if it could not fork.
        """
        shared = len(needs) > 1 and all(need.launch == needs[0].launch for need in needs)
        return [self.need(needs[0].variant, 0)] if shared else []

    def _start(self, names: list[str], block: int) -> None:
        """Set up the variants' workers concurrently, and then warm them up one after another."""
        schedule = self.schedule
        with schedule.spending.on(STARTING):
            failures = self._set_up(names, block)
        if self._use == "memory" and names and schedule.warmups and not failures:
            schedule.begin_together(names, self._warm_ups(names[0], block)[0])
        for name in schedule.shuffled(names):
            with schedule.guard(name):
                while not self._suits_preloads(name, block, failures.pop(name, None)):
                    schedule.processes[name].close()
                    self.load([name], block)
                    if name in schedule.stopped:
                        break
                    failures |= self._set_up([name], block)
        for name in schedule.shuffled(names):  # Each `function` now knows what the others do.
            with schedule.guard(name):
                for request in self._warm_ups(name, block)[1:]:
                    self._warm_up(name, request)

    def _set_up(self, names: list[str], block: int) -> dict[str, StoppedError]:
        """Set up the variants' workers concurrently, and return the variants that fail."""
        schedule, failures = self.schedule, {}
        for step in (self._begin, lambda name, _: schedule.processes[name].wait_for_set_up()):
            for name in (name for name in schedule.shuffled(names) if name not in failures):
                try:
                    step(name, block)
                except StoppedError as stop:
                    failures[name] = stop
        return failures

    def _begin(self, name: str, block: int) -> None:
        processes = self.schedule.processes[name]
        if self.kept.has_one_for(processes):
            processes.take_over(self.kept.waiting.pop(name))
        else:
            maps_files = self._use == "memory" or self._owns_pages(name, self._use)
            processes.start_worker(self.need(name, block), maps_files)
        processes.set_up(self._setup(processes, block, self._use))

    def _suits_preloads(self, name: str, block: int, stop: StoppedError | None) -> bool:
        """Run a worker's first trial, and return whether the worker can be used.

        Its launcher may have imported some modules before forking, as a guess at what trials need.
        If there are such modules, and the trial fails or does not import them all, shorten that
        list and return False. `stop` is the error from the worker's set-up, if it failed.
        """
        processes, requests = self.schedule.processes[name], self._warm_ups(name, block)
        try:
            if stop:
                raise stop
            if not requests:
                return True
            report = self._warm_up(name, requests[0])
        except StoppedError as failure:
            if not processes.preloaded:
                raise
            if failure.out_of_memory:
                processes.note_preloaded()
                raise
            processes.preloads, processes.has_checked_preloads = (), block > 0
            return False
        assert isinstance(report, WarmUpReport)
        self.schedule.spending.move(report.import_time, WARM_UPS, IMPORTS)
        is_unchecked = not processes.has_checked_preloads and not processes.is_kept
        if is_unchecked and not processes.check_preloads(report.late_imports):
            return False
        processes.note_preloaded()
        self.first_reports[name] = report
        return True

    def _warm_ups(self, name: str, block: int) -> list[RunTrial]:
        schedule = self.schedule
        if self._use == "rehearsal":
            return [RunTrial("rehearsal", schedule.seed("rehearsal", 0))]
        seeds = (schedule.seed("warmup", block, index) for index in range(schedule.warmups))
        whole = [RunTrial("warmup", seed, watches_copies=not block) for seed in seeds]
        if self._use != "timing" or not schedule.holds_trials:
            return whole
        held = RunTrial("held", schedule.seed("setup", block), watches_copies=not block)
        # A function keeps its arguments anyway, and its first trial shows whether it changes them.
        first = whole[:1] if schedule.benchmark.variant(name).function else []
        return [*first, held, *(RunTrial("batch", 0) for _ in whole[1:])]

    def _warm_up(self, name: str, request: RunTrial) -> TrialReport:
        schedule = self.schedule
        report = schedule.run(name, request, TrialReport, WARM_UPS)[0]
        if not isinstance(report, WarmUpReport) and request.kind == "held":
            schedule.holds_trials = False  # With this seed, the variant repeated nothing.
            schedule.processes[name].history.clear()
            raise RepeatError
        if isinstance(report, WarmUpReport) and request.kind != "held":
            schedule.new_arguments |= report.changes_arguments
            schedule.returns_none.add(report.returns_none)
        if getattr(report, "compiled", False):
            self.kept.compiling.add(name)
        return report

    def _is_costly(self, name: str) -> bool:
        """Return whether the variant's worker is slow to start, and so is worth reusing.

        A worker is slow to start if it uses a GPU, compiles code, or is a new interpreter rather
        than a fork.
        """
        worker = self.schedule.processes[name].worker
        is_on_gpu = self.schedule.devices[name] != "cpu"
        return is_on_gpu or name in self.kept.compiling or bool(worker and not worker.parent)

    def _owns_pages(self, name: str, use: Use) -> bool:
        """Return whether the variant's forked worker should copy its launcher's memory at once.

        Otherwise each page is copied when it is first written, which slows the trials.
        """
        schedule, benchmark, kept = self.schedule, self.schedule.benchmark, self.kept
        if use not in ("timing", "profile"):
            return False
        # Variants that run apart cannot all run a round again, if one turns out to need its pages.
        if name in self.own_pages or not schedule.resident:
            return True
        # Where first calls are of interest, copying pages must not slow them.
        is_first_case = not kept.waiting and not any(v.is_kept for v in schedule.processes.values())
        times_first_call = benchmark.starts_each_case or benchmark.runs_once
        times_first_call |= bool(kept.compiling) and is_first_case
        return benchmark.metric == "time" and times_first_call

    def _setup(self, processes: VariantProcesses, block: int, use: Use) -> SetUp:
        schedule, benchmark, name = self.schedule, self.schedule.benchmark, processes.name
        is_costly = self._is_costly(name) or self.kept.may_compile
        can_serve_another = schedule.resident and use not in ("profile", "alone")
        return SetUp(
            job=processes.job,
            folder=str(processes.launch.folder),
            params=benchmark.params_for(benchmark.variant(name), schedule.case),
            device=schedule.devices[name],
            threads=processes.launch.threads,
            ranks=processes.launch.ranks,
            for_memory=use == "memory",
            cold_cache=benchmark.gpu_cache == "cold",
            sends_output=benchmark.needs_output_of(name),
            owns_pages=self._owns_pages(name, use),
            notes_imports=not processes.has_checked_preloads,
            makes_arguments=use == "timing" and schedule.may_run_together,
            may_be_kept=self.kept.is_allowed and is_costly and can_serve_another,
            seed=schedule.seed("setup", block),
        )

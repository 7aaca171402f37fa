"""The life of each block's workers: their start, their warm-ups and their end."""

import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace

from ...worker.protocol import RunTrial, SetUp
from ...worker.reports import TrialReport, WarmUpReport
from ..processes.launchers import Launchers, Need
from ..processes.ranks import StoppedError
from ..processes.variant import VariantProcesses
from ..spending import IMPORTS, STARTING, WARM_UPS
from .schedule import Schedule

_BLOCKS_OF_PASSES = 6  # The most that any extra pass has.


class Workers:
    def __init__(self, schedule: Schedule, launchers: Launchers, is_last_case: bool) -> None:
        self.schedule = schedule
        self.launchers = launchers
        self.own_pages: set[str] = set()  # The variants whose forks copy their memory at once.
        # By variant and block, from the timing pass.
        self.first_warm_ups: dict[str, dict[int, WarmUpReport]] = defaultdict(dict)
        self.skips_warm_ups = False  # For untimed trials. Then nothing is preloaded either.
        self._is_last_case = is_last_case

    def rounds(
        self,
        block: int,
        names: list[str],
        count: Callable[[], int],
        for_memory: bool = False,
        later_blocks: Sequence[int] = (),
    ) -> Iterator[tuple[int, list[str]]]:
        """Starts and warms up fresh workers. Yields each round's number, and who takes part."""
        schedule = self.schedule
        is_first = (
            schedule.benchmark.warmups and not schedule.returns_none and not self.skips_warm_ups
        )
        if is_first and not schedule.resident and schedule.has_functions:
            for name in schedule.shuffled(names):  # Each must know what the others do.
                self.load([name], block, for_memory)
                self._start([name], block, for_memory)
                self.end([name])
        agreed = 0  # The first to go fixes the number of rounds for those that follow.
        for group in [names] if schedule.resident else [[n] for n in schedule.shuffled(names)]:
            self.load(group, block, for_memory, later_blocks)
            self._start(group, block, for_memory)
            round_ = 0
            while round_ < (agreed or count()) and schedule.shuffled(group):
                yield round_, group
                round_ += 1
            agreed = round_ if schedule.shuffled(group) else agreed
            self.end(group)
        self._trim(block)

    def turns(
        self, block: int, names: list[str], count: Callable[[], int], for_memory: bool = False
    ) -> Iterator[tuple[int, str]]:
        for round_, group in self.rounds(block, names, count, for_memory):
            yield from ((round_, name) for name in self.schedule.shuffled(group))

    def need(self, name: str, block: int, for_memory: bool = False) -> Need:
        """With no warm-up, a fork's slow first trial would be timed."""
        benchmark = self.schedule.benchmark
        may_fork = bool(benchmark.warmups) or benchmark.runs_once or for_memory
        return self.schedule.processes[name].need(block, may_fork, not self.skips_warm_ups)

    def load(
        self, names: list[str], block: int, for_memory: bool = False, later: Sequence[int] = ()
    ) -> None:
        """All are loaded when this returns, so that no import overlaps a trial."""
        schedule, loaded = self.schedule, None
        while loaded != (needs := [self.need(n, block, for_memory) for n in self._active(names)]):
            with schedule.spending.on(IMPORTS):
                failures, loaded = self.launchers.load(needs, later), needs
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

    @contextmanager
    def alone(
        self, name: str, block: int, wrapper: tuple[str, ...] = ()
    ) -> Iterator[VariantProcesses]:
        """An extra worker that is a new interpreter, and has not warmed up."""
        with closing(self.launchers.another()) as launchers:
            processes = self.schedule.processes[name].another(launchers)
            processes.launch = replace(processes.launch, wrapper=wrapper)
            processes.job = replace(processes.job, owner=uuid.uuid4().hex)  # It reuses no cache.
            need = processes.need(block, may_fork=False)
            with closing(processes):
                for stop, _ in launchers.load([need]).values():
                    raise stop
                processes.start_worker(need)
                processes.set_up(self._setup(name, block, for_memory=False))
                processes.wait_for_set_up()
                yield processes

    def runs_out_of_memory_alone(self, name: str) -> bool:
        """Makes the trials that its last worker made. To be asked while no other is alive."""
        schedule = self.schedule
        try:
            with self.alone(name, 0) as processes:
                for request in schedule.processes[name].history:
                    kind = request.kind if request.kind == "warmup" else "timing"
                    schedule.run(processes, replace(request, kind=kind), TrialReport)
        except StoppedError as stop:
            return stop.out_of_memory
        return False

    def _active(self, names: list[str]) -> list[str]:
        return [name for name in names if name not in self.schedule.stopped]

    def _start(self, names: list[str], block: int, for_memory: bool) -> None:
        """They set up side by side, and warm up one after another."""
        schedule, failures = self.schedule, {}
        with schedule.spending.on(STARTING):
            for step in (self._begin, lambda name, *_: schedule.processes[name].wait_for_set_up()):
                for name in (each for each in schedule.shuffled(names) if each not in failures):
                    try:
                        step(name, block, for_memory)
                    except StoppedError as stop:
                        failures[name] = stop
        for name in schedule.shuffled(names):
            with schedule.guard(name):
                self._warm_up(name, block, for_memory, failures.get(name))

    def _begin(self, name: str, block: int, for_memory: bool) -> None:
        processes = self.schedule.processes[name]
        processes.preloaded = ()
        processes.start_worker(self.need(name, block, for_memory))
        processes.set_up(self._setup(name, block, for_memory))

    def _warm_up(self, name: str, block: int, for_memory: bool, stop: StoppedError | None) -> None:
        schedule, processes = self.schedule, self.schedule.processes[name]
        while not self._first_warm_up(name, block, for_memory, stop):
            processes.close()
            self.load([name], block, for_memory)
            if name in schedule.stopped:
                return
            stop = None
            try:
                self._begin(name, block, for_memory)
                processes.wait_for_set_up()
            except StoppedError as again:
                stop = again
        for index in range(1, 0 if self.skips_warm_ups else schedule.benchmark.warmups):
            self._run_warm_up(name, block, index)

    def _first_warm_up(
        self, name: str, block: int, for_memory: bool, stop: StoppedError | None
    ) -> bool:
        """Returns False if what was preloaded does not suit this case, and preloads less."""
        processes = self.schedule.processes[name]
        try:
            if stop:
                raise stop
            if not self.schedule.benchmark.warmups or self.skips_warm_ups:
                return True
            report = self._run_warm_up(name, block, 0)
        except StoppedError as failure:
            if not processes.preloaded or failure.out_of_memory:
                if processes.preloaded:
                    processes.note_preloaded()
                raise
            processes.preloads, processes.has_checked_preloads = (), block > 0
            return False
        self.schedule.spending.move(report.import_time, WARM_UPS, IMPORTS)
        if not processes.has_checked_preloads and not processes.check_preloads(report.late_imports):
            return False
        processes.note_preloaded()
        if not for_memory:
            self.first_warm_ups[name].setdefault(block, report)
        return True

    def _run_warm_up(self, name: str, block: int, index: int) -> WarmUpReport:
        schedule = self.schedule
        request = RunTrial(
            "warmup", schedule.seed("warmup", block, index), watches_copies=not block
        )
        report = schedule.run(schedule.processes[name], request, WarmUpReport, activity=WARM_UPS)[0]
        schedule.new_arguments |= report.changes_arguments
        schedule.returns_none.add(report.returns_none)
        return report

    def _setup(self, name: str, block: int, for_memory: bool) -> SetUp:
        schedule, benchmark = self.schedule, self.schedule.benchmark
        processes = schedule.processes[name]
        return SetUp(
            job=processes.job,
            folder=str(processes.launch.folder),
            params=benchmark.params_for(benchmark.variant(name), schedule.case),
            device=schedule.devices[name],
            threads=processes.launch.threads,
            ranks=processes.launch.ranks,
            for_memory=for_memory,
            cold_cache=benchmark.gpu_cache == "cold",
            sends_output=benchmark.needs_output_of(name),
            owns_pages=name in self.own_pages
            or (benchmark.runs_once and benchmark.metric == "time"),
            notes_imports=not processes.has_checked_preloads,
            seed=schedule.seed("setup", block),
            checks_input=not self.first_warm_ups[name] and not for_memory,
        )

    def _trim(self, block: int) -> None:
        """After the last case's block, only an extra pass can have a use for its interpreters."""
        schedule = self.schedule
        has_later_use = not self._is_last_case or (
            block < _BLOCKS_OF_PASSES and schedule.benchmark.passes
        )
        in_use = [self.need(name, block) for name in schedule.active]
        with schedule.spending.on(STARTING):
            self.launchers.trim(in_use, range(0) if has_later_use else range(block, block + 1))

"""Control one variant's workers in one case, and keep slow-starting workers for the next case."""

import itertools
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, TypeVar

from ...worker import protocol
from ...worker.protocol import Imports, Loaded, RunnerRequest, RunTrial, SetUp, WorkerJob
from ...worker.reports import SLOW_IMPORT, LateImport, TrialReport
from .launchers import Launchers, Need
from .ranks import Launch, Preloads, R, Ranks, StoppedError

if TYPE_CHECKING:
    from ..plan import Observer

T = TypeVar("T", bound=TrialReport)


@dataclass
class VariantProcesses:
    """Starts, instructs and ends one variant's workers in one case.

    A worker is paused between requests, so that its threads never run beside another's trial.
    """

    name: str
    launch: Launch
    job: WorkerJob
    launchers: Launchers
    observer: "Observer"
    preloads: Preloads = ()  # A guess from an earlier case, until a first trial confirms it.
    has_checked_preloads: bool = False
    loaded: Loaded | None = None
    worker: Ranks | None = None
    may_be_kept: bool = False  # Whether the worker was set up so that it can serve another case.
    exact_memory: bool = False  # Whether the worker can read its own peak, or must be sampled.
    history: list[RunTrial] = field(default_factory=list)  # The last worker's trials in this case.
    _noted: set[Imports] = field(default_factory=set)  # Many workers have the same launcher.
    _is_found_late: bool = False

    def follow(self, earlier: "VariantProcesses") -> None:
        """Reuse what the variant's previous case, `earlier`, learned about loading its code.

        That is which modules to import before forking, and whether the variant needs interpreters
        of its own.
        """
        self.preloads = earlier.preloads
        if earlier._is_found_late:
            self._load_alone()
        self._narrow_to_file()

    @property
    def pids(self) -> list[int]:
        return self.worker.pids if self.worker else []

    @property
    def is_kept(self) -> bool:
        return bool(self.worker and self.worker.is_kept)

    @property
    def preloaded(self) -> Preloads:
        """Return the groups of modules that were imported ahead of time for the current worker.

        They are a guess at what its trials import. A worker kept from an earlier case gives `()`.
        """
        return self.worker.preloads if self.worker and not self.is_kept else ()

    def need(self, block: int, may_fork: bool) -> Need:
        return Need(self.name, self.launch, block, may_fork, self.preloads)

    def note_loaded(self, need: Need) -> None:
        """Store the reply of the launcher for `need`, and pass its imports on to the observer.

        If the variant must be loaded in another way, this changes `self.launch`, and the caller
        must then start a launcher for the new value.
        """
        launcher = self.launchers.launcher(need._replace(preloads=()))
        self.loaded = launcher.loaded
        assert self.loaded
        if self._narrow_to_file():
            return
        self.note(launcher.imports)
        is_missing = self.job.function.partition(".")[0] not in self.loaded.names
        if self.launch.load.kind == "call" and is_missing and not self._is_found_late:
            self._load_alone()

    def start_worker(self, need: Need, maps_files: bool = False) -> Ranks:
        self.worker, self.history = self.launchers.take_worker(need, maps_files), []
        return self.worker

    def take_over(self, worker: Ranks) -> None:
        """Reuse a worker that was kept from an earlier case.

        All that the worker has imported so far is reported as a dependency of this case too.
        """
        self.worker, self.history, self.loaded = worker, [], self.loaded or worker.loaded
        worker.is_kept = True
        self.note(worker.imports)

    def set_up(self, setup: SetUp) -> None:
        """Start the worker's set-up, and return at once. `wait_for_set_up` must follow."""
        assert self.worker
        self.may_be_kept, scratch = setup.may_be_kept, self.launchers.supervisor.scratch
        self.worker.send(replace(setup, store=str(scratch / uuid.uuid4().hex)))

    def wait_for_set_up(self) -> None:
        self.exact_memory = self.ask(None, protocol.WorkerReady, "setting up")[0].exact_memory

    def begin(self, request: RunTrial) -> None:
        """Start a trial, and return at once. `run` must follow, with the same request."""
        assert self.worker
        self.history.append(request)
        self.worker.send(replace(request, core=None) if len(self.pids) > 1 else request)

    def run(
        self, request: RunTrial, report: type[T], poll: Callable[[], None] | None = None
    ) -> list[T]:
        """Run one trial, and return a report from each rank."""
        if self.worker and not self.worker.is_busy:
            self.begin(request)
        reports = self.ask(None, report, "a trial", self.launch.timeout, poll)
        if not self.preloaded and (reason := self.observer.check_trial(self.name)):
            raise StoppedError(reason)
        return reports

    def check_preloads(self, late_imports: list[LateImport]) -> bool:
        """Return whether the first trial imported every module that was imported ahead of time.

        If it did not, shorten `self.preloads`, the list of modules to import before forking. If it
        did, extend that list with the trial's other imports, up to the last slow one.
        """
        names = {late.module for late in late_imports}
        self.preloads = tuple(itertools.takewhile(names.issuperset, self.preloaded))
        if self.preloads != self.preloaded:
            return False
        self.has_checked_preloads = True
        known, group = set(itertools.chain(*self.preloads)), []
        for late in (late for late in late_imports if late.module not in known):
            group.append(late.module)
            if late.seconds >= SLOW_IMPORT:  # Later cases may need only the groups up to here.
                self.preloads, group = (*self.preloads, tuple(group)), []
        return True

    def note_preloaded(self) -> None:
        """Report all the worker's imports to the observer, including those made ahead of time.

        Call this after a first trial has shown that the variant really uses those modules. Raise
        StoppedError if the observer gives a reason to stop the variant.
        """
        self.note(self.worker.imports if self.worker else [])
        if reason := self.observer.check_trial(self.name):
            raise StoppedError(reason)

    def note(self, imports: list[Imports]) -> None:
        """Pass new imports on to the observer. Raise StoppedError if it gives a reason to stop."""
        new = [loaded for loaded in imports if loaded not in self._noted]
        self._noted.update(new)
        problems = [self.observer.note_imports(self.name, loaded) for loaded in new]
        if problem := next(filter(None, problems), None):
            raise StoppedError(problem)

    def finish(self) -> None:
        """Let the worker clean up, and end it. This does not wait for it to die: `close` does."""
        with suppress(StoppedError):  # Every trial has ended, so its result is valid anyway.
            is_held = self.history and self.history[-1].kind in ("held", "batch")
            if self.worker and is_held and self.worker.is_idle:
                self.run(RunTrial("release", 0, wants_output=False), TrialReport)
        if self.worker:
            self.worker.finish()
            with suppress(StoppedError):
                self.note(self.worker.own_imports)

    def close(self) -> None:
        if self.worker:
            self.finish()
            self.worker.close()
        self.worker = None

    def ask(
        self,
        request: RunnerRequest | None,
        kind: type[R],
        doing: str,
        limit: float = 0,
        poll: Callable[[], None] | None = None,
    ) -> list[R]:
        """Send `request` to the worker, and return each rank's reply.

        If `request` is None, only wait for the replies to a request that was sent earlier.
        """
        worker = self.worker
        assert worker
        if request:
            worker.send(request)
        try:
            replies = worker.collect(kind, doing, limit, poll)
            if not all(reply.is_at_rest for reply in replies):
                for process in worker.processes:
                    process.pause()
        finally:
            self.note(worker.own_imports)
        return replies

    def _narrow_to_file(self) -> bool:
        """Change `self.launch` to load only this benchmark's file, if its whole suite cannot fork.

        Each worker then repeats the imports, so fewer files save time. Return whether `self.launch`
        changed.
        """
        load, files = self.launch.load, [self.job.file]
        can_narrow = self.job.file and load.options["files"] != files
        if not can_narrow or not self.launchers.obstacle(self.launch):
            return False
        load = replace(load, options=load.options | {"files": files})
        self.launch = replace(self.launch, load=load)
        return True

    def _load_alone(self) -> None:
        """Change `self.launch` so that the variant shares no interpreter with other variants.

        This is for a function that its module provides lazily. Looking it up may import more
        modules, which must not affect the other variants.
        """
        load = replace(self.launch.load, target=f"{self.launch.load.target}:{self.job.function}")
        self.launch, self._is_found_late = replace(self.launch, load=load), True


@dataclass
class KeptWorkers:
    """Keeps workers that are slow to start alive between cases, so that later cases reuse them."""

    is_allowed: bool = False  # Whether the cases under way may share workers.
    is_unchecked: bool = False  # Whether kept workers have yet to be compared with new ones.
    compiling: set[str] = field(default_factory=set)  # The variants that have run a compiler.
    may_compile: bool = True  # True until the first rehearsal has shown which variants compile.
    refusals: dict[str, str] = field(default_factory=dict)  # By variant, why none was kept.
    waiting: dict[str, Ranks] = field(default_factory=dict)

    def has_one_for(self, processes: VariantProcesses) -> bool:
        worker = self.waiting.get(processes.name)
        return bool(worker and worker.launch == processes.launch and worker.is_idle)

    def take_from(self, variants: list[VariantProcesses]) -> None:
        """Take each variant's worker and keep it for a later case, if it was set up to be kept.

        A worker is refused if this case changed some state in it that the next case would see.
        """
        offered = [(v, v.worker) for v in variants if v.worker and v.may_be_kept]
        for _, worker in offered:
            worker.send(protocol.LeaveCase())
        for processes, worker in offered:
            try:
                refusals = [r.leftover for r in processes.ask(None, protocol.LeftCase, "ending")]
            except StoppedError as stop:
                refusals = [f"its worker {stop.reason}"]
            if any(refusals):
                self.refusals[processes.name] = max(refusals)
            else:
                self.end([processes.name])
                self.waiting[processes.name], processes.worker = worker, None

    def end(self, names: list[str] | None = None) -> None:
        ending = [self.waiting.pop(n) for n in list(self.waiting) if names is None or n in names]
        for worker in ending:
            worker.finish()
        for worker in ending:
            worker.close()

"""One variant's workers, one after another."""

import itertools
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from ...worker.protocol import (
    Devices,
    FindDevices,
    Imports,
    Job,
    Loaded,
    OwnPages,
    Prepare,
    Reply,
    Request,
    RunTrial,
    SetUp,
    WorkerReady,
)
from ...worker.reports import SLOW_IMPORT, LateImport, TrialReport
from .launch import Launch
from .launchers import Launcher, Launchers, Need, Preloads
from .ranks import Ranks, StoppedError
from .sources import Sources

R = TypeVar("R", bound=Reply)
T = TypeVar("T", bound=TrialReport)


class VariantProcesses:
    """A worker is paused between requests, so that its threads never run beside another's trial."""

    def __init__(self, name: str, launchers: Launchers, sources: Sources, scratch: Path) -> None:
        self.name = name
        self.loaded: Loaded | None = None
        self.is_fork = False
        self.exact_memory = False  # Otherwise the worker's memory must be sampled.
        self.history: list[RunTrial] = []  # Of the last worker.
        self.preloads: Preloads = ()  # A guess from an earlier case, until a warm-up confirms it.
        self.preloaded: Preloads = ()  # What the last worker really got.
        self._launchers = launchers
        self._sources = sources
        self._scratch = scratch
        self._worker: Ranks | None = None
        self._is_found_late = False

    @property
    def pids(self) -> list[int]:
        return self._worker.pids if self._worker else []

    @property
    def obstacle(self) -> str:
        return self._launchers.obstacles.get(self.launch, "")

    def begin_case(self, launch: Launch, job: Job) -> None:
        self.launch, self.job = launch, job
        self.has_checked_preloads = False
        self._noted: set[Imports] = set()  # A launcher serves many workers of a case.
        if self._is_found_late:
            self._load_alone()
        self._narrow_to_file()
        self._sources.begin_case()

    def another(self, launchers: Launchers) -> "VariantProcesses":
        other = VariantProcesses(self.name, launchers, self._sources, self._scratch)
        other.launch, other.job, other._noted = self.launch, self.job, set()
        return other

    def need(self, block: int, may_fork: bool, preloaded: bool = True) -> Need:
        return Need(self.name, self.launch, block, may_fork, self.preloads if preloaded else ())

    def note_loaded(self, need: Need) -> None:
        """Afterwards it may need another launcher, if its function is not in the module yet."""
        launcher = self._launchers.launcher(need._replace(preloads=()))
        self.loaded = launcher.loaded
        assert self.loaded
        if self._narrow_to_file():
            return
        self.note(launcher.imports)
        name = self.job.function.partition(".")[0]
        if (
            self.launch.load.kind == "call"
            and name not in self.loaded.names
            and not self._is_found_late
        ):
            self._is_found_late = True
            self._load_alone()

    def start_worker(self, need: Need) -> None:
        self.is_fork, self.history = self._launchers.forks(need), []
        self.preloaded = self._launchers.usable_preloads(need)
        self._launcher: Launcher = self._launchers.launcher(need)
        self._worker = self._launchers.take_worker(need)

    def set_up(self, setup: SetUp) -> None:
        """Returns at once, and `wait_for_set_up` must follow."""
        assert self._worker
        self._worker.send(replace(setup, store=str(self._scratch / uuid.uuid4().hex)))

    def wait_for_set_up(self) -> None:
        self.exact_memory = self._ask(None, WorkerReady, "setting up")[0].exact_memory

    def find_devices(self, libraries: list[str]) -> Devices:
        return self._ask(FindDevices(libraries), Devices, "looking for devices")[0]

    def take_own_pages(self) -> None:
        self._ask(OwnPages(), Reply, "copying its memory")

    def prepare(self) -> None:
        if self.job.prepare:
            self._ask(Prepare(), Reply, "its prepare command", self.launch.timeout)

    def run(
        self, request: RunTrial, report: type[T], poll: Callable[[], None] | None = None
    ) -> list[T]:
        """One trial, with a report from each rank."""
        self.history.append(request)
        request = replace(request, core=None) if len(self.pids) > 1 else request
        reports = self._ask(request, report, "a trial", self.launch.timeout, poll)
        if not self.preloaded and (reason := self._sources.missed_revision()):
            raise StoppedError(reason)
        return reports

    def check_preloads(self, made: list[LateImport]) -> bool:
        """Whether the first warm-up asked for all that was preloaded. If not, preloads less."""
        names = {each.module for each in made}
        self.preloads = tuple(itertools.takewhile(names.issuperset, self.preloaded))
        if self.preloads != self.preloaded:
            return False
        self.has_checked_preloads = True
        known, group = set(itertools.chain(*self.preloads)), []
        for each in (each for each in made if each.module not in known):
            group.append(each.module)
            if each.seconds >= SLOW_IMPORT:  # Later cases may need only the groups up to here.
                self.preloads, group = (*self.preloads, tuple(group)), []
        return True

    def note_preloaded(self) -> None:
        self.note(self._launcher.imports)
        if reason := self._sources.missed_revision():
            raise StoppedError(reason)

    def note(self, imports: list[Imports]) -> None:
        new = [each for each in imports if each not in self._noted]
        self._noted.update(new)
        if problem := next(filter(None, list(map(self._sources.note, new))), None):
            raise StoppedError(problem)

    def finish(self) -> None:
        """Lets the worker clean up. It then takes a while to go, which `close` waits for."""
        if self._worker:
            self._worker.finish()
            imports, self._worker.imports = self._worker.imports, []
            with suppress(StoppedError):  # Every trial has ended, and their results stand.
                self.note(imports)

    def close(self) -> None:
        if self._worker:
            self.finish()
            self._worker.close()
        self._worker = None

    def _narrow_to_file(self) -> bool:
        """If a suite's launcher cannot fork, each worker would otherwise import all its files."""
        load, own = self.launch.load, [self.job.file]
        if not self.job.file or not self.obstacle or load.options["files"] == own:
            return False
        self.launch = replace(
            self.launch, load=replace(load, options=load.options | {"files": own})
        )
        return True

    def _load_alone(self) -> None:
        """Looking the function up may import more, which other variants must not get."""
        load = replace(self.launch.load, target=f"{self.launch.load.target}:{self.job.function}")
        self.launch = replace(self.launch, load=load)

    def _ask(
        self,
        request: Request | None,
        kind: type[R],
        doing: str,
        limit: float = 0,
        poll: Callable[[], None] | None = None,
    ) -> list[R]:
        worker = self._worker
        assert worker
        if request:
            worker.send(request)
        try:
            replies = worker.collect(kind, doing, limit, poll)
            worker.pause()
        finally:
            imports, worker.imports = worker.imports, []
            self.note(imports)
        return replies

"""The processes of one variant: a launcher for each rank, and their workers."""

import queue
import time
import uuid
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial
from typing import TypeVar

from ...worker.errors import describe_exit
from ...worker.protocol import (
    Begin,
    Begun,
    Devices,
    End,
    Exited,
    FindDevices,
    GoOn,
    Loaded,
    Preload,
    Prepare,
    RegionEnding,
    Reply,
    Request,
    RunTrial,
    SetUp,
    Stopped,
    TrialKind,
    TrialReport,
    WorkerReady,
)
from ...worker.trial.ranks import variables
from . import layout
from .launch import Launch
from .launcher import BOOT, Launcher
from .sources import Sources
from .supervisor import Supervisor

R = TypeVar("R", bound=Reply)

_LEAST_START_TIME = 60  # `timeout` is meant for trials, and may be shorter than an import.
_POLL_INTERVAL = 0.005


@dataclass
class StoppedError(Exception):
    """The variant cannot go on in this case."""

    reason: str
    detail: str = ""
    skipped: bool = False
    missing: str | None = None  # The module that could not be imported.
    out_of_memory: bool = False
    not_found: bool = False  # Whether the variant names a function or a test that is not there.
    wrong_test: bool = False


class State(Enum):
    """Those that end in -ING await a reply."""

    CLOSED = auto()
    IMPORTING = auto()
    PRELOADING = auto()
    LAUNCHER_READY = auto()
    STARTING = auto()
    SETTING_UP = auto()
    WORKER_READY = auto()
    ENDING = auto()


class VariantProcesses:
    """Loading, starting, setting up and ending return at once, so variants can act side by side.

    A worker is paused between requests, so that its threads never run beside another's trial.
    """

    def __init__(self, launch: Launch, supervisor: Supervisor, sources: Sources) -> None:
        self.launch = launch
        self.loaded: Loaded | None = None
        self.hash_seed: int | None = None  # Of the launchers, while they are alive.
        self.obstacle = ""  # What makes forking unsafe, once a fork was tried.
        self.has_forked = False  # Then the launchers' own writes to memory have become slower.
        self.exact_memory = False  # Otherwise the worker's memory must be sampled.
        self._supervisor = supervisor
        self._sources = sources
        self._launchers: list[Launcher] = []
        self._state = State.CLOSED
        self._worker_is_fork = False
        self._preloads: list[str] | None = None  # None until a warm-up tells.
        self._preload_time = 0.0  # Until they are made, the length of the warm-up that needed them.
        self._holds_preloads = False  # In a fork, since they are right for this case alone.

    @property
    def pids(self) -> list[int]:
        return [launcher.pid for launcher in self._launchers]

    @property
    def import_time(self) -> float:
        """The seconds that a fork saves over a new interpreter."""
        return (self.loaded.import_time if self.loaded else 0) + self._preload_time

    def another(self) -> "VariantProcesses":
        return VariantProcesses(self.launch, self._supervisor, self._sources)

    def load(self, hash_seed: int, fixed_layout: bool = False) -> None:
        if self._state is State.CLOSED:
            self.hash_seed = hash_seed
            with layout.fixed() if fixed_layout else nullcontext():
                self._start_launchers()
            self._send(self.launch.load, State.IMPORTING)

    def preload(self) -> None:
        if self._preloads and not self._holds_preloads:
            self.has_forked = True
            self._send(Preload(self._preloads), State.PRELOADING)

    def start_worker(self, fork: bool) -> None:
        self._worker_is_fork = fork
        self._send(Begin(fork), State.STARTING)

    def end_worker(self) -> None:
        # A killed fork's CPU time would count as other load, and a test has fixtures to tear down.
        if self._worker_is_fork or self.launch.load.test:
            self._send(End(), State.ENDING)
        else:
            self.close()

    def wait(self) -> None:
        """For the step that was begun last, if it is still under way."""
        if self._state is State.IMPORTING:
            self.loaded = self._collect(Loaded, "importing")[0]
            self._state = State.LAUNCHER_READY
        elif self._state is State.PRELOADING:
            self._finish_preloading()
        elif self._state is State.STARTING:
            for reply in self._collect(Begun, "starting"):
                self.obstacle = self.obstacle or reply.obstacle
            self._worker_is_fork &= not self.obstacle
            self.has_forked |= self._worker_is_fork
            self._state = State.WORKER_READY
        elif self._state is State.SETTING_UP:
            self.exact_memory = self._collect(WorkerReady, "setting up")[0].exact_memory
            self._state = State.WORKER_READY
            self._pause()
        elif self._state is State.ENDING:
            self._collect(Exited, "ending")
            self._state = State.LAUNCHER_READY
            if not self._worker_is_fork:
                self.close()

    def begin_case(self) -> None:
        kept = self.loaded.imports if self.loaded and self._state is not State.CLOSED else None
        if problem := self._sources.begin_case(kept):
            raise StoppedError(problem)

    def end_case(self) -> None:
        if self._holds_preloads:
            self._drop_preloads()
        self._preloads, self._preload_time = None, 0

    def close(self) -> None:
        while self._launchers:
            self._supervisor.end(self._launchers.pop().process)
        self._state, self.hash_seed = State.CLOSED, None
        self.has_forked = self._holds_preloads = False

    def free_gpu(self) -> None:
        """End the worker, and a launcher that cannot fork, since that may have started CUDA."""
        if self._state is State.LAUNCHER_READY and not self.has_forked:
            self.close()
        elif self._state is State.WORKER_READY:
            self.end_worker()

    def find_devices(self, libraries: list[str], fork: bool) -> Devices:
        self.start_worker(fork)
        self.wait()
        self._send(FindDevices(libraries))
        devices = self._collect(Devices, "looking for devices")[0]
        self.end_worker()
        self.wait()
        return devices

    def set_up(self, setup: SetUp) -> None:
        self._send(
            replace(setup, store=str(self._supervisor.scratch / uuid.uuid4().hex)), State.SETTING_UP
        )

    def prepare(self) -> None:
        if self.launch.load.prepare:
            self._send(Prepare())
            self._collect(Reply, "its prepare command", self.launch.timeout)

    def run(
        self,
        kind: TrialKind,
        seed: int,
        core: int | None,
        poll: Callable[[], None] | None = None,
        wants_output: bool = True,
        watch_copies: bool = False,
    ) -> list[TrialReport]:
        """One trial, with a report from each rank."""
        learns = kind == "warmup" and self._preloads is None
        core = core if len(self._launchers) == 1 else None
        watches = watch_copies and self._worker_is_fork
        started = time.monotonic()
        self._send(RunTrial(kind, seed, core, learns, wants_output, watches))
        reports = self._collect(TrialReport, "a trial", self.launch.timeout, poll)
        self._pause()
        if learns:
            self._preloads = reports[0].preloadable
            self._preload_time = time.monotonic() - started if self._preloads else 0
        if reason := self._sources.missed_revision():
            raise StoppedError(reason)
        return reports

    def _pause(self) -> None:
        for launcher in self._launchers:
            launcher.pause()

    def _start_launchers(self) -> None:
        launch, console = self.launch, self._supervisor.console
        echo = partial(console.echo, launch.variant) if console else None
        self._inbox: queue.SimpleQueue[tuple[int, Reply]] = queue.SimpleQueue()
        for rank in range(launch.ranks or 1):
            environment = {"PYTHONHASHSEED": str(self.hash_seed)} | launch.environment
            environment |= variables(rank, launch.ranks) if launch.ranks else {}
            try:
                process = self._supervisor.start(
                    [launch.python, str(BOOT)], environment, launch.folder
                )
            except OSError as error:
                raise StoppedError(
                    f"cannot start the interpreter {launch.python}: {error.strerror}. "
                    "Create it, or correct the variant's python."
                ) from None
            self._launchers.append(Launcher(process, rank, self._inbox, echo))

    def _finish_preloading(self) -> None:
        assert self.loaded
        try:
            replies = self._collect(Loaded, "importing")
        except StoppedError:  # Preloading only saves time, so it must not fail the variant.
            self._preloads, self._preload_time = [], 0
            self.close()
            return
        self._state, self._holds_preloads = State.LAUNCHER_READY, True
        self._preload_time = replies[0].import_time - self.loaded.import_time
        if any(reply.obstacle for reply in replies):
            self._drop_preloads()

    def _drop_preloads(self) -> None:
        self._preloads, self._preload_time, self._holds_preloads = [], 0, False
        self._send(End())
        self._collect(Exited, "ending")

    def _send(self, request: Request, state: State | None = None) -> None:
        self._state = state or self._state
        for launcher in self._launchers:
            launcher.send(request)

    def _collect(
        self, kind: type[R], doing: str, limit: float = 0, poll: Callable[[], None] | None = None
    ) -> list[R]:
        """A reply from every rank. The first to fail raises, so that none is waited for in vain."""
        limit = limit or max(self.launch.timeout, _LEAST_START_TIME)
        deadline = time.monotonic() + limit
        replies: dict[int, R] = {}
        while late := [rank for rank in range(len(self._launchers)) if rank not in replies]:
            if (left := deadline - time.monotonic()) <= 0:
                reason = f"timed out after {limit:g} s in {doing}. Fix it, or raise timeout."
                stuck = self._launchers[late[0]]
                detail = stuck.last_output() if self.launch.load.command else stuck.current_stack()
                raise StoppedError(self._on_rank(late[0], reason), detail)
            try:
                rank, reply = self._inbox.get(timeout=_POLL_INTERVAL if poll else min(left, 60))
            except queue.Empty:
                if poll:
                    poll()
                continue
            if isinstance(reply, RegionEnding):
                assert poll
                poll()
                self._launchers[rank].send(GoOn())
            else:
                replies[rank] = self._checked(rank, reply, kind)
        return [replies[rank] for rank in sorted(replies)]

    def _checked(self, rank: int, reply: Reply, kind: type[R]) -> R:
        launcher = self._launchers[rank]
        launcher.pid = reply.pid
        if reply.imports and (problem := self._sources.note(reply.imports)):
            raise StoppedError(problem)
        if isinstance(reply, Stopped):
            reason = reply.reason if reply.skipped else self._on_rank(rank, reply.reason)
            detail = launcher.last_output() if reply.show_output else reply.traceback
            causes = reply.missing, reply.out_of_memory, reply.not_found, reply.wrong_test
            raise StoppedError(reason, detail, reply.skipped, *causes)
        if isinstance(reply, Exited) and (reply.status or kind is not Exited):
            reason = f"{describe_exit(reply.status)}, and gave no result"
            raise StoppedError(self._on_rank(rank, reason), launcher.last_output())
        assert isinstance(reply, kind)
        return reply

    def _on_rank(self, rank: int, reason: str) -> str:
        return f"on rank {rank} {reason}" if len(self._launchers) > 1 else reason

"""The processes of one variant: a launcher for each rank, and the workers that it forks."""

import queue
import time
import uuid
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial
from typing import TypeVar

from ...worker.failures import describe_exit
from ...worker.protocol import (
    Begin,
    Devices,
    End,
    Exited,
    FindDevices,
    Loaded,
    Preload,
    Reply,
    Request,
    RunTrial,
    SetUp,
    Stopped,
    TrialKind,
    TrialReport,
    WorkerReady,
)
from ...worker.ranks import variables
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


class Reuse(Enum):
    """What becomes of a launcher after a block. `layout` says why a quick one is replaced."""

    KEPT = auto()
    KEPT_FOR_CASE = auto()  # A fork of it holds preloads, which are right for this case alone.
    REPLACED = auto()
    USED_UP = auto()  # It cannot fork, so it has become the worker.


class VariantProcesses:
    """Loading, starting, setting up and ending return at once, so variants can act side by side."""

    def __init__(self, launch: Launch, supervisor: Supervisor, sources: Sources) -> None:
        self.launch = launch
        self.loaded: Loaded | None = None
        self.exact_memory = False  # Otherwise the worker's memory must be sampled.
        self._supervisor = supervisor
        self._sources = sources
        self._launchers: list[Launcher] = []
        self._state = State.CLOSED
        self._reuse = Reuse.KEPT
        self._for_memory = False  # Then the layout does not matter, and any launcher is kept.
        self._preloads: list[str] | None = None  # Those still to make. None until a warm-up tells.

    @property
    def pids(self) -> list[int]:
        return [launcher.pid for launcher in self._launchers]

    def another(self) -> "VariantProcesses":
        return VariantProcesses(self.launch, self._supervisor, self._sources)

    def load(self) -> None:
        if self._state is State.CLOSED:
            replaced = self._reuse in (Reuse.REPLACED, Reuse.USED_UP)
            with nullcontext() if replaced else layout.fixed():
                self._start_launchers()
            self._send(self.launch.load, State.IMPORTING)
        elif self._preloads:
            self._send(Preload(self._preloads), State.PRELOADING)
            self._preloads = []

    def start_worker(self) -> None:
        self._send(Begin(), State.STARTING)

    def end_worker(self) -> None:
        if self._reuse is Reuse.USED_UP:
            self.close()
        else:  # A killed worker's CPU time would be lost, and would then count as other load.
            self._send(End(), State.ENDING)

    def wait(self) -> None:
        """For the step that was begun last, if it is still under way."""
        if self._state is State.IMPORTING:
            replies = self._collect(Loaded, "importing")
            self.loaded, self._reuse = replies[0], _reuse_after(replies)
            self._state = State.LAUNCHER_READY
        elif self._state is State.PRELOADING:
            self._finish_preloading()
        elif self._state is State.STARTING:
            self._collect(Reply, "starting")
            self._state = State.WORKER_READY
        elif self._state is State.SETTING_UP:
            self.exact_memory = self._collect(WorkerReady, "setting up")[0].exact_memory
            self._state = State.WORKER_READY
        elif self._state is State.ENDING:
            self._collect(Exited, "ending")
            self._state = State.LAUNCHER_READY
            if self._reuse is Reuse.REPLACED and not self._preloads and not self._for_memory:
                self.close()

    def begin_case(self) -> None:
        kept = self.loaded.imports if self.loaded and self._state is not State.CLOSED else None
        if problem := self._sources.begin_case(kept):
            raise StoppedError(problem)

    def end_case(self) -> None:
        self._preloads = None
        if self._state is State.LAUNCHER_READY and self._reuse is Reuse.KEPT_FOR_CASE:
            self._drop_preloads()

    def close(self) -> None:
        while self._launchers:
            self._supervisor.end(self._launchers.pop().process)
        self._state = State.CLOSED

    def free_gpu(self) -> None:
        """End the worker, and a launcher that cannot fork, since that may have started CUDA."""
        if self._state is State.WORKER_READY or self._reuse is Reuse.USED_UP:
            self.end_worker()

    def find_devices(self, libraries: list[str]) -> Devices:
        self.start_worker()
        self.wait()
        self._send(FindDevices(libraries))
        devices = self._collect(Devices, "looking for devices")[0]
        self.end_worker()
        self.wait()
        return devices

    def set_up(self, setup: SetUp) -> None:
        self._for_memory = setup.for_memory
        self._send(
            replace(setup, store=str(self._supervisor.scratch / uuid.uuid4().hex)), State.SETTING_UP
        )

    def run(
        self,
        kind: TrialKind,
        seed: int,
        core: int | None,
        poll: Callable[[], None] | None = None,
        wants_output: bool = True,
    ) -> list[TrialReport]:
        """One trial, with a report from each rank."""
        learns = kind == "warmup" and self._preloads is None and self._reuse is not Reuse.USED_UP
        core = core if len(self._launchers) == 1 else None
        self._send(RunTrial(kind, seed, core, learns, wants_output))
        reports = self._collect(TrialReport, "a trial", self.launch.timeout, poll)
        if reason := self._sources.missed_revision():
            raise StoppedError(reason)
        if learns:
            self._preloads = reports[0].preloadable
        return reports

    def _start_launchers(self) -> None:
        launch, console = self.launch, self._supervisor.console
        echo = partial(console.echo, launch.variant) if console else None
        self._inbox: queue.SimpleQueue[tuple[int, Reply]] = queue.SimpleQueue()
        for rank in range(launch.ranks or 1):
            environment = launch.environment | (
                variables(rank, launch.ranks) if launch.ranks else {}
            )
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
        try:
            reuse = _reuse_after(self._collect(Loaded, "importing"))
            self._state, self._reuse = State.LAUNCHER_READY, Reuse.KEPT_FOR_CASE
            if reuse is not Reuse.KEPT:  # They made forking unsafe, or are too quick to matter.
                self._drop_preloads()
        except StoppedError:  # Preloading only saves time, so it must not fail the variant.
            self.close()
            self.load()
            self.wait()

    def _drop_preloads(self) -> None:
        assert self.loaded
        self._send(End())
        self._collect(Exited, "ending")
        self._reuse = _reuse_after([self.loaded])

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
                reason = f"timed out after {limit:g} s in {doing}. Mend it, or raise timeout."
                stack = self._launchers[late[0]].current_stack()
                raise StoppedError(self._on_rank(late[0], reason), stack)
            try:
                rank, reply = self._inbox.get(timeout=_POLL_INTERVAL if poll else min(left, 60))
                replies[rank] = self._checked(rank, reply, kind)
            except queue.Empty:
                if poll:
                    poll()
        return [replies[rank] for rank in sorted(replies)]

    def _checked(self, rank: int, reply: Reply, kind: type[R]) -> R:
        launcher = self._launchers[rank]
        launcher.pid = reply.pid
        if reply.imports and (problem := self._sources.note(reply.imports)):
            raise StoppedError(problem)
        if isinstance(reply, Stopped):
            reason = reply.reason if reply.skipped else self._on_rank(rank, reply.reason)
            detail = launcher.last_output() if reply.show_output else reply.traceback
            raise StoppedError(reason, detail, reply.skipped, reply.missing, reply.out_of_memory)
        if isinstance(reply, Exited) and (reply.status or kind is not Exited):
            reason = f"{describe_exit(reply.status)}, and gave no result"
            raise StoppedError(self._on_rank(rank, reason), launcher.last_output())
        assert isinstance(reply, kind)
        return reply

    def _on_rank(self, rank: int, reason: str) -> str:
        return f"on rank {rank} {reason}" if len(self._launchers) > 1 else reason


def _reuse_after(replies: list[Loaded]) -> Reuse:
    if not all(reply.forkable for reply in replies):
        return Reuse.USED_UP
    quick = all(reply.import_time < layout.QUICK_IMPORT for reply in replies)
    return Reuse.REPLACED if quick else Reuse.KEPT

"""Start and instruct one launcher or worker. In a distributed job, it has a process per rank."""

import math
import os
import queue
import signal
import sys
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import TypeVar

import psutil

from ...model import secrets
from ...model.errors import OutOfTimeError
from ...model.masking import shortened
from ...worker import protocol
from ...worker.protocol import Imports, Load, Loaded, Reply, RunnerRequest
from ...worker.stops import describe_exit
from ...worker.trial.process_group import variables
from .supervisor import BOOT, ProcessHandle, Supervisor

COUNTS_GPUS = "PYTORCH_NVML_BASED_CUDA_CHECK"  # Makes torch's is_available() safe for forks.


@dataclass(frozen=True)
class Launch:
    """Describes how to start an interpreter.

    Variants and cases whose `Launch` objects are equal share their interpreters.
    """

    python: str
    environment: dict[str, str] = field(hash=False)
    folder: Path
    load: Load = field(hash=False)
    in_worker: bool
    threads: int | None
    ranks: int | None
    timeout: float
    counts_faults: bool  # Whether the system counts page faults.
    tree: str = ""  # The root of the variant's checkout, if the baseline has a checkout too.
    wrapper: tuple[str, ...] = ()  # A command, like a tracer, that starts the interpreter.

    @property
    def ban_on_forking(self) -> str:
        """Return why the system or a setting forbids forking workers, or "" if neither does."""
        if sys.platform != "linux":
            return "only Linux can fork safely"
        if not self.counts_faults:
            return "this system would not show what a fork's page copies cost"
        return "BENCHPARITY_FORK is 0" if self.environment.get("BENCHPARITY_FORK") == "0" else ""


R = TypeVar("R", bound=Reply)
Preloads = tuple[tuple[str, ...], ...]  # Groups of modules. Each group has a launcher of its own.

_LEAST_START_TIME = 60  # `timeout` is meant for trials, and may be shorter than an import.
_POLL_INTERVAL, _LONGEST_WAIT = 0.005, 60
_LONGEST_TRACEBACK = 20_000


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
    runs_once: bool = False


class Ranks:
    """The processes of one launcher or worker, one for each rank.

    `send` returns at once, so that several launchers or workers can act concurrently.
    """

    def __init__(self, launch: Launch, supervisor: Supervisor, parent: "Ranks | None" = None):
        """Start with no processes. `parent` is the launcher that will fork them, if any."""
        self.launch, self.parent = launch, parent
        self.processes: list[ProcessHandle] = []
        self.loaded: Loaded | None = parent.loaded if parent else None
        self.preloads: Preloads = parent.preloads if parent else ()
        self.own_imports: list[Imports] = []  # Collected from all replies, failures included.
        self.memory = 0  # A launcher's bytes, with those that it shares with its parent.
        self.is_kept = False  # Whether a worker has served another case.
        self.has_ended = False  # Whether any of the processes has ended, or is about to.
        self._was_killed = False
        self._may_have_children = True
        self._unanswered = 0  # Requests, over all ranks.
        self._supervisor = supervisor
        self._inbox: queue.SimpleQueue[tuple[int, Reply | None]] = queue.SimpleQueue()
        self._enders: list[Callable[[], int]] = []  # Each ends a process and returns its status.

    @property
    def pids(self) -> list[int]:
        return [process.pid for process in self.processes]

    @property
    def imports(self) -> list[Imports]:
        return [*(self.parent.imports if self.parent else ()), *self.own_imports]

    @property
    def own_memory(self) -> int:
        return max(self.memory - (self.parent.memory if self.parent else 0), 0)

    @property
    def is_busy(self) -> bool:
        return bool(self._unanswered)

    @property
    def is_idle(self) -> bool:
        return not self.has_ended and not self._unanswered

    def start_interpreters(self, hash_seed: int, variant: str) -> None:
        launch, console = self.launch, self._supervisor.console
        command = [*launch.wrapper, launch.python, str(BOOT)]
        for rank in range(launch.ranks or 1):
            environment = {"PYTHONHASHSEED": str(hash_seed)} | launch.environment
            environment |= variables(rank, launch.ranks) if launch.ranks else {}
            try:
                new = self._supervisor.start(command, environment, launch.folder)
            except OSError as error:
                raise StoppedError(
                    f"cannot start the interpreter {launch.python}: {error.strerror}. "
                    "Create it, or correct the variant's python."
                ) from None
            echo = partial(console.echo, variant) if console else None
            pipes = new.stdin, new.stdout, new.stderr
            self.processes.append(ProcessHandle(new.pid, pipes, partial(self._deliver, rank), echo))
            self._enders.append(partial(self._supervisor.end, new))

    def fork(self, maps_files: bool) -> "Ranks":
        if self._was_killed:
            raise StoppedError("lost the process that starts its workers")
        forks = Ranks(self.launch, self._supervisor, self)
        for rank in range(len(self.processes)):
            path = f"{self._supervisor.scratch}/{uuid.uuid4().hex}"
            pipes = [f"{path}.{name}" for name in protocol.FORK_PIPES]
            modes = os.O_RDWR, os.O_RDONLY | os.O_NONBLOCK, os.O_RDONLY | os.O_NONBLOCK
            for pipe in pipes:
                os.mkfifo(pipe, 0o600)
            ends = list(map(os.open, pipes, modes))  # In these modes, opening waits for nobody.
            files = tuple(map(os.fdopen, ends, ("wb", "rb", "rb")))
            try:
                pid = self._ask_rank(rank, protocol.Fork(path, maps_files), protocol.Forked).child
            except StoppedError:
                for file in files:
                    file.close()
                forks.close()
                raise
            for pipe, end in zip(pipes, ends, strict=True):
                os.unlink(pipe)  # noqa: PTH108
                os.set_blocking(end, True)
            forks.processes.append(ProcessHandle(pid, files, partial(forks._deliver, rank)))  # type: ignore[arg-type]
            forks._enders.append(partial(self._reap, rank, pid))
        return forks

    def send(self, request: RunnerRequest) -> None:
        self._unanswered += len(self.processes)
        for process in self.processes:
            process.send(request)

    def collect(
        self,
        kind: type[R],
        doing: str,
        limit: float = 0,
        poll: Callable[[], None] | None = None,
        ranks: range | None = None,
    ) -> list[R]:
        """Wait for each rank's reply. Raise StoppedError as soon as one fails or times out."""
        limit = limit or max(self.launch.timeout, _LEAST_START_TIME)
        deadline = time.monotonic() + limit
        replies: dict[int, R] = {}
        while late := [r for r in ranks or range(len(self.processes)) if r not in replies]:
            if (left := deadline - time.monotonic()) <= 0:
                reason = f"timed out after {limit:g} s in {doing}. Fix it, or raise timeout."
                stuck = self.processes[late[0]]
                detail = stuck.current_stack() if self.launch.in_worker else stuck.last_output()
                raise StoppedError(self._on_rank(late[0], reason), detail)
            if (left := min(left, self._supervisor.deadline - time.monotonic())) <= 0:
                self._supervisor.deadline = math.inf  # So that processes can still be ended.
                raise OutOfTimeError
            wait = _POLL_INTERVAL if poll else min(left, _LONGEST_WAIT)
            try:
                rank, reply = self._inbox.get(timeout=wait)
            except queue.Empty:
                if poll:
                    poll()
                continue
            if isinstance(reply, protocol.RegionEnding):
                assert poll
                poll()
                self.processes[rank].send(protocol.GoOn())
            else:
                replies[rank] = self._checked(rank, reply, kind)
        return [replies[rank] for rank in sorted(replies)]

    def finish(self) -> None:
        """Let idle processes clean up, and then kill them all. A failed clean-up is ignored."""
        if self.is_idle:
            self.send(protocol.End())
            with suppress(StoppedError):
                replies = self.collect(protocol.Ended, "ending")
                self._may_have_children = any(reply.has_children for reply in replies)
        self.kill()

    def kill(self) -> None:
        """Kill the processes and their children, and return at once. `close` waits for them."""
        for pid in self.pids if not self._was_killed else ():
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                children = process.children(recursive=True) if self._may_have_children else []
                for target in (*children, process):
                    with suppress(psutil.Error):
                        target.kill()
        self.has_ended = self._was_killed = True

    def close(self) -> None:
        self.kill()
        while self._enders:
            self._enders.pop()()
        for process in self.processes:
            process.hang_up()

    def _deliver(self, rank: int, reply: Reply | None) -> None:
        self.has_ended |= reply is None
        self._inbox.put((rank, reply))

    def _ask_rank(self, rank: int, request: RunnerRequest, kind: type[R]) -> R:
        self._unanswered += 1
        self.processes[rank].send(request)
        return self.collect(kind, "starting or ending a worker", ranks=range(rank, rank + 1))[0]

    def _reap(self, rank: int, pid: int) -> int:
        with suppress(StoppedError):
            if not self.has_ended:
                return self._ask_rank(rank, protocol.Reap(pid), protocol.Exited).status
        return -signal.SIGKILL

    def _checked(self, rank: int, reply: Reply | None, kind: type[R]) -> R:
        process = self.processes[rank]
        if reply is None:
            last_output = process.last_output()  # This also gives it time to exit by itself.
            self.kill()
            statuses = [end() for end in self._enders]
            self._enders.clear()
            reason = f"{describe_exit(statuses[rank])}, and gave no result"
            raise StoppedError(self._on_rank(rank, reason), last_output)
        self._unanswered -= 1
        process.pid = reply.pid or process.pid
        secrets.remember(reply.variables)
        if reply.imports:
            self.own_imports.append(reply.imports)
        if isinstance(reply, protocol.Stopped):
            reason = reply.reason if reply.skipped else self._on_rank(rank, reply.reason)
            detail = process.last_output() if reply.show_output else reply.traceback
            lines = map(shortened, shortened(detail, _LONGEST_TRACEBACK).split("\n"))
            causes = {field.name: getattr(reply, field.name) for field in fields(StoppedError)[2:]}
            raise StoppedError(shortened(reason), "\n".join(lines), **causes)
        assert isinstance(reply, kind)
        return reply

    def _on_rank(self, rank: int, reason: str) -> str:
        return f"on rank {rank} {reason}" if len(self.processes) > 1 else reason

"""The processes of one variant: a launcher per rank, spoken to as one."""

import queue
import time
import uuid
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

from ..worker import ranks
from ..worker.channel import Message
from ..worker.failures import describe_exit
from . import layout
from .jobs import Job
from .launcher import BOOT, Launcher
from .sources import Sources
from .supervisor import Supervisor

_LEAST_START_TIME = 60  # `timeout` is meant for trials, and may be shorter than an import.
_POLL_INTERVAL = 0.005


@dataclass
class StoppedError(Exception):
    """The variant cannot go on in this case."""

    reason: str
    detail: str = ""
    skipped: bool = False
    missing: str | None = None  # The module that could not be imported.


class Crew:
    def __init__(self, job: Job, supervisor: Supervisor, sources: Sources, preloads: bool) -> None:
        self.job = job
        self.loaded: Message = {}  # What the launcher said after its import.
        self._supervisor = supervisor
        self._sources = sources
        self._launchers: list[Launcher] = []
        self._loading = False
        self._forkable = False
        self._quick = False
        self._preloads = preloads
        self._preloaded = False
        self._warm_modules: dict[str, None] = {}
        self._warm_environment: dict[str, str] = {}

    @property
    def pids(self) -> list[int]:
        return [launcher.pid for launcher in self._launchers]

    def twin(self) -> "Crew":
        return Crew(self.job, self._supervisor, self._sources, preloads=False)

    def start(self) -> None:
        """Begin importing, without waiting: several crews can do so side by side."""
        if not self._launchers:
            self._inbox: queue.SimpleQueue[tuple[int, Message]] = queue.SimpleQueue()
            self._preloaded = False
            with nullcontext() if self._short_lived else layout.fixed():
                for rank in range(self.job.ranks or 1):
                    self._launchers.append(self._launch(rank))
            self._request_loading({"do": "load", **self.job.load})
        elif self._preload_due and not self._loading:
            self._request_loading({"do": "preload"})

    def wait_until_loaded(self) -> None:
        if not self._loading:
            return
        self._loading = False
        try:
            replies = self._collect(self._start_time, "importing")
            self._forkable = all(reply["forkable"] for reply in replies)
            self._quick = all(reply["import_time"] < layout.QUICK_IMPORT for reply in replies)
            self.loaded = replies[0] | self.loaded
        except StoppedError:
            if not self._preloaded:
                raise
            self._forkable = False
        if self._preloaded and not self._forkable:  # Importing anew for each block costs more.
            self._preloads = False
            self.close()
            self.start()
            self.wait_until_loaded()

    def survey(self) -> Message:
        self._begin()
        survey = self._ask({"do": "survey"}, self._start_time, "looking for devices")[0]
        self.end_worker()
        return survey

    def begin_worker(self, params: Message, device: str, for_memory: bool) -> Message:
        self._begin()
        setup = {
            "do": "set_up",
            "folder": str(self.job.folder),
            "params": params,
            "device": device,
            "threads": self.job.threads,
            "ranks": self.job.ranks,
            "store": str(self._supervisor.scratch / uuid.uuid4().hex),
            "for_memory": for_memory,
        }
        return self._ask(setup, self._start_time, "setting up")[0]

    def run(self, kind: str, seed: int, poll: Callable[[], None] | None = None) -> list[Message]:
        """One trial, with a reply from each rank."""
        core = self._supervisor.last_core if len(self._launchers) == 1 else None
        request = {"do": "run", "kind": kind, "seed": seed, "core": core}
        replies = self._ask(request, self.job.timeout, "a trial", poll)
        self._supervisor.last_core = replies[0]["core"]
        if reason := self._sources.missed_revision():
            raise StoppedError(reason)
        if kind == "warmup":
            self._warm_modules |= dict.fromkeys(self._sources.third_party(replies[0]["imports"]))
            self._warm_environment = {
                name: value
                for name, value in replies[0]["environment"].items()
                if name not in ranks.variables(0, 1)
            }
        return replies

    def end_worker(self) -> None:
        # Not by a kill: a worker's CPU time counts as ours only once its launcher has reaped it.
        if self._forkable and self._launchers:
            self._ask({"do": "end"}, self._start_time, "ending")
            for launcher in self._launchers:
                launcher.pid = launcher.process.pid
        if self._short_lived and not self._preload_due:
            self.close()

    def close(self) -> None:
        while self._launchers:
            self._supervisor.end(self._launchers.pop().process)
        self._loading = False

    @property
    def _start_time(self) -> float:
        return max(self.job.timeout, _LEAST_START_TIME)

    @property
    def _short_lived(self) -> bool:
        """Whether each block gets a new launcher. Known once one has imported."""
        return bool(self.loaded) and (self._quick or not self._forkable)

    @property
    def _preload_due(self) -> bool:
        wanted = self._preloads and self._forkable and bool(self._warm_modules)
        return wanted and not self._preloaded

    def _launch(self, rank: int) -> Launcher:
        environment = self.job.environment
        if self.job.ranks:
            environment = environment | ranks.variables(rank, self.job.ranks)
        try:
            process = self._supervisor.start(
                [self.job.python, str(BOOT)], environment, self.job.folder
            )
        except OSError as error:
            self.close()
            raise StoppedError(
                f"cannot start the interpreter {self.job.python}: {error.strerror}. "
                "Create it, or correct the variant's python."
            ) from None
        return Launcher(process, partial(_deliver, self._inbox, rank))

    def _request_loading(self, request: Message) -> None:
        self._loading = True
        if self._preload_due:
            self._preloaded = True
            request |= {"modules": list(self._warm_modules), "environment": self._warm_environment}
        for launcher in self._launchers:
            launcher.send(request)

    def _begin(self) -> None:
        if not self._launchers:
            self.start()
        self.wait_until_loaded()
        replies = self._ask({"do": "begin"}, self._start_time, "starting")
        for launcher, reply in zip(self._launchers, replies, strict=True):
            launcher.pid = reply["pid"]

    def _ask(
        self, request: Message, timeout: float, doing: str, poll: Callable[[], None] | None = None
    ) -> list[Message]:
        for rank, launcher in enumerate(self._launchers):
            launcher.send(request | {"rank": rank})
        return self._collect(timeout, doing, poll)

    def _collect(
        self, timeout: float, doing: str, poll: Callable[[], None] | None = None
    ) -> list[Message]:
        """A reply from every rank. The first to fail ends them all, so none waits for it."""
        deadline = time.monotonic() + timeout
        replies: dict[int, Message] = {}
        try:
            while len(replies) < len(self._launchers):
                left = deadline - time.monotonic()
                if left <= 0:
                    late = next(rank for rank in range(len(self._launchers)) if rank not in replies)
                    reason = f"timed out after {timeout:g} s in {doing}. Mend it, or raise timeout."
                    raise StoppedError(
                        self._of(late, reason), self._launchers[late].current_stack()
                    )
                try:
                    rank, reply = self._inbox.get(timeout=_POLL_INTERVAL if poll else min(left, 60))
                except queue.Empty:
                    if poll:
                        poll()
                    continue
                if not (doing == "ending" and reply.get("exited") == 0):
                    self._check(rank, reply)
                replies[rank] = reply
        except StoppedError:
            self.close()
            raise
        return [replies[rank] for rank in sorted(replies)]

    def _check(self, rank: int, reply: Message) -> None:
        if "imports" in reply and (outdated := self._sources.note(reply["imports"])):
            raise StoppedError(outdated)
        if "skipped" in reply:
            raise StoppedError(reply["skipped"], skipped=True)
        if "exited" in reply:
            reason = self._of(rank, f"{describe_exit(reply['exited'])}, and gave no result")
            raise StoppedError(reason, self._launchers[rank].last_output())
        if "failed" in reply:
            reason = self._of(rank, reply["failed"])
            printed = self._launchers[rank].last_output() if reply.get("show_output") else ""
            raise StoppedError(
                reason, reply.get("traceback", printed), missing=reply.get("missing")
            )

    def _of(self, rank: int, reason: str) -> str:
        return f"on rank {rank} {reason}" if len(self._launchers) > 1 else reason


def _deliver(inbox: "queue.SimpleQueue[tuple[int, Message]]", rank: int, reply: Message) -> None:
    inbox.put((rank, reply))

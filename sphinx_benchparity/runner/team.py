"""One launcher per rank, spoken to as one."""

import queue
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from ..worker import ranks
from ..worker.channel import Message
from ..worker.failures import describe_exit
from .jobs import Job
from .launcher import BOOT, Launcher
from .sources import Sources
from .supervisor import Supervisor

_POLL_INTERVAL = 0.005


@dataclass
class StoppedError(Exception):
    """The variant cannot go on in this case."""

    reason: str
    detail: str = ""
    skipped: bool = False
    missing: str | None = None  # The module that could not be imported.


class Team:
    def __init__(self, job: Job, supervisor: Supervisor, sources: Sources) -> None:
        self.doing = ""  # What the request that awaits its replies is about, in words.
        self._job = job
        self._supervisor = supervisor
        self._sources = sources
        self._launchers: list[Launcher] = []

    @property
    def pids(self) -> list[int]:
        return [launcher.pid for launcher in self._launchers]

    def launch(self) -> None:
        self._inbox: queue.SimpleQueue[tuple[int, Message]] = queue.SimpleQueue()
        for rank in range(self._job.ranks or 1):
            self._launchers.append(self._launcher(rank))

    def close(self) -> None:
        while self._launchers:
            self._supervisor.end(self._launchers.pop().process)
        self.doing = ""

    def send(self, request: Message, doing: str) -> None:
        self.doing = doing
        for rank, launcher in enumerate(self._launchers):
            launcher.send(request | {"rank": rank})

    def collect(self, timeout: float, poll: Callable[[], None] | None = None) -> list[Message]:
        """A reply from every rank. The first to fail ends them all, so none waits for it."""
        deadline = time.monotonic() + timeout
        replies: dict[int, Message] = {}
        try:
            while late := [rank for rank in range(len(self._launchers)) if rank not in replies]:
                left = deadline - time.monotonic()
                if left <= 0:
                    raise self._timed_out(late[0], timeout)
                try:
                    rank, reply = self._inbox.get(timeout=_POLL_INTERVAL if poll else min(left, 60))
                except queue.Empty:
                    if poll:
                        poll()
                    continue
                self._accept(rank, reply)
                replies[rank] = reply
        except StoppedError:
            self.close()
            raise
        self.doing = ""
        return [replies[rank] for rank in sorted(replies)]

    def _launcher(self, rank: int) -> Launcher:
        job = self._job
        environment = job.environment | (ranks.variables(rank, job.ranks) if job.ranks else {})
        try:
            process = self._supervisor.start([job.python, str(BOOT)], environment, job.folder)
        except OSError as error:
            self.close()
            raise StoppedError(
                f"cannot start the interpreter {job.python}: {error.strerror}. "
                "Create it, or correct the variant's python."
            ) from None
        return Launcher(process, partial(_deliver, self._inbox, rank))

    def _accept(self, rank: int, reply: Message) -> None:
        launcher = self._launchers[rank]
        if self.doing == "ending" and reply.get("exited") == 0:
            launcher.pid = launcher.process.pid
            return
        launcher.pid = reply.get("pid", launcher.pid)
        if "imports" in reply and (outdated := self._sources.note(reply["imports"])):
            raise StoppedError(outdated)
        if "skipped" in reply:
            raise StoppedError(reply["skipped"], skipped=True)
        if "exited" in reply:
            reason = self._of(rank, f"{describe_exit(reply['exited'])}, and gave no result")
            raise StoppedError(reason, launcher.last_output())
        if "failed" in reply:
            printed = launcher.last_output() if reply.get("show_output") else ""
            detail = reply.get("traceback", printed)
            raise StoppedError(
                self._of(rank, reply["failed"]), detail, missing=reply.get("missing")
            )

    def _timed_out(self, rank: int, timeout: float) -> StoppedError:
        reason = f"timed out after {timeout:g} s in {self.doing}. Mend it, or raise timeout."
        return StoppedError(self._of(rank, reason), self._launchers[rank].current_stack())

    def _of(self, rank: int, reason: str) -> str:
        return f"on rank {rank} {reason}" if len(self._launchers) > 1 else reason


def _deliver(inbox: "queue.SimpleQueue[tuple[int, Message]]", rank: int, reply: Message) -> None:
    inbox.put((rank, reply))

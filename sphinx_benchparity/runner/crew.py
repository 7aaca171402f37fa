"""The life of one variant's launchers and workers."""

import uuid
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field

from ..worker import ranks
from ..worker.channel import Message
from . import layout
from .jobs import Job
from .sources import Sources
from .supervisor import Supervisor
from .team import StoppedError, Team

_LEAST_START_TIME = 60  # `timeout` is meant for trials, and may be shorter than an import.


@dataclass
class _Preload:
    """What warm-ups imported, which a launcher can do once for all its later workers."""

    allowed: bool
    done: bool = False
    modules: dict[str, None] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)

    def learn(self, modules: list[str], environment: dict[str, str]) -> None:
        self.modules |= dict.fromkeys(modules)
        per_rank = ranks.variables(0, 1)
        self.environment = {key: environment[key] for key in environment if key not in per_rank}

    @property
    def due(self) -> bool:
        return self.allowed and bool(self.modules) and not self.done


class Crew:
    """`load`, `fork_worker` and `end_worker` return at once, so crews can act side by side."""

    def __init__(self, job: Job, supervisor: Supervisor, sources: Sources, preloads: bool) -> None:
        self.job = job
        self.loaded: Message = {}  # What the launcher said after its import.
        self._supervisor = supervisor
        self._sources = sources
        self._team = Team(job, supervisor, sources)
        self._preload = _Preload(preloads)
        self._forkable = False
        self._short_lived = False  # Whether each block gets a new launcher.

    @property
    def pids(self) -> list[int]:
        return self._team.pids

    def twin(self) -> "Crew":
        return Crew(self.job, self._supervisor, self._sources, preloads=False)

    def load(self) -> None:
        self.wait()
        if not self.pids:
            self._preload.done = False
            with nullcontext() if self._short_lived else layout.fixed():
                self._team.launch()
            self._request_loading({"do": "load", **self.job.load})
        elif self._preload_due:
            self._request_loading({"do": "preload"})

    def fork_worker(self) -> None:
        self.wait()
        self._team.send({"do": "begin"}, "starting")

    def end_worker(self) -> None:
        # Not by a kill: a worker's CPU time counts as ours only once its launcher has reaped it.
        if self._forkable:
            self._team.send({"do": "end"}, "ending")
        else:
            self.close()

    def wait(self) -> None:
        """For the step that was begun last, if it is still under way."""
        if (doing := self._team.doing) == "importing":
            self._finish_loading()
        elif doing:
            self._team.collect(self._start_time)
        if doing == "ending" and self._short_lived and not self._preload_due:
            self.close()

    def close(self) -> None:
        self._team.close()

    def survey(self) -> Message:
        self.fork_worker()
        survey = self._ask({"do": "survey"}, self._start_time, "looking for devices")[0]
        self.end_worker()
        self.wait()
        return survey

    def set_up(self, params: Message, device: str, for_memory: bool) -> Message:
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
        core = self._supervisor.last_core if len(self.pids) == 1 else None
        request = {"do": "run", "kind": kind, "seed": seed, "core": core}
        replies = self._ask(request, self.job.timeout, "a trial", poll)
        first = replies[0]
        self._supervisor.last_core = first["core"]
        if reason := self._sources.missed_revision():
            raise StoppedError(reason)
        if kind == "warmup":
            self._preload.learn(self._sources.third_party(first["imports"]), first["environment"])
        return replies

    @property
    def _start_time(self) -> float:
        return max(self.job.timeout, _LEAST_START_TIME)

    @property
    def _preload_due(self) -> bool:
        return self._forkable and self._preload.due

    def _request_loading(self, request: Message) -> None:
        if self._preload_due:
            preload = self._preload
            preload.done = True
            request |= {"modules": list(preload.modules), "environment": preload.environment}
        self._team.send(request, "importing")

    def _finish_loading(self) -> None:
        try:
            replies = self._team.collect(self._start_time)
            self._forkable = all(reply["forkable"] for reply in replies)
            quick = all(reply["import_time"] < layout.QUICK_IMPORT for reply in replies)
            self._short_lived = quick or not self._forkable
            self.loaded = replies[0] | self.loaded
        except StoppedError:
            if not self._preload.done:
                raise
            self._forkable = False
        if self._preload.done and not self._forkable:  # Importing anew for each block costs more.
            self._preload.allowed = self._short_lived = False
            self.close()
            self.load()
            self.wait()

    def _ask(
        self, request: Message, timeout: float, doing: str, poll: Callable[[], None] | None = None
    ) -> list[Message]:
        self.wait()
        self._team.send(request, doing)
        return self._team.collect(timeout, poll)

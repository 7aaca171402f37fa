"""Workers that are costly to start, and so are kept for the next case."""

from dataclasses import dataclass, field

from ...worker.protocol import LeaveCase, LeftCase
from .ranks import StoppedError
from .variant import VariantProcesses, WorkerHandle


@dataclass
class KeptWorkers:
    is_allowed: bool = False  # Whether the cases under way may share workers.
    is_unchecked: bool = False  # Whether kept workers have yet to be compared with new ones.
    compiling: set[str] = field(default_factory=set)  # The variants that have run a compiler.
    may_compile: bool = True  # True until the first rehearsal has shown which variants compile.
    refusals: dict[str, str] = field(default_factory=dict)  # By variant, why none was kept.
    waiting: dict[str, WorkerHandle] = field(default_factory=dict)

    def has_one_for(self, processes: VariantProcesses) -> bool:
        worker = self.waiting.get(processes.name)
        return bool(worker and worker.ranks.launch == processes.launch and worker.ranks.is_idle)

    def take_from(self, variants: list[VariantProcesses]) -> None:
        """Keep each variant's worker, if that is allowed and the case has left nothing behind."""
        offered = [(variant, w) for variant in variants if (w := variant.worker) and w.may_be_kept]
        for _, worker in offered:
            worker.ranks.send(LeaveCase())
        for processes, worker in offered:
            try:
                refusals = [reply.leftover for reply in processes.ask(None, LeftCase, "ending")]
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
            worker.ranks.finish()
        for worker in ending:
            worker.ranks.close()

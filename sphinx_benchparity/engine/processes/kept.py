"""The costly workers that wait for their next case."""

from dataclasses import dataclass, field

from ...worker.protocol import LeaveCase, LeftCase
from .ranks import StoppedError
from .variant import VariantProcesses, Worker


@dataclass
class KeptWorkers:
    is_allowed: bool = False  # Whether the cases under way may share workers.
    is_unchecked: bool = False  # Whether they have yet to be compared with new workers.
    compiling: set[str] = field(default_factory=set)  # The variants that have run a compiler.
    may_compile: bool = True  # Until the first rehearsal has told which variants do.
    refusals: dict[str, str] = field(default_factory=dict)  # By variant, why one was not kept.
    waiting: dict[str, Worker] = field(default_factory=dict)

    def has_one_for(self, processes: VariantProcesses) -> bool:
        worker = self.waiting.get(processes.name)
        return bool(worker and worker.ranks.launch == processes.launch and worker.ranks.is_idle)

    def take_from(self, variants: list[VariantProcesses]) -> None:
        """Keep those of their workers that may be kept, and that the case has left as they were."""
        offered = [(each, w) for each in variants if (w := each.worker) and w.may_be_kept]
        for _, worker in offered:
            worker.ranks.send(LeaveCase())
        for processes, worker in offered:
            try:
                refusals = [each.leftover for each in processes.ask(None, LeftCase, "ending")]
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

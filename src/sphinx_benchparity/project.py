"""The one door for the extension and the command: status, refresh, report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .model import loading
from .model.declaration import Benchmark, Declaration
from .model.record import Hardware
from .report.query import Query
from .report.selection import Breadth, Report
from .runner.events import Listener
from .store import records
from .store.freshness import Checkout
from .store.status import Result, Status, judged, readable, result_of, status_of


@dataclass(frozen=True)
class Outcome:
    """What a refresh did about one benchmark."""

    benchmark: Benchmark
    kind: Literal["fresh", "measured", "failed", "unavailable"]
    result: Result | None = None
    reason: str = ""


class Project:
    """Measuring needs NumPy, psutil and NVML, so the runner is imported only when it is used."""

    def __init__(self, declaration: Declaration) -> None:
        self.declaration = declaration
        self._look_again()

    @staticmethod
    def open(config: Path | None, start: Path) -> "Project":
        return Project(loading.load(start / config if config else loading.find(start)))

    def status(self, benchmark: Benchmark) -> Status:
        if benchmark.name not in self._statuses:
            status = status_of(benchmark, self.declaration.results, self._checkout)
            self._statuses[benchmark.name] = status
        return self._statuses[benchmark.name]

    def report(self, query: Query, breadth: Breadth = "time") -> Report:
        return Report.answering(query, self.declaration, self.status, breadth)

    def damaged(self, benchmark: Benchmark) -> list[str]:
        """Reads every record, where `status` stops at the one that it needs."""
        damaged: list[str] = []
        folder = self.declaration.results
        for machine in records.machines(folder, benchmark.name):
            for _ in readable(records.newest_first(folder, benchmark.name, machine), damaged):
                pass
        return damaged

    def drifted(self, benchmarks: Sequence[Benchmark], machine: str | None) -> Iterator[str]:
        """Fresh records of this machine that a refresh would still measure again."""
        from .runner import machine as this

        hardware = this.hardware()
        label = this.label(machine, hardware)
        for benchmark in benchmarks:
            fresh = self._own_result(benchmark, label).state == "fresh"
            if fresh and (reason := self._why_measure(benchmark, label, hardware)):
                yield f"A refresh would measure {benchmark.name!r} again on {label}: {reason}."

    def refresh(
        self,
        benchmarks: Sequence[Benchmark],
        listener: Listener,
        *,
        force: bool = False,
        machine: str | None = None,
        only_unpublished: bool = False,
    ) -> Iterator[Outcome]:
        """Measure what this machine lacks; or, for `auto`, only what the page lacks."""
        if only_unpublished:
            benchmarks = [benchmark for benchmark in benchmarks if not self.status(benchmark).fresh]
        if not benchmarks:
            return
        from .runner import machine as this
        from .runner.lock import machine_lock

        hardware = this.hardware()
        label = this.label(machine, hardware)

        def reason(benchmark: Benchmark) -> str:
            if not only_unpublished:
                return self._why_measure(benchmark, label, hardware) or "forced" * force
            published = label in (benchmark.machines or [label])
            lacking = published and not self.status(benchmark).fresh
            return self._own_result(benchmark, label).reason if lacking else ""

        due = [benchmark for benchmark in benchmarks if reason(benchmark)]
        listener.plan(len(due))
        for benchmark in benchmarks:
            if benchmark in due:
                with machine_lock(lambda: listener.note("Waiting for another measurement to end.")):
                    self._look_again()  # Whoever held the lock may have done it for us.
                    if why := reason(benchmark):
                        listener.note(f"Measuring {benchmark.name!r} on {label}: {why}")
                        yield self._measure(benchmark, label, hardware, listener, only_unpublished)
                        continue
            yield Outcome(benchmark, "fresh")

    def _measure(
        self, benchmark: Benchmark, label: str, hardware: Hardware, listener: Listener, auto: bool
    ) -> Outcome:
        from .runner.measurement import measure
        from .runner.placement import UnavailableError

        folder = self.declaration.results
        records.check_writable(folder)
        for pattern in benchmark.watch:
            if not any(self._checkout.matching(pattern)):
                listener.note(f"{benchmark.name!r} watches {pattern!r}, which matches no file.")
        needed = self._packages_used(benchmark) if auto else frozenset()
        try:
            record = measure(self.declaration, benchmark, hardware, listener, needed)
        except UnavailableError as error:
            return Outcome(benchmark, "unavailable", reason=str(error))
        path = records.write(folder, benchmark.name, label, record)
        self._look_again()
        result = judged(benchmark, label, path, record, self._checkout)
        return Outcome(benchmark, "failed" if record.failed else "measured", result, result.reason)

    def _why_measure(self, benchmark: Benchmark, label: str, hardware: Hardware) -> str:
        from .runner.machine import differences

        result = self._own_result(benchmark, label)
        if result.state != "fresh" or not result.record:
            return result.reason
        return "; ".join(differences(benchmark, result.record, hardware, self.declaration.folder))

    def _own_result(self, benchmark: Benchmark, label: str) -> Result:
        return result_of(benchmark, label, self.declaration.results, self._checkout, [])

    def _packages_used(self, benchmark: Benchmark) -> frozenset[str]:
        """A docs host that lacks one of these cannot measure, which is not the code's failure."""
        known = [result.record for result in self.status(benchmark).results if result.record]
        stacks = [stack for record in known for stack in record.stacks.values()]
        return frozenset(name for stack in stacks for name in stack.packages)

    def _look_again(self) -> None:
        self._checkout = Checkout(self.declaration)
        self._statuses: dict[str, Status] = {}

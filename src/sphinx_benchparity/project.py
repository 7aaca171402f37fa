"""The one door for the extension and the command: status, refresh, report."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from .model import loading
from .model.declaration import Benchmark, Declaration
from .model.errors import UserError, unknown
from .model.record import Hardware
from .report.query import Query
from .runner.events import Listener
from .store import digests, records
from .store.freshness import Checkout
from .store.status import Result, Status, imported_status, judged, readable, result_of, status_of
from .worker.imports import signature

if TYPE_CHECKING:
    from .report.selection import Breadth, Report


@dataclass(frozen=True)
class Outcome:
    """What a refresh did about one benchmark."""

    benchmark: Benchmark
    kind: Literal["fresh", "imported", "measured", "failed", "unavailable"]
    result: Result | None = None
    reason: str = ""
    for_others: bool = False  # Whether `machines` leaves this machine out.


class Project:
    """Each layer is imported when it is needed, so that asking for a status stays quick."""

    def __init__(self, declaration: Declaration) -> None:
        self.declaration = declaration
        self._look_again()

    @staticmethod
    def open(config: Path | None, start: Path) -> "Project":
        return Project(loading.load(start / config if config else loading.find(start)))

    def status(self, benchmark: Benchmark) -> Status:
        if benchmark.name not in self._statuses:
            self._statuses[benchmark.name] = (
                self._import(benchmark)
                if benchmark.imported
                else status_of(benchmark, self.declaration.results, self._checkout)
            )
        return self._statuses[benchmark.name]

    def report(self, query: Query, breadth: "Breadth" = "time") -> "Report":
        from .report.selection import Report

        return Report.answering(query, self.declaration, self.status, breadth)

    def report_on(self, result: Result, query: Query) -> "Report":
        """About one result, published or not."""
        report = self.report(query)
        return replace(report, statuses=[replace(report.statuses[0], results=[result])])

    def check_budgets(self, benchmark: Benchmark) -> None:
        from .report.selection import check_budgets

        check_budgets(self.status(benchmark))

    @cached_property
    def declaration_digest(self) -> str:
        return digests.of_data(self.declaration)

    def basis(self, benchmark: Benchmark, with_source: bool, with_history: bool) -> object:
        """Plain data that changes whenever a report on the benchmark could."""
        status, folder = self.status(benchmark), self.declaration.results
        paths = [result.path for result in status.results if result.path]
        if with_history:
            paths = sorted((folder / benchmark.name).glob("*/*.json"))
        basis: list[object] = [status.damaged, [(path.name, signature(path)) for path in paths]]
        basis += [(r.machine, r.state, r.reason, r.attempts, r.origin) for r in status.results]
        if with_source:
            from .report.source import source

            basis.append(repr(list(source(self.report(Query((benchmark.name,)))))))
        return basis

    def damaged(self, benchmark: Benchmark) -> list[str]:
        """Reads every record, where `status` stops at the one that it needs."""
        damaged: list[str] = []
        folder = self.declaration.results
        known = {result.path for result in self.status(benchmark).results}
        for machine in records.machines(folder, benchmark.name):
            paths = records.newest_first(folder, benchmark.name, machine)
            for _ in readable([path for path in paths if path not in known], damaged):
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
    ) -> Generator[Outcome, None, None]:
        """Measure what this machine lacks; or, for `auto`, only what the page lacks."""
        yield from (Outcome(each, "imported") for each in benchmarks if each.imported)
        benchmarks = [each for each in benchmarks if not each.imported]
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
            lacking = benchmark.publishes(label) and not self.status(benchmark).fresh
            return self._own_result(benchmark, label).reason if lacking else ""

        due = [benchmark.name for benchmark in benchmarks if reason(benchmark)]
        listener.plan(len(due))
        for benchmark in benchmarks:
            outcome = Outcome(benchmark, "fresh")
            if benchmark.name in due:
                with machine_lock(lambda: listener.note("Waiting for another measurement to end.")):
                    self._look_again()  # Whoever held the lock may have done it for us.
                    if why := reason(benchmark):
                        listener.note(f"Measuring {benchmark.name!r} on {label}: {why}")
                        outcome = self._measure(
                            benchmark, label, hardware, listener, only_unpublished
                        )
            yield outcome

    def refresh_on_slurm(
        self,
        benchmarks: Sequence[Benchmark],
        listener: Listener,
        *,
        force: bool,
        machine: str | None,
    ) -> Generator[Outcome, None, None]:
        from .runner import slurm

        declared = self.declaration.slurm
        if not declared:
            raise UserError(
                '--slurm needs a table per machine, like [slurm.a100] partition = "gpu".'
            )
        if machine and machine not in declared:
            raise UserError(f"--machine: {unknown('Slurm machine', machine, declared)}")
        slurm.check_available()
        records.check_writable(self.declaration.results)
        tasks = []
        for benchmark in (each for each in benchmarks if not each.imported):
            labels = list(filter(benchmark.publishes, [machine] if machine else declared))
            due = [m for m in labels if force or self._own_result(benchmark, m).state != "fresh"]
            tasks += [slurm.Task(benchmark.name, label) for label in due]
            if not labels:
                yield Outcome(
                    benchmark, "unavailable", None, "none of its machines is in Slurm", True
                )
            elif not due:
                yield Outcome(benchmark, "fresh")
        for task, problem in slurm.run(self.declaration, tasks, force, listener):
            self._look_again()
            benchmark = self.declaration.benchmarks[task.benchmark]
            result = self._own_result(benchmark, task.machine)
            if problem or result.state != "fresh":
                yield Outcome(benchmark, "failed", reason=problem or result.reason)
            else:
                yield Outcome(benchmark, "measured", result)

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
            return Outcome(
                benchmark, "unavailable", None, str(error), not benchmark.publishes(label)
            )
        path = records.write(folder, benchmark.name, label, record)
        self._look_again()
        result = judged(benchmark, label, path, record, self._checkout)
        kind: Literal["measured", "failed"] = "measured" if result.state == "fresh" else "failed"
        return Outcome(benchmark, kind, result, result.reason)

    def _why_measure(self, benchmark: Benchmark, label: str, hardware: Hardware) -> str:
        from .runner.machine import differences

        result = self._own_result(benchmark, label)
        if result.state != "fresh" or not result.record:
            return result.reason
        return "; ".join(differences(benchmark, result.record, hardware, self.declaration.folder))

    def _own_result(self, benchmark: Benchmark, label: str) -> Result:
        published = (each for each in self.status(benchmark).results if each.machine == label)
        folder = self.declaration.results
        return next(published, None) or result_of(benchmark, label, folder, self._checkout, [])

    def _packages_used(self, benchmark: Benchmark) -> frozenset[str]:
        """A docs host that lacks one of these cannot measure, which is not the code's failure."""
        known = [result.record for result in self.status(benchmark).results if result.record]
        stacks = [stack for record in known for stack in record.stacks.values()]
        return frozenset(name for stack in stacks for name in stack.packages)

    def _import(self, benchmark: Benchmark) -> Status:
        from .importers.assembly import imported

        return imported_status(benchmark, imported(benchmark, self.declaration.folder))

    def _look_again(self) -> None:
        self._checkout = Checkout(self.declaration)
        self._statuses: dict[str, Status] = {}

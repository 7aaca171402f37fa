"""The one door for the extension and the command: status and report here, measuring beside."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ..model import loading
from ..model.declaration import Benchmark, Declaration
from ..report.query import Query
from ..store import digests, records
from ..store.freshness import Checkout
from ..store.status import Result, Status, imported_status, readable, result_of, status_of
from ..worker.imports import signature

if TYPE_CHECKING:
    from ..report.selection import Breadth, Report


class Project:
    """Each layer is imported when it is needed, so that asking for a status stays quick."""

    def __init__(self, declaration: Declaration) -> None:
        self.declaration = declaration
        self.look_again()

    @staticmethod
    def open(config: Path | None, start: Path) -> "Project":
        return Project(loading.load(start / config if config else loading.find(start)))

    def status(self, benchmark: Benchmark) -> Status:
        if benchmark.name not in self._statuses:
            self._statuses[benchmark.name] = (
                self._import(benchmark)
                if benchmark.imported
                else status_of(benchmark, self.declaration.results, self.checkout)
            )
        return self._statuses[benchmark.name]

    def report(self, query: Query, breadth: "Breadth" = "time") -> "Report":
        from ..report.selection import Report

        return Report.answering(query, self.declaration, self.status, breadth)

    def report_on(self, result: Result, query: Query) -> "Report":
        """About one result, published or not."""
        report = self.report(query)
        return replace(report, statuses=[replace(report.statuses[0], results=[result])])

    def check_budgets(self, benchmark: Benchmark) -> None:
        from ..report.selection import check_budgets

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
            from ..report.source import source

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

    def result_on(self, benchmark: Benchmark, machine: str) -> Result:
        """Whether or not that machine is published."""
        published = (each for each in self.status(benchmark).results if each.machine == machine)
        folder = self.declaration.results
        return next(published, None) or result_of(benchmark, machine, folder, self.checkout, [])

    def look_again(self) -> None:
        self.checkout = Checkout(self.declaration)
        self._statuses: dict[str, Status] = {}

    def _import(self, benchmark: Benchmark) -> Status:
        from ..importers.assembly import imported

        return imported_status(benchmark, imported(benchmark, self.declaration.folder))

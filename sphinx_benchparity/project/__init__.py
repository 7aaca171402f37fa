"""The operations that the Sphinx extension and the command line share.

`Project` gives the status and the reports of benchmarks. The submodules do the rest, like
measuring.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ..declaration.keys import Benchmark, Declaration
from ..declaration.suites import with_benchmarks
from ..freshness import digests, suite_files
from ..freshness.checkout import Checkout
from ..model.errors import UserError
from ..model.listing import CollectedBenchmark
from ..results.query import Query
from ..results.result import Result, State
from ..results.status import Status, imported_status, result_of, status_of
from ..store import lists, records
from ..worker.signatures import signature
from .page_copies import load_declaration

if TYPE_CHECKING:
    from ..results.report import Breadth, OverBudget, Report


class Project:
    """Holds a declaration, and reads its records to give each benchmark's status and reports.

    The modules that make reports are imported only when needed, so that a status stays quick.
    """

    def __init__(self, declaration: Declaration) -> None:
        self.declaration = declaration
        for name in declaration.suites:
            self.read_suite(name)
        self.look_again()

    @staticmethod
    def open(config: str | Path | None, start: Path) -> "Project":
        return Project(load_declaration(config, start))

    def look_again(self) -> None:
        """Clear the cached statuses and file data, since files or records may have changed."""
        self.checkout = Checkout(self.declaration)
        self._statuses: dict[str, Status] = {}
        self._over_budget: OverBudget = {}

    def read_suite(self, name: str) -> None:
        """Read the stored list of a suite's benchmarks, and add them to the declaration."""
        declaration, suite = self.declaration, self.declaration.suites[name].suite
        assert suite
        try:
            listing = lists.read(declaration.results, name)
        except UserError as error:
            self.set_suite(name, [], str(error))
            return
        if listing:
            why = suite_files.why_outdated(listing, suite, declaration.folder)
            self.set_suite(name, listing.benchmarks, why)

    def set_suite(self, name: str, found: Sequence[CollectedBenchmark], outdated: str = "") -> None:
        self.declaration = with_benchmarks(self.declaration, name, found, outdated)
        vars(self).pop("declaration_digest", None)
        self.look_again()

    @cached_property
    def declaration_digest(self) -> str:
        return digests.of_data(self.declaration)

    def status(self, benchmark: Benchmark) -> Status:
        if benchmark.uncollected:
            state: State = "stale" if self.declaration.select([benchmark.name])[1:] else "missing"
            return Status(benchmark, [Result(None, state, benchmark.uncollected)], [], False)
        if benchmark.name not in self._statuses:
            self._statuses[benchmark.name] = (
                imported_status(benchmark, self.declaration.folder)
                if benchmark.imported
                else status_of(benchmark, self.checkout)
            )
        return self._statuses[benchmark.name]

    def result_on(self, benchmark: Benchmark, machine: str) -> Result:
        """Return the benchmark's result on `machine`, even if its key `machines` omits it."""
        published = {result.machine: result for result in self.status(benchmark).results}
        return published.get(machine) or result_of(benchmark, machine, self.checkout, [])

    def report(
        self, query: Query, breadth: "Breadth" = "time", parts: Collection[str] = ()
    ) -> "Report":
        """Return the report that answers `query`.

        `parts` names the parts of a page that will be shown, like "history" or "source". The extra
        files that those parts need are read into the report.
        """
        from ..results.page_files import with_files
        from ..results.report import Report

        report = Report.answering(query, self.declaration, self.status, breadth)
        report = replace(report, known_over_budget=self._over_budget)
        return with_files(report, parts) if parts else report

    def report_on(self, result: Result, query: Query) -> "Report":
        """Return a report on `result` alone, even if the key `machines` omits its machine."""
        report = self.report(query)
        status = replace(report.statuses[0], results=[result])
        return replace(report, statuses=[status], known_over_budget={})

    def basis(self, benchmark: Benchmark, parts: Collection[str]) -> object:
        """Return plain data that changes whenever the benchmark's results on a page could change.

        A build hashes this data to decide whether to write the page again. `parts` names what the
        page shows, since "history" and "source" depend on more files.
        """
        status, folder = self.status(benchmark), self.declaration.results
        paths = [path for result in status.results for path in result.paths]
        if "history" in parts:
            paths = sorted((folder / benchmark.name).glob("*/*.json"))
        basis: list[object] = [status.damaged, [(path.name, signature(path)) for path in paths]]
        for result in status.results:
            basis += [result.machine, result.state, result.reason, result.origin]
            basis += [(p.state, p.attempts, p.later_failure) for p in result.parts.values()]
        if "source" in parts:
            from ..results.source import sources_of

            basis.append(sources_of(status, self.declaration.folder))
        return basis

    def damaged(self, names: Sequence[str]) -> list[str]:
        """Return an error message for each unreadable record of the named benchmarks.

        A status may miss such records, since it does not always read every record.
        """
        damaged: list[str] = []
        folder = self.declaration.results
        for benchmark in self.declaration.select(names):
            known = {path for result in self.status(benchmark).results for path in result.paths}
            try:
                for machine in records.machines(folder, benchmark.name):
                    paths = records.newest_first(folder, benchmark.name, machine)
                    damaged += records.damage([path for path in paths if path not in known])
            except UserError as error:
                damaged.append(str(error))
        return damaged

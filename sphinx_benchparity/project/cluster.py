"""Refresh benchmarks on the machines of a Slurm cluster."""

from collections.abc import Generator

from ..declaration.keys import Benchmark
from ..engine.events import Listener
from ..freshness import changes
from ..model.errors import UserError, unknown
from ..results.query import Query
from ..runner import slurm
from ..store import records
from . import Project
from .outcome import Outcome


class Cluster:
    def __init__(self, project: Project, label: str | None = None) -> None:
        declared = project.declaration.slurm
        if not declared:
            raise UserError(
                '--slurm needs a table per machine, like [slurm.a100] partition = "gpu".'
            )
        if label and label not in declared:
            raise UserError(f"--machine: {unknown('Slurm machine', label, declared)}")
        slurm.check_available()
        self._project = project
        self._labels = [label] if label else list(declared)

    def refresh(
        self, query: Query, listener: Listener, *, force: bool = False
    ) -> Generator[Outcome, None, None]:
        project, tasks = self._project, []
        records.check_writable(project.declaration.results)
        selected = project.declaration.select(query.names)
        for benchmark in selected:
            if benchmark.imported:
                yield Outcome(benchmark, "imported")
                continue
            labels = list(filter(benchmark.publishes, self._labels))
            due = [label for label in labels if force or self._is_due(benchmark, label, query)]
            tasks += [slurm.Task(self._job_for(benchmark, selected), label) for label in due]
            if not labels:
                reason = "none of its machines has a [slurm] table"
                yield Outcome(benchmark, "unavailable", None, reason, for_others=True)
            elif not due:
                yield Outcome(benchmark, "fresh")
        tasks = list(dict.fromkeys(tasks))
        for task in tasks:
            records.check_writable(project.declaration.results / task.benchmark / task.machine)
        options = [f'--case={key}="{value}"' for key, value in query.case]
        options += ["--force"] if force else []
        for task, problem in slurm.run(project.declaration, tasks, options, listener):
            for name in project.declaration.suites_for([task.benchmark]):
                project.read_suite(name)
            project.look_again()
            for benchmark in project.declaration.select([task.benchmark]):
                result = project.result_on(benchmark, task.machine)
                parts = map(result.part, query.cases_of(benchmark))
                if benchmark.uncollected or any(part.state != "fresh" for part in parts):
                    yield Outcome(benchmark, "failed", reason=problem or result.reason)
                elif problem and not benchmark.suite:
                    yield Outcome(benchmark, "failed", reason=problem)
                else:
                    yield Outcome(benchmark, "measured", result)

    def _job_for(self, benchmark: Benchmark, selected: list[Benchmark]) -> str:
        """Return what the job is to refresh: a wholly selected suite, or else the benchmark."""
        whole = self._project.declaration.select([benchmark.suite.name]) if benchmark.suite else []
        is_whole = whole and {other.name for other in whole} <= {other.name for other in selected}
        return benchmark.suite.name if benchmark.suite and is_whole else benchmark.name

    def _is_due(self, benchmark: Benchmark, label: str, query: Query) -> bool:
        """Return whether the benchmark needs a refresh on `label`, as far as a login node knows."""
        result, folder = self._project.result_on(benchmark, label), self._project.declaration.folder
        parts = [result.part(case) for case in query.cases_of(benchmark)]
        if benchmark.uncollected:
            return True
        if any(p.state != "fresh" or (p.record and p.record.by_earlier_method) for p in parts):
            return True
        return any(changes.in_revisions(benchmark, p.record, folder) for p in parts if p.record)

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
from .local import Outcome


def refresh_on_slurm(
    project: Project, query: Query, label: str | None, listener: Listener, force: bool
) -> Generator[Outcome, None, None]:
    """Run Slurm jobs for the benchmarks that need measuring, and yield each benchmark's outcome.

    The jobs go to the machine `label` or, if that is None, to every machine with a [slurm] table.
    """
    if not (declared := project.declaration.slurm):
        raise UserError('--slurm needs a table per machine, like [slurm.a100] partition = "gpu".')
    if label and label not in declared:
        raise UserError(f"--machine: {unknown('Slurm machine', label, declared)}")
    slurm.check_available()
    records.check_writable(project.declaration.results)
    selected, tasks = project.declaration.select(query.names), []
    for benchmark in selected:
        if benchmark.imported:
            yield Outcome(benchmark, "imported")
            continue
        machines = list(filter(benchmark.publishes, [label] if label else declared))
        due = [m for m in machines if force or _is_due_on(m, project, benchmark, query)]
        tasks += [slurm.Task(_job_for(project, benchmark, selected), machine) for machine in due]
        if not machines:
            reason = "none of its machines has a [slurm] table"
            yield Outcome(benchmark, "unavailable", reason, for_others=True)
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
            is_fresh = all(result.part(case).state == "fresh" for case in query.cases_of(benchmark))
            if benchmark.uncollected or not is_fresh or (problem and not benchmark.suite):
                yield Outcome(benchmark, "failed", problem or result.reason)
            else:
                yield Outcome(benchmark, "measured", result=result)


def _job_for(project: Project, benchmark: Benchmark, selected: list[Benchmark]) -> str:
    """Return the name that a Slurm job must refresh in order to measure `benchmark`.

    This is the suite's name if all of the suite's benchmarks are `selected`, so that one job
    measures them all. Otherwise it is the benchmark's own name.
    """
    whole = project.declaration.select([benchmark.suite.name]) if benchmark.suite else []
    is_whole = whole and {other.name for other in whole} <= {other.name for other in selected}
    return benchmark.suite.name if benchmark.suite and is_whole else benchmark.name


def _is_due_on(label: str, project: Project, benchmark: Benchmark, query: Query) -> bool:
    """Return whether the benchmark needs a refresh on the Slurm machine `label`.

    This runs on the login node, so it cannot notice changes to that machine's hardware or packages.
    """
    result, folder = project.result_on(benchmark, label), project.declaration.folder
    parts = [result.part(case) for case in query.cases_of(benchmark)]
    if benchmark.uncollected or any(part.state != "fresh" for part in parts):
        return True
    stored = (part.record for part in parts if part.record)
    return any(r.by_earlier_method or changes.in_revisions(benchmark, r, folder) for r in stored)

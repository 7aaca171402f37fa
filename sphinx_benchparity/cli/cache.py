"""`benchparity cache`: refresh, status and prune."""

import math
import time
from collections import Counter
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from ..declaration.keys import Benchmark
from ..engine.events import Listener
from ..freshness.checkout import project_root
from ..model.errors import UserError
from ..model.files import shown
from ..model.masking import for_a_log
from ..model.text import counted, some
from ..project import Project, pruning
from ..results.query import Query
from ..results.result import Result
from . import arguments
from .arguments import Cases, Config, Machine, Names, open_project
from .output import listening, say

if TYPE_CHECKING:
    from ..project.local import Outcome

_COLOURS = {"fresh": "green", "stale": "yellow", "missing": "yellow", "failed": "red"}
_GO_ON = "Any finished blocks are kept; refresh again for the rest."

app = typer.Typer(help="Measure, list and delete records.", no_args_is_help=True)


@app.command()
def refresh(
    context: typer.Context,
    names: Names = None,
    cases: Cases = None,
    force: Annotated[bool, typer.Option("--force", help="Also redo fresh results.")] = False,
    machine: Machine = None,
    slurm: Annotated[
        bool, typer.Option("--slurm", help="Send the work to each declared Slurm partition.")
    ] = False,
    time_limit: Annotated[
        str,
        typer.Option(metavar="TIME", help='End by then, like "8 min". The next refresh goes on.'),
    ] = "",
    config: Config = None,
) -> None:
    """Measure the benchmarks whose results on this machine are missing or stale."""
    from ..project import collection
    from ..project.cluster import refresh_on_slurm
    from ..project.local import ThisMachine
    from ..results.report import check_budgets
    from ..views.gate import skipped_suites

    if slurm and time_limit:
        raise UserError("--time-limit is for this machine. Give each [slurm] table a time instead.")
    deadline = time.monotonic() + arguments.measuring_time(time_limit) if time_limit else math.inf
    project, query = open_project(context), arguments.query_from(names, cases)
    errors = [] if slurm else collection.collect(project, query.names, deadline=deadline)
    benchmarks = project.declaration.select(query.names)
    query.check(benchmarks)
    failures, fresh = [], Counter[str]()
    with listening() as listener:
        if slurm:
            outcomes = refresh_on_slurm(project, query, machine, listener, force)
        else:
            here = ThisMachine(project, machine, listener, force, deadline=deadline)
            outcomes = here.refresh(query)
        with closing(outcomes):
            try:
                for outcome in outcomes:
                    if outcome.kind == "fresh" and outcome.benchmark.suite:
                        fresh[outcome.benchmark.suite.name] += 1
                        continue
                    _report_outcome(outcome, project, listener)
                    if _is_failure(outcome, project, named=bool(names)):
                        failures.append(outcome)
            except KeyboardInterrupt:
                listener.note(f"Interrupted. {_GO_ON}")
                raise typer.Exit(130) from None
    for name, count in fresh.items():
        say(f"{counted(count, 'benchmark')} of {name!r} {'is' if count == 1 else 'are'} fresh.")
    if of_suites := tuple(b.name for b in benchmarks if b.suite and not slurm):
        errors += (problem.message for problem in skipped_suites(project.report(Query(of_suites))))
    for error in errors:
        say(f"error: {error}")
    if unfinished := some([repr(e.benchmark.name) for e in failures if e.kind == "unfinished"]):
        say(f"There was no time to finish {unfinished}. {_GO_ON}")
    for outcome in (failure for failure in failures if failure.kind != "unfinished"):
        say(f"error: {outcome.benchmark.name!r} was not refreshed: {outcome.reason}")
    for benchmark in benchmarks:
        check_budgets(project.status(benchmark))
    raise typer.Exit(1 if failures or errors else 0)


@app.command()
def status(
    context: typer.Context, names: Names = None, machine: Machine = None, config: Config = None
) -> None:
    """List each benchmark's state, and exit with 1 unless all are fresh."""
    from ..project.local import ThisMachine

    project = open_project(context)
    benchmarks = project.declaration.select(names or ())
    lines, damaged, remedies = [], project.damaged(names or ()), set()
    for benchmark in benchmarks:
        found = project.status(benchmark)
        lines += [(benchmark.name, r.machine or "-", r.state, _detail(r)) for r in found.results]
        remedies |= {_remedy(benchmark, r) for r in found.binding if r.state != "fresh"}
    widths = [max(len(line[column]) for line in lines) for column in range(3)]
    for name, label, state, detail in lines:
        coloured = typer.style(state.ljust(widths[2]), fg=_COLOURS.get(state))
        typer.echo(
            f"{name:{widths[0]}}  {for_a_log(label):{widths[1]}}  {coloured}  {for_a_log(detail)}"
        )
    for message in damaged:
        say(f"error: {message}")
    for note in ThisMachine(project, machine).drifted(benchmarks):
        say(note)
    for remedy in sorted(remedies):
        say(f"To measure what is not fresh, {remedy}")
    raise typer.Exit(1 if remedies or damaged else 0)


@app.command()
def prune(
    context: typer.Context,
    names: Names = None,
    keep: Annotated[
        int,
        typer.Option(min=0, help="How many of the newest records to keep, per case and machine."),
    ] = 1,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Also delete fresh or shown records beyond --keep.")
    ] = False,
    undeclared: Annotated[
        bool, typer.Option("--undeclared", help="Also delete records of undeclared benchmarks.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List, but do not delete.")] = False,
    config: Config = None,
) -> None:
    """Delete old records and cached git checkouts. Keep the newest, fresh and shown records."""
    from ..checkouts import kept

    declaration = Project(arguments.declared(context, may_be_empty=True)).declaration
    doomed = [
        path
        for benchmark in declaration.select(names or ())
        for path in pruning.superseded(declaration, benchmark, keep, fresh)
    ]
    doomed += pruning.orphaned(declaration) if undeclared else ()
    doomed += () if names else pruning.left_by_pages(declaration)
    for path in dict.fromkeys(doomed):
        if not dry_run:
            try:
                path.unlink()
            except OSError as error:
                raise UserError(f"{shown(path)}: cannot be deleted: {error.strerror}.") from None
        print(shown(path))
    count = counted(len({path for path in doomed if path.suffix == ".json"}), "record")
    if not names and (copies := kept.prune(project_root(declaration.folder), dry_run)):
        count += f", and {counted(copies, 'folder')} of checkouts and builds"
    say(f"Would delete {count}." if dry_run else f"Deleted {count}.")
    if not undeclared and any(pruning.orphaned(declaration)):
        say("Some records are of benchmarks that are gone. To delete those too, give --undeclared.")


def _report_outcome(outcome: "Outcome", project: Project, listener: Listener) -> None:
    from ..views.commands.check import headlines

    name, result = outcome.benchmark.name, outcome.result
    if outcome.kind == "fresh":
        listener.note(f"{name!r} is fresh.")
    elif outcome.kind == "imported":
        listener.note(f"{name!r} is read from files, so there is nothing to measure.")
    elif outcome.kind == "unavailable":
        listener.note(f"{name!r} cannot be measured here: {outcome.reason}.")
    elif result and outcome.kind == "measured":
        with suppress(UserError):  # A wrong budget is reported after all the measuring.
            for line in headlines(project.report_on(result, Query((name,)))):
                listener.note(f"  {line}")


def _is_failure(outcome: "Outcome", project: Project, named: bool) -> bool:
    if outcome.kind != "unavailable":
        return outcome.kind in ("failed", "unfinished")
    # A benchmark meant for another machine fails here only if it was asked for by name.
    if named or outcome.for_others:
        return named
    is_listed = bool(outcome.benchmark.machines)  # Then this machine is meant to have the device.
    return is_listed or not project.status(outcome.benchmark).fresh


def _remedy(benchmark: Benchmark, result: Result) -> str:
    """Return advice on which command refreshes the result, and on which machine to run it.

    The machine matters, since a refresh on another machine would not replace this result.
    """
    if benchmark.machines and result.machine:
        return f"run on {result.machine}: benchparity cache refresh --machine {result.machine}"
    return f"run{' on a machine with a GPU' * benchmark.needs_gpu}: benchparity cache refresh"


def _detail(result: Result) -> str:
    if result.origin and not result.reason:
        return f"imported from {', '.join(result.origin.files)}"
    if result.dated:
        return f"accepted, since 'dated' lists this machine: {result.reason}"
    if result.reason or not result.record:
        return result.reason
    runs = [run for _, _, run in result.data.runs()] if result.data else []
    if {run.status for run in runs} == {"skipped"}:
        return f"skipped on {result.record.created:%Y-%m-%d}: {runs[0].reason}"
    more = "; its outputs differ" if result.shows_wrong_outputs else ""
    more += f"; {result.later_failure}" if result.later_failure else ""
    if any(part.record and part.record.by_earlier_method for part in result.parts.values()):
        more += "; measured by an earlier method, until the next refresh"
    return f"measured {result.record.created:%Y-%m-%d} on {result.record.device}{more}"

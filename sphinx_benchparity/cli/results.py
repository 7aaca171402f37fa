"""The commands that read results and never measure: show, check and explain."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from ..project import Project
from ..report.query import Query, words
from .arguments import Config, Names, complete_benchmark, open_project
from .output import say

if TYPE_CHECKING:
    from ..report.blocks import Block

ShowFormat = StrEnum("ShowFormat", ["table", "markdown", "csv", "json"])
CheckFormat = StrEnum("CheckFormat", ["table", "markdown"])
ExplainFormat = StrEnum("ExplainFormat", ["table", "markdown", "json"])

_FORMAT = typer.Option("--format", help="How to print it.")


def show(
    context: typer.Context,
    names: Names = None,
    form: Annotated[ShowFormat, _FORMAT] = ShowFormat.table,
    metrics: Annotated[str, typer.Option(help="Only these, like 'time/epoch,gpu_memory'.")] = "",
    config: Config = None,
) -> None:
    """Print results. Several names or a glob give a scorecard."""
    from ..report import export, page

    project, query = open_project(context), Query(tuple(names or ()), words(metrics))
    if form in ("csv", "json"):
        report = project.report(query, "all")
        print((export.rows_csv if form == "csv" else export.rows_json)(report.rows), end="")
    else:
        report = project.report(query, "budgeted" if query.is_scorecard else "main")
        _print(page.compose(report, ("summary", "table", "provenance")), form)
    for message in _damaged(project, query):
        say(f"warning: {message}")


def check(
    context: typer.Context,
    names: Names = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Also fail on an inconclusive or skipped budget.")
    ] = False,
    form: Annotated[CheckFormat, _FORMAT] = CheckFormat.table,
    config: Config = None,
) -> None:
    """Exit with 1 if a result is stale, missing, failed, invalid or over its budget."""
    from ..report import gate

    project, query = open_project(context), Query(tuple(names or ()))
    passed, blocks = gate.judge(project.report(query, "budgeted"), _damaged(project, query), strict)
    _print(blocks, form)
    raise typer.Exit(0 if passed else 1)


def explain(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME", autocompletion=complete_benchmark)],
    form: Annotated[ExplainFormat, _FORMAT] = ExplainFormat.table,
    config: Config = None,
) -> None:
    """Show where each variant's extra time goes, from the profile pass."""
    from ..report import explanation, page, problems

    report = open_project(context).report(Query((name,)))
    explained = explanation.explanations(report.rows)
    if form == "json":
        print(explanation.as_json(explained), end="")
        for problem in problems.problems(report):
            if problem.subtype != "budget":
                say(f"warning: {problem.message}")
    else:
        _print(page.in_detail(report, ("summary", "profile")), form)
    raise typer.Exit(0 if explained else 1)


def _damaged(project: Project, query: Query) -> list[str]:
    benchmarks = project.declaration.select(query.names)
    return [message for benchmark in benchmarks for message in project.damaged(benchmark)]


def _print(blocks: list["Block"], form: str) -> None:
    if form == "markdown":
        from ..report.markdown import render

        print(render(blocks), end="")
    else:
        from . import terminal

        terminal.render(blocks)

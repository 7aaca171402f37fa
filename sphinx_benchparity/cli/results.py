"""The commands that read results and never measure: show, check, explain and sync."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from ..model.errors import UserError
from ..results.query import Query, words
from .arguments import FORMAT, Cases, Config, Name, Names, open_project, query_from
from .output import emit, say, show_blocks

_README = Path("README.md")

Files = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="[FILE]...", help="Markdown files. By default, README.md.", show_default=False
    ),
]
Check = Annotated[
    bool,
    typer.Option("--check", help="Write nothing. Fail if a marked part or its result is stale."),
]


def show(
    context: typer.Context,
    names: Names = None,
    form: Annotated[Literal["table", "markdown", "html", "csv", "json"], FORMAT] = "table",
    cases: Cases = None,
    metrics: Annotated[str, typer.Option(help="Only these, like 'time/epoch,gpu_memory'.")] = "",
    plot: Annotated[str, typer.Option(help="Plots for HTML, like 'line,ratio'.")] = "",
    config: Config = None,
) -> None:
    """Print results. Several names or a glob give a scorecard."""
    from ..project import showing
    from ..render import export

    if plot and form != "html":
        raise UserError("only HTML has plots. Add --format html, or remove --plot.")
    project = open_project(context)
    query = replace(query_from(names, cases), metrics=words(metrics))
    if form in ("csv", "json"):
        report = project.report(query, "all")
        emit((export.rows_csv if form == "csv" else export.rows_json)(report.rows))
    else:
        report = project.report(query, "budgeted" if query.is_scorecard else "main")
        if form == "html":
            emit(showing.html_page(report, plot))
        else:
            show_blocks(showing.in_words(report, advice=form == "table"), form)
    for message in project.damaged(query.names):
        say(f"warning: {message}")


def check(
    context: typer.Context,
    names: Names = None,
    strict: Annotated[
        bool,
        typer.Option(
            "--strict", help="Also fail on a doubt, or an inconclusive or skipped budget."
        ),
    ] = False,
    form: Annotated[Literal["table", "markdown"], FORMAT] = "table",
    config: Config = None,
) -> None:
    """Exit with 1 if a result is stale, missing, failed, invalid or over its budget."""
    from ..views.commands.check import judge

    project, query = open_project(context), Query(tuple(names or ()))
    passed, blocks = judge(project.report(query, "budgeted"), project.damaged(query.names), strict)
    show_blocks(blocks, form, as_comment=True)
    raise typer.Exit(0 if passed else 1)


def explain(
    context: typer.Context,
    name: Name,
    form: Annotated[Literal["table", "markdown", "json"], FORMAT] = "table",
    config: Config = None,
) -> None:
    """Show where each variant's extra time goes, from the profile pass."""
    from ..render.export import explanations_json
    from ..results.explanation import explanations
    from ..views import page
    from ..views.gate import problems_of
    from ..views.view import View

    report = open_project(context).report(Query((name,)))
    explained = explanations(report.rows)
    if form == "json":
        emit(explanations_json(explained))
        for problem in problems_of(report):
            if problem.subtype != "budget":
                say(f"warning: {problem.message}")
    else:
        show_blocks(page.in_detail(report, View(("summary", "profile"), advice=True)), form)
    raise typer.Exit(0 if explained else 1)


def sync(
    context: typer.Context, files: Files = None, check: Check = False, config: Config = None
) -> None:
    """Rewrite the marked parts of Markdown files, and their plots."""
    from ..sync.markdown_file import NO_MARKER, Document

    if not files and not _README.exists():
        raise UserError("there is no README.md here. Go to its folder, or name a Markdown file.")
    project = open_project(context)
    documents = [Document(path, project, say) for path in dict.fromkeys(files or [_README])]
    if check:
        passed = [document.check() for document in documents]
        raise typer.Exit(0 if all(passed) else 1)
    if not any(document.parts for document in documents):
        say(f"warning: {NO_MARKER}.")
    for document in documents:
        document.write()

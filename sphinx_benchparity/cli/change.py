"""`benchparity compare`: the working tree against another commit."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ..model.errors import UserError
from ..model.metrics import BUILT_IN, Budget
from .arguments import Cases, Config, Names, open_project, query_of
from .output import emit, say

if TYPE_CHECKING:
    from ..results.change import Change

_SKIP = 125  # What `git bisect run` takes for a commit that cannot be tested.


def compare(
    context: typer.Context,
    revision: Annotated[str, typer.Argument(metavar="REV", help="A branch, tag or commit.")],
    names: Names = None,
    variants: Annotated[
        list[str] | None,
        typer.Option("--variant", metavar="V", help="Only this variant. May be repeated."),
    ] = None,
    cases: Cases = None,
    budget: Annotated[str, typer.Option(help="The slowdown that is accepted.")] = "5%",
    everything: Annotated[bool, typer.Option("--all", help="Also time unchanged code.")] = False,
    form: Annotated[
        Literal["table", "markdown", "json"], typer.Option("--format", help="The output format.")
    ] = "table",
    bisect: Annotated[
        bool, typer.Option("--bisect", help="Exit as 'git bisect run' expects.")
    ] = False,
    config: Config = None,
) -> None:
    """Time each variant at REV and in the working tree. Exit with 1 on a regression."""
    from ..project.change import compare_with
    from .progress import listening

    limit = _budget(budget)
    try:
        project = open_project(context)
        query = replace(query_of(project, names, cases), variants=tuple(variants or ()))
        query.check(project.declaration.select(query.names))
        with listening() as listener:
            change = compare_with(project, revision, query, limit, everything, listener)
    except UserError as error:
        if not bisect:
            raise
        say(f"error: {error}")
        raise typer.Exit(_SKIP) from None
    _print(change, form)
    if bisect:
        is_good = change.that("within", "unchanged") == change.entries
        raise typer.Exit(1 if change.that("slower") else 0 if is_good else _SKIP)
    raise typer.Exit(1 if change.has_failed else 2 if change.that("refused") else 0)


def _budget(text: str) -> Budget:
    try:
        budget = Budget.parse(text)
        budget.limit(BUILT_IN["time"])
    except UserError as error:
        raise UserError(f"--budget: {error}") from None
    return budget


def _print(change: "Change", form: str) -> None:
    from ..render import export, markdown
    from ..views.commands.change import report
    from . import terminal

    if form == "json":
        emit(export.rows_json([entry.row for entry in change.entries]))
    elif form == "markdown":
        emit(markdown.comment(report(change)))
    else:
        terminal.render(report(change))

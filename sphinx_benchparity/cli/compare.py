"""`benchparity compare`: the working tree against another commit."""

import shutil
from pathlib import Path
from typing import Annotated, Literal

import typer

from ..model.errors import UserError
from ..model.metrics import BUILT_IN, Budget
from ..results.query import words
from . import arguments
from .arguments import FORMAT, Cases, Config, Names, declared
from .output import emit, listening, say, show_blocks

_SKIP = 125  # What `git bisect run` takes for a commit that cannot be tested.


def compare(
    context: typer.Context,
    revision: Annotated[str, typer.Argument(metavar="REV", help="A branch, tag or commit.")],
    names: Names = None,
    pytest: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Compare this suite, with no declaration.")
    ] = None,
    asv: Annotated[
        Path | None, typer.Option(metavar="[PATH]", help="Likewise, for an asv suite.")
    ] = None,
    variants: Annotated[
        list[str] | None,
        typer.Option("--variant", metavar="V", help="Only this variant. May be repeated."),
    ] = None,
    cases: Cases = None,
    metrics: Annotated[str, typer.Option(help="Judge only these, like 'time,host_memory'.")] = "",
    budgets: Annotated[
        list[str] | None,
        typer.Option(
            "--budget",
            metavar="[METRIC=]VALUE",
            help="What is accepted: by default 5% of time and 10% of memory. May be repeated.",
        ),
    ] = None,
    max_time: Annotated[str, typer.Option(help="The extra time for a noisy row.")] = "2 min",
    time_limit: Annotated[
        str, typer.Option(metavar="TIME", help="The time for the whole run, after the builds.")
    ] = "15 min",
    strict: Annotated[bool, typer.Option("--strict", help="Fail unless all was checked.")] = False,
    everything: Annotated[bool, typer.Option("--all", help="Also time unchanged code.")] = False,
    python: Annotated[str, typer.Option(metavar="PATH", help="The interpreter to run in.")] = "",
    base_python: Annotated[str, typer.Option(metavar="PATH", help="Another one for REV.")] = "",
    device: Annotated[
        Literal["auto", "cpu", "cuda", "mps", "xpu"] | None,
        typer.Option(help="Run on this device, whichever is declared."),
    ] = None,
    form: Annotated[Literal["table", "markdown", "json"], FORMAT] = "table",
    bisect: Annotated[
        bool, typer.Option("--bisect", help="Exit as 'git bisect run' expects.")
    ] = False,
    config: Config = None,
) -> None:
    """Measure each variant at REV and in the working tree. Exit with 1 on a regression."""
    from ..compare.jobs import CompareOptions
    from ..compare.output import document_of, json_of
    from ..compare.running import compare_with
    from ..project.collection import declaration_with

    chosen = dict(map(_budget, budgets or ()))
    judged = words(metrics) or (tuple(chosen or ["time"]) if bisect else ())
    options = CompareOptions(
        metrics=judged,
        budgets=chosen,
        max_time=arguments.seconds_in(max_time, "--max-time"),
        time_limit=arguments.measuring_time(time_limit),
        everything=everything,
        python=_interpreter("--python", python),
        base_python=_interpreter("--base-python", base_python),
        device=device or "",
        names_suite=bool(pytest or asv),
    )
    try:
        if pytest and asv:
            raise UserError("give either --pytest or --asv. For both, declare two suites.")
        path, tool = pytest or asv, "pytest" if pytest else "asv"
        declaration = declaration_with(tool, path, f"--{tool}") if path else declared(context)
        query = arguments.query_from(names, cases, variants)
        if not declaration.suites_for(query.names):  # Otherwise it is checked after collecting.
            query.check(declaration.select(query.names))
        with listening() as listener:
            report = compare_with(declaration, revision, query, options, listener)
    except UserError as error:
        if not bisect:
            raise
        say(f"error: {error}")
        raise typer.Exit(_SKIP) from None
    if form == "json":
        emit(json_of(report))
    else:
        show_blocks(document_of(report, advice=form == "table"), form, as_comment=True)
    if report.interrupted_with:
        raise typer.Exit(report.interrupted_with)
    if bisect:
        is_good = report.outcome == "passed" and not report.that("new")
        raise typer.Exit(1 if report.that("over") else 0 if is_good else _SKIP)
    statuses = {"passed": 0, "not fully checked": int(strict), "failed": 1, "could not check": 2}
    raise typer.Exit(statuses[report.outcome])


def _budget(text: str) -> tuple[str, Budget]:
    metric, _, value = text.rpartition("=")
    try:
        budget, name = Budget.parse(value), metric.strip() or "time"
        if name in BUILT_IN:
            budget.limit(BUILT_IN[name])
    except UserError as error:
        raise UserError(f"--budget: {error}") from None
    return name, budget


def _interpreter(option: str, name: str) -> str:
    if not name:
        return ""
    if not (path := shutil.which(name)):
        raise UserError(f"{option}: there is no program {name!r}. Name one like .venv/bin/python.")
    return str(Path(path).absolute())

"""Arguments and options that several commands share."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from ..declaration.keys import Declaration
from ..model.errors import UserError
from ..model.units import SECONDS, positive_quantity
from ..project import Project
from ..project.page_copies import load_declaration
from ..results.query import Query, filters

_SHARE_FOR_ENDING, _SECONDS_FOR_ENDING = 0.02, 2


def declared(context: typer.Context, may_be_empty: bool = False) -> Declaration:
    """Load the declaration. `--config` may come before or after the command."""
    config = context.params.get("config") or context.find_root().params.get("config")
    return load_declaration(config, Path.cwd(), may_be_empty)


def open_project(context: typer.Context) -> Project:
    return Project(declared(context))


def _complete_benchmark(context: typer.Context, incomplete: str) -> list[str]:
    with suppress(UserError):
        names = open_project(context).declaration.benchmarks
        return [name for name in names if name.startswith(incomplete)]
    return []


Config = Annotated[
    Path | None,
    typer.Option("--config", help="The TOML file. By default, the nearest one from here upward."),
]
Name = Annotated[str, typer.Argument(metavar="NAME", autocompletion=_complete_benchmark)]
Names = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[NAME]...",
        help="Benchmarks, by name or glob. By default, all.",
        autocompletion=_complete_benchmark,
        show_default=False,
    ),
]
Machine = Annotated[
    str | None,
    typer.Option(
        metavar="LABEL",
        help="This machine's label. By default BENCHPARITY_MACHINE, or one from its hardware.",
    ),
]
Cases = Annotated[
    list[str] | None,
    typer.Option("--case", metavar="KEY=VALUE", help="Only these cases. May be repeated."),
]
FORMAT = typer.Option("--format", help="The output format.")


def query_from(
    names: list[str] | None, cases: list[str] | None, variants: list[str] | None = None
) -> Query:
    pairs = (pair for text in cases or () for pair in _filters_in(text))
    return Query(tuple(names or ()), case=tuple(pairs), variants=tuple(variants or ()))


def _filters_in(text: str) -> list[tuple[str, str]]:
    """Parse the text of a `--case` option, like "n=8, shape=[2, 3]", into keys and values.

    It accepts a case in the form in which this tool prints it. So a value may contain spaces, and
    text inside brackets or quotes is never split.
    """
    for gap in re.finditer(r'[,\s]+(?=([\w.-]+|"[^"]*")\s*=)', text):
        head = text[: gap.start()]
        is_in_brackets = sum(map(head.count, "([{")) > sum(map(head.count, ")]}"))
        if "=" in head and not is_in_brackets and not head.count('"') % 2:
            return [*_filters_in(head), *_filters_in(text[gap.end() :])]
    key, equals, value = text.partition("=")
    return [(key.strip(' "'), value.strip().strip('"'))] if equals else list(filters(text))


def seconds_in(text: str, option: str) -> float:
    try:
        return positive_quantity(text, SECONDS, "2 min")
    except UserError as error:
        raise UserError(f"{option}: {error}") from None


def measuring_time(time_limit: str) -> float:
    """Return how many seconds of `--time-limit` may be spent on measuring.

    The rest is reserved for ending the processes and printing the report.
    """
    return seconds_in(time_limit, "--time-limit") * (1 - _SHARE_FOR_ENDING) - _SECONDS_FOR_ENDING

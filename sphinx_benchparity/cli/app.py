"""The commands, wired together."""

from typing import Annotated

import typer

from .. import __version__
from . import cache, comment, compare, results, running, scaffold
from .arguments import Config

app = typer.Typer(
    help="Measure parity benchmarks, and keep what the docs say about them true.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(scaffold.init)
app.command()(running.run)
app.command()(results.show)
app.command()(results.check)
app.command()(results.explain)
app.command()(compare.compare)
app.command()(comment.comment)
app.command()(results.sync)
app.command()(running.doctor)
app.add_typer(cache.app, name="cache")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"benchparity {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    config: Config = None,
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    pass

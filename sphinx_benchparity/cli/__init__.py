"""The `benchparity` command. This file only wires it up."""

import atexit
import gc
import io
import signal
import sys
from typing import Annotated

import typer

from .. import __version__
from ..model.errors import UserError
from . import cache, results, scaffold
from .arguments import Config
from .output import say

app = typer.Typer(
    help="Measure parity benchmarks, and keep what the docs say about them true.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(scaffold.init)
app.command()(results.show)
app.command()(results.check)
app.command()(results.explain)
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
            "--version", callback=_print_version, is_eager=True, help="Print it and exit."
        ),
    ] = False,
) -> None:
    pass


def main() -> None:
    # Collecting while libraries load, and at exit, would be much of a quick command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A legacy code page lacks "×" and "µ".
            stream.reconfigure(errors="replace")
    # As an exception, so that workers are ended and Slurm jobs cancelled on the way out.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="benchparity")
    except UserError as error:
        say(f"error: {error}")
        sys.exit(2)

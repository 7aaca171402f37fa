"""`benchparity run`: one trial of each variant, showing what it prints."""

import sys
from contextlib import closing
from dataclasses import replace
from typing import Annotated

import typer

from ..engine.events import LineListener, Progress
from ..model.errors import UserError
from ..model.masking import for_a_log
from .arguments import Cases, Config, Name, open_project, query_of
from .output import say, show_blocks


def run(
    context: typer.Context,
    name: Name,
    variants: Annotated[
        list[str] | None,
        typer.Option("--variant", metavar="V", help="Run only this variant and the baseline."),
    ] = None,
    cases: Cases = None,
    pdb: Annotated[bool, typer.Option("--pdb", help="Debug a variant that raises.")] = False,
    config: Config = None,
) -> None:
    """Run each variant once, show what it prints, and compare outputs. Nothing is stored."""
    from ..engine.processes.supervisor import Console
    from ..project import collection
    from ..project.trying import try_out
    from ..views.commands.trial import trial_blocks

    project = open_project(context)
    for error in collection.collect(project, [name], store=False):
        raise UserError(error)
    query = replace(query_of(project, [name], cases), variants=tuple(variants or ()))
    query.check(project.declaration.select(query.names))
    with closing(_Log(has_prompts=pdb)) as log:
        rows = try_out(project, query, log, Console(log.echo, pdb))
    show_blocks(trial_blocks(rows))
    wrong = any(
        row.verdict == "invalid" or (row.run and row.run.status == "failed") for row in rows
    )
    raise typer.Exit(1 if wrong else 0)


class _Log(LineListener):
    """Echoes variants' output in whole lines, since half a secret would not be recognised."""

    def __init__(self, has_prompts: bool) -> None:
        super().__init__(say)
        self._has_prompts = has_prompts
        self._speaker = self._unfinished = ""

    def progress(self, progress: Progress) -> None:
        pass

    def echo(self, variant: str, text: str) -> None:
        if variant != self._speaker:
            self.close()
            self._speaker = variant
            say(f"--- {variant} prints:")
        text = self._unfinished + text
        end = len(text) if self._has_prompts else max(text.rfind("\n"), text.rfind("\r")) + 1
        self._unfinished = text[end:]
        print(for_a_log(text[:end]), end="", file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._unfinished:
            say(self._unfinished)
        self._unfinished = ""

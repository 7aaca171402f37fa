"""The commands `run` and `doctor`, which take measurements but store no records."""

import json
import sys
from contextlib import closing
from typing import Annotated, Literal

import typer

from ..engine.events import LineListener, Progress
from ..model.errors import UserError
from ..model.masking import for_a_log
from .arguments import FORMAT, Cases, Config, Name, open_project, query_from
from .output import say, show_blocks

_PROMPT_ENDS = (") ", "> ", "... ")  # As in "(Pdb) ", "ipdb> " and the prompts of pdb's `interact`.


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
    query = query_from([name], cases, variants)
    query.check(project.declaration.select(query.names))
    with closing(_Log(has_prompts=pdb)) as log:
        rows = try_out(project.declaration, query, log, Console(log.echo, pdb))
    show_blocks(trial_blocks(rows))
    has_failed = any(row.run and row.run.status == "failed" for row in rows)
    raise typer.Exit(1 if has_failed or any(row.verdict == "invalid" for row in rows) else 0)


def doctor(
    device: Annotated[
        Literal["cpu", "cuda", "mps", "xpu"] | None,
        typer.Option(help="Check only this device, and fail without it. By default, all found."),
    ] = None,
    form: Annotated[Literal["table", "json"], FORMAT] = "table",
) -> None:
    """Measure effects of known size on this machine, and exit with 1 if a result is wrong."""
    from ..project.examining import examine
    from ..results.comparing import gaps_of
    from ..views.commands.examination import check_fields, doctor_blocks

    hardware, checks, records, without_gpu = examine(device, _Log())
    if form == "json":
        gaps = gaps_of(record.cases[0] for record in records)
        found = {
            "checks": list(map(check_fields, checks)),
            "without_gpu": without_gpu,
            "not_measured": {name: reason for names, reason in gaps for name in names},
        }
        print(json.dumps(found, indent=2))
    else:
        show_blocks(doctor_blocks(hardware, checks, records, without_gpu))
    raise typer.Exit(0 if all(check.ok for check in checks) else 1)


class _Log(LineListener):
    """Prints messages and the variants' own output, but no progress."""

    def __init__(self, has_prompts: bool = False) -> None:
        super().__init__(say)
        self._has_prompts = has_prompts
        self._speaker = self._unfinished = ""

    def progress(self, progress: Progress) -> None:
        pass

    def echo(self, variant: str, text: str) -> None:
        """Print what a variant has printed, with secrets masked.

        An unfinished line waits for its end, since a secret that is split in two would not be
        masked. Under `--pdb`, the debugger's prompt is printed at once.
        """
        if variant != self._speaker:
            self.close()
            self._speaker = variant
            say(f"--- {variant} prints:")
        text = self._unfinished + text
        is_prompt = self._has_prompts and text.endswith(_PROMPT_ENDS)
        end = len(text) if is_prompt else max(text.rfind("\n"), text.rfind("\r")) + 1
        self._unfinished = text[end:]
        print(for_a_log(text[:end]), end="", file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._unfinished:
            say(self._unfinished)
        self._unfinished = ""

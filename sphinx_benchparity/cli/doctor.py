"""`benchparity doctor`: check that known effects are measured correctly on this machine."""

import json
from typing import Annotated, Literal

import typer

from ..engine.events import LineListener, Progress
from .arguments import FORMAT
from .output import say, show_blocks


def doctor(
    device: Annotated[
        Literal["cpu", "cuda", "mps", "xpu"] | None,
        typer.Option(help="Check only this device, and fail without it. By default, all found."),
    ] = None,
    form: Annotated[Literal["table", "json"], FORMAT] = "table",
) -> None:
    """Measure effects of known size on this machine, and exit with 1 if a result is wrong."""
    from ..project.examining import examine
    from ..results.unreadable import gaps_of
    from ..views.commands.examination import check_fields, doctor_blocks

    hardware, checks, records, without_gpu = examine(device, _Log(say))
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
    def progress(self, progress: Progress) -> None:
        pass

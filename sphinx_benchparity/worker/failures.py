"""Describe an exception in the user's terms."""

from __future__ import annotations

import signal
import sys
import traceback
from pathlib import Path

from .imports import is_installed
from .protocol import Stopped
from .trial import CommandError, RefusalError, Skip

_HARNESS = str(Path(__file__).parent)


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    try:
        name = signal.Signals(-status).name
    except ValueError:
        name = f"signal {-status}"
    return f"was killed by {name}" + (", perhaps for lack of memory" if name == "SIGKILL" else "")


def describe(error: BaseException) -> Stopped:
    if isinstance(error, Skip):
        return Stopped(str(error) or "no reason given", skipped=True)
    if isinstance(error, RefusalError):
        return Stopped(str(error), show_output=isinstance(error, CommandError))
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [
        frame
        for frame in report.stack
        if not frame.filename.startswith((_HARNESS, "<frozen"))
        and Path(frame.filename).parent.name != "importlib"
    ]
    own = [frame for frame in report.stack if not is_installed(frame.filename)]
    place = f" ({Path(own[-1].filename).name}:{own[-1].lineno})" if own else ""
    if isinstance(error, SystemExit):
        cause = f"exited, with SystemExit({error.code!r})"
    else:
        message = str(error).strip().partition("\n")[0][:500]
        cause = f"raised {type(error).__name__}: {message}".removesuffix(": ")
    missing = error.name if isinstance(error, ModuleNotFoundError) else None
    return Stopped(cause + place, "".join(report.format()), missing=missing)


def debug(error: BaseException, told: str) -> None:
    import pdb

    print(told, file=sys.stderr)
    pdb.post_mortem(error.__traceback__)

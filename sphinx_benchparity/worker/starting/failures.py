"""Turns a variant's exception into a `Stopped` reply, whose traceback omits this tool's frames."""

from __future__ import annotations

import linecache
import re
import sys
import traceback
from pathlib import Path

from ..paths import WORKER_FOLDER, is_installed
from ..protocol import Stopped
from ..stops import CommandError, NotFoundError, RefusalError, RunsOnceError, Skip, WrongTestError

_HIDDEN_PACKAGES = {"importlib", "asyncio", "_pytest", "pluggy", "asv_runner"}
# The messages of torch, cuBLAS and JAX. CuPy and NumPy raise a MemoryError.
_NO_MEMORY = (
    r"out of memory|can't allocate memory|not enough memory|_ALLOC_FAILED"
    r"|RESOURCE_EXHAUSTED.*(allocat|\bOOM\b)"
)


def describe(error: BaseException) -> Stopped:
    if isinstance(error, Skip):
        return Stopped(str(error) or "no reason given", skipped=True)
    if isinstance(error, RefusalError):
        return Stopped(
            str(error),
            show_output=isinstance(error, CommandError),
            missing=getattr(error.__cause__, "name", None),
            not_found=isinstance(error, NotFoundError),
            wrong_test=isinstance(error, WrongTestError),
            runs_once=isinstance(error, RunsOnceError),
        )
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [
        frame
        for frame in report.stack
        if not frame.filename.startswith((WORKER_FOLDER, "<frozen"))
        and _HIDDEN_PACKAGES.isdisjoint(Path(frame.filename).parts[-3:-1])
    ]
    place = ""
    if user_frames := [frame for frame in report.stack if not is_installed(frame.filename)]:
        file, line = _in_page(user_frames[-1].filename, user_frames[-1].lineno or 0)
        place = f" ({Path(file).name}:{line})"
    if isinstance(error, SystemExit):
        cause = f"exited, with SystemExit({error.code!r})"
    else:
        message = str(error).strip().partition("\n")[0]
        cause = f"raised {type(error).__name__}: {message}".removesuffix(": ")
    missing = error.name if isinstance(error, ModuleNotFoundError) else None
    text = re.sub(r'File "(.*)", line (\d+)', _frame_in_page, "".join(report.format()))
    text += _hint(error)
    return Stopped(cause + place, text, missing=missing, out_of_memory=_is_out_of_memory(error))


def _in_page(file: str, line: int) -> tuple[str, int]:
    """Return the docs page and line that a line of `file` was copied from.

    A benchmark that is written in a page runs from a copy of its code, which starts with 4 lines of
    comments. For any other file, return `file` and `line` unchanged.
    """
    origin = re.match(r'# From: .*"page":"(.*)","code_line":(\d+)', linecache.getline(file, 4))
    return (origin[1], int(origin[2]) + line - 5) if origin else (file, line)


def _frame_in_page(frame: re.Match[str]) -> str:
    return 'File "{}", line {}'.format(*_in_page(frame[1], int(frame[2])))


def _hint(error: BaseException) -> str:
    """Return advice if `error` suggests a common mistake, like a wrong path, or else ""."""
    if isinstance(error, ModuleNotFoundError):
        return (
            "Modules are found in the declaration's folder and among the installed packages. "
            "If this one is your project's, run: pip install -e .\n"
        )
    last = "".join(traceback.format_tb(error.__traceback__)[-1:])
    if isinstance(error, TypeError) and "await" in str(error) and ".repeat" in last:
        return "Await trial.repeat() only for a coroutine function.\n"
    path = error.filename if isinstance(error, FileNotFoundError) else None
    if isinstance(path, (str, Path)) and not Path(path).is_absolute():
        return "A variant starts in the declaration's folder, so relative paths begin there.\n"
    return ""


def _is_out_of_memory(error: BaseException | None) -> bool:
    if error is None:
        return False
    if isinstance(error, (RuntimeError, ValueError)) and re.search(_NO_MEMORY, str(error), re.I):
        return True
    return isinstance(error, MemoryError) or _is_out_of_memory(error.__cause__)


def debug(error: BaseException, traceback_text: str) -> None:
    import pdb

    print(traceback_text, file=sys.stderr)
    pdb.post_mortem(error.__traceback__)

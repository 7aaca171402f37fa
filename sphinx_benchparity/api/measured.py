"""Show the caller of `measure` a line of progress, and then return the results."""

import shutil
import sys
import time
from collections.abc import Iterable, Mapping
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any

from ..declaration.keys import Benchmark, CaseValues, Variant
from ..engine.events import LineListener, Listener, Progress, time_left
from ..model.errors import UserError
from ..model.masking import for_a_log
from ..model.text import case_text, joined
from ..project.callables import Function, measured
from ..results.query import Query
from ..results.report import Breadth, Report
from . import Results

_BETWEEN_UPDATES = 0.3  # Seconds. Frequent redrawing in a browser would disturb the trials.


class Measured(Results):
    def __init__(
        self,
        functions: Mapping[str, Function] | Iterable[Function],
        setup: Function | None,
        keys: dict[str, Any],
    ) -> None:
        try:
            with closing(_Waiting()) as listener:
                self._declaration, self._status = measured(functions, setup, keys, listener)
        except (KeyboardInterrupt, UserError) as error:
            raise error.with_traceback(None) from None  # Our own frames would only hide the cause.

    def save(self, path: str | PathLike[str]) -> None:
        """Write the page that `benchparity show --format html` gives."""
        from ..project import showing

        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise UserError(
                f"save() writes HTML, so end {str(path)!r} in .html. For data, use rows()."
            )
        Path(path).write_text(showing.html_page(self._report(Query(), "main")), encoding="utf-8")

    def _report(self, query: Query, breadth: Breadth) -> Report:
        return Report.answering(query, self._declaration, lambda _: self._status, breadth)


class _Waiting(Listener):
    """Shows one line of progress in a terminal or a notebook, and clears it at the end."""

    def __init__(self) -> None:
        self._started, self._updated = time.monotonic(), 0.0
        self._display: Any = None
        ipython = sys.modules.get("IPython")
        if ipython and hasattr(ipython.get_ipython(), "kernel"):
            self._display = ipython.display.DisplayHandle()
            self._display.display({"text/plain": ""}, raw=True)

    def progress(self, progress: Progress) -> None:
        if (now := time.monotonic()) > self._updated + _BETWEEN_UPDATES:
            self._updated = now
            left = time_left(now - self._started, progress.done)
            where = joined(progress.case, progress.step or progress.stage, left)
            self._show(f"Measuring: {progress.done:.0%} ({where})")

    def note(self, message: str) -> None:
        self._show(message.strip())

    def failure(self, message: str, detail: str) -> None:
        raise UserError(LineListener.with_detail(message, detail)) from None

    def subject(self, benchmark: Benchmark, variant: Variant, case: CaseValues) -> str:
        return f"{variant.label!r}{f' at {case_text(case)}' if case else ''}"

    def close(self) -> None:
        self._show("")

    def _show(self, line: str) -> None:
        if self._display:
            self._display.update({"text/plain": for_a_log(line)}, raw=True)
        elif sys.stderr and sys.stderr.isatty():
            width = shutil.get_terminal_size().columns - 1
            print(f"\r{for_a_log(line):{width}.{width}}\r", end="", file=sys.stderr, flush=True)

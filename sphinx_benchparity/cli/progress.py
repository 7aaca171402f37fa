"""A progress bar with a time estimate on a terminal, and plain lines in a log."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from ..engine.events import LineListener, Listener, Progress
from ..model.masking import for_a_log
from .output import say


@contextmanager
def listening() -> Iterator[Listener]:
    if not sys.stderr.isatty():
        yield LineListener(say)
        return
    display = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(bar_width=20),
        bars.TaskProgressColumn(),
        bars.TextColumn("{task.fields[left]}"),
        console=Console(stderr=True),
        auto_refresh=False,  # A thread that redraws would compete with the trials.
        transient=True,
    )
    with display:
        yield _Bar(display)


class _Bar(LineListener):
    def __init__(self, display: bars.Progress) -> None:
        super().__init__(lambda line: display.console.out(for_a_log(line), highlight=False))
        self._display = display
        self._task = display.add_task("", total=1, left="", visible=False)

    def progress(self, progress: Progress) -> None:
        done, left = self.whole_run(progress)
        self._display.update(
            self._task,
            description=for_a_log(f"{progress.subject}: {progress.step or progress.stage}"),
            completed=done,
            left=left,
            visible=True,
            refresh=True,
        )

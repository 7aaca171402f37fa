"""What the command prints. Data goes to standard output, and messages to standard error."""

import codecs
import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ..engine.events import LineListener, Listener, Progress
from ..model.masking import for_a_log, without_log_commands

if TYPE_CHECKING:
    from ..views.document import Block

_SPELLINGS = {"µ": "u", "μ": "u", "×": "x", "±": "+-", "…": "...", "─": "-"}
_IN_ASCII = str.maketrans(_SPELLINGS | dict.fromkeys("✅❌⚠\ufe0f", ""))


def emit(data: str) -> None:
    """Write `data` to standard output. The caller must already have masked any secrets in it."""
    sys.stdout.write(without_log_commands(data))


def show_blocks(blocks: Iterable["Block"], form: str = "table", as_comment: bool = False) -> None:
    """Print a document as terminal text or, if `form` is "markdown", as Markdown.

    With `as_comment`, the Markdown is formatted for a comment on a pull request.
    """
    if form == "markdown":
        from ..render import markdown

        emit(markdown.comment(blocks) if as_comment else markdown.render(blocks))
    else:
        from ..render import terminal

        emit(terminal.render(blocks))


def say(message: str) -> None:
    print(for_a_log(message), file=sys.stderr, flush=True)


def spell_out_what_cannot_be_encoded() -> None:
    """Make "5 µs" print as "5 us", and not "5 ?s", in an ASCII locale or legacy code page."""
    codecs.register_error("benchparity", _in_ascii)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="benchparity")


def _in_ascii(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].translate(_IN_ASCII)
    return text.encode("ascii", "backslashreplace").decode(), error.end


@contextmanager
def listening() -> Iterator[Listener]:
    """Show a progress bar with a time estimate on a terminal, and plain lines in a log."""
    if sys.stderr.isatty():
        with (bar := _Bar()).display:
            yield bar
    else:
        yield LineListener(say)


class _Bar(LineListener):
    def __init__(self) -> None:
        from rich import console, progress

        super().__init__(lambda line: self.display.console.out(for_a_log(line), highlight=False))
        self.display = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(bar_width=20),
            progress.TaskProgressColumn(),
            progress.TextColumn("{task.fields[left]}"),
            console=console.Console(stderr=True),
            auto_refresh=False,  # A thread that redraws would compete with the trials.
            transient=True,
        )
        self._task = self.display.add_task("", total=1, left="", visible=False)

    def progress(self, progress: Progress) -> None:
        done, left = self.whole_run(progress)
        text = for_a_log(f"{progress.subject}: {progress.step or progress.stage}")
        self.display.update(self._task, description=text, completed=done, left=left, visible=True)
        self.display.refresh()
